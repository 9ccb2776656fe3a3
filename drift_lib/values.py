"""Arrow columns of any type, as the plain numbers or text that they stand for.

Arrays cross between Arrow and NumPy through their buffers, because Arrow's own converters import pandas,
which takes as long as profiling half a million rows.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib.model import ColumnType

_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)$"
_MISSING_NUMBER = r"^(|na|nan|null|none|<na>|\\n)$"


def column_type(kind: pa.DataType) -> ColumnType:
    types = pa.types
    if types.is_dictionary(kind):
        return column_type(kind.value_type)
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return "number"
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind) or types.is_null(kind):
        return "text"
    if types.is_boolean(kind):
        return "boolean"
    return "time" if types.is_temporal(kind) else "other"


def to_numpy(array: pa.Array, dtype: type, missing: float = 0) -> np.ndarray:
    """A primitive array's values, cast to `dtype`, with `missing` for nulls. The result may be read-only."""
    if not len(array):
        return np.empty(0, dtype)
    if array.type != (wanted := pa.from_numpy_dtype(dtype)):
        array = array.cast(wanted, safe=False)
    validity, data = array.buffers()
    values: np.ndarray = np.frombuffer(data, dtype, array.offset + len(array))[array.offset :]
    if not array.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=array.offset + len(array), bitorder="little")
    return np.where(valid[array.offset :].view(bool), values, dtype(missing))


def to_mask(array: pa.Array) -> np.ndarray:
    return to_numpy(array, np.uint8).view(bool)


def from_numpy(values: np.ndarray) -> pa.Array:
    if values.dtype == bool:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.Array.from_buffers(
        pa.string(), len(texts), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    )


def numbers(array: pa.Array) -> tuple[np.ndarray, np.ndarray | None]:
    """A column as floats, with NaN where there is none; and which cells, if any, held something else."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    kind = column_type(array.type)
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # Arrow's direct cast does not give the nearest float
    if kind in ("number", "boolean"):
        return to_numpy(array, np.float64, np.nan), None
    if kind != "text":
        return np.full(len(array), np.nan), to_mask(array.is_valid())
    try:
        return to_numpy(array, np.float64, np.nan), None
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        text = pc.ascii_lower(pc.utf8_trim_whitespace(array.cast(pa.string())))
    readable = pc.match_substring_regex(text, _NUMBER)
    values = np.full(len(array), np.nan)
    values[to_mask(readable)] = to_numpy(text.filter(readable), np.float64)
    return values, to_mask(pc.invert(pc.or_(readable, pc.match_substring_regex(text, _MISSING_NUMBER))))


def texts(array: pa.Array) -> pa.Array:
    """A column as text in which equal things are spelled alike: 1, "1" and 1.0; True and "TRUE". Blank is null."""
    if pa.types.is_dictionary(array.type):
        return texts(array.dictionary).take(array.indices)
    kind = column_type(array.type)
    if pa.types.is_floating(array.type):
        values = to_numpy(array, np.float64, np.nan)
        whole = (values == np.floor(values)) & (np.abs(values) < 2**63)
        digits = from_numpy(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        text = pc.if_else(from_numpy(whole), digits, array.cast(pa.string()))
        return pc.if_else(from_numpy(np.isnan(values)), pa.nulls(len(array), pa.string()), text)
    if kind == "other":
        return pa.array([None if value is None else str(value) for value in array.to_pylist()], pa.string())
    text = array.cast(pa.string())
    if kind != "text" and not pa.types.is_decimal(array.type):
        return text
    text = pc.utf8_trim_whitespace(text)
    if to_mask(pc.match_substring_regex(text, r"^(-?\d+\.0+|(?i:true|false))$")).any():
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
        text = pc.if_else(pc.match_substring_regex(text, r"(?i)^(true|false)$"), pc.ascii_lower(text), text)
    return pc.if_else(pc.binary_length(text).cast(pa.bool_()), text, pa.nulls(len(text), pa.string()))


def categories(array: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """A column's distinct values as `texts`, and each row's place among them. A null's place is one past the end."""
    if pa.types.is_null(array.type):
        return from_texts([]), np.zeros(len(array), np.int32)
    if not pa.types.is_dictionary(array.type):
        array = (texts(array) if column_type(array.type) == "other" else array).dictionary_encode()
    return texts(array.dictionary), to_numpy(array.indices, np.int32, len(array.dictionary))


def spelled(value: object) -> str:
    """One value from a monitor file, as `texts` would give it."""
    return str(texts(from_texts([str(value)]))[0].as_py())
