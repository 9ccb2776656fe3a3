"""Reading Arrow columns of any type as plain numbers or plain text.

Arrays cross between Arrow and NumPy through their buffers, because Arrow's own converters import pandas,
which takes as long as profiling half a million rows.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib import number_forms
from drift_lib.model import ColumnType

_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)$"
_MISSING_NUMBER = r"^(|na|nan|null|none|<na>|\\n)$"  # how R, NumPy, SQL, Python, pandas and MySQL write a null
_INTEGER_WITH_POINT = r"(-?\d+)\.0+"
_BOOLEAN = r"(?i:true|false)"
_INT64_LIMIT = 2**63
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS_PER_DAY = 86_400
DAYS_PER_MONTH = 30  # as PostgreSQL and DuckDB count an interval's months
_INTERVAL = np.dtype([("months", "<i4"), ("days", "<i4"), ("nanoseconds", "<i8")])  # as Arrow lays one out


def is_duration(kind: pa.DataType) -> bool:
    return bool(pa.types.is_duration(kind) or pa.types.is_interval(kind))


_TYPE_TESTS: dict[ColumnType, tuple[Callable[[pa.DataType], bool], ...]] = {
    "number": (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, is_duration),
    "text": (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view, pa.types.is_null),
    "boolean": (pa.types.is_boolean,),
    "time": (pa.types.is_temporal,),
}


class ParsedNumbers(NamedTuple):
    floats: np.ndarray  # NaN where a cell is missing or unreadable
    unreadable: np.ndarray | None  # marks the cells that hold something other than a number; None if none can


class EncodedCategories(NamedTuple):
    distinct: pa.Array  # spelled as `texts` spells them
    codes: np.ndarray  # each row's index into `distinct`; that of a null is `len(distinct)`


def column_type(kind: pa.DataType) -> ColumnType:
    if pa.types.is_dictionary(kind):
        return column_type(kind.value_type)
    for name, tests in _TYPE_TESTS.items():
        for test in tests:
            if test(kind):
                return name
    return "other"


def to_numpy(array: pa.Array, dtype: type, missing: float = 0) -> np.ndarray:
    """Return a primitive array's values as `dtype`, with `missing` for nulls. The result may be read-only."""
    if not len(array):
        return np.empty(0, dtype)
    arrow_type = pa.from_numpy_dtype(dtype)
    if array.type != arrow_type:
        array = array.cast(arrow_type, safe=False)
    validity_bits, data = array.buffers()
    end = array.offset + len(array)  # a slice shares the buffers of the whole array
    values: np.ndarray = np.frombuffer(data, dtype, end)[array.offset :]
    if not array.null_count:
        return values
    is_valid = np.unpackbits(np.frombuffer(validity_bits, np.uint8), count=end, bitorder="little").view(bool)
    return np.where(is_valid[array.offset :], values, dtype(missing))


def to_mask(array: pa.Array) -> np.ndarray:
    """Convert a boolean array to NumPy, with False for nulls."""
    return to_numpy(array, np.uint8).view(bool)


def from_numpy(values: np.ndarray) -> pa.Array:
    if values.dtype == bool:  # NumPy keeps a boolean in a byte, and Arrow in a bit
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def has_seconds(kind: pa.DataType) -> bool:
    """A duration has a length in seconds, and a time of day has its seconds since midnight."""
    return is_duration(kind) or bool(pa.types.is_time(kind))


def numbers(array: pa.Array) -> ParsedNumbers:
    """Read a column of any type as floats. Text may hold amounts as people write them, such as $1,234.50."""
    plain = plain_numbers(array)
    if plain.unreadable is None or not plain.unreadable.any() or column_type(array.type) != "text":
        return plain
    text = array.cast(pa.string())
    if not number_forms.has_separators_or_symbols(text):
        return plain
    return _numbers_among_text(number_forms.in_plain_form(text))


