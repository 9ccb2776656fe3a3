"""Parquet files, of which only the row groups that may hold a span are read."""

import re
from functools import cached_property
from itertools import accumulate, groupby
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from drift_lib.errors import DriftError
from drift_lib.model import ColumnType, Span
from drift_lib.sources.base import UNDATED, Clock
from drift_lib.sources.frames import plain, type_of
from drift_lib.sources.listing import File
from drift_lib.sources.names import match
from drift_lib.sources.scan import Chunks, assemble, batch_rows
from drift_lib.sources.spellings import SECOND
from drift_lib.sources.timestamps import instants
from drift_lib.values import from_numpy, from_texts
from drift_lib.windows import DAY, HOUR

_BUFFER = 1 << 16  # without one, Arrow loads a row group's whole column, however long it is
_MAX_DICTIONARY = 1 << 20


class ParquetPart:
    typed = True

    def __init__(self, file: File, clock: Clock | None) -> None:
        """Without a `clock`, no row group is passed over."""
        self.file, self.clock, self.label = file, clock, file.path
        with file.reading(), file.system.open_input_file(file.path) as handle:
            reader = pq.ParquetFile(handle)
            self.metadata = reader.metadata
            self.fields = [field for field in reader.schema_arrow if not field.name.startswith("__index_level_")]
        self.names = [field.name for field in self.fields]

    def types(self) -> list[ColumnType | None]:
        return [type_of(field.type) for field in self.fields]

    def may_hold(self, span: Span) -> bool:
        return bool(self._overlapping(span).any())

    def read(self, columns: list[str], span: Span | None) -> Chunks:
        groups = range(self.metadata.num_row_groups)
        firsts = [0, *accumulate(self.metadata.row_group(group).num_rows for group in groups)]
        wanted = self._overlapping(span) | self._ranges[2].astype(bool) if span else np.ones(len(groups), bool)
        if not wanted.any():
            return
        with self.file.reading(), self.file.system.open_input_file(self.file.path) as handle:
            text = self._repetitive(columns, np.flatnonzero(wanted).tolist())
            reader = pq.ParquetFile(handle, read_dictionary=text, buffer_size=_BUFFER, pre_buffer=False)
            if not reader.metadata.equals(self.metadata):
                raise DriftError(f"{self.label} was replaced while it was being read. Try again.")
            # Dictionaries end a batch at each row group, so a size that does not fit them leaves slivers.
            most, group_rows = batch_rows(len(columns)), max(firsts[1], 1)
            size = group_rows * (most // group_rows) or ceil(group_rows / ceil(group_rows / most))
            for is_wanted, members in groupby(groups, lambda group: wanted[group]):
                run = list(members)
                first = firsts[run[0]]
                for chunk in reader.iter_batches(size, run, columns) if is_wanted else ():
                    yield first, assemble({name: self._column(chunk, name) for name in columns}, chunk.num_rows)
                    first += chunk.num_rows

    def _column(self, chunk: pa.RecordBatch, name: str) -> pa.Array:
        array = plain(chunk.column(name))
        # Spark writes instants as INT96, which names no zone and is in UTC.
        if name in self._leaves and self.metadata.schema.column(self._leaves[name]).physical_type == "INT96":
            return array.view(pa.timestamp(array.type.unit, "UTC"))
        return array

    @cached_property
    def _leaves(self) -> dict[str, int]:
        return {self.metadata.schema.column(place).path: place for place in range(self.metadata.num_columns)}

    def _repetitive(self, columns: list[str], groups: list[int]) -> list[str]:
        """The text columns to read as dictionaries: not those such as ids, whose dictionary grows with the rows."""
        largest = max((self.metadata.row_group(group) for group in groups), key=lambda group: group.total_byte_size)
        text = {field.name for field in self.fields if type_of(field.type) == "text"}
        chunks = {name: largest.column(self._leaves[name]) for name in columns if name in text}
        return [
            name
            for name, chunk in chunks.items()
            if chunk.physical_type == "BYTE_ARRAY"
            and chunk.has_dictionary_page
            and chunk.total_uncompressed_size < _MAX_DICTIONARY + 2 * chunk.num_values
        ]

    def _overlapping(self, span: Span) -> np.ndarray:
        earliest, latest, _ = self._ranges
        return (earliest < span.end) & (latest >= span.start)

    @cached_property
    def _ranges(self) -> np.ndarray:
        """For each row group: its earliest second, its latest, and whether a timestamp in it may be null."""
        ranges = np.tile([[-np.inf], [np.inf], [1]], self.metadata.num_row_groups)
        name = match([self.clock.column], self.names).get(self.clock.column) if self.clock else None
        if self.clock is None or name not in self._leaves:
            return ranges
        kind = self.fields[self.names.index(str(name))].type
        found = {}
        for group in range(self.metadata.num_row_groups):
            stats = self.metadata.row_group(group).column(self._leaves[str(name)]).statistics
            if stats and stats.has_min_max and (extremes := _extremes(stats, kind)):
                found[group] = extremes
                ranges[2, group] = not stats.has_null_count or stats.null_count > 0
        if not found:
            return ranges
        raw = [value for extremes in found.values() for value in extremes]
        if isinstance(raw[0], str):
            column, margin = from_texts(raw), 2 * DAY  # only the dates are compared, and offsets may differ
        else:
            column = from_numpy(np.array(raw, np.int32 if pa.types.is_date(kind) else None))
            if pa.types.is_temporal(kind):
                column = column.view(pa.date32() if pa.types.is_date(kind) else kind)
            # Wall-clock times lose their order in the hour that summer time skips.
            margin = 0 if self.clock.timezone == "UTC" or pa.types.is_date(kind) or getattr(kind, "tz", None) else HOUR
        times = instants(column, self.clock.timezone).reshape(-1, 2).T
        dated = (times != UNDATED).all(axis=0)
        ranges[:2, np.array(list(found))[dated]] = times[:, dated] // SECOND + [[-margin], [margin]]
        return ranges


def _extremes(stats: Any, kind: pa.DataType) -> tuple[Any, Any] | None:
    """A row group's least and greatest timestamp as stored, if their order is that of time."""
    low, high = stats.min_raw, stats.max_raw
    if pa.types.is_date(kind):
        return low, high
    if pa.types.is_timestamp(kind):
        unit = {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}.get(kind.unit)
        return (low, high) if f"timeUnit={unit}" in str(stats.logical_type) else None
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return (low, high) if low > 0 and high < 2 * low else None  # or else they may be in different units
    if type_of(kind) == "text" and all(re.match(rb"\d{4}-\d\d-\d\d", value) for value in (low, high)):
        return low[:10].decode(), high[:10].decode()
    return None
