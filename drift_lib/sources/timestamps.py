"""A column of any type, as instants."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib.sources import spellings
from drift_lib.sources.base import UNDATED
from drift_lib.sources.spellings import DAY, SECOND
from drift_lib.values import column_type, from_numpy, to_mask, to_numpy

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST, _LATEST = -25_567 * DAY, 84_006 * DAY  # 1900 and 2200; beyond them lie only stand-ins such as 9999-12-31
_SPREADSHEET_1970 = 25_569  # spreadsheets count days from the end of 1899

Reading = tuple[np.ndarray, np.ndarray | bool]  # microseconds, and which of them are wall-clock time and not UTC


def instants(array: pa.Array, timezone: str, time_format: str | None = None) -> np.ndarray:
    """Microseconds since 1970 in UTC, or UNDATED. Values without an offset are taken to be in `timezone`."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    return TimeReader(timezone, time_format, lambda: [array])(array)


class TimeReader:
    """Reads a column batch by batch. `whole` gives all of it, in case the order of day and month must be settled."""

    def __init__(self, timezone: str, time_format: str | None, whole: Callable[[], Iterable[pa.Array]]) -> None:
        self.timezone = timezone
        self.time_format = time_format
        self._day_first: Callable[[], bool] = cache(lambda: spellings.day_first(whole()))
        if time_format and re.match(r"(%d[-./]%m|%m[-./]%d)[-./]%Y($| %H:%M)", time_format):
            # Such a format says only which comes first, and the usual reader is far faster than strptime.
            self.time_format, self._day_first = None, lambda: time_format.startswith("%d")

    def __call__(self, array: pa.Array) -> np.ndarray:
        if array.null_count == len(array):
            return np.full(len(array), UNDATED)
        if pa.types.is_dictionary(array.type):
            distinct = np.append(self(array.dictionary), UNDATED)
            return distinct[to_numpy(array.indices, np.int64, len(array.dictionary))]
        times, naive = self._read(array)
        dated = (times >= _EARLIEST) & (times < _LATEST)
        if not dated.all():
            times = np.where(dated, times, UNDATED)
        if self.timezone != "UTC" and (local := dated & naive).any():
            times = times.copy()
            times[local] -= _offsets(times[local], ZoneInfo(self.timezone))
        return times

    def _read(self, array: pa.Array) -> Reading:
        kind = column_type(array.type)
        if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
            return _microseconds(array)
        if kind not in ("number", "text"):
            return np.full(len(array), UNDATED), False
        if self.time_format:
            return _formatted(array.cast(pa.string()), self.time_format)
        if kind == "number":
            return _counted(array)
        return self._spelled(array.cast(pa.string()))

    def _spelled(self, text: pa.Array) -> Reading:
        for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(pa.ArrowInvalid):
                text[:16].cast(kind)  # a cast that fails is slow, so a few values go first
                return _microseconds(text.cast(kind))
        encoded = text.dictionary_encode(null_encoding="encode")
        distinct = pc.utf8_trim_whitespace(encoded.dictionary)
        times, naive = spellings.read(distinct, self._day_first)
        for pattern, kind in ((r"^\d{1,18}$|^[1-8]\d{18}$", pa.int64()), (r"^\d+\.\d+([eE]\+?\d+)?$", pa.float64())):
            if (numeric := to_mask(pc.match_substring_regex(distinct, pattern))).any():
                times[numeric], naive[numeric] = _counted(distinct.filter(from_numpy(numeric)).cast(kind))
        places = to_numpy(encoded.indices, np.int64)
        return times[places], naive[places]


def _microseconds(array: pa.Array) -> Reading:
    zone = getattr(array.type, "tz", None)
    if getattr(array.type, "unit", None) != "us":
        array = array.cast(pa.timestamp("us", zone), safe=False)
    return to_numpy(array.view(pa.int64()), np.int64, UNDATED), zone is None


def _counted(array: pa.Array) -> Reading:
    """Numbers, told apart by their size: time since 1970 in any unit, 20250331, or a spreadsheet's count of days."""
    size = to_numpy(array, np.float64)
    size = np.where((size > 0) & (size < 9e18), size, 0)
    whole = to_numpy(array, np.int64) if pa.types.is_integer(array.type) else size.astype(np.int64)
    scale = np.select([size < 1e11, size < 1e14], [SECOND, 1000], 1)
    times = np.where(size < 1e17, whole * scale + np.rint(size % 1 * scale).astype(np.int64), whole // 1000)
    times[size < 1e8] = UNDATED
    serial = (size >= 30_000) & (size < 70_000)
    times[serial] = np.rint((size[serial] - _SPREADSHEET_1970) * 86_400).astype(np.int64) * SECOND
    date_only, with_time = (size >= 19e6) & (size < 22e6), (size >= 19e12) & (size < 22e12)
    if (compact := date_only | with_time).any():
        digits = np.where(date_only, whole * 10**6, whole)[compact]
        times[compact] = spellings.civil(digits // 10**10, *(digits // 10**power % 100 for power in (8, 6, 4, 2, 0)))
    return times, serial | compact


def _formatted(text: pa.Array, time_format: str) -> Reading:
    encoded = text.dictionary_encode(null_encoding="encode")
    times, naive = np.full(len(encoded.dictionary), UNDATED), np.ones(len(encoded.dictionary), bool)
    for place, value in enumerate(encoded.dictionary.to_pylist()):
        with suppress(ValueError, OverflowError, re.error):
            moment = datetime.strptime((value or "").strip(), time_format)
            times[place] = (moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta()) - _EPOCH) // _MICROSECOND
            naive[place] = moment.tzinfo is None
    places = to_numpy(encoded.indices, np.int64)
    return times[places], naive[places]


def _offsets(wall: np.ndarray, zone: ZoneInfo, steps: tuple[int, ...] = (DAY, 60 * SECOND)) -> np.ndarray:
    """The zone's offset at wall-clock times: looked up by the day, and by the minute on days when it changes.

    A time that the clock shows twice is taken as the first. `zoneinfo` decides, as it does when windows are cut.
    """

    def at(moments: np.ndarray) -> np.ndarray:
        found = (zone.utcoffset(_EPOCH + moment * _MICROSECOND) for moment in moments.tolist())
        return np.array([(offset or timedelta()) // _MICROSECOND for offset in found], np.int64)

    encoded = from_numpy(wall // steps[0]).dictionary_encode()
    starts, places = to_numpy(encoded.dictionary, np.int64) * steps[0], to_numpy(encoded.indices, np.int64)
    first = at(starts)
    offsets: np.ndarray = first[places]
    if steps[1:] and (changing := (first != at(starts + steps[0] - 1))[places]).any():
        offsets[changing] = _offsets(wall[changing], zone, steps[1:])
    return offsets
