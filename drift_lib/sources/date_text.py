"""Dates and times as people write them, such as "14-MAR-25 03.30 pm", read a whole column at once.

The libraries' lenient parsers are not used, because they misread in silence. With `format="mixed"` and `dayfirst`,
pandas takes 2025-03-04 for 3 April, reads GMT+1 as an hour behind UTC, and puts a bare 12:30 on today's date.
DuckDB's cast puts 14/03/25 in the year 14, and knows no month names.
"""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib.errors import UserError
from drift_lib.sources.base import MICROS_PER_SECOND, UNDATED
from drift_lib.sources.wall_clock import ParsedTimes, from_fields
from drift_lib.values import column_type, from_numpy, from_texts, to_mask, to_numpy
from drift_lib.windows import HOUR, MINUTE

# The patterns are for RE2, which Arrow uses, and for text in lower case.
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_MONTH_NAME = rf"(?P<month_name>{'|'.join(_MONTH_NAMES)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_AMBIGUOUS_DATE = rf"(?P<day>\d\d?)[-./] ?(?P<month>\d\d?)[-./] ?{_YEAR}"  # day and month may be the other way round
_DATES = (
    r"(?P<year>\d{4})[-./] ?(?P<month>\d\d?)[-./] ?(?P<day>\d\d?)",  # 2025/3/14
    _AMBIGUOUS_DATE,  # 14/03/2025
    rf"{_DAY}[- /]?{_MONTH_NAME},?[- /]?{_YEAR}",  # 14 mar 2025
    rf"{_MONTH_NAME}[- ]{_DAY},?[- ]{_YEAR}",  # march 14th, 2025
    rf"(?P<year>\d{{4}})[- /]{_MONTH_NAME}[- /]{_DAY}",  # 2025-mar-14
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",  # 20250314
    r"(?P<year>\d{4})-(?P<month>\d\d)",  # 2025-03
)
_BEFORE_TIME = r"(?:t|,? +(?:at )?|[:_])"
_SECOND = r"[:.]?(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?"
_TIME_OF_DAY = rf"(?P<hour>\d\d?)(?:[:.]?(?P<minute>\d\d)(?:{_SECOND})?)?"
_AM_PM = r"[ \x{202f}\x{a0}]?(?:(?P<am_pm>[ap])\.?m\.?)?"
_OFFSET = r" ?(?P<utc>z|utc|gmt)?(?:(?P<offset_sign>[-+])(?P<offset_hours>\d\d?):?(?P<offset_minutes>\d\d)?)?"
_ZONE_NAME = r"(?: utc|\[[-+\w/]+\])?"  # which Go and Java write after the offset
_TIME = f"(?:{_BEFORE_TIME}{_TIME_OF_DAY}{_AM_PM}{_OFFSET}{_ZONE_NAME})?"

_FIRST_SHORT_YEAR_OF_1900S = 69  # as in POSIX: 68 is 2068, and 69 is 1969
_TOLERATED_TYPOS = 0.001  # the share of dates that may contradict the others' order of day and month


class AmbiguousDateOrder(UserError):
    """The values do not tell whether the day or the month comes first."""


def parse_date_text(text: pa.Array, is_day_first: Callable[[], bool]) -> ParsedTimes:
    """Parse a column of text. `is_day_first` is called only if the column has a date such as 03/04/2025."""
    times = ParsedTimes.undated(len(text))
    unread = pc.ascii_lower(text)
    unread_rows = np.arange(len(text))
    for date_pattern in _DATES:
        matches = pc.extract_regex(unread, f"^{_WEEKDAY}{date_pattern}{_TIME}$")
        matched = to_mask(matches.is_valid())
        if matched.any():
            fields = _fields(matches)
            if date_pattern == _AMBIGUOUS_DATE and not is_day_first():
                fields |= {"day": fields["month"], "month": fields["day"]}
            times.put(unread_rows[matched], _to_times(fields))
            unread = unread.filter(from_numpy(~matched))
            unread_rows = unread_rows[~matched]
        if not len(unread):
            break
    return times


