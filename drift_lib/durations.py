"""Reading durations and times of day as seconds, whether they are stored as such or as text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib import values
from drift_lib.windows import DAY, HOUR, MINUTE

_NUMBER = r"\d+(?:\.\d+)?"
_WORDS = {
    "days": "d|days?",
    "hours": "h|hrs?|hours?",
    "minutes": "m|mins?|minutes?",
    "seconds": "s|secs?|seconds?",
    "milliseconds": "ms|msecs?|milliseconds?",
}
# Each names the parts that it has. All are matched against lower-case text.
_FORMS = (
    # pandas, Python and SQL: "2 days 03:04:05.5", "-1 day, 23:00:00" and "03:04:05". A player writes "4:05".
    r"^(?P<sign>-?)(?:(?P<days>\d+) days?,? *\+?)?(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>\d\d(?:\.\d+)?)$",
    # ISO 8601: "P2DT3H4M5S".
    rf"^(?P<sign>-?)p(?:(?P<days>\d+)d)?(?:t(?:(?P<hours>\d+)h)?(?:(?P<minutes>\d+)m)?(?:(?P<seconds>{_NUMBER})s)?)?$",
    # Logs and people: "2d 3h 4m 5s", "250ms" and "1 hour, 2 minutes".
    "^(?P<sign>-?)" + "".join(rf"(?:(?P<{unit}>{_NUMBER}) ?(?:{words}),? *)?" for unit, words in _WORDS.items()) + "$",
)
_CLOCK_FORM = _FORMS[0]
_TWELVE_HOUR_FORM = r"^(?P<hours>0?\d|1[0-2]):(?P<minutes>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))? ?(?P<half>[ap])m$"
_SECONDS = {"days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": 1, "milliseconds": 0.001}


def seconds(array: pa.Array) -> values.ParsedNumbers:
    """Read a column of any type. A plain number is taken to be seconds already."""
    plain = values.numbers(array)
    if values.column_type(array.type) != "text" or plain.unreadable is None:
        return plain
    distinct, indices = values.categories(array)
    parsed = np.append(parse(distinct), np.nan)[indices]
    is_duration = ~np.isnan(parsed)
    is_null = np.append(values.to_mask(pc.match_substring_regex(distinct, "^NaT$")), False)[indices]  # from pandas
    return values.ParsedNumbers(np.where(is_duration, parsed, plain.floats), plain.unreadable & ~is_duration & ~is_null)


def parse(texts: pa.Array) -> np.ndarray:
    """Return the seconds of each text, or NaN if it is no duration."""
    found = np.full(len(texts), np.nan)
    lowered = pc.ascii_lower(texts)
    has_digit = values.to_mask(pc.match_substring_regex(lowered, r"\d"))
    for form in _FORMS:
        rows = np.flatnonzero(has_digit & values.to_mask(pc.match_substring_regex(lowered, form)))
        if len(rows):
            parts = pc.extract_regex(lowered.take(values.from_numpy(rows)), form)
            found[rows] = _total(parts, sign_is_of_days=form == _CLOCK_FORM)
    rows = np.flatnonzero(values.to_mask(pc.match_substring_regex(lowered, _TWELVE_HOUR_FORM)))
    if len(rows):
        found[rows] = _since_midnight(pc.extract_regex(lowered.take(values.from_numpy(rows)), _TWELVE_HOUR_FORM))
    return found


def _since_midnight(parts: pa.StructArray) -> np.ndarray:
    hours, minutes, rest = (values.numbers(parts.field(name)).floats for name in ("hours", "minutes", "seconds"))
    is_afternoon = values.to_mask(pc.starts_with(parts.field("half"), "p"))
    return np.asarray((hours % 12 + 12 * is_afternoon) * HOUR + minutes * MINUTE + np.nan_to_num(rest))


def _total(parts: pa.StructArray, sign_is_of_days: bool) -> np.ndarray:
    """Python writes an hour below zero as "-1 day, 23:00:00", where only the days are negative."""
    names = [field.name for field in parts.type]
    by_unit = {
        name: np.nan_to_num(values.numbers(parts.field(name)).floats) * length
        for name, length in _SECONDS.items()
        if name in names
    }
    days = by_unit.pop("days")
    rest = np.sum(list(by_unit.values()), axis=0)
    sign = np.where(values.to_mask(pc.starts_with(parts.field("sign"), "-")), -1, 1)
    sign_of_rest = np.where(days > 0, 1, sign) if sign_is_of_days else sign
    return np.asarray(sign * days + sign_of_rest * rest)
