"""Holidays and events: the days on which change is expected."""

from collections.abc import Container
from datetime import date
from functools import cached_property
from typing import NamedTuple

from drift_lib.config import MonitorConfig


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
        end = self._calendar.end(window)
        plans = [plan for span, plan in self._spans if span.start < end and window < span.end]
        if self._calendar.local(window).date() in self._national_holidays:
            plans.append(HOLIDAY)
        return tuple(plans)

    @cached_property
    def _national_holidays(self) -> Container[date]:
        if not self._country:
            return ()
        from holidays import country_holidays

        country, _, subdivision = self._country.partition("-")
        return country_holidays(country, subdiv=subdivision or None)
