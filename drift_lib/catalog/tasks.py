"""The kinds of model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal


@dataclass(frozen=True)
class TaskSpec:
    name: str
    outputs_key: str  # the key under `model` that names its output columns
    scorer: str  # a subclass of `drift_lib.tasks.base.Scorer`, which reads its labels and computes its metrics
    headline: str  # the metric that stands for its performance
    classifies: bool = True  # its outputs are the chances of classes, so performance can be estimated from them
    has_threshold: bool = False  # it makes a yes or no decision, which `model.business` can put a value on
    least_outputs: int = 1


_SPECS = (
    TaskSpec("binary", "score", "drift_lib.tasks.binary:BinaryScorer", "roc_auc", has_threshold=True),
    TaskSpec("multiclass", "scores", "drift_lib.tasks.multiclass:MulticlassScorer", "roc_auc", least_outputs=2),
    TaskSpec("regression", "prediction", "drift_lib.tasks.regression:RegressionScorer", "mae", classifies=False),
)
TASKS = {spec.name: spec for spec in _SPECS}

if TYPE_CHECKING:
    TaskName = str
else:
    TaskName = Literal[tuple(TASKS)]  # for the monitor file's validation and its JSON Schema
