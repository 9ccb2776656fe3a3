"""A table or a query as a source."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from drift_lib.config.source import SourceConfig
from drift_lib.model import ColumnType, Span
from drift_lib.sources.base import Batch, Clock
from drift_lib.sources.cells import usual_type
from drift_lib.sources.database import connect, verbatim
from drift_lib.sources.names import match, require
from drift_lib.sources.predicates import WITH_MD5, boundary, in_sample, interval_of, within
from drift_lib.sources.scan import Chunks, Part, Scan, assemble
from drift_lib.windows import Calendar

_LOOK = 200  # rows that tell a column's type; declared types mean little in SQLite, and a query has none
_EDGES = 500  # in one statement that counts windows


class Relation:
    """The rows of a table or query, or a sample of them that the database draws."""

    typed = True

    def __init__(self, source: "SqlSource", share: float | None = None) -> None:
        self.source, self.share, self.label = source, share, source.label
        self.names = source.database.names(source.select(sa.text("*")).where(sa.false()))

    def types(self) -> list[ColumnType | None]:
        rows = self.source.database.rows(self.source.select(*map(sa.column, self.names)).limit(_LOOK))
        kinds = [usual_type([row[place] for row in rows]) for place in range(len(self.names))]
        return [kind or usual_type(self.source.values(name)) for name, kind in zip(self.names, kinds, strict=True)]

    def read(self, columns: list[str], span: Span | None) -> Chunks:
        source = self.source
        statement = source.select(*map(sa.column, columns) if columns else [sa.literal_column("1")])
        if span and (clock := source.clock_in(self)) and not source.config.time_format:
            example = next(iter(source.values(clock, 1)), None)
            statement = statement.where(within(sa.column(clock), example, span, source.calendar))
        if self.share:
            keys = match(source.key, self.names).values() or self.names
            statement = statement.where(in_sample([sa.column(name) for name in keys], self.share))
        first = 0
        for arrays in source.database.chunks(statement):
            yield first, assemble(dict(zip(columns, arrays, strict=False)), len(arrays[0]))
            first += len(arrays[0])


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
        if self.share and self.database.dialect in WITH_MD5:
            return self.scan([Relation(self, self.share)], columns, span, None)
        return super().batches(columns, span)

    def tally(self, windows: Sequence[Span], updated_at: str | None) -> list[tuple[int, object]]:
        """In the database, where it can compare the timestamps itself."""
        relation = Relation(self)
        clock = self.clock_in(relation)
        example = next(iter(self.values(clock, 1)), None) if clock else None
        if not isinstance(example, date):
            return super().tally(windows, updated_at)
        changed = (
            sa.column(require(updated_at, "`updated_at`", relation.names, self.label)) if updated_at else sa.null()
        )
        edges = sorted({edge for window in windows for edge in window})
        found: dict[int, tuple[int, Any]] = {}
        for first in range(0, len(edges) - 1, _EDGES):
            bounds = [boundary(example, edge, self.calendar) for edge in edges[first : first + _EDGES + 1]]
            time: Any = sa.column(str(clock))
            rows = self.select(interval_of(time, bounds, first).label("place"), changed.label("changed"))
            inner = rows.where(time >= bounds[0], time < bounds[-1]).subquery()
            latest = sa.func.max(inner.c.changed) if updated_at else sa.null()
            counts = sa.select(inner.c.place, sa.func.count(), latest).group_by(inner.c.place)
            found |= {place: (count, last) for place, count, last in self.database.rows(counts)}
        places = {edge: place for place, edge in enumerate(edges)}
        tallies: list[tuple[int, object]] = []
        for start, end in windows:
            inside = [found[place] for place in range(places[start], places[end]) if place in found]
            changes = [last for _, last in inside if last is not None]
            tallies.append((sum(count for count, _ in inside), max(changes, default=None)))
        return tallies

    def select(self, *columns: Any) -> Any:
        return sa.select(*columns).select_from(self._origin)

    def values(self, name: str, limit: int = _LOOK) -> list[Any]:
        statement = self.select(sa.column(name)).where(sa.column(name).is_not(None)).limit(limit)
        return [value for (value,) in self.database.rows(statement)]

    @cached_property
    def _origin(self) -> Any:
        if self.config.query:
            return sa.text(verbatim(self.config.query)).columns().subquery("source")
        *schema, table = (name.strip('"') for name in re.findall(r'"[^"]+"|[^.]+', str(self.config.table)) or ["."])
        if len(schema) < 2:
            return sa.table(table, schema=schema[0] if schema else None)
        quoted = (name if re.fullmatch(r"\w+", name) else '"' + name.replace('"', '""') + '"' for name in schema)
        return sa.table(table, schema=sa.quoted_name(".".join(quoted), False))
