"""What Delta and Iceberg tables share as sources. Their own libraries tell which files and rows are current."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from hashlib import sha256
from importlib import import_module
from typing import Any, NamedTuple

import pyarrow as pa

from drift_lib.config.source import SourceConfig
from drift_lib.errors import DriftError, UserError
from drift_lib.model import ColumnType, Span
from drift_lib.sources.arrow_types import type_of
from drift_lib.sources.base import Clock
from drift_lib.sources.frames import FramePart
from drift_lib.sources.names import match
from drift_lib.sources.parts import HEAD_ROWS, Chunk, Part, batch_rows
from drift_lib.sources.predicates import TimeRange, time_range
from drift_lib.sources.scan import Scan
from drift_lib.sources.store_errors import outage
from drift_lib.windows import Calendar

_STAMP_LENGTH = 32  # hexadecimal digits: 128 bits make a collision negligible


class TimeFilter(NamedTuple):
    """The rows whose time lies in a range, and those that have none."""

    column: str
    range: TimeRange


class DataFile(NamedTuple):
    identity: str  # changes when its rows do, also by a delete that leaves the file as it is
    earliest: Any = None  # of its timestamps, in their own type. None if the table's statistics do not tell
    latest: Any = None


class Snapshot(Part):
    """A table as it stood when it was opened."""

    typed = True

    def __init__(self, label: str, schema: pa.Schema, clock: Clock | None) -> None:
        self.label = label
        self.schema = schema
        self.names = schema.names
        self.clock = clock

    @abstractmethod
    def batches(self, columns: list[str], wanted: TimeFilter | None) -> Iterable[pa.RecordBatch]: ...

    @abstractmethod
    def files(self, timestamp: str | None) -> Iterable[DataFile]: ...

    def types(self) -> list[ColumnType | None]:
        return [type_of(arrow_type) for arrow_type in self.schema.types]

    def head(self, columns: list[str]) -> pa.RecordBatch:
        first = next(self._chunks(columns, None, HEAD_ROWS), None)
        return first.data[:HEAD_ROWS] if first else pa.RecordBatch.from_pylist([], self.schema).select(columns)

    def read(self, columns: list[str], span: Span | None) -> Iterator[Chunk]:
        return self._chunks(columns, self.time_filter(span) if span else None, batch_rows(len(columns)) // 2)

    def time_filter(self, span: Span) -> TimeFilter | None:
        """None unless the timestamps have a type for times, since only those are pruned by."""
        name = self.clock and match([self.clock.column], self.names).get(self.clock.column)
        example = _example_of(self.schema.field(name).type) if name else None
        if not self.clock or not name or example is None:
            return None
        return TimeFilter(name, time_range(example, span, Calendar(timezone=self.clock.timezone)))

    def _chunks(self, columns: list[str], wanted: TimeFilter | None, enough_rows: int) -> Iterator[Chunk]:
        """Small batches are joined, since each chunk has a fixed cost further on."""
        first_row = 0
        with reading(self.label):
            for table in _joined(self.batches(columns or self.names[:1], wanted), enough_rows):
                for _, data in FramePart(table).read(columns, None):
                    yield Chunk(first_row, data)
                    first_row += data.num_rows


class TableSource(Scan):
    def __init__(self, config: SourceConfig, clock: Clock | None, key: Sequence[str]) -> None:
        super().__init__(config, clock, key)
        if self.sample_share and not key:
            raise UserError("`sample` on a Delta or Iceberg table needs an `id`, since its rows have no fixed order.")
        self.config = config

    @abstractmethod
    def snapshot(self) -> Snapshot:
        """The latest. It is opened anew each time, since a source may outlive a run."""

    def parts(self, span: Span | None) -> list[Part]:
        return [self.snapshot()]

    def stamps(self, windows: Sequence[Span]) -> list[str | None]:
        """Without `updated_at`, fingerprint the files that may hold each window's rows, with their deletes."""
        if self.updated_at or not windows:
            return super().stamps(windows)
        snapshot = self.snapshot()
        filters = [snapshot.time_filter(window) for window in windows]
        with reading(snapshot.label):
            files = sorted(snapshot.files(filters[0] and filters[0].column), key=lambda file: file.identity)
        identities = ("\n".join(file.identity for file in files if _may_hold(file, each)) for each in filters)
        return [sha256(each.encode()).hexdigest()[:_STAMP_LENGTH] for each in identities]


def library(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise UserError(
            f"This table needs the package {module.partition('.')[0]}. Install the `{extra}` extra."
        ) from None


@contextmanager
def reading(label: str) -> Iterator[None]:
    """These libraries' errors share no base class, and do not tell a mistake from a store that is down."""
    try:
        yield
    except DriftError:
        raise
    except Exception as error:
        raise outage(label, error) from None


def _example_of(arrow_type: pa.DataType) -> date | None:
    if pa.types.is_timestamp(arrow_type):
        return datetime.min.replace(tzinfo=UTC if arrow_type.tz else None)
    return date.min if pa.types.is_date(arrow_type) else None


def _may_hold(file: DataFile, wanted: TimeFilter | None) -> bool:
    if wanted is None or file.earliest is None or file.latest is None:
        return True
    return bool(file.earliest < wanted.range.end and file.latest >= wanted.range.start)


def _joined(batches: Iterable[pa.RecordBatch], enough_rows: int) -> Iterator[pa.Table]:
    pending: list[pa.Table] = []
    for batch in batches:
        pending.append(pa.Table.from_batches([batch]))
        if sum(map(len, pending)) >= enough_rows:
            yield pa.concat_tables(pending, promote_options="permissive")
            pending = []
    if pending:
        yield pa.concat_tables(pending, promote_options="permissive")
