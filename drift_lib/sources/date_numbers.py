"""Timestamps that are stored as numbers. The ways to store them give numbers of very different sizes."""

import numpy as np
import pyarrow as pa

from drift_lib.sources.base import MICROS_PER_SECOND, UNDATED
from drift_lib.sources.wall_clock import ParsedTimes, from_fields
from drift_lib.values import to_numpy
from drift_lib.windows import DAY

# Each range is half-open.
SPREADSHEET_DAYS = range(30_000, 70_000)  # the years 1982 to 2091
YYYYMMDD = range(19_000_000, 22_000_000)
YYYYMMDDHHMMSS = range(19 * 10**12, 22 * 10**12)  # as milliseconds, these would be past the year 2500
# Time since 1970, from 1973 on. Smaller numbers are more likely stand-ins such as 0 and -1.
EPOCH_SECONDS = range(10**8, 10**11)
EPOCH_MILLISECONDS = range(10**11, 10**14)
EPOCH_MICROSECONDS = range(10**14, 10**17)
EPOCH_NANOSECONDS = range(10**17, 9 * 10**18)  # up to about the limit of 64 bits

_SPREADSHEET_DAY_OF_1970 = 25_569  # spreadsheets count days from the end of 1899


def parse_date_numbers(array: pa.Array) -> ParsedTimes:
    """Read each number as time since 1970, as digits such as 20250331, or as a spreadsheet's count of days."""
    floats = to_numpy(array, np.float64)
    floats = np.where((floats > 0) & (floats < EPOCH_NANOSECONDS.stop), floats, 0)
    # Integers do not go by way of floats, which would round nanoseconds.
    integers = to_numpy(array, np.int64) if pa.types.is_integer(array.type) else floats.astype(np.int64)

    micros = _since_epoch(floats, integers)

    is_spreadsheet_day = _within(floats, SPREADSHEET_DAYS)
    seconds = np.rint((floats[is_spreadsheet_day] - _SPREADSHEET_DAY_OF_1970) * DAY)
    micros[is_spreadsheet_day] = seconds.astype(np.int64) * MICROS_PER_SECOND

    is_date = _within(floats, YYYYMMDD)
    micros[is_date] = _from_digits(integers[is_date] * 10**6)  # with 000000 for the time

    is_date_and_time = _within(floats, YYYYMMDDHHMMSS)
    micros[is_date_and_time] = _from_digits(integers[is_date_and_time])

    return ParsedTimes(micros, is_naive=is_spreadsheet_day | is_date | is_date_and_time)


def _within(numbers: np.ndarray, bounds: range) -> np.ndarray:
    return (numbers >= float(bounds.start)) & (numbers < float(bounds.stop))


def _since_epoch(floats: np.ndarray, integers: np.ndarray) -> np.ndarray:
    micros_per_unit = np.select(
        [_within(floats, EPOCH_SECONDS), _within(floats, EPOCH_MILLISECONDS)], [MICROS_PER_SECOND, 1000], default=1
    )
    fraction = np.rint(floats % 1 * micros_per_unit).astype(np.int64)
    micros = np.where(_within(floats, EPOCH_NANOSECONDS), integers // 1000, integers * micros_per_unit + fraction)
    micros[floats < EPOCH_SECONDS.start] = UNDATED
    return micros


def _from_digits(yyyymmddhhmmss: np.ndarray) -> np.ndarray:
    yyyymmdd, hhmmss = np.divmod(yyyymmddhhmmss, 1_000_000)
    hour, mmss = np.divmod(hhmmss, 10_000)
    minute, second = np.divmod(mmss, 100)
    return from_fields(yyyymmdd, hour, minute, second)
