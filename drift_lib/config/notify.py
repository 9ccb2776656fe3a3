"""Who is told."""

from typing import Literal, Self

from pydantic import Field, model_validator

from drift_lib.config.base import Secret, Section
from drift_lib.model import Kind


class Channel(Section):
    url: Secret | None = Field(None, repr=False, exclude=True)
    """An Apprise URL."""
    connection: str | None = None
    """An Airflow connection, in place of `url`."""
    name: str | None = None
    severity: Literal["warning", "critical"] = "critical"
    kinds: tuple[Kind, ...] = ()
    """The kinds of incident that it gets. Default: all."""
    hours: str | None = None
    """When minor input drift may be sent, such as "Mon-Fri 09:00-17:00"."""

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if bool(self.url) == bool(self.connection):
            raise ValueError("give one of `url` and `connection`")
        return self
