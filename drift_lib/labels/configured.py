"""The settings of a monitor that is known to have a model and labels."""

from dataclasses import dataclass

from drift_lib.config import MonitorConfig
from drift_lib.config.model import LabelsConfig, ModelConfig


@dataclass(frozen=True)
class LabelledMonitor:
    """`model` and `labels` are optional in a monitor file, but all work on labels needs both."""

    config: MonitorConfig

    @property
    def labels(self) -> LabelsConfig:
        assert self.config.labels
        return self.config.labels

    @property
    def model(self) -> ModelConfig:
        assert self.config.model
        return self.config.model
