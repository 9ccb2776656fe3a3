"""What a fold counts, and where each count lies in a profile's arrays."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from drift_lib.packing import stored
from drift_lib.profile.bins import Bins

if TYPE_CHECKING:
    from drift_lib.config.model import ModelConfig


@stored
@dataclass(frozen=True, eq=False)
class Outputs:
    """The model's columns, in the order of its classes."""

    task: str
    columns: list[str]
    threshold: float | str

    @staticmethod
    def of(model: "ModelConfig") -> "Outputs":
        return Outputs(model.task, model.outputs, model.threshold)


@stored
@dataclass(frozen=True, eq=False)
class Layout:
    bins: dict[str, Bins]  # the features, and then the model's outputs
    segments: dict[str, list[str]] = field(default_factory=dict)  # each column's values
    ids: list[str] = field(default_factory=list)
    outputs: Outputs | None = None
    version_column: str | None = None
    sampled: bool = True  # only the schema and multivariate layers need a sample of rows

    @cached_property
    def features(self) -> list[str]:
        return [name for name in self.bins if not (self.outputs and name in self.outputs.columns)]

    @cached_property
    def columns(self) -> list[str]:
        """What a fold reads."""
        threshold = self.outputs.threshold if self.outputs else None
        names = [*self.bins, *self.segments, *self.ids, self.version_column, threshold]
        return list(dict.fromkeys(name for name in names if isinstance(name, str)))

    @cached_property
    def segment_names(self) -> list[str]:
        return [segment_name(column, value) for column, values in self.segments.items() for value in values]

    @cached_property
    def fine(self) -> dict[str, slice]:
        return _slices({name: len(bins.coarse) for name, bins in self.bins.items()})

    @cached_property
    def coarse(self) -> dict[str, slice]:
        return _slices({name: len(bins.labels) for name, bins in self.bins.items()})

    @cached_property
    def coarse_of_fine(self) -> np.ndarray:
        parts = [bins.coarse + self.coarse[name].start for name, bins in self.bins.items()]
        return np.concatenate([np.zeros(0, np.intp), *parts])

    @cached_property
    def coarse_size(self) -> int:
        return sum(len(bins.labels) for bins in self.bins.values())

    def coarsen(self, fine: np.ndarray) -> np.ndarray:
        return np.bincount(self.coarse_of_fine, fine, self.coarse_size).astype(np.int64)


def segment_name(column: str, value: str) -> str:
    return f"{column}={value}"


def _slices(sizes: dict[str, int]) -> dict[str, slice]:
    ends = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}
