"""Hive partitions: folders named key=value.

`pyarrow.dataset` could parse these, but it imports pandas, which takes longer than reading most windows.
"""

import re
from datetime import date, timedelta
from typing import NamedTuple
from urllib.parse import unquote

from drift_lib.column_names import normal_name
from drift_lib.model import Span
from drift_lib.windows import HOUR, Calendar

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_DATE_KEYS = ("dt", "ds", "date", "day")  # not such as signup_date, which says nothing of when a row was scored
_DATE_VALUE = re.compile(r"(?P<date>\d{4}-\d\d-\d\d|(?:19|20)\d{6})([ T].*)?")
# The folders may be dated in any time zone, and those run from UTC-12 to UTC+14.
_MAX_AHEAD_OF_UTC = 14 * HOUR
_MAX_BEHIND_UTC = 12 * HOUR
_ONE_DAY = timedelta(days=1)
_LONGEST_MONTH = timedelta(days=31)


class _DateRange(NamedTuple):
    start: date
    end: date  # the day after the last


def partition_values(path: str) -> dict[str, str | None]:
    """Return the key and value of each key=value folder in a file's path."""
    values: dict[str, str | None] = {}
    for folder in path.split("/")[:-1]:
        key, equals_sign, value = folder.partition("=")
        if key and equals_sign:
            values[unquote(key)] = None if value in ("", _HIVE_NULL) else unquote(value)
    return values


def may_overlap(values: dict[str, str | None], timestamp_column: str, span: Span) -> bool:
    """Tell whether a partition may hold rows of a span, if its date is that of its rows."""
    folder = folder_span(values, timestamp_column)
    return folder is None or (folder.start < span.end and span.start < folder.end)


def folder_span(values: dict[str, str | None], timestamp_column: str) -> Span | None:
    """Return the times that a partition's date covers in any time zone, or None if its values give no date."""
    by_key = {normal_name(key): value or "" for key, value in values.items()}
    try:
        dates = _from_date_key(by_key, normal_name(timestamp_column)) or _from_year_month_day(by_key)
    except (ValueError, OverflowError):  # such as month=13
        return None
    if dates is None:
        return None
    utc = Calendar()
    return Span(utc.midnight(dates.start) - _MAX_AHEAD_OF_UTC, utc.midnight(dates.end) + _MAX_BEHIND_UTC)


def _from_date_key(values: dict[str, str], timestamp_column: str) -> _DateRange | None:
    for key in (timestamp_column, f"{timestamp_column}_date", f"{timestamp_column}_day", *_DATE_KEYS):
        if match := _DATE_VALUE.fullmatch(values.get(key, "")):
            day = date.fromisoformat(match["date"])
            return _DateRange(day, day + _ONE_DAY)
    return None


def _from_year_month_day(values: dict[str, str]) -> _DateRange | None:
    if match := re.fullmatch(r"(?P<year>\d{4})-(?P<month>\d\d)", values.get("month", "")):
        values = values | match.groupdict()
    if not re.fullmatch(r"\d{4}", values.get("year", "")):
        return None
    year = int(values["year"])
    if "month" not in values:
        return _DateRange(date(year, 1, 1), date(year + 1, 1, 1))
    month = int(values["month"])
    if "day" not in values:
        first_day = date(year, month, 1)
        return _DateRange(first_day, (first_day + _LONGEST_MONTH).replace(day=1))
    day = date(year, month, int(values["day"]))
    return _DateRange(day, day + _ONE_DAY)
