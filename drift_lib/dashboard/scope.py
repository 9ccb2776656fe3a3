"""What a page is about: one monitor and some of its windows."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import sqlalchemy as sa

from drift_lib.dashboard.stored_monitor import StoredMonitor
from drift_lib.errors import UserError
from drift_lib.model import Span
from drift_lib.warehouse import tables
from drift_lib.windows import Calendar, Moment

DEFAULT_WINDOWS = 90
LEAST_WINDOW_LIMIT = 30  # however wide the monitor is, a page may show a month of days
MOST_WINDOWS = 1100  # three years of days
MOST_FINDINGS = 1_500_000  # that a served page looks through, which keeps it under a second


class Neighbours(NamedTuple):
    """The labels of the windows that the links back and forward lead to. None where there is no such window."""

    earlier: str | None
    later: str | None


@dataclass(frozen=True)
class Scope:
    monitor: StoredMonitor
    windows: list[int] = field(default_factory=list)  # those in view, with the ones between them that were not run
    trimmed: bool = False  # more were asked for

    @property
    def connection(self) -> sa.Connection:
        return self.monitor.connection

    @property
    def calendar(self) -> Calendar:
        return self.monitor.calendar

    @property
    def first(self) -> int:
        return self.windows[0]

    @property
    def last(self) -> int:
        return self.windows[-1]

    @cached_property
    def labels(self) -> list[str]:
        return [self.calendar.label(window) for window in self.windows]

    def label_of(self, window: int | None) -> str | None:
        return None if window is None else self.calendar.label(window)

    def index_of(self, moment: int) -> int:
        """The index of the window in view that holds a moment, or of the nearest one."""
        return max(bisect_right(self.windows, moment) - 1, 0)

    def time(self, moment: int) -> str:
        return self.calendar.local(moment).strftime("%Y-%m-%d %H:%M %Z")

    def over(self, first: int, last: int) -> "Scope":
        """The same monitor from one moment to another."""
        stored = self.monitor.windows
        start = bisect_left(stored, self.calendar.floor(first))
        windows = stored[start : bisect_right(stored, last)]
        if windows and self.calendar.unit != "snapshot":
            windows = self.calendar.windows(Span(windows[0], windows[-1] + 1))
        return Scope(self.monitor, windows)

    def only(self, window: int) -> "Scope":
        return Scope(self.monitor, [window])

    def between(self, first: Moment | None, last: Moment | None) -> "Scope":
        """Dates are inclusive, and in the monitor's time zone. One that is left out sets no limit."""
        stored = self.monitor.windows
        start = self.calendar.floor(self.calendar.span(first).start) if first else min(stored, default=0)
        end = self.calendar.span(last).end - 1 if last else max(stored, default=0)
        return self.over(start, end)

    def for_a_page(self, first: Moment | None, last: Moment | None, count: int | None = None) -> "Scope":
        """As `between`, but no more than the last windows that one page can show quickly."""
        windows = self.between(first, last).windows
        if count or not first:
            windows = windows[-(count or DEFAULT_WINDOWS) :]
        limit = self._window_limit()
        return Scope(self.monitor, windows[-limit:], trimmed=len(windows) > limit)

    def checked(self) -> "Scope":
        """This scope, if it has a window in view."""
        name = self.monitor.name
        stored = self.monitor.windows
        if not stored:
            raise UserError(f"{name} has not run yet. Fill in its history with `drift backfill`.")
        if not self.windows:
            history = f"{self.calendar.label(stored[0])} to {self.calendar.label(stored[-1])}"
            raise UserError(f"{name} has no window in that range. Its history runs from {history}.")
        return self

    def neighbours(self) -> Neighbours:
        """The last windows of the equally long stretches before and after this one."""
        stored = self.monitor.windows
        earlier = stored[: bisect_left(stored, self.first)]
        later = stored[bisect_right(stored, self.last) :][: len(self.windows)]
        return Neighbours(self.label_of(max(earlier, default=None)), self.label_of(max(later, default=None)))

    def _window_limit(self) -> int:
        query = sa.select(sa.func.count(tables.series.c.id)).filter_by(monitor_id=self.monitor.id)
        series_count = self.connection.scalar(query) or 1
        return min(max(MOST_FINDINGS // series_count, LEAST_WINDOW_LIMIT), MOST_WINDOWS)
