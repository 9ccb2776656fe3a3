"""A table or a query as a source."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from drift_lib.config.source import SourceConfig
from drift_lib.model import ColumnType, Span
from drift_lib.sources import mysql_times
from drift_lib.sources.base import MICROS_PER_SECOND, Batch, Clock
from drift_lib.sources.cells import usual_type
from drift_lib.sources.database import connect, escape_user_sql
from drift_lib.sources.names import match, require
from drift_lib.sources.parts import Chunk, Part, assemble
from drift_lib.sources.predicates import DIALECTS_WITH_MD5, boundary, in_sample, interval_index, within
from drift_lib.sources.scan import Scan, WindowCount, enclosing_span
from drift_lib.windows import Calendar

_ROWS_EXAMINED = 200  # types are told from values: declared types mean little in SQLite, and a query has none
_INTERVALS_PER_STATEMENT = 500  # each edge is a parameter, and old versions of SQLite allow 999 of those


class Relation:
    """The rows of a table or query. With `sample_share`, the database draws a sample of them."""

    typed = True

    def __init__(self, source: "SqlSource", sample_share: float | None = None) -> None:
        self.source = source
        self.sample_share = sample_share
        self.label = source.label
        self.names, self.mysql_timestamps = source.database.columns(source.select(sa.text("*")).where(sa.false()))

    def types(self) -> list[ColumnType | None]:
        rows = self.source.database.rows(self.source.select(*map(sa.column, self.names)).limit(_ROWS_EXAMINED))
        types = []
        for index, name in enumerate(self.names):
            type_in_first_rows = usual_type([row[index] for row in rows])
            types.append(type_in_first_rows or usual_type(self.source.non_null_values(name, _ROWS_EXAMINED)))
        return types

    def read(self, columns: list[str], span: Span | None) -> Iterator[Chunk]:
        first_row = 0
        for arrays in self.source.database.chunks(self._statement(columns, span)):
            rows = len(arrays[0])
            by_name = dict(zip(columns, arrays, strict=False))
            for name in self.mysql_timestamps.intersection(columns):
                by_name[name] = mysql_times.as_instants(by_name[name])
            yield Chunk(first_row, assemble(by_name, rows))
            first_row += rows

    def value(self, name: str) -> Any:
        """Return the expression by which a column is read."""
        column: Any = sa.column(name)
        return mysql_times.as_micros(column) if name in self.mysql_timestamps else column

    def _statement(self, columns: list[str], span: Span | None) -> Any:
        source = self.source
        # With no column to read, a constant is selected so that the rows can still be counted.
        selected: list[Any] = [self.value(name) for name in columns] or [sa.literal_column("1")]
        statement = source.select(*selected)
        timestamp = source.timestamp_column(self) if span else None
        if span and timestamp and timestamp in self.mysql_timestamps:
            statement = statement.where(mysql_times.within(sa.column(timestamp), span))
        elif span and timestamp and not source.config.time_format:
            example = source.example_value(timestamp)
            statement = statement.where(within(sa.column(timestamp), example, span, source.calendar))
        if self.sample_share:
            hashed_columns = match(source.key, self.names).values() or self.names
            statement = statement.where(in_sample([sa.column(name) for name in hashed_columns], self.sample_share))
        return statement


class SqlSource(Scan):
    def __init__(self, config: SourceConfig, clock: Clock | None, key: Sequence[str]) -> None:
        super().__init__(config, clock, key)
        self.config = config
        self.calendar = Calendar(timezone=self.timezone)
        self.database = connect(config, self.timezone)
        self.label = f"The table {config.table}" if config.table else "The query"

    def parts(self, span: Span | None) -> list[Part]:
        return [Relation(self)]

    def batches(self, columns: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        if self.sample_share and self.database.dialect in DIALECTS_WITH_MD5:
            return self.scan([Relation(self, self.sample_share)], columns, span, sample_share=None)
        return super().batches(columns, span)

    def count_windows(self, windows: Sequence[Span], updated_at: str | None) -> list[WindowCount]:
        """Let the database count if the timestamps have a date or time type. Otherwise read the rows to count them."""
        relation = Relation(self)
        timestamp = self.timestamp_column(relation)
        example = self.example_value(timestamp) if timestamp else None
        if not timestamp or not isinstance(example, date):
            return super().count_windows(windows, updated_at)
        if updated_at:
            updated_at = require(updated_at, "`updated_at`", relation.names, self.label)

        # Windows may overlap or leave gaps, so the intervals between all their edges are counted, and then added up.
        edges = sorted({edge for window in windows for edge in window})
        if timestamp in relation.mysql_timestamps:
            bounds = [sa.literal(edge * MICROS_PER_SECOND) for edge in edges]
            indexed_filter = mysql_times.within(sa.column(timestamp), enclosing_span(windows))
        else:
            bounds = [boundary(example, edge, self.calendar) for edge in edges]
            indexed_filter = sa.true()
        intervals = self._count_intervals(relation.value(timestamp), bounds, updated_at, indexed_filter)
        edge_indexes = {edge: index for index, edge in enumerate(edges)}
        return [_total(intervals[edge_indexes[start] : edge_indexes[end]]) for start, end in windows]

    def select(self, *columns: Any) -> Any:
        return sa.select(*columns).select_from(self._from_clause)

    def non_null_values(self, column: str, limit: int) -> list[Any]:
        statement = self.select(sa.column(column)).where(sa.column(column).is_not(None)).limit(limit)
        return [value for (value,) in self.database.rows(statement)]

    def example_value(self, column: str) -> Any:
        """Return one value of the column, or None if it has only nulls."""
        values = self.non_null_values(column, 1)
        return values[0] if values else None

    def _count_intervals(
        self, time: Any, bounds: list[Any], updated_at: str | None, indexed_filter: Any
    ) -> list[WindowCount]:
        """Count the rows between each of the rising bounds and the next.

        `indexed_filter` holds for all of those rows. It spares a full scan where no index can serve `time`.
        """
        counts = [WindowCount(0, None) for _ in bounds[1:]]
        changed: Any = sa.column(updated_at) if updated_at else sa.null()
        for first in range(0, len(counts), _INTERVALS_PER_STATEMENT):
            edges = bounds[first : first + _INTERVALS_PER_STATEMENT + 1]
            numbered = self.select(interval_index(time, edges, first).label("interval_index"), changed.label("changed"))
            rows = numbered.where(indexed_filter, time >= edges[0], time < edges[-1]).subquery()
            last_change = sa.func.max(rows.c.changed) if updated_at else sa.null()
            statement = sa.select(rows.c.interval_index, sa.func.count(), last_change).group_by(rows.c.interval_index)
            for index, row_count, latest in self.database.rows(statement):
                counts[index] = WindowCount(row_count, latest)
        return counts

    @cached_property
    def _from_clause(self) -> Any:
        if self.config.query:
            return sa.text(escape_user_sql(self.config.query)).columns().subquery("source")
        return _table(str(self.config.table))


def _total(counts: list[WindowCount]) -> WindowCount:
    changes: list[Any] = [count.last_change for count in counts if count.last_change is not None]
    return WindowCount(sum(count.rows for count in counts), max(changes, default=None))


def _table(dotted_name: str) -> Any:
    """Parse `table`, `schema.table` or `catalog.schema.table`. A name in double quotes may have dots in it."""
    names = [name.strip('"') for name in re.findall(r'"[^"]+"|[^.]+', dotted_name)]
    *qualifiers, table = names or [dotted_name]
    if not qualifiers:
        return sa.table(table)
    if len(qualifiers) == 1:
        return sa.table(table, schema=qualifiers[0])
    # SQLAlchemy has no catalog, and would quote `catalog.schema` as one name.
    schema = ".".join(map(_quoted_if_needed, qualifiers))
    return sa.table(table, schema=sa.quoted_name(schema, quote=False))


def _quoted_if_needed(name: str) -> str:
    if re.fullmatch(r"\w+", name):
        return name
    escaped = name.replace('"', '""')
    return f'"{escaped}"'
