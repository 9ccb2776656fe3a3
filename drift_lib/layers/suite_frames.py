"""A source's columns as a suite sees them: as they are, in pandas. Only text from a source with no types is parsed."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_lib import values

# How to read a column of a source with no types, such as CSV:
# - text: as it is written.
# - value: each cell as a number or a boolean if it is one, and else as text.
# - inferred: as numbers or booleans if all its cells are, and else as text. A leading zero makes a cell text.
TextForm = Literal["text", "value", "inferred"]

_INTEGER = r"^[-+]?\d+$"
_LEADING_ZERO = r"^[-+]?0\d"
_EXACT_FLOAT_LIMIT = 2**53  # from here on, floats cannot hold every integer


class Cells(NamedTuple):
    """Consecutive cells of one column."""

    array: pa.Array  # of Arrow's null type if these rows lack the column
    is_typed: bool

    @staticmethod
    def of(data: pa.RecordBatch, name: str, is_typed: bool) -> "Cells":
        if name not in data.schema.names:
            return Cells(pa.nulls(data.num_rows), is_typed)
        array = data[name]
        # A dictionary is only how Parquet stores a column, and it differs from file to file.
        return Cells(array.dictionary_decode() if pa.types.is_dictionary(array.type) else array, is_typed)


def as_series(parts: Sequence[Cells], form: TextForm) -> Any:
    """Join the parts of a column. Where their types differ, the result is what `pandas.concat` makes of them."""
    import pandas as pd

    with_values = [part for part in parts if part.array.null_count < len(part.array)]
    with_type = [part for part in parts if not pa.types.is_null(part.array.type)]
    first = (with_values or with_type or parts)[0]
    # A part with no value has no type of its own, and must not turn the column into one of objects.
    parts = [
        part
        if part.array.null_count < len(part.array)
        else first._replace(array=pa.nulls(len(part.array), first.array.type))
        for part in parts
    ]
    if all((part.array.type, part.is_typed) == (first.array.type, first.is_typed) for part in parts):
        return _converted(first._replace(array=pa.concat_arrays([part.array for part in parts])), form)
    return pd.concat([_converted(part, form) for part in parts], ignore_index=True)


def as_keys(cells: Cells, form: TextForm) -> pa.Array:
    """A text for each cell that has a value. Two are equal if pandas takes their cells for duplicates."""
    array = cells.array
    if not cells.is_typed and form == "value" and _is_text(array):
        return _keys_of_untyped(array)
    array = array.filter(pc.invert(array.is_null(nan_is_null=True)))
    kind = values.column_type(array.type)
    if pa.types.is_floating(array.type):
        text = _floats_as_keys(values.to_numpy(array, np.float64))
    elif pa.types.is_timestamp(array.type):  # files may differ in the unit and the zone of one column
        in_utc = array.cast(pa.timestamp(array.type.unit)).cast(pa.string())
        text = pc.replace_substring_regex(in_utc, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
    elif kind == "other":
        text = pa.array(map(repr, array.to_pylist()), pa.string())
    else:
        text = array.cast(pa.string())
    return pc.binary_join_element_wise(kind, text, " ")  # the number 1 is not the text "1"


def _keys_of_untyped(text: pa.Array) -> pa.Array:
    floats, is_text = _numbers(text)
    is_exact = np.abs(floats) < _EXACT_FLOAT_LIMIT
    is_long = np.abs(floats) >= _EXACT_FLOAT_LIMIT
    numbers = as_keys(Cells(pa.array(floats[is_exact]), is_typed=True), "text")
    as_written = as_keys(Cells(text.filter(pa.array(is_text | is_long)), is_typed=True), "text")
    return pa.concat_arrays([numbers, as_written])


def _floats_as_keys(floats: np.ndarray) -> pa.Array:
    """Whole numbers are spelled as integers are, since another file may store the column as those."""
    is_whole = (floats == np.floor(floats)) & (np.abs(floats) <= _EXACT_FLOAT_LIMIT)
    integers = pa.array(np.where(is_whole, floats, 0).astype(np.int64))
    return pc.if_else(pa.array(is_whole), integers.cast(pa.string()), pa.array(floats).cast(pa.string()))


def _converted(cells: Cells, form: TextForm) -> Any:
    if cells.is_typed or form == "text" or not _is_text(cells.array):
        return _as_stored(cells.array)
    return _parsed(cells.array.cast(pa.string()), form)


def _is_text(array: pa.Array) -> bool:
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


def _as_stored(array: pa.Array) -> Any:
    import pandas as pd

    if pa.types.is_integer(array.type) and array.null_count:
        # Arrow would make floats of them, which rounds a long id and turns the zip code 12345 into "12345.0".
        return pd.Series(pd.arrays.IntegerArray(array.fill_null(0).to_numpy(), values.to_mask(array.is_null())))
    return array.to_pandas()


def _parsed(text: pa.Array, form: TextForm) -> Any:
    import pandas as pd

    floats, is_text = _numbers(text)
    trimmed = pc.utf8_trim_whitespace(text)
    if form == "inferred":
        is_code = pc.match_substring_regex(trimmed, _LEADING_ZERO).true_count > 0
        is_only_words = np.isnan(floats).all() and not is_text.any() and text.null_count < len(text)  # such as NA
        if is_code or is_only_words:
            return text.to_pandas()
    if not is_text.any():
        return _as_numbers(trimmed, floats)

    lowered = pc.ascii_lower(trimmed)
    is_true = values.to_mask(pc.equal(lowered, "true"))
    is_boolean = is_true | values.to_mask(pc.equal(lowered, "false"))
    if is_boolean.all():
        return pd.Series(is_true)
    is_number = ~np.isnan(floats)
    is_mixed = is_number.any() or (is_text & ~is_boolean).any()
    if form == "inferred" and is_mixed:
        return text.to_pandas()
    mixed = np.array(text.to_pylist(), object)
    mixed[~is_text] = None
    mixed[is_boolean] = is_true[is_boolean].tolist()
    mixed[is_number] = _as_numbers(trimmed.filter(pa.array(is_number)), floats[is_number]).tolist()
    return pd.Series(mixed, dtype=object)


def _numbers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number, and a mask of the cells that hold text which is neither a number nor a word for null."""
    floats, unreadable = values.plain_numbers(text)
    return floats, np.zeros(len(text), bool) if unreadable is None else unreadable


def _as_numbers(text: pa.Array, floats: np.ndarray) -> Any:
    """As `pandas.read_csv` does, give integers if every cell is one. Those that floats would round stay integers."""
    import pandas as pd

    is_missing = np.isnan(floats)
    is_integer = values.to_mask(pc.match_substring_regex(text, _INTEGER))
    would_round = (np.abs(floats) >= _EXACT_FLOAT_LIMIT).any()
    if not (is_integer | is_missing).all() or (is_missing.any() and not would_round):
        return pd.Series(floats)
    if not would_round:
        return pd.Series(floats.astype(np.int64))
    integers = [None if missing else int(cell) for cell, missing in zip(text.to_pylist(), is_missing, strict=True)]
    return pd.Series(integers, dtype=object if is_missing.any() else None)
