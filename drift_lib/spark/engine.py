"""The local engine's passes, made by the same functions in the executors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import iadd
from typing import Any

import numpy as np
import pyarrow as pa

from drift_lib.engine import Engine, Summarize, Work, in_spark, span_of
from drift_lib.errors import UserError
from drift_lib.labels.join import as_outcomes, prepare
from drift_lib.labels.reading import LABEL_SCHEMA, Join, label_rows, scored_rows
from drift_lib.layers import contract
from drift_lib.layers.rules import Check
from drift_lib.model import Measurement, Span
from drift_lib.profile.fold import Fold, Folded, fold
from drift_lib.sources import Batch, Clock, Source
from drift_lib.spark import tasks
from drift_lib.spark.session import explained
from drift_lib.spark.source import SparkSource
from drift_lib.spark.store import Windows, store

MOST_SENT = 5_000_000  # rows that one join may send from the driver to Spark
Convert = Callable[[Iterator[Batch]], Iterable[pa.RecordBatch]]


class SparkJoinEngine(Engine):
    """Joins in Spark, which has the rows, the labels or both. Alone, it serves a training file on this machine."""

    def join(self, join: Join, work: Work, runs: Sequence[range], earliest: float = -np.inf) -> Iterable[Any]:
        from_spark = isinstance(self.source, SparkSource)
        wanted = self._labels_for(join, earliest)
        own = wanted is None
        if own and not from_spark:
            return super().join(join, work, runs, earliest)
        with explained("The join with the labels"), store() as tables:
            read = self.source, join.row_columns, span_of(join.windows)
            tables.load("rows", _frame(*read, lambda rows: scored_rows(join, rows, own), join.row_schema), not own)
            if wanted:
                labels = _frame(*wanted, lambda rows: label_rows(join, rows), LABEL_SCHEMA, in_order=True)
                tables.load("labels", labels.selectExpr("*", "monotonically_increasing_id() AS rowid"), True)
            query, unmatched = prepare(join, tables.rows, own, runs[0].start)

            def on_run(windows: Windows, run: range) -> Iterable[Any]:
                return work((as_outcomes(join, place, table, unmatched.get(place)) for place, table in windows), run)

            return tables.apply(query, runs, on_run)

    def _open(self, what: Any, clock: Clock | None, key: Sequence[str]) -> Source:
        return SparkSource(what, clock, key) if in_spark(self.config, what) else super()._open(what, clock, key)


class SparkEngine(SparkJoinEngine):
    source: SparkSource

    def fold(self, plan: Fold) -> Folded:
        def keyed(batches: Iterable[Batch]) -> dict[Any, Any]:
            profiles, undated = fold(plan, batches)
            return {"undated": undated} | profiles

        found = self._summed(keyed, plan.columns, plan.windows)
        undated = found.pop("undated", 0)
        return Folded(found, undated)

    def check(self, rules: Sequence[Check], windows: list[Span]) -> list[list[Measurement]]:
        by_row, unique, whole = contract.by_scope(rules)

        def count(batches: Iterable[Batch]) -> dict[str, Any]:
            tables = contract.in_bulk(by_row, batches, windows)
            return {"counts": sum(contract.count_broken(by_row, table, len(windows)) for table in tables)}

        found = self._across_rows(unique, whole, windows) if unique or whole else []
        if by_row and (counted := self._summed(count, _columns(by_row), windows)):
            found += contract.verdicts(by_row, counted["counts"])
        return contract.by_window(found, len(windows))

    def _across_rows(self, unique: list[Check], whole: list[Check], windows: list[Span]) -> list[Any]:
        rules = [replace(check, expectation=None) for check in (*unique, *whole)]  # converting needs no GX

        def convert(batches: Iterator[Batch]) -> Iterator[pa.RecordBatch]:
            return (batch for table in contract.in_bulk(rules, batches, windows) for batch in table.to_batches())

        def judge(tables: Windows, _: range) -> list[tuple[int, Measurement]]:
            return [(place, each) for place, table in tables for each in contract.judge_whole(whole, table)]

        with explained(self.source.label), store() as tables:
            rows = _frame(self.source, _columns(rules), span_of(windows), convert, contract.schema_of(rules))
            tables.load("rows", rows, reused=bool(whole) or len(unique) > 1)
            found = list(contract.repeats(unique, tables.rows))
            if whole:
                runs = [range(place, place + 1) for place in range(len(windows))]
                judged = tables.apply(contract.whole_windows(whole, tables.rows), runs, judge)
                found += [(place, Measurement(*each)) for place, each in judged]
        return found

    def _summed(
        self, summarize: Summarize, columns: Sequence[str], windows: Sequence[Span] | None, add: Any = iadd
    ) -> dict[Any, Any]:
        with explained(self.source.label):
            return tasks.summed(*self.source.rows(summarize, columns, span_of(windows)), add)


def _frame(
    source: Source, columns: list[str], span: Span | None, convert: Convert, schema: pa.Schema, in_order: bool = False
) -> Any:
    """A source's rows in Spark, converted wherever they are read."""
    if isinstance(source, SparkSource):
        return tasks.mapped(*source.rows(convert, columns, span, in_order), schema)
    batches, rows = [], 0
    for batch in convert(source.batches(columns, span)):
        batches.append(batch)
        if (rows := rows + batch.num_rows) > MOST_SENT:
            raise UserError(
                f"The join would send more than {MOST_SENT:,} rows from this machine to Spark. Let Spark read the"
                " labels itself, from a `table` or from a path with a scheme such as s3a:// or file://."
            )
    return tasks.sent(pa.Table.from_batches(batches, schema))


def _columns(rules: Sequence[Check]) -> list[str]:
    return [name for check in rules for name in check.reads]
