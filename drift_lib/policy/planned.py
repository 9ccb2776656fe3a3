"""Holidays and events: the days on which change is expected."""

from collections.abc import Container
from datetime import date
from functools import cached_property
from typing import NamedTuple

from drift_lib.config import MonitorConfig
from drift_lib.model import Span

LEAST_ORDINARY = 0.5  # of a window's time. With less, the rest is no fair sample of it, and an event excuses it all


class Plan(NamedTuple):
    name: str
    subjects: tuple[str, ...] = ()  # that it is expected to move, as the monitor file names them. None named means all
    closed: bool = False  # a holiday, on which even no rows at all may be normal


HOLIDAY = Plan("holiday", closed=True)


class PlannedDays:
    def __init__(self, config: MonitorConfig) -> None:
        self._calendar = config.calendar
        span = self._calendar.span
        self._spans = [(span(event.first, event.last), Plan(event.name, event.subjects)) for event in config.events]
        self._country = None
        # Most months have a holiday, and one day hardly moves a week, so holidays must not blind such windows.
        if config.holidays and config.window not in ("week", "month"):
            self._spans += [(span(dates.first, dates.last), HOLIDAY) for dates in config.holidays.dates]
            self._country = config.holidays.country

    def at(self, window: int) -> tuple[Plan, ...]:
        """Return the plans that excuse the whole window."""
        brief = self.brief_events(window)
        plans = [plan for span, plan in self._touching(window) if (span, plan) not in brief]
        if self._calendar.local(window).date() in self._national_holidays:
            plans.append(HOLIDAY)
        return tuple(plans)

    def brief_events(self, window: int) -> list[tuple[Span, Plan]]:
        """Return the events that leave enough of a window to judge it by. They excuse only their own rows."""
        events = [(span, plan) for span, plan in self._touching(window) if not plan.closed]
        if not events:
            return []
        whole = self._calendar.bounds(window)
        brief = [(span, plan) for span, plan in events if _leaves_enough(whole, [span])]
        return brief if _leaves_enough(whole, [span for span, _ in brief]) else []

    def ordinary_parts(self, window: Span) -> list[Span]:
        """Return the parts of a window, or of a piece of one, that lie outside its brief events."""
        return outside(window, [span for span, _ in self.brief_events(self._calendar.floor(window.start))])

    def _touching(self, window: int) -> list[tuple[Span, Plan]]:
        if not self._spans:
            return []
        end = self._calendar.end(window)
        return [(span, plan) for span, plan in self._spans if span.start < end and window < span.end]

    @cached_property
    def _national_holidays(self) -> Container[date]:
        if not self._country:
            return ()
        from holidays import country_holidays

        country, _, subdivision = self._country.partition("-")
        return country_holidays(country, subdiv=subdivision or None)


def outside(whole: Span, spans: list[Span]) -> list[Span]:
    """Return the parts of `whole` that none of the spans covers, in order."""
    parts = []
    start = whole.start
    for span in sorted(spans):
        parts.append(Span(start, min(span.start, whole.end)))
        start = max(start, span.end)
    parts.append(Span(start, whole.end))
    return [part for part in parts if part.start < part.end]


def share_of_time(parts: list[Span], whole: Span) -> float:
    return sum(part.end - part.start for part in parts) / (whole.end - whole.start)


def _leaves_enough(window: Span, events: list[Span]) -> bool:
    return share_of_time(outside(window, events), window) >= LEAST_ORDINARY
