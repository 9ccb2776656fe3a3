"""What every source does with the rows that it reads: match their columns, date them, filter them and sample them."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from drift_lib.column_names import normal_name
from drift_lib.config.source import SourceConfig
from drift_lib.model import ColumnType, Span
from drift_lib.sources import nested, request_logs
from drift_lib.sources.base import MICROS_PER_SECOND, UNDATED, Batch, Clock
from drift_lib.sources.cells import MOSTLY_NUMBERS, unwrapped
from drift_lib.sources.names import as_requested, check_names, match, require, roots_of
from drift_lib.sources.parts import Part, assemble
from drift_lib.sources.sampling import sample_mask
from drift_lib.sources.timestamps import TimestampReader
from drift_lib.values import from_numpy


class WindowCount(NamedTuple):
    rows: int  # before sampling
    last_change: object  # the greatest value of the `updated_at` column; its type depends on the source


def enclosing_span(windows: Sequence[Span]) -> Span:
    return Span(min(start for start, _ in windows), max(end for _, end in windows))


class Scan(ABC):
    """A source made of parts, whose columns and types may differ. `key` names the id columns."""

    def __init__(self, config: SourceConfig | None, clock: Clock | None, key: Sequence[str]) -> None:
        self.clock = clock
        self.key = tuple(key)
        self.sample_share = config.sample if config and config.sample != 1 else None
        self.updated_at = config.updated_at if config else None
        self.timezone = clock.timezone if clock else "UTC"
        time_format = config.time_format if config else None
        self._nested_columns: list[str] | None = None  # known once the columns are
        self.timestamps = TimestampReader(self.timezone, time_format, self._whole_timestamp_column)

    @abstractmethod
    def parts(self, span: Span | None) -> Iterable[Part]:
        """Return the parts that may hold rows of the span."""

    def schema_parts(self) -> Iterable[Part]:
        """Return the parts from which `columns` takes the names and types."""
        return self.parts(None)

    def columns(self) -> dict[str, ColumnType]:
        configured = [*self.key, self.clock.column] if self.clock else list(self.key)
        configured_normalized = {normal_name(name) for name in configured}
        types: dict[str, ColumnType | None] = {}
        parts = [self._unnested(part, ()) for part in self.schema_parts()]
        for part in parts:
            self.timestamp_column(part)  # refuses a part that has none
            # Parts may spell a name differently. The monitor file's spelling wins, and then the first part's.
            seen = [name for name in types if normal_name(name) not in configured_normalized]
            names = as_requested(part.names, match([*configured, *seen], part.names))
            for name, kind in zip(names, part.types(), strict=True):
                types[name] = types.get(name) or kind
        return {name: kind or "text" for name, kind in self._with_fields(types, parts).items()}

    def nested_fields(self, span: Span | None) -> dict[str, ColumnType]:
        if self._nested_columns is None:
            self.columns()
        if not self._nested_columns:
            return {}
        batches = (batch.data for batch in self.batches(self._nested_columns, span))
        return {name: kind or "text" for name, kind in nested.fields_in_sample(batches).items()}

    def first_rows(self, part: Part, columns: list[str]) -> pa.RecordBatch:
        return part.head(columns)

    def batches(self, columns: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        return self.scan(self.parts(span), columns, span, self.sample_share)

    def true_rows(self, windows: Sequence[Span]) -> list[int] | None:
        if self.sample_share is None:
            return None
        return [count.rows for count in self.count_windows(windows, None)]

    def stamps(self, windows: Sequence[Span]) -> list[str | None]:
        if not self.updated_at:
            return [None] * len(windows)
        return [f"{count.rows} {count.last_change}" for count in self.count_windows(windows, self.updated_at)]

    def timestamp_column(self, part: Part) -> str | None:
        """Return the timestamp column's name as the part spells it, or None if the source has no clock."""
        return require(self.clock.column, "timestamp", part.names, part.label) if self.clock else None

    def stored_timestamp_column(self, part: Part) -> str | None:
        """The same, but None if the timestamp is a field of a nested column, by which rows cannot be skipped."""
        timestamp = self.timestamp_column(nested.with_fields(part, [self.clock.column] if self.clock else []))
        return timestamp if timestamp in part.names else None

    def scan(
        self, parts: Iterable[Part], columns: Sequence[str], span: Span | None, sample_share: float | None
    ) -> Iterator[Batch]:
        """Yield the parts' rows that are in the span or undated, or that share of them."""
        for part in parts:
            yield from self._scan_part(self._unnested(part, columns), columns, span, sample_share)

    def count_windows(self, windows: Sequence[Span], updated_at: str | None) -> list[WindowCount]:
        """Count all rows of each window, sampled or not, and find their greatest value of the column `updated_at`."""
        if not windows:
            return []
        window_bounds = np.array(windows, np.int64).T * MICROS_PER_SECOND
        rows = np.zeros(len(windows), np.int64)
        last_changes = np.full(len(windows), UNDATED)
        change_reader = TimestampReader("UTC", None, lambda: self._whole_column(str(updated_at)))
        span = enclosing_span(windows)
        for batch in self.scan(self.parts(span), [updated_at] if updated_at else [], span, None):
            time_order = np.argsort(batch.times, kind="stable")
            starts, ends = np.searchsorted(batch.times[time_order], window_bounds)
            rows += ends - starts
            if updated_at:
                require(updated_at, "`updated_at`", batch.names, "The source")
                changes = change_reader.read(batch.data.column(0))[time_order]
                for window in np.flatnonzero(ends > starts):
                    last_in_batch = changes[starts[window] : ends[window]].max()
                    last_changes[window] = max(last_changes[window], last_in_batch)
        return list(map(WindowCount, rows.tolist(), last_changes.tolist()))

    def _unnested(self, part: Part, columns: Sequence[str]) -> Part:
        """The part with a row for each that its requests hold, and with those of these columns that are fields."""
        check_names(part.names, part.label)
        wanted = [*columns, *self.key, *([self.clock.column] if self.clock else [])]
        return nested.with_fields(request_logs.as_rows(part, wanted), wanted)

    def _with_fields(self, types: dict[str, ColumnType | None], parts: list[Part]) -> dict[str, ColumnType | None]:
        """Put in place of each nested column its fields, as the first rows of the first and the last part have them."""
        fields: dict[str, dict[str, ColumnType | None]] = defaultdict(dict)
        for part in dict.fromkeys([*parts[:1], *parts[-1:]]):
            if candidates := [name for name in part.names if types.get(name, "number") in ("text", "other", None)]:
                for root, found in nested.fields_in(self.first_rows(part, candidates)).items():
                    fields[root] |= found
        self._nested_columns = list(fields)
        unnested: dict[str, ColumnType | None] = {}
        for name, kind in types.items():
            if kind is None and not fields.keys().isdisjoint(roots_of(name)):
                continue  # it is only wanted, and comes with its root's fields if it is among them
            for path, own_kind in fields.get(name, {name: kind}).items():
                unnested[path] = types.get(path) or unnested.get(path) or own_kind
        check_names(list(unnested), "With its nested fields, the source")
        return unnested

    def _scan_part(
        self, part: Part, columns: Sequence[str], span: Span | None, sample_share: float | None
    ) -> Iterator[Batch]:
        timestamp = self.timestamp_column(part)
        ids = list(match(self.key, part.names).values()) if sample_share else []
        stored_names = match(columns, part.names)
        timestamp_name = {self.clock.column: timestamp} if self.clock and timestamp else {}
        all_names = as_requested(part.names, stored_names | timestamp_name)
        to_read = list(dict.fromkeys([*stored_names.values(), *ids, *timestamp_name.values()]))

        for first_row, data in part.read(to_read, span):
            rows = data.num_rows
            if not rows:
                continue
            arrays = {name: unwrapped(data.column(name)) for name in to_read}
            times = self.timestamps.read(arrays[timestamp]) if timestamp else np.zeros(rows, np.int64)
            keep = self._in_span_or_undated(times, span)
            if sample_share:
                row_indexes = np.arange(first_row, first_row + rows)
                keep &= sample_mask([arrays[name] for name in ids], row_indexes, sample_share)
            if keep.any():
                requested = assemble({name: arrays[stored] for name, stored in stored_names.items()}, rows)
                typed = part.typed and MOSTLY_NUMBERS not in data.schema.types
                yield _filter(Batch(requested, times, all_names, typed), keep)

    def _in_span_or_undated(self, times: np.ndarray, span: Span | None) -> np.ndarray:
        if not span or not self.clock:
            return np.ones(len(times), bool)
        in_span = (times >= span.start * MICROS_PER_SECOND) & (times < span.end * MICROS_PER_SECOND)
        return in_span | (times == UNDATED)

    def _whole_timestamp_column(self) -> Iterator[pa.Array]:
        return self._whole_column(self.clock.column if self.clock else "")

    def _whole_column(self, column: str) -> Iterator[pa.Array]:
        for part in (self._unnested(part, [column]) for part in self.parts(None)):
            if stored_name := match([column], part.names).get(column):
                for chunk in part.read([stored_name], None):
                    yield unwrapped(chunk.data.column(stored_name))


def _filter(batch: Batch, keep: np.ndarray) -> Batch:
    if keep.all():
        return batch
    kept_rows = np.flatnonzero(keep)
    are_consecutive = kept_rows[-1] - kept_rows[0] + 1 == len(kept_rows)
    if not batch.data.num_columns:
        data = assemble({}, len(kept_rows))
    elif are_consecutive:  # as in data that is sorted by time; a slice copies nothing
        data = batch.data.slice(int(kept_rows[0]), len(kept_rows))
    else:
        data = batch.data.filter(from_numpy(keep))
    return batch._replace(data=data, times=batch.times[kept_rows])
