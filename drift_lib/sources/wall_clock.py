"""Turning dates and times of day into microseconds since 1970, a whole column at once.

`datetime` and `zoneinfo` do the work, and are asked once for each distinct day. Arrow's `assume_timezone` is not used,
because it stops applying summer time after 2037. Nor is pandas, whose import takes longer than reading most windows.
"""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from drift_lib.sources.base import MICROS_PER_DAY, MICROS_PER_SECOND, UNDATED
from drift_lib.values import from_numpy, to_numpy
from drift_lib.windows import DAY, HOUR, MINUTE

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_MICROS_PER_MINUTE = MINUTE * MICROS_PER_SECOND


class ParsedTimes(NamedTuple):
    """A column of timestamps before any time zone has been applied."""

    micros: np.ndarray  # since 1970, or UNDATED
    is_naive: np.ndarray  # True where the value named no zone, so that `micros` is wall-clock time and not UTC

    @staticmethod
    def undated(length: int) -> "ParsedTimes":
        """Return a column of undated values, to be filled in with `put`."""
        return ParsedTimes(np.full(length, UNDATED), np.ones(length, bool))

    def put(self, rows: np.ndarray, times: "ParsedTimes") -> None:
        self.micros[rows] = times.micros
        self.is_naive[rows] = times.is_naive

    def take(self, rows: np.ndarray) -> "ParsedTimes":
        return ParsedTimes(self.micros[rows], self.is_naive[rows])


def micros_since_epoch(moment: datetime) -> int:
    """A moment that has no time zone is counted as if it were in UTC."""
    offset = moment.utcoffset() or timedelta()
    return (moment.replace(tzinfo=None) - _EPOCH - offset) // _MICROSECOND


def from_fields(yyyymmdd: np.ndarray, hour: np.ndarray, minute: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return microseconds since 1970, or UNDATED for a time that does not exist, such as one on 30 February."""
    midnight = _map_distinct(_midnight, yyyymmdd)
    seconds = hour * HOUR + minute * MINUTE + second
    # 24:00 and a leap second are both allowed by ISO 8601.
    exists = (midnight != UNDATED) & (seconds <= DAY) & (minute < 60) & (second <= 60)
    return np.where(exists, midnight + seconds * MICROS_PER_SECOND, UNDATED)


def to_utc(wall_clock: np.ndarray, zone: ZoneInfo) -> np.ndarray:
    """Convert wall-clock microseconds to UTC. A time that the clock shows twice is taken as the first of the two."""

    def offset_at(micros: int) -> int:
        offset = zone.utcoffset(_EPOCH + micros * _MICROSECOND) or timedelta()
        return offset // _MICROSECOND

    def offset_all_day(day: int) -> int:
        """Return UNDATED for a day on which the offset changes."""
        offset = offset_at(day * MICROS_PER_DAY)
        return offset if offset == offset_at((day + 1) * MICROS_PER_DAY - 1) else UNDATED

    offsets = _map_distinct(offset_all_day, wall_clock // MICROS_PER_DAY)
    on_day_of_change = offsets == UNDATED
    minutes = wall_clock[on_day_of_change] // _MICROS_PER_MINUTE
    offsets[on_day_of_change] = _map_distinct(lambda minute: offset_at(minute * _MICROS_PER_MINUTE), minutes)
    return wall_clock - offsets


def _midnight(yyyymmdd: int) -> int:
    try:
        day = date.fromisoformat(f"{yyyymmdd:08}")
    except ValueError:
        return UNDATED
    return (day - _EPOCH.date()).days * MICROS_PER_DAY


def _map_distinct(function: Callable[[int], int], integers: np.ndarray) -> np.ndarray:
    """Apply a function to every integer of an array, calling it only once for each distinct one."""
    encoded = from_numpy(integers).dictionary_encode()  # by hashing, which is faster than NumPy's sort
    distinct = to_numpy(encoded.dictionary, np.int64).tolist()
    results = np.array([function(integer) for integer in distinct], np.int64)
    return results[to_numpy(encoded.indices, np.int64)]
