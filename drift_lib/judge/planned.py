"""Holidays and events: days that neither page nor teach the baseline."""

from collections.abc import Container
from datetime import date
from functools import cached_property
from typing import NamedTuple

from drift_lib.config import MonitorConfig
from drift_lib.model import ALL, MODEL, ROW_COUNT


class Plan(NamedTuple):
    name: str
    subjects: frozenset[str] | None  # None: all
    closed: bool = False  # a holiday, on which even no rows at all may be normal

    def covers(self, subject: str) -> bool:
        if self.subjects is None or subject in self.subjects:
            return True
        return subject == ALL and bool(self.subjects - {ROW_COUNT, MODEL})  # the classifier sees every feature


class Planned:
    def __init__(self, config: MonitorConfig) -> None:
        self._config, self._calendar = config, config.calendar
        span = self._calendar.span
        self._spans = [(span(e.first, e.last), Plan(e.name, frozenset(e.subjects) or None)) for e in config.events]
        holidays = config.holidays.dates if config.holidays else ()
        self._spans += [(span(dates.first, dates.last), Plan("holiday", None, True)) for dates in holidays]

    def at(self, window: int) -> list[Plan]:
        end, long = self._calendar.end(window), self._calendar.unit in ("week", "month")
        plans = [plan for span, plan in self._spans if span.start < end and window < span.end]
        if self._calendar.local(window).date() in self._national:
            plans.append(Plan("holiday", None, True))
        # Most months have a holiday, and one day hardly moves a week: it must not blind them.
        return [plan for plan in plans if not (long and plan.closed)]

    @cached_property
    def _national(self) -> Container[date]:
        if not self._config.holidays or not self._config.holidays.country:
            return ()
        from holidays import country_holidays

        country, _, subdivision = self._config.holidays.country.partition("-")
        return country_holidays(country, subdiv=subdivision or None)