def detect_day_first(column: Iterable[pa.Array]) -> bool:
    """Tell whether 03/04/2025 is in April, from the values of the whole column that have a day above 12."""
    day_first_count = 0
    month_first_count = 0
    ambiguous_example = None
    for array in column:
        if column_type(array.type) != "text":
            continue
        distinct = pc.ascii_lower(pc.utf8_trim_whitespace(array.cast(pa.string()).unique()))
        matches = pc.extract_regex(distinct, rf"^{_WEEKDAY}{_AMBIGUOUS_DATE}(?:\D|$)")
        fields = _fields(matches)
        first = _integers(fields["day"])
        second = _integers(fields["month"])
        day_first_count += int(np.count_nonzero((first > 12) & (first <= 31) & (second <= 12)))
        month_first_count += int(np.count_nonzero((second > 12) & (second <= 31) & (first <= 12)))
        is_ambiguous = (first != second) & (first <= 12) & (second <= 12)
        if ambiguous_example is None and is_ambiguous.any():
            ambiguous_example = distinct.filter(matches.is_valid()).filter(from_numpy(is_ambiguous))[0].as_py()

    minority, majority = sorted([day_first_count, month_first_count])
    if minority > _TOLERATED_TYPOS * majority:
        raise AmbiguousDateOrder(
            "Some timestamps have the day first and others the month. Write them one way, or say which is right "
            'with `time_format: "%d/%m/%Y"` or "%m/%d/%Y" under `source`.'
        )
    if ambiguous_example and not majority:
        raise AmbiguousDateOrder(
            f"The timestamp {ambiguous_example!r} could have the day or the month first, and no other value tells "
            'which. Give the format under `source`: `time_format: "%d/%m/%Y"` or "%m/%d/%Y".'
        )
    return day_first_count >= month_first_count


def _fields(matches: pa.StructArray) -> dict[str, pa.Array]:
    """Return the text of each named group, for the values that matched. A group that took no part is empty text."""
    matches = matches.filter(matches.is_valid())
    return {field.name: matches.field(field.name) for field in matches.type}


def _to_times(fields: dict[str, pa.Array]) -> ParsedTimes:
    whole_seconds = from_fields(
        _yyyymmdd(fields), _hour(fields), _integers(fields["minute"]), _integers(fields["second"])
    )
    fraction = _integers(pc.ascii_rpad(fields["fraction"], 6, "0"))  # six digits make microseconds
    micros = whole_seconds + fraction - _offset_seconds(fields) * MICROS_PER_SECOND
    has_zone = _is_given(fields["utc"]) | _is_given(fields["offset_sign"])
    return ParsedTimes(np.where(whole_seconds == UNDATED, UNDATED, micros), is_naive=~has_zone)


def _yyyymmdd(fields: dict[str, pa.Array]) -> np.ndarray:
    year = _integers(fields["year"])
    century = np.where(year < _FIRST_SHORT_YEAR_OF_1900S, 2000, 1900)
    year = np.where(year < 100, century + year, year)
    if "month_name" in fields:
        month = to_numpy(pc.index_in(fields["month_name"], from_texts(_MONTH_NAMES)), np.int64) + 1
    else:
        month = _integers(fields["month"])
    day = _integers(fields["day"]) if "day" in fields else 1
    return year * 10_000 + month * 100 + day


def _hour(fields: dict[str, pa.Array]) -> np.ndarray:
    hour = _integers(fields["hour"])
    is_twelve_hour_clock = _is_given(fields["am_pm"]) & (hour <= 12)
    is_pm = to_mask(pc.starts_with(fields["am_pm"], "p"))
    return np.where(is_twelve_hour_clock, hour % 12 + np.where(is_pm, 12, 0), hour)


def _offset_seconds(fields: dict[str, pa.Array]) -> np.ndarray:
    seconds = _integers(fields["offset_hours"]) * HOUR + _integers(fields["offset_minutes"]) * MINUTE
    is_behind_utc = to_mask(pc.starts_with(fields["offset_sign"], "-"))
    return np.where(is_behind_utc, -seconds, seconds)


def _is_given(field: pa.Array) -> np.ndarray:
    return to_numpy(pc.binary_length(field), np.int32) > 0


def _integers(digits: pa.Array) -> np.ndarray:
    """Convert digits to integers, with 0 for empty text."""
    return to_numpy(pc.ascii_lpad(digits, 1, "0"), np.int64)
