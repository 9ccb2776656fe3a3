"""Python values of any mixture of types, as an Arrow column."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa

from drift_lib.model import ColumnType
from drift_lib.values import column_type

_PLAIN = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
_EXACT_FLOATS = 2**53

# Numbers with some text among them, such as "n/a". Those cells are to be counted: the column's type has not changed.
MOSTLY_NUMBERS = pa.opaque(pa.string(), "mostly_numbers", "drift")


def column_of(cells: Sequence[Any]) -> pa.Array:
    """The cells' own type where they share one that loses nothing, and else text."""
    kinds = set(map(type, cells)) - {type(None)}
    try:
        if not kinds:
            return pa.nulls(len(cells))
        if len(kinds) == 1 and kinds <= _PLAIN.keys():
            return pa.array(cells, _PLAIN[next(iter(kinds))])
        if kinds <= {int, float, Decimal}:
            return _numbers(cells)
        if all(issubclass(kind, datetime) for kind in kinds):
            naive = {cell.tzinfo is None for cell in cells if cell is not None}
            if naive == {False}:
                return pa.array([cell and cell.astimezone(UTC) for cell in cells], pa.timestamp("us", "UTC"))
            if naive == {True}:
                return pa.array(cells, pa.timestamp("us"))
        elif len(kinds) == 1 and not isinstance((column := pa.array(cells)).type, pa.BaseExtensionType):
            return column
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass
    if kinds <= {dict, list}:  # not text, which would make it a feature
        return pa.array([None if cell is None else json.dumps(cell, default=str) for cell in cells], pa.binary())
    text = pa.array([None if cell is None else str(cell).encode(errors="replace") for cell in cells], pa.string())
    return MOSTLY_NUMBERS.wrap_array(text) if str in kinds and usual_type(cells) == "number" else text


def unwrapped(array: pa.Array) -> pa.Array:
    return array.storage if array.type == MOSTLY_NUMBERS else array


def usual_type(cells: Sequence[Any]) -> ColumnType | None:
    """The type of most of the cells that have a value."""
    kinds = Counter(type(cell) for cell in cells if cell is not None)
    if not kinds:
        return None
    usual = kinds.most_common(1)[0][0]
    return column_type(column_of([next(cell for cell in cells if type(cell) is usual)]).type)


def _numbers(cells: Sequence[Any]) -> pa.Array:
    floats = [None if cell is None else float(cell) for cell in cells]
    if any(value and _EXACT_FLOATS <= abs(value) < 1e38 for value in floats):
        whole = [None if cell is None else int(cell) for cell in cells]
        if whole == list(cells):  # ids, which floats would round
            return pa.array(whole, pa.decimal128(38))
    return pa.array(floats, pa.float64())
