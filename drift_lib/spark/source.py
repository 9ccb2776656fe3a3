"""A Spark data frame as a source. The driver narrows it, and each executor reads its partitions as any source would."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError
from drift_lib.model import ColumnType, Span
from drift_lib.sources.base import Batch, Clock
from drift_lib.sources.frames import plain
from drift_lib.sources.names import check_names, match
from drift_lib.sources.partitions import may_overlap
from drift_lib.sources.scan import Chunks, Part, Scan, assemble, batch_rows
from drift_lib.spark import tasks
from drift_lib.spark.opening import Opened, opened
from drift_lib.spark.session import explained
from drift_lib.windows import Calendar

_EXAMPLES = {"timestamp": datetime(2000, 1, 1, tzinfo=UTC), "timestamp_ntz": datetime(2000, 1, 1), "date": date.min}


@dataclass
class Partition:
    """Spark knows the columns as c0, c1 and so on, since it finds meaning in the dots and backticks of a name."""

    label: str
    typed: bool
    names: list[str]
    kinds: list[ColumnType | None]
    batches: Iterable[pa.RecordBatch] = ()

    def types(self) -> list[ColumnType | None]:
        return self.kinds

    def alias(self, name: str) -> str:
        return f"c{self.names.index(name)}"

    def read(self, columns: list[str], span: Span | None) -> Chunks:
        """In larger batches than Spark sends, as each has a fixed cost."""
        waiting: list[pa.RecordBatch] = []
        for batch in self.batches:
            waiting.append(batch)
            if sum(map(len, waiting)) >= batch_rows(len(columns)):
                yield 0, self._joined(waiting, columns)
                waiting = []
        if waiting:
            yield 0, self._joined(waiting, columns)

    def _joined(self, batches: list[pa.RecordBatch], columns: list[str]) -> pa.RecordBatch:
        table = pa.Table.from_batches(batches)
        return assemble({name: plain(table[self.alias(name)].combine_chunks()) for name in columns}, len(table))


class PartitionSource(Scan):
    """In an executor. It can be read once."""

    def __init__(self, config: SourceConfig | None, clock: Clock | None, key: Sequence[str], part: Partition) -> None:
        super().__init__(config, clock, key)
        self.part = part
        self.share = self.share if key else None  # without an id, Spark has drawn the sample

    def parts(self, span: Span | None) -> list[Part]:
        return [self.part]

    def _whole(self, column: str) -> Iterator[pa.Array]:
        raise UserError(
            f"One partition cannot tell whether the day or the month is first in {column!r}. Set `time_format`."
        )


class SparkSource(Scan):
    """On the driver, where it tells its columns and gives no rows. `what` is a `SourceConfig` or a data frame."""

    def __init__(self, what: Any, clock: Clock | None, key: Sequence[str]) -> None:
        self.config = config = what if isinstance(what, SourceConfig) else None
        super().__init__(config, clock, key)
        named = config and (config.path or (f"The table {config.table}" if config.table else "The query"))
        self.label = named or "The data frame"
        with explained(self.label):
            self.opened = opened(config) if config else Opened(what, [])
            self.fields = self.opened.frame.schema.fields
        names = [field.name for field in self.fields]
        check_names(names, self.label)
        self.part = Partition(self.label, self.opened.typed, names, [_kind(field.dataType) for field in self.fields])
        self.frame = self.opened.frame.toDF(*(f"c{place}" for place in range(len(names))))

    def parts(self, span: Span | None) -> list[Part]:
        return [self.part]

    def rows(
        self, work: Callable[[Iterator[Batch]], Any], columns: Sequence[str], span: Span | None, in_order: bool = False
    ) -> tuple[Any, Callable[[tasks.Batches], Any]]:
        """The frame to map, and the function that does `work` on the batches of one of its partitions."""
        from pyspark.sql import functions

        frame, columns, local = self._within(span), list(dict.fromkeys(columns)), self._in_executor()
        keys = list(match(self.key, self.part.names)) if self.share else []
        if self.share and not keys:
            hashable = [self.part.alias(each.name) for each in self.fields if _kind(each.dataType) != "other"]
            frame = frame.where(functions.pmod(functions.xxhash64(*hashable), 2**32) < self.share * 2**32)
        if in_order and self.opened.files > 1:  # Spark takes the largest file first
            order = {"file": functions.input_file_name(), "line": functions.monotonically_increasing_id()}
            frame = frame.withColumns(order).orderBy(*order)
        return self._narrowed(frame, columns, keys), lambda batches: work(local(batches, keys).batches(columns, span))

    def tally(self, windows: Sequence[Span], updated_at: str | None) -> list[tuple[int, object]]:
        if not windows:
            return []
        local = self._in_executor()
        with explained(self.label):
            span = Span(min(start for start, _ in windows), max(end for _, end in windows))
            found = tasks.summed(
                self._narrowed(self._within(span), [updated_at] if updated_at else []),
                lambda batches: {"all": np.array(local(batches, ()).tally(windows, updated_at), np.int64).T},
                lambda mine, theirs: np.stack([mine[0] + theirs[0], np.maximum(mine[1], theirs[1])]),
            )
        return [tuple(each) for each in found["all"].T.tolist()] if found else super().tally(windows, updated_at)

    def _in_executor(self) -> Callable[[tasks.Batches, Sequence[str]], PartitionSource]:
        config, clock, part = self.config, self.clock, self.part
        return lambda batches, keys: PartitionSource(config, clock, keys, replace(part, batches=batches))

    def _narrowed(self, frame: Any, *wanted: Sequence[str]) -> Any:
        from pyspark.sql import functions

        names = [real for some in wanted for real in match(some, self.part.names).values()]
        names += [clock] if (clock := self.clock_in(self.part)) else []
        return frame.select(*dict.fromkeys(map(self.part.alias, names)) or [functions.lit(True)])

    def _within(self, span: Span | None) -> Any:
        """At least the rows of the span and the undated ones, by conditions that Spark pushes down to the scan."""
        import sqlalchemy as sa

        from drift_lib.sources.predicates import within

        frame, clock = self.frame, self.clock_in(self.part)
        if not span or not clock:
            return frame
        if self.opened.folders and self.config and self.config.prune:
            kept = [folder for folder in self.opened.folders if may_overlap(folder, clock, span)]
            for key, name in match(self.opened.folders[0], self.part.names).items():
                others = {each[key] for each in self.opened.folders} - {each[key] for each in kept} - {None}
                column = frame[self.part.alias(name)]
                frame = frame.where(column.isNull() | ~column.cast("string").isin(list(others))) if others else frame
        if self.config and self.config.time_format:
            return frame
        condition = within(sa.column(self.part.alias(clock)), self._example, span, Calendar(timezone=self.timezone))
        return frame.where(str(condition.compile(compile_kwargs={"literal_binds": True})))

    @cached_property
    def _example(self) -> Any:
        """A timestamp, to tell how they are stored."""
        clock = str(self.clock_in(self.part))
        if kind := _EXAMPLES.get(self.fields[self.part.names.index(clock)].dataType.typeName()):
            return kind
        row = self.frame.select(self.part.alias(clock)).dropna().first()
        return row[0] if row else None


def _kind(spark_type: Any) -> ColumnType | None:
    from pyspark.sql import types

    kinds: list[tuple[Any, ColumnType | None]] = [
        (types.NumericType, "number"),
        (types.StringType | types.VarcharType | types.CharType, "text"),
        (types.BooleanType, "boolean"),
        (types.TimestampType | types.TimestampNTZType | types.DateType | types.DayTimeIntervalType, "time"),
        (types.NullType, None),
    ]
    return next((kind for classes, kind in kinds if isinstance(spark_type, classes)), "other")
