"""Cutting time into windows, in a monitor's time zone."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from drift_lib.errors import UserError
from drift_lib.model import Span

Unit = Literal["hour", "day", "week", "month", "snapshot"]
Moment = str | date | datetime

HOUR, DAY = 3600, 86_400
SECONDS = {"hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 2_629_800, "snapshot": 1}  # of a usual window


@dataclass(frozen=True)
class Calendar:
    """Windows of one unit. A snapshot is the one second that holds its scoring time."""

    unit: Unit = "day"
    timezone: str = "UTC"

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def local(self, moment: int) -> datetime:
        return datetime.fromtimestamp(moment, self.zone)

    def midnight(self, day: date) -> int:
        return int(datetime.combine(day, time(), self.zone).timestamp())

    def floor(self, moment: int) -> int:
        """The window that holds a moment."""
        if self.unit == "snapshot":
            return moment
        local = self.local(moment)
        if self.unit == "hour":
            return moment - local.minute * 60 - local.second
        days_in = {"day": 0, "week": local.weekday(), "month": local.day - 1}[self.unit]
        return self.midnight(local.date() - timedelta(days_in))

    def end(self, window: int) -> int:
        """Where a window ends and the next begins."""
        return self.floor(window + SECONDS[self.unit] * 3 // 2)

    def windows(self, span: Span) -> list[int]:
        """Every window that overlaps a span. Snapshots are not on a grid: only their source knows them."""
        found, window = [], self.floor(span.start)
        while window < span.end:
            found.append(window)
            window = self.end(window)
        return found

    def covered(self, rows: Span) -> Span:
        """The span of some rows, less a last window that they only begin, as when an export was cut at noon."""
        last, local = self.floor(rows.end - 1), self.local(rows.end - 1)
        reach = rows.end + DAY * (local.time() == time())  # a date with no time stands for its whole day
        short = self.unit != "snapshot" and reach - last < (self.end(last) - last) * 2 / 3
        return Span(rows.start, last) if short else rows

    def span(self, first: Moment, last: Moment | None = None) -> Span:
        """From the start of `first` to the end of `last`. A date is its whole day, and a time its second."""
        span = Span(self._stretch(first).start, self._stretch(first if last is None else last).end)
        if span.end <= span.start:
            raise UserError(f"The range from {first} to {last} ends before it begins.")
        return span

    def label(self, window: int) -> str:
        """A window as people write it, which `span` reads back."""
        local = self.local(window)
        if self.unit not in ("hour", "snapshot"):
            return local.date().isoformat()
        shown = local if self.repeated(window) else local.replace(tzinfo=None)
        return shown.isoformat(" ", "seconds" if local.second else "minutes")

    def repeated(self, moment: int) -> bool:
        """Whether the clock shows this time twice, as it does when summer time ends."""
        local = self.local(moment)
        return local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()

    def _stretch(self, moment: Moment) -> Span:
        if isinstance(moment, str):
            moment = parse_moment(moment)
        if not isinstance(moment, datetime):
            return Span(self.midnight(moment), self.midnight(moment + timedelta(1)))
        second = int((moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).timestamp())
        return Span(second, second + 1)


def parse_moment(text: str) -> date | datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise UserError(f"{text!r} is not a date. Write it as 2025-03-31, or as 2025-03-31T14:00.") from None
    return moment if len(text.strip()) > len("2025-03-31") else moment.date()


def parse_duration(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) *([smhdw])", text.strip())
    if not match:
        raise UserError(f"{text!r} is not a duration. Write a number and one of s, m, h, d or w, such as 2h or 30d.")
    return timedelta(seconds=float(match[1]) * {"s": 1, "m": 60, "h": HOUR, "d": DAY, "w": 7 * DAY}[match[2]])


def now() -> int:
    return int(datetime.now(UTC).timestamp())
