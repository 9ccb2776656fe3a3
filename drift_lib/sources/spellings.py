"""Dates and times as people write them, read a whole column at once."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib.errors import UserError
from drift_lib.sources.base import UNDATED
from drift_lib.values import column_type, from_numpy, from_texts, to_mask, to_numpy

SECOND = 1_000_000
DAY = 86_400 * SECOND

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_MONTH = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_EITHER_ORDER = rf"(?P<day>\d\d?)[-./] ?(?P<month>\d\d?)[-./] ?{_YEAR}"
_DATES = (
    r"(?P<year>\d{4})[-./] ?(?P<month>\d\d?)[-./] ?(?P<day>\d\d?)",
    _EITHER_ORDER,
    rf"{_DAY}[- /]?{_MONTH},?[- /]?{_YEAR}",
    rf"{_MONTH}[- ]{_DAY},?[- ]{_YEAR}",
    rf"(?P<year>\d{{4}})[- /]{_MONTH}[- /]{_DAY}",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<year>\d{4})-(?P<month>\d\d)",
)
_TIME = (
    r"(?:(?:t|,? +(?:at )?|[:_])(?P<hour>\d\d?)(?:[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,6})\d*)?)?)?[ \x{202f}\x{a0}]?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: utc|\[[-+\w/]+\])?)?$"
)
_STRAYS = 0.001  # the share of values that may contradict the others' order of day and month


class UnsettledOrder(UserError):
    """The values do not tell whether the day or the month comes first."""


def civil(year: np.ndarray, month: np.ndarray, day: np.ndarray, *clock: np.ndarray) -> np.ndarray:
    """Microseconds since 1970 of a date with hour, minute and second; UNDATED where there is no such time."""
    hour, minute, second = clock
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    first, following = ((months + step).astype("datetime64[D]").astype(np.int64) for step in (0, 1))
    seconds = hour * 3600 + minute * 60 + second
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    real &= (seconds <= 86_400) & (minute < 60) & (second <= 60)
    return np.where(real, (first + day - 1) * DAY + seconds * SECOND, UNDATED)


def read(text: pa.Array, is_day_first: Callable[[], bool]) -> tuple[np.ndarray, np.ndarray]:
    """Each value's microseconds or UNDATED, and whether it lacks an offset."""
    times, naive = np.full(len(text), UNDATED), np.ones(len(text), bool)
    text, places = pc.ascii_lower(text), np.arange(len(text))
    for date in _DATES:
        parts = pc.extract_regex(text, _WEEKDAY + date + _TIME)
        found = to_mask(parts.is_valid())
        if found.any():
            swapped = date is _EITHER_ORDER and not is_day_first()
            times[places[found]], naive[places[found]] = _assemble(parts.filter(from_numpy(found)), swapped)
            text, places = text.filter(from_numpy(~found)), places[~found]
        if not len(text):
            break
    return times, naive


def day_first(column: Iterable[pa.Array]) -> bool:
    """Whether 03/04/2025 is in April, going by all the values of its column."""
    days_first, months_first, example = 0, 0, None
    for array in column:
        if column_type(array.type) != "text":
            continue
        text = pc.ascii_lower(pc.utf8_trim_whitespace(array.cast(pa.string()).unique()))
        parts = pc.extract_regex(text, _WEEKDAY + _EITHER_ORDER + r"(?:\D|$)")
        text, parts = text.filter(parts.is_valid()), parts.filter(parts.is_valid())
        first, second = _number(parts.field("day")), _number(parts.field("month"))
        days_first += int(((first > 12) & (first <= 31) & (second <= 12)).sum())
        months_first += int(((second > 12) & (second <= 31) & (first <= 12)).sum())
        if example is None and len(open_to_doubt := np.flatnonzero((first != second) & (first <= 12) & (second <= 12))):
            example = text[int(open_to_doubt[0])].as_py()
    if min(days_first, months_first) > _STRAYS * max(days_first, months_first):
        raise UnsettledOrder(
            "Some timestamps have the day first and others the month. Write them one way, or say which is right "
            'with `time_format: "%d/%m/%Y"` or "%m/%d/%Y" under `source`.'
        )
    if example and not days_first and not months_first:
        raise UnsettledOrder(
            f"The timestamp {example!r} could have the day or the month first, and no other value tells which. "
            'Give the format under `source`: `time_format: "%d/%m/%Y"` or "%m/%d/%Y".'
        )
    return days_first >= months_first


def _number(digits: pa.Array) -> np.ndarray:
    return to_numpy(pc.ascii_lpad(digits, 1, "0"), np.int64)


def _assemble(parts: pa.StructArray, swapped: bool) -> tuple[np.ndarray, np.ndarray]:
    fields = {field.name: parts.field(field.name) for field in parts.type}

    def has(name: str, start: str = "") -> np.ndarray:
        return to_mask(pc.match_substring_regex(fields[name], start or "."))

    year, hour = _number(fields["year"]), _number(fields["hour"])
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    hour = np.where(has("half") & (hour <= 12), hour % 12 + 12 * has("half", "p"), hour)
    day = _number(fields["day"]) if "day" in fields else np.ones_like(year)
    if "name" in fields:
        month = to_numpy(pc.index_in(fields["name"], from_texts(_MONTHS)), np.int64) + 1
    else:
        month = _number(fields["month"])
    if swapped:
        day, month = month, day
    times = civil(year, month, day, hour, _number(fields["minute"]), _number(fields["second"]))
    offset = (_number(fields["hours"]) * 60 + _number(fields["minutes"])) * np.where(has("sign", "-"), -60, 60)
    shift = _number(pc.ascii_rpad(fields["fraction"], 6, "0")) - offset * SECOND
    return np.where(times == UNDATED, UNDATED, times + shift), ~(has("utc") | has("sign"))
