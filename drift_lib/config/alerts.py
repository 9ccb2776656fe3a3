"""What pages, and what is planned and so does not."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from drift_lib.config.base import Dates, Names, Section


class Persistence(Section):
    windows: int = Field(default=2, ge=1, le=8)
    of: int = Field(default=3, ge=1, le=8)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.windows > self.of:
            raise ValueError("`windows` cannot be more than `of`")
        return self


class FeatureAlerts(Section):
    warning: float | None = Field(None, gt=0, le=1)
    """A fixed band on the JSD against the reference, in bits."""
    critical: float | None = Field(None, gt=0, le=1)
    page: bool = True
    """False: the subject warns at most, unless it breaks the contract."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.warning and self.critical and self.warning > self.critical:
            raise ValueError("`warning` cannot be above `critical`")
        return self


class MetricLimit(Section):
    min: float | None = Field(None, allow_inf_nan=False)
    max: float | None = Field(None, allow_inf_nan=False)
    segments: bool | Names = False
    """Those that it holds for in place of the whole window, as `country` or `country=DE`. True: the whole and all."""
    columns: Names = ()
    """For a metric that each column has: those that it holds for."""

    @model_validator(mode="after")
    def _bounds(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` cannot be above `max`")
        return self


MetricLimits = Annotated[
    tuple[MetricLimit, ...],
    BeforeValidator(
        lambda given: given if isinstance(given, list | tuple) else [given],
        json_schema_input_type=MetricLimit | list[MetricLimit],
    ),
]


class Alerts(Section):
    budget: float = Field(default=0.1, gt=0, le=100)
    """False pages to allow in a year, or in 365 windows if those are longer than a day."""
    persistence: Persistence = Field(default_factory=Persistence)
    features: dict[str, FeatureAlerts] = Field(default_factory=dict)
    metrics: dict[str, MetricLimits] = Field(default_factory=dict)
    """A floor or a ceiling on a metric, or a list of them."""


class Holidays(Section):
    dates: tuple[Dates, ...] = ()
    country: str | None = None
    """An ISO code such as US, or with a subdivision, such as DE-BY."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        return {"country": value} if isinstance(value, str) else {"dates": value} if isinstance(value, list) else value

    @field_validator("country")
    @classmethod
    def _known(cls, code: str | None) -> str | None:
        from holidays.registry import COUNTRIES

        if code and not any(code.split("-")[0] in entry[1:] for entry in COUNTRIES.values()):
            raise ValueError(f"there is no holiday calendar for {code!r}; give an ISO code such as US or DE-BY")
        return code


class Event(Dates):
    name: str = "event"
    subjects: Names = ()
    """What it is expected to move. Default: everything."""
