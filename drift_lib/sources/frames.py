"""pandas, Polars and Arrow frames."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from drift_lib.errors import UserError
from drift_lib.model import ColumnType, Span
from drift_lib.sources.base import Clock
from drift_lib.sources.cells import MOSTLY_NUMBERS, column_of
from drift_lib.sources.scan import Chunks, Part, Scan, assemble, batch_rows
from drift_lib.values import column_type


def plain(array: pa.Array) -> pa.Array:
    """A column in a layout that every Arrow kernel takes."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType) and kind != MOSTLY_NUMBERS:
        if kind.extension_name == "arrow.uuid":
            return column_of(array.to_pylist())
        return plain(array.storage)
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return pa.DictionaryArray.from_arrays(array.indices, plain(array.dictionary))
    if pa.types.is_string_view(kind):
        return array.cast(pa.string())
    if pa.types.is_binary_view(kind):
        return array.cast(pa.binary())
    return array.cast(pa.float32()) if pa.types.is_float16(kind) else array


def type_of(kind: pa.DataType) -> ColumnType | None:
    if kind == MOSTLY_NUMBERS:
        return "number"
    if isinstance(kind, pa.BaseExtensionType):
        return "text" if kind.extension_name == "arrow.uuid" else type_of(kind.storage_type)
    return None if pa.types.is_null(kind) else column_type(kind)


class Frame:
    label = "The data frame"
    typed = True

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.names = table.column_names

    def types(self) -> list[ColumnType | None]:
        return [type_of(kind) for kind in self.table.schema.types]

    def read(self, columns: list[str], span: Span | None) -> Chunks:
        size = batch_rows(len(columns))
        for first in range(0, self.table.num_rows, size):
            rows = self.table.slice(first, size)
            yield first, assemble({name: plain(_joined(rows.column(name))) for name in columns}, rows.num_rows)


class FrameSource(Scan):
    def __init__(self, frame: Any, clock: Clock | None, key: Sequence[str]) -> None:
        super().__init__(None, clock, key)
        self.frame = Frame(_table(frame))

    def parts(self, span: Span | None) -> list[Part]:
        return [self.frame]


def _joined(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _table(frame: Any) -> pa.Table:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return _from_pandas(frame)
    if type(frame).__name__ == "LazyFrame":
        frame = frame.collect()
    if hasattr(frame, "__arrow_c_stream__") and not hasattr(frame, "dtype"):
        return frame if isinstance(frame, pa.Table) else pa.table(frame)
    raise UserError(f"A {type(frame).__name__} is not a table. Give a path, or a pandas, Polars or Arrow data frame.")


def _from_pandas(frame: Any) -> pa.Table:
    """Column by column, so that one of mixed types costs no other. A named index counts as a column."""
    columns = [(name, frame.iloc[:, place]) for place, name in enumerate(frame.columns)]
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in frame.columns:
            columns.append((name, frame.index.get_level_values(level).to_series()))
    names = [".".join(map(str, name)) if isinstance(name, tuple) else str(name) for name, _ in columns]
    return pa.Table.from_arrays([_from_series(series) for _, series in columns], names)


def _from_series(series: Any) -> pa.Array:
    kind = str(series.cat.categories.dtype if series.dtype == "category" else series.dtype)
    if not re.match("object|period|interval|complex|Sparse", kind):
        return pa.array(series, from_pandas=True)
    cells = series.astype(object)
    return column_of(cells.where(cells.notna(), None).tolist())
