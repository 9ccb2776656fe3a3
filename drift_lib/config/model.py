"""The model's outputs and its labels."""

from datetime import timedelta
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from drift_lib.catalog.tasks import TASKS, TaskName, TaskSpec
from drift_lib.config.base import Duration, Names, Section
from drift_lib.config.source import SourceConfig

DEFAULT_MATURITY = timedelta(days=30)  # for labels that come after their rows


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
        if isinstance(self.times, dict):
            return list(self.times.values())
        return [self.times] if self.times else []


class ModelConfig(Section):
    task: TaskName = "binary"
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
        output_keys = list(dict.fromkeys(task.outputs_key for task in TASKS.values()))
        needed = self.spec.outputs_key
        if [key for key in output_keys if getattr(self, key)] != [needed]:
            choices = ", ".join(f"`{key}`" for key in output_keys)
            raise ValueError(f"a {self.task} model takes `{needed}`, and no other of {choices}")
        if len(self.outputs) < self.spec.least_outputs:
            raise ValueError(f"`{needed}` needs two classes or more")
        if self.business and not self.spec.has_threshold:
            raise ValueError("`business` is for binary models")
        return self

    @property
    def spec(self) -> TaskSpec:
        return TASKS[self.task]

    @property
    def outputs(self) -> list[str]:
        """The columns that the model wrote."""
        named = getattr(self, self.spec.outputs_key)
        return list(named.values()) if isinstance(named, dict) else [named]

    @property
    def threshold_column(self) -> str | None:
        return self.threshold if isinstance(self.threshold, str) else None


class Fairness(Section):
    groups: Names = Field(min_length=1, max_length=4)
    """The columns by whose values, and their intersections, the model's decisions and errors are compared."""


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
        """How many seconds after a window closes its labels are final."""
        if self.maturity is not None:
            return int(self.maturity.total_seconds())
        come_late = self.arrived or self.source
        return int(DEFAULT_MATURITY.total_seconds()) if come_late else 0

    @property
    def conditions(self) -> dict[str, list[str | bool]]:
        """`observed_when` in its long form: each column with the values that let a row get a label."""
        if isinstance(self.observed_when, str):
            return {self.observed_when: [True]}
        wanted = self.observed_when or {}
        return {name: values if isinstance(values, list) else [values] for name, values in wanted.items()}