def plain_numbers(array: pa.Array) -> ParsedNumbers:
    """Read a column of any type as floats, with text only in the form that programs write. See also `has_seconds`."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    kind = column_type(array.type)
    if has_seconds(array.type):
        return ParsedNumbers(_seconds(array), None)
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # Arrow's direct cast does not give the nearest float
    if kind in ("number", "boolean"):
        return ParsedNumbers(to_numpy(array, np.float64, np.nan), None)
    if kind != "text":
        return ParsedNumbers(np.full(len(array), np.nan), to_mask(array.is_valid()))
    try:
        return ParsedNumbers(to_numpy(array, np.float64, np.nan), None)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # one cell that is no number fails Arrow's whole cast
        return _numbers_among_text(array.cast(pa.string()))


def texts(array: pa.Array) -> pa.Array:
    """Read a column of any type as text, with null for blank text.

    Equal things are spelled alike: 1, "1" and 1.0 all give "1", and both True and "TRUE" give "true".
    """
    if pa.types.is_dictionary(array.type):
        return texts(array.dictionary).take(array.indices)
    if is_duration(array.type):
        return _floats_as_text(from_numpy(_seconds(array)))
    if pa.types.is_floating(array.type):
        return _floats_as_text(array)
    kind = column_type(array.type)
    if kind == "other":
        return pa.array([None if value is None else str(value) for value in array.to_pylist()], pa.string())
    text = array.cast(pa.string())
    if kind == "text" or pa.types.is_decimal(array.type):
        return _normalize_spelling(text)
    return text


def categories(array: pa.Array) -> EncodedCategories:
    """Encode a column of any type as its distinct values, and a code for each row."""
    if pa.types.is_null(array.type):
        return EncodedCategories(from_texts([]), np.zeros(len(array), np.int32))
    if not pa.types.is_dictionary(array.type):
        if column_type(array.type) == "other":  # Arrow cannot hash nested values
            array = texts(array)
        array = array.dictionary_encode()
    codes = to_numpy(array.indices, np.int32, missing=len(array.dictionary))
    return EncodedCategories(texts(array.dictionary), codes)


def missing(array: pa.Array) -> np.ndarray:
    """Mark the cells of a column of any type that are null, NaN or blank."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    is_null = to_mask(array.is_null(nan_is_null=True))
    if column_type(array.type) != "text":
        return is_null
    return is_null | to_mask(pc.match_substring_regex(array.cast(pa.string()), r"^\s*$"))


def padded(array: pa.Array) -> np.ndarray:
    """Mark the cells of a text column that begin or end with a space, which `texts` takes off."""
    if pa.types.is_dictionary(array.type):
        return np.append(padded(array.dictionary), False)[to_numpy(array.indices, np.int32, len(array.dictionary))]
    text = array.cast(pa.string())
    return to_mask(pc.or_(pc.starts_with(text, " "), pc.ends_with(text, " ")))


def spelled(value: object) -> str:
    """Spell one value from a monitor file as `texts` would, so that it can be compared with the data."""
    return str(texts(from_texts([str(value)]))[0].as_py())


def _seconds(durations: pa.Array) -> np.ndarray:
    if pa.types.is_time(durations.type):
        durations = durations.cast(pa.time64("ns")).view(pa.duration("ns"))
    if pa.types.is_duration(durations.type):
        ticks = to_numpy(durations.cast(pa.int64()), np.float64, np.nan)
        return ticks / _TICKS_PER_SECOND[durations.type.unit]
    if not len(durations):
        return np.zeros(0)
    parts = np.frombuffer(durations.buffers()[1], _INTERVAL, durations.offset + len(durations))[durations.offset :]
    days = parts["months"] * float(DAYS_PER_MONTH) + parts["days"]
    seconds = days * _SECONDS_PER_DAY + parts["nanoseconds"] / _TICKS_PER_SECOND["ns"]
    return np.where(to_mask(durations.is_valid()), seconds, np.nan)


def _numbers_among_text(text: pa.Array) -> ParsedNumbers:
    text = pc.ascii_lower(pc.utf8_trim_whitespace(text))
    is_number = pc.match_substring_regex(text, _NUMBER)
    is_missing = pc.match_substring_regex(text, _MISSING_NUMBER)
    floats = np.full(len(text), np.nan)
    floats[to_mask(is_number)] = to_numpy(text.filter(is_number), np.float64)
    return ParsedNumbers(floats, unreadable=to_mask(pc.invert(pc.or_(is_number, is_missing))))


def _floats_as_text(array: pa.Array) -> pa.Array:
    """Write whole numbers as integers, and NaN as null."""
    floats = to_numpy(array, np.float64, np.nan)
    is_whole = (floats == np.floor(floats)) & (np.abs(floats) < _INT64_LIMIT)
    integers = from_numpy(np.where(is_whole, floats, 0).astype(np.int64))
    text = pc.if_else(from_numpy(is_whole), integers.cast(pa.string()), array.cast(pa.string()))
    return pc.if_else(from_numpy(np.isnan(floats)), pa.nulls(len(array), pa.string()), text)


def _normalize_spelling(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(text)
    # Most columns have neither kind of value, and one search is faster than the two rewrites.
    if to_mask(pc.match_substring_regex(text, f"^({_INTEGER_WITH_POINT}|{_BOOLEAN})$")).any():
        text = pc.replace_substring_regex(text, f"^{_INTEGER_WITH_POINT}$", r"\1")
        text = pc.if_else(pc.match_substring_regex(text, f"^{_BOOLEAN}$"), pc.ascii_lower(text), text)
    has_content = pc.binary_length(text).cast(pa.bool_())
    return pc.if_else(has_content, text, pa.nulls(len(text), pa.string()))
