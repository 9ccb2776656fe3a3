"""Who is told, and when."""

import re
from datetime import datetime, time, timedelta
from typing import Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from drift_lib.config.base import Secret, Section
from drift_lib.model import Kind

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY = f"(?:{'|'.join(_DAYS)})"
_CLOCK = r"((?:[01]?\d|2[0-3]):[0-5]\d|24:00)"
_HOURS = re.compile(rf"(?:({_DAY}(?:-{_DAY})?(?:, ?{_DAY}(?:-{_DAY})?)*) +)?{_CLOCK} ?- ?{_CLOCK}")


class Hours(NamedTuple):
    days: frozenset[int]  # on which they begin; Monday is 0
    start: timedelta  # from midnight
    length: timedelta

    @staticmethod
    def parse(text: str) -> "Hours":
        found = _HOURS.fullmatch(text.strip().lower())
        if not found:
            raise ValueError('write hours such as "Mon-Fri 09:00-17:00" or "08:00-22:00"')
        days = set()
        for part in (found[1] or "mon-sun").replace(" ", "").split(","):
            first, last = _DAYS.index(part[:3]), _DAYS.index(part[-3:])
            days |= {(first + step) % 7 for step in range((last - first) % 7 + 1)}
        start, end = (timedelta(hours=int(clock[:-3]), minutes=int(clock[-2:])) for clock in found.groups()[1:])
        return Hours(frozenset(days), start, (end - start) % timedelta(1) or timedelta(1))

    def next(self, moment: datetime) -> datetime:
        """The moment itself if it lies within the hours, and else their next start, by its own time zone's clock."""
        days = (moment.date() + timedelta(step) for step in range(-1, 8))
        starts = (
            datetime.combine(day, time(), moment.tzinfo) + self.start for day in days if day.weekday() in self.days
        )
        return next(max(start, moment) for start in starts if moment < start + self.length)


class Channel(Section):
    url: Secret | None = Field(None, repr=False, exclude=True)
    """An Apprise URL, or `file:` and the path of a text file."""
    connection: str | None = None
    """An Airflow connection, in place of `url`."""
    name: str | None = None
    """What the warehouse and errors call it. Default: its connection, variable or scheme."""
    severity: Literal["warning", "critical"] = "critical"
    kinds: tuple[Kind, ...] = ()
    """The kinds of incident that it gets. Default: all."""
    hours: str | None = None
    """When minor input drift may be sent, such as "Mon-Fri 09:00-17:00"."""

    @field_validator("hours")
    @classmethod
    def _readable(cls, hours: str | None) -> str | None:
        if hours is not None:
            Hours.parse(hours)
        return hours

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if bool(self.url) == bool(self.connection):
            raise ValueError("give one of `url` and `connection`")
        return self


def named(channels: tuple[Channel, ...]) -> dict[str, Channel]:
    """By names that hold no secret, and that last when a URL is mended, so that its queued messages still find it."""
    found: dict[str, Channel] = {}
    for channel in channels:
        start = re.match(r"\$\{(\w+)\}|(\w+):/|(file):", channel.url or "")
        name = stem = channel.name or channel.connection or (start and start[start.lastindex or 0]) or "channel"
        count = 1
        while name in found:
            count += 1
            name = f"{stem}-{count}"
        found[name] = channel
    return found
