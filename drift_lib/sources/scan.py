"""What every source does with the rows that it reads: name them, date them, and keep those of a span."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa

from drift_lib.config.source import SourceConfig
from drift_lib.model import ColumnType, Span
from drift_lib.sources.base import UNDATED, Batch, Clock
from drift_lib.sources.cells import MOSTLY_NUMBERS, unwrapped
from drift_lib.sources.names import check_names, loose, match, renamed, require
from drift_lib.sources.sampling import sampled
from drift_lib.sources.spellings import SECOND
from drift_lib.sources.timestamps import TimeReader
from drift_lib.values import from_numpy

Chunks = Iterator[tuple[int, pa.RecordBatch]]  # each with the place of its first row in the part


class Part(Protocol):
    """One file, frame or table."""

    label: str  # for messages
    typed: bool
    names: list[str]

    def types(self) -> list[ColumnType | None]:
        """None for a column that has no value to tell by."""

    def read(self, columns: list[str], span: Span | None) -> Chunks:
        """At least the rows of the span and those without a timestamp. Columns go by their real names."""


def batch_rows(columns: int) -> int:
    return max(1024, min(131_072, 6_600_000 // max(columns, 1)))


def assemble(columns: dict[str, pa.Array], rows: int) -> pa.RecordBatch:
    """A record batch that knows its length even when it has no column."""
    if not columns:
        return pa.RecordBatch.from_arrays([pa.nulls(rows)], ["rows"]).select([])
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


class Scan(ABC):
    """A source made of parts, whose columns and types may differ."""

    def __init__(self, config: SourceConfig | None, clock: Clock | None, key: Sequence[str]) -> None:
        self.clock = clock
        self.key = tuple(key)
        self.share = config.sample if config and config.sample != 1 else None
        self.updated_at = config.updated_at if config else None
        self.timezone = clock.timezone if clock else "UTC"
        self.read_times = TimeReader(self.timezone, config.time_format if config else None, self._whole_clock)

    @abstractmethod
    def parts(self, span: Span | None) -> Iterable[Part]:
        """Those that may hold rows of the span."""

    def described_by(self) -> Iterable[Part]:
        return self.parts(None)

    def columns(self) -> dict[str, ColumnType]:
        found: dict[str, ColumnType | None] = {}
        for part in self.described_by():
            check_names(part.names, part.label)
            self.clock_in(part)
            roles = [*self.key, *([self.clock.column] if self.clock else [])]
            known = [*roles, *(name for name in found if loose(name) not in map(loose, roles))]
            for name, kind in zip(renamed(part.names, match(known, part.names)), part.types(), strict=True):
                found[name] = found.get(name) or kind
        return {name: kind or "text" for name, kind in found.items()}

    def batches(self, columns: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        return self.scan(self.parts(span), columns, span, self.share)

    def true_rows(self, windows: Sequence[Span]) -> list[int] | None:
        return None if self.share is None else [rows for rows, _ in self.tally(windows, None)]

    def stamps(self, windows: Sequence[Span]) -> list[str | None]:
        if not self.updated_at:
            return [None] * len(windows)
        return [f"{rows} {latest}" for rows, latest in self.tally(windows, self.updated_at)]

    def clock_in(self, part: Part) -> str | None:
        return require(self.clock.column, "timestamp", part.names, part.label) if self.clock else None

    def scan(
        self, parts: Iterable[Part], columns: Sequence[str], span: Span | None, share: float | None
    ) -> Iterator[Batch]:
        for part in parts:
            check_names(part.names, part.label)
            clock = self.clock_in(part)
            keys = list(match(self.key, part.names).values()) if share else []
            found = match(columns, part.names)
            names = renamed(part.names, found | ({self.clock.column: clock} if self.clock and clock else {}))
            needed = list(dict.fromkeys([*found.values(), *keys, *([clock] if clock else [])]))
            for first, chunk in part.read(needed, span):
                rows = chunk.num_rows
                typed = part.typed and MOSTLY_NUMBERS not in chunk.schema.types
                cells = {name: unwrapped(chunk.column(name)) for name in needed}
                times = self.read_times(cells[clock]) if clock else np.zeros(rows, np.int64)
                keep = np.ones(rows, bool)
                if span and clock:
                    keep = ((times >= span.start * SECOND) & (times < span.end * SECOND)) | (times == UNDATED)
                if share and rows:
                    keep &= sampled([cells[key] for key in keys], np.arange(first, first + rows), share)
                if keep.any():
                    data = assemble({name: cells[real] for name, real in found.items()}, rows)
                    yield Batch(*_kept(data, times, keep), names, typed)

    def tally(self, windows: Sequence[Span], updated_at: str | None) -> list[tuple[int, object]]:
        """Each window's rows, sampled or not, and the latest change among them."""
        if not windows:
            return []
        bounds = np.array(windows, np.int64) * SECOND
        span = Span(min(window.start for window in windows), max(window.end for window in windows))
        columns = [updated_at] if updated_at else []
        counts, latest = np.zeros(len(windows), np.int64), np.full(len(windows), UNDATED)
        read_changes = TimeReader("UTC", None, lambda: self._whole(str(updated_at)))
        for batch in self.scan(self.parts(span), columns, span, None):
            order = np.argsort(batch.times, kind="stable")
            starts, ends = np.searchsorted(batch.times[order], bounds.T)
            counts += ends - starts
            if updated_at:
                require(updated_at, "`updated_at`", batch.names, "The source")
                changes = read_changes(batch.data.column(0))[order]
                for place in np.flatnonzero(ends > starts):
                    latest[place] = max(latest[place], changes[starts[place] : ends[place]].max())
        return list(zip(counts.tolist(), latest.tolist(), strict=True))

    def _whole_clock(self) -> Iterator[pa.Array]:
        return self._whole(self.clock.column if self.clock else "")

    def _whole(self, column: str) -> Iterator[pa.Array]:
        for part in self.parts(None):
            for real in match([column], part.names).values():
                yield from (unwrapped(chunk.column(real)) for _, chunk in part.read([real], None))


def _kept(data: pa.RecordBatch, times: np.ndarray, keep: np.ndarray) -> tuple[pa.RecordBatch, np.ndarray]:
    if keep.all():
        return data, times
    places = np.flatnonzero(keep)
    if not data.num_columns or places[-1] - places[0] + 1 == len(places):  # rows in time order need no copy
        return data.slice(int(places[0]) if data.num_columns else 0, len(places)), times[places]
    return data.filter(from_numpy(keep)), times[places]
