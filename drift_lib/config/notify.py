"""The `notify` section of a monitor file: the channels, and the hours in which they may be used."""

import re
from datetime import datetime, time, timedelta
from typing import Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from drift_lib.config.base import Secret, Section
from drift_lib.model import Kind

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = f"(?:{'|'.join(_WEEKDAYS)})"
_WEEKDAY_RANGE = f"{_WEEKDAY}(?:-{_WEEKDAY})?"
_TIME = r"(?:[01]?\d|2[0-3]):[0-5]\d|24:00"
_HOURS = re.compile(
    rf"(?:(?P<days>{_WEEKDAY_RANGE}(?:, ?{_WEEKDAY_RANGE})*) +)?(?P<start>{_TIME}) ?- ?(?P<end>{_TIME})"
)
_ONE_DAY = timedelta(days=1)


class Hours(NamedTuple):
    """A daily period, such as "Mon-Fri 09:00-17:00". It may run past midnight."""

    days: frozenset[int]  # the weekdays on which the period begins; Monday is 0
    start: timedelta  # after midnight
    length: timedelta

    @staticmethod
    def parse(text: str) -> "Hours":
        match = _HOURS.fullmatch(text.strip().lower())
        if not match:
            raise ValueError('write hours such as "Mon-Fri 09:00-17:00" or "08:00-22:00"')
        start = _since_midnight(match["start"])
        length = (_since_midnight(match["end"]) - start) % _ONE_DAY
        return Hours(_weekdays(match["days"] or "mon-sun"), start, length or _ONE_DAY)

    def next(self, moment: datetime) -> datetime:
        """Return the moment itself if it is within the hours, and otherwise their next start, in its time zone."""
        day = moment.date() - _ONE_DAY  # yesterday's period may not have ended yet
        while True:
            start = datetime.combine(day, time(), moment.tzinfo) + self.start
            if day.weekday() in self.days and moment < start + self.length:
                return max(start, moment)
            day += _ONE_DAY


def _since_midnight(clock_time: str) -> timedelta:
    hours, minutes = clock_time.split(":")
    return timedelta(hours=int(hours), minutes=int(minutes))


def _weekdays(text: str) -> frozenset[int]:
    """Parse a list such as "mon, fri-sun". A range may wrap around the end of the week."""
    days = set()
    for day_range in text.replace(" ", "").split(","):
        names = day_range.split("-")
        first = _WEEKDAYS.index(names[0])
        last = _WEEKDAYS.index(names[-1])
        days_after_first = (last - first) % 7
        days |= {(first + step) % 7 for step in range(days_after_first + 1)}
    return frozenset(days)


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
    """Give each channel a unique name.

    A name holds no secret. It also stays the same when a URL is corrected, so queued messages still find their channel.
    """
    by_name: dict[str, Channel] = {}
    for channel in channels:
        base_name = channel.name or channel.connection or _name_from_url(channel.url or "")
        name = base_name
        number = 1
        while name in by_name:
            number += 1
            name = f"{base_name}-{number}"
        by_name[name] = channel
    return by_name


def _name_from_url(url: str) -> str:
    if variable := re.match(r"\$\{(\w+)\}", url):
        return variable[1]
    if scheme := re.match(r"(\w+):/", url):
        return scheme[1]
    return "file" if url.startswith("file:") else "channel"
