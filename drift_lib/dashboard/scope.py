"""What a page is about: one monitor and some of its windows."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from drift_lib.errors import UserError
from drift_lib.incidents.reading import calendar_of
from drift_lib.incidents.status import MonitorStatus
from drift_lib.model import Span
from drift_lib.profile.layout import segment_name
from drift_lib.warehouse import tables
from drift_lib.windows import Calendar, Moment

USUAL_WINDOWS = 90
MOST_WINDOWS = 1100
MOST_FINDINGS = 1_500_000  # that a served page looks through, which keeps it under a second


@dataclass(frozen=True)
class Scope:
    connection: sa.Connection
    id: int
    name: str
    settings: dict[str, Any]
    path: str | None
    stored: list[int]  # every window that was run
    windows: list[int]  # those in view, with the ones between them that were not run
    trimmed: bool = False  # more were asked for

    @cached_property
    def calendar(self) -> Calendar:
        return calendar_of(self.settings)

    @property
    def redacted(self) -> tuple[str, ...]:
        return tuple(self.settings.get("redact", ()))

    @property
    def version_column(self) -> str | None:
        return self.settings.get("model", {}).get("version")

    @cached_property
    def references(self) -> list[sa.Row[Any]]:
        """Without their contents."""
        query = sa.select(*(column for column in tables.references.c if column.name != "content"))
        return list(self.connection.execute(query.filter_by(monitor_id=self.id).order_by("version")))

    @cached_property
    def wholes(self) -> list[str | None]:
        """The segments that stand for all rows of a reference: none, and each model version with its own."""
        staged = dict.fromkeys(each.model_version for each in self.references if each.model_version)
        return [None, *(segment_name(str(self.version_column), version) for version in staged)]

    @cached_property
    def labels(self) -> list[str]:
        return [self.calendar.label(window) for window in self.windows]

    def place(self, moment: int) -> int:
        """Of the window in view that holds a moment, or of the nearest."""
        return max(bisect_right(self.windows, moment) - 1, 0)

    def time(self, moment: int) -> str:
        return self.calendar.local(moment).strftime("%Y-%m-%d %H:%M %Z")

    def over(self, first: int, last: int) -> "Scope":
        """The same monitor from one moment to another."""
        inside = self.stored[bisect_left(self.stored, self.calendar.floor(first)) : bisect_right(self.stored, last)]
        if inside and self.calendar.unit != "snapshot":
            inside = self.calendar.windows(Span(inside[0], inside[-1] + 1))
        return replace(self, windows=inside, trimmed=False)

    def between(self, first: Moment | None, last: Moment | None) -> "Scope":
        """Dates are inclusive, and in the monitor's time zone. One that is left out sets no limit."""
        try:
            start = self.calendar.floor(self.calendar.span(first).start) if first else min(self.stored, default=0)
            return self.over(start, self.calendar.span(last).end - 1 if last else max(self.stored, default=0))
        except (OverflowError, ValueError):
            raise UserError("That date is at the very end of the calendar. Leave it out to set no limit.") from None

    def for_a_page(self, first: Moment | None, last: Moment | None, count: int | None = None) -> "Scope":
        """As `between`, but no more than the last windows that one page can show quickly."""
        asked = self.between(first, last)
        wanted = count or (len(asked.windows) if first else USUAL_WINDOWS)
        series = self.connection.scalar(sa.select(sa.func.count(tables.series.c.id)).filter_by(monitor_id=self.id))
        most = min(max(MOST_FINDINGS // max(series or 0, 1), 30), MOST_WINDOWS)
        trimmed = min(wanted, len(asked.windows)) > most
        return replace(asked, windows=asked.windows[-min(wanted, most) :], trimmed=trimmed)

    def checked(self) -> "Scope":
        if not self.stored:
            raise UserError(f"{self.name} has not run yet. Fill in its history with `drift backfill`.")
        if not self.windows:
            first, last = (self.calendar.label(self.stored[end]) for end in (0, -1))
            raise UserError(f"{self.name} has no window in that range. Its history runs from {first} to {last}.")
        return self

    def neighbours(self) -> tuple[str | None, str | None]:
        """The last windows of the equally long stretches before and after this one, where there are any."""
        before, after = bisect_left(self.stored, self.windows[0]), bisect_right(self.stored, self.windows[-1])
        later = self.stored[after : after + len(self.windows)]
        label = self.calendar.label
        return label(self.stored[before - 1]) if before else None, label(later[-1]) if later else None


def scope_of(connection: sa.Connection, monitor: sa.Row[Any] | MonitorStatus) -> Scope:
    """With no window in view yet."""
    query = sa.select(tables.windows.c.window_start).filter_by(monitor_id=monitor.id).order_by("window_start")
    return Scope(
        connection, monitor.id, monitor.name, monitor.settings, monitor.path, list(connection.scalars(query)), []
    )
