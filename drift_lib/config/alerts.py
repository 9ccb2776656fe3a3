"""What pages, and what is planned and so does not."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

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


class Alerts(Section):
    budget: float = Field(default=0.1, gt=0, le=100)
    """False pages to allow in a year, or in 365 windows if those are longer than a day."""
    persistence: Persistence = Field(default_factory=Persistence)
    features: dict[str, FeatureAlerts] = Field(default_factory=dict)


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
