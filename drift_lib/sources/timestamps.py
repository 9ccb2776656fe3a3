"""Reading a timestamp column of any type as microseconds since 1970 in UTC."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib.sources.base import UNDATED
from drift_lib.sources.date_numbers import parse_date_numbers
from drift_lib.sources.date_text import detect_day_first, parse_date_text
from drift_lib.sources.wall_clock import ParsedTimes, micros_since_epoch, to_utc
from drift_lib.values import column_type, from_numpy, to_mask, to_numpy

# Times outside these years are stand-ins for "unknown" or "never", such as 9999-12-31, and count as undated.
EARLIEST_MICROS = micros_since_epoch(datetime(1900, 1, 1))
LATEST_MICROS = micros_since_epoch(datetime(2200, 1, 1))

_DAY_MONTH_YEAR_FORMAT = re.compile(r"(%d[-./]%m|%m[-./]%d)[-./]%Y($| %H:%M)")
_NUMBERS_AS_TEXT = {
    pa.int64(): r"^\d{1,18}$|^[1-8]\d{18}$",  # only those that fit in 64 bits
    pa.float64(): r"^\d+\.\d+([eE]\+?\d+)?$",
}
_TRIAL_VALUES = 16  # a cast that fails is slow, so it is tried on this many values first


def instants(array: pa.Array, timezone: str, time_format: str | None = None) -> np.ndarray:
    """Return microseconds since 1970 in UTC, or UNDATED. Values without an offset are taken to be in `timezone`."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    return TimestampReader(timezone, time_format, lambda: [array]).read(array)


class TimestampReader:
    """Reads one timestamp column, batch by batch.

    `reread_column` yields the whole column. It is called only when a date such as 03/04/2025 is ambiguous.
    """

    def __init__(self, timezone: str, time_format: str | None, reread_column: Callable[[], Iterable[pa.Array]]) -> None:
        self.timezone = timezone
        self.time_format = time_format
        self.reread_column = reread_column
        self.day_first: bool | None = None
        if time_format and _DAY_MONTH_YEAR_FORMAT.match(time_format):
            # Such a format only says whether the day is first, and our own parser is far faster than strptime.
            self.day_first = time_format.startswith("%d")
            self.time_format = None

    def read(self, array: pa.Array) -> np.ndarray:
        """Return microseconds since 1970 in UTC, or UNDATED. The result may be read-only."""
        if array.null_count == len(array):
            return np.full(len(array), UNDATED)
        if pa.types.is_dictionary(array.type):
            distinct_then_null = np.append(self.read(array.dictionary), UNDATED)
            return distinct_then_null[to_numpy(array.indices, np.int64, missing=len(array.dictionary))]

        micros, is_naive = self._parse(array)
        is_dated = (micros >= EARLIEST_MICROS) & (micros < LATEST_MICROS)
        if not is_dated.all():
            micros = np.where(is_dated, micros, UNDATED)
        if self.timezone == "UTC":
            return micros
        is_local = is_dated & is_naive
        if is_local.any():
            micros = micros.copy()
            micros[is_local] = to_utc(micros[is_local], ZoneInfo(self.timezone))
        return micros

    def _parse(self, array: pa.Array) -> ParsedTimes:
        if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
            return _from_temporal(array)
        kind = column_type(array.type)
        if kind not in ("number", "text"):
            return ParsedTimes.undated(len(array))
        if self.time_format:
            return _parse_with_format(array.cast(pa.string()), self.time_format)
        if kind == "number":
            return parse_date_numbers(array)
        text = array.cast(pa.string())
        return _parse_iso(text) or self._parse_any_text(text)

    def _parse_any_text(self, text: pa.Array) -> ParsedTimes:
        encoded = text.dictionary_encode(null_encoding="encode")
        distinct = pc.utf8_trim_whitespace(encoded.dictionary)
        times = parse_date_text(distinct, self._is_day_first)
        for number_type, pattern in _NUMBERS_AS_TEXT.items():
            is_number = to_mask(pc.match_substring_regex(distinct, pattern))
            if is_number.any():
                numbers = distinct.filter(from_numpy(is_number)).cast(number_type)
                times.put(is_number, parse_date_numbers(numbers))
        return times.take(to_numpy(encoded.indices, np.int64))

    def _is_day_first(self) -> bool:
        if self.day_first is None:
            self.day_first = detect_day_first(self.reread_column())
        return self.day_first


def _from_temporal(array: pa.Array) -> ParsedTimes:
    zone = getattr(array.type, "tz", None)
    if getattr(array.type, "unit", None) != "us":
        array = array.cast(pa.timestamp("us", zone), safe=False)
    micros = to_numpy(array.view(pa.int64()), np.int64, missing=UNDATED)
    return ParsedTimes(micros, is_naive=np.full(len(array), zone is None))


def _parse_iso(text: pa.Array) -> ParsedTimes | None:
    """Let Arrow parse the text. It can if every value is ISO 8601, and either all of them or none have an offset."""
    for timestamp_type in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            text[:_TRIAL_VALUES].cast(timestamp_type)
            return _from_temporal(text.cast(timestamp_type))
    return None


def _parse_with_format(text: pa.Array, time_format: str) -> ParsedTimes:
    encoded = text.dictionary_encode(null_encoding="encode")
    times = ParsedTimes.undated(len(encoded.dictionary))
    for index, value in enumerate(encoded.dictionary.to_pylist()):
        with suppress(ValueError, OverflowError, re.error):  # the value stays undated
            moment = datetime.strptime((value or "").strip(), time_format)
            times.micros[index] = micros_since_epoch(moment)
            times.is_naive[index] = moment.tzinfo is None
    return times.take(to_numpy(encoded.indices, np.int64))
