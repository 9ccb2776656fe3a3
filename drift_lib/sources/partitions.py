"""Hive partitions: folders named key=value."""

import re
from datetime import date, timedelta
from urllib.parse import unquote

from drift_lib.model import Span
from drift_lib.sources.names import loose
from drift_lib.windows import DAY, HOUR, Calendar

_NULL = "__HIVE_DEFAULT_PARTITION__"
_DATE_KEYS = ("dt", "ds", "date", "day")  # not such as signup_date, which says nothing of when a row was scored
_AHEAD, _BEHIND = 14 * HOUR, 12 * HOUR  # how far from UTC the zone that cut the folders may be


def partition_values(path: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(key): None if value in ("", _NULL) else unquote(value) for key, sign, value in pairs if sign and key
    }


def may_overlap(values: dict[str, str | None], clock: str, span: Span) -> bool:
    """Whether a partition may hold rows of a span, in whatever time zone its dates are."""
    try:
        days = _days({loose(key): value or "" for key, value in values.items()}, loose(clock))
    except (ValueError, OverflowError):
        return True
    if days is None:
        return True
    start, end = map(Calendar().midnight, days)
    return start - _AHEAD < span.end and span.start < end + _BEHIND


def _days(values: dict[str, str], clock: str) -> tuple[date, date] | None:
    for key in (clock, f"{clock}_date", f"{clock}_day", *_DATE_KEYS):
        if found := re.fullmatch(r"(\d{4}-\d\d-\d\d|(?:19|20)\d{6})([ T].*)?", values.get(key, "")):
            day = date.fromisoformat(found[1])
            return day, day + timedelta(seconds=DAY)
    if re.fullmatch(r"\d{4}-\d\d", values.get("month", "")):
        values = values | dict(zip(("year", "month"), values["month"].split("-"), strict=True))
    if not re.fullmatch(r"\d{4}", values.get("year", "")):
        return None
    year = int(values["year"])
    if "month" not in values:
        return date(year, 1, 1), date(year + 1, 1, 1)
    first = date(year, int(values["month"]), int(values.get("day", 1)))
    return first, first + timedelta(1) if "day" in values else (first + timedelta(31)).replace(day=1)
