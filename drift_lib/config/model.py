"""The model's outputs and its labels."""

from datetime import timedelta
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from drift_lib.config.base import Duration, Names, Section
from drift_lib.config.source import SourceConfig


class Business(Section):
    """What each cell of the confusion matrix is worth."""

    true_positive: float = 0
    false_positive: float = 0
    true_negative: float = 0
    false_negative: float = 0
    times: str | dict[Literal["true_positive", "false_positive", "true_negative", "false_negative"], str] | None = None
    """A column that multiplies every cell, or one for each cell that has one."""
    unit: str = "currency"

    def column(self, cell: Any) -> str | None:
        return self.times.get(cell) if isinstance(self.times, dict) else self.times

    @property
    def columns(self) -> list[str]:
        return list(self.times.values()) if isinstance(self.times, dict) else [self.times] if self.times else []


class ModelConfig(Section):
    task: Literal["binary", "multiclass", "regression"] = "binary"
    score: str | None = None
    """Binary: the column with the probability of the positive class."""
    scores: dict[str, str] = Field(default_factory=dict)
    """Multiclass: each class and the column with its probability."""
    prediction: str | None = None
    """Regression: the column with the prediction."""
    threshold: float | str = 0.5
    """A score at or above it predicts the positive class. A number or a column."""
    version: str | None = None
    """The column that names the model version of each row."""
    business: Business | None = None

    @model_validator(mode="after")
    def _fits_task(self) -> Self:
        needed = {"binary": "score", "multiclass": "scores", "regression": "prediction"}[self.task]
        if [key for key in ("score", "scores", "prediction") if getattr(self, key)] != [needed]:
            raise ValueError(f"a {self.task} model takes `{needed}`, and no other of `score`, `scores`, `prediction`")
        if self.task == "multiclass" and len(self.scores) < 2:
            raise ValueError("`scores` needs two classes or more")
        if self.business and self.task != "binary":
            raise ValueError("`business` is for binary models")
        return self

    @property
    def outputs(self) -> list[str]:
        return list(self.scores.values()) or [str(self.score or self.prediction)]

    @property
    def threshold_column(self) -> str | None:
        return self.threshold if isinstance(self.threshold, str) else None


class LabelsConfig(Section):
    column: str
    source: SourceConfig | None = None
    """Left out when the label is a column of the main source."""
    join_on: Names = ()
    """Replaces `id` in the join."""
    arrived: str | None = None
    """The column that tells when a label became known."""
    maturity: Duration | None = None
    """How long after a window closes its labels still count. Default: 30d if they arrive late, else none."""
    positive: str | bool | None = None
    """The positive class, when labels are not 0/1, true/false or yes/no."""
    missing_means: Literal[0, 1] | None = None
    """What a row with no label is, when only one class is ever reported."""
    observed_when: str | dict[str, list[str | bool] | str | bool] | None = None
    """The rows that can get a label: a column that is true for them, or columns and their values."""
    weight: str | None = None
    """A column of either source with each labelled row's weight, for sampled reviews."""
    window: Literal["hour", "day", "week", "month"] | None = None
    """Pool windows to this unit before judging. Default: as far as it takes."""

    @model_validator(mode="after")
    def _reads_every_label(self) -> Self:
        if self.source and self.source.sample:
            raise ValueError(
                "the labels' `source` cannot have `sample`, which would leave rows unlabelled; sample the rows"
            )
        return self

    @property
    def matures_in(self) -> int:
        default = timedelta(days=30 if self.arrived or self.source else 0)
        return int((default if self.maturity is None else self.maturity).total_seconds())

    @property
    def conditions(self) -> dict[str, list[str | bool]]:
        wanted = {self.observed_when: True} if isinstance(self.observed_when, str) else self.observed_when or {}
        return {name: values if isinstance(values, list) else [values] for name, values in wanted.items()}
