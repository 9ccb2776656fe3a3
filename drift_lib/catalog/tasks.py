"""The kinds of model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal


@dataclass(frozen=True)
class TaskSpec:
    name: str
    outputs_key: str  # the key under `model` that names its output columns
    scorer: str  # a subclass of `drift_lib.tasks.base.Scorer`, which reads its labels and computes its metrics
    headline: str  # the metric that stands for its performance
    metrics: tuple[str, ...]  # all that its scorer gives, but for business value
    estimated: tuple[str, ...]  # those that are estimated before labels come
    classifies: bool = True  # its outputs are the chances of classes
    has_threshold: bool = False  # it makes a yes or no decision, which `model.business` can put a value on
    least_outputs: int = 1


_OF_DECISIONS = ("precision", "recall", "f1")
_OF_CLASSES = ("roc_auc", "accuracy", *_OF_DECISIONS, "log_loss", "brier_score", "calibration_error")
_SPECS = (
    TaskSpec(
        "binary",
        "score",
        "drift_lib.tasks.binary:BinaryScorer",
        headline="roc_auc",
        metrics=(*_OF_CLASSES, "label_rate", "average_precision", "gini", "ks", "odds_ratio"),
        estimated=("roc_auc", "accuracy", "label_rate", *_OF_DECISIONS),
        has_threshold=True,
    ),
    TaskSpec(
        "multiclass",
        "scores",
        "drift_lib.tasks.multiclass:MulticlassScorer",
        headline="roc_auc",
        metrics=(*_OF_CLASSES, "label_rate", "average_precision"),
        estimated=("roc_auc", "accuracy"),
        least_outputs=2,
    ),
    TaskSpec(
        "regression",
        "prediction",
        "drift_lib.tasks.regression:RegressionScorer",
        headline="mae",
        metrics=("mae", "rmse", "wape", "bias", "rank_correlation"),
        estimated=("mae", "rmse"),
        classifies=False,
    ),
)
TASKS = {spec.name: spec for spec in _SPECS}

if TYPE_CHECKING:
    TaskName = str
else:
    TaskName = Literal[tuple(TASKS)]  # for the monitor file's validation and its JSON Schema
