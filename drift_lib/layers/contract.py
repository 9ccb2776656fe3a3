"""Checking hard rules on every row of some windows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from drift_lib.details import Detail
from drift_lib.errors import UserError
from drift_lib.layers import expectations
from drift_lib.layers.rule_columns import frame_for, in_bulk, schema_of
from drift_lib.layers.rules import HardRule, Scope
from drift_lib.measurements import Measurement
from drift_lib.model import Limit, Span
from drift_lib.sources.base import Batch
from drift_lib.spool import spool

MOST_WHOLE_CELLS = 50_000_000  # for an expectation that needs all of a window at once
_ROUNDING = 1e-12  # so that 1 row in 10 keeps `mostly: 0.9`, though 1 - 0.9 is less than 0.1 in floats

Ask = Callable[[str], list[tuple[Any, ...]]]  # the rows of a query on the table `rows`
InWindow = tuple[int, Measurement]  # a window's index, and a measurement of it


@dataclass(frozen=True)
class RuleCheck:
    """What to check: a description of a pass over rows, which any engine can carry out."""

    rules: Sequence[HardRule]
    windows: list[Span]

    @property
    def columns(self) -> list[str]:
        return [name for rule in self.rules for name in rule.reads]

    def with_scope(self, scope: Scope) -> list[HardRule]:
        return [rule for rule in self.rules if rule.scope == scope]


def measure(plan: RuleCheck, batches: Iterable[Batch]) -> list[list[Measurement]]:
    """The measurements of each window."""
    on_rows = plan.with_scope("row")
    on_repeats = plan.with_scope("unique")
    on_windows = plan.with_scope("window")
    counts = np.zeros((len(on_rows), 2, len(plan.windows)), np.int64)
    kept = schema_of([*on_repeats, *on_windows])

    def rows_to_keep() -> Iterator[pa.RecordBatch]:
        nonlocal counts
        for table in in_bulk(plan.rules, batches, plan.windows):
            counts += count_broken(on_rows, table, len(plan.windows))
            if on_repeats or on_windows:
                yield from table.select(kept.names).to_batches()

    with spool() as store:
        store.load("rows", kept, rows_to_keep())
        measured = list(repeats(on_repeats, store.rows))
        if on_windows:
            for index, table in store.windows(f"{whole_windows(on_windows, store.rows)} ORDER BY window_index"):
                measured += [(index, measurement) for measurement in measure_whole(on_windows, table)]
    return by_window([*measured, *broken_shares(on_rows, counts)], len(plan.windows))


def by_window(measured: Iterable[InWindow], windows: int) -> list[list[Measurement]]:
    lists: list[list[Measurement]] = [[] for _ in range(windows)]
    for index, measurement in measured:
        lists[index].append(measurement)
    return lists


def count_broken(rules: Sequence[HardRule], table: pa.Table, windows: int) -> np.ndarray:
    """For each rule on single rows: how many rows of each window break it, and how many it applies to."""
    counts = np.zeros((len(rules), 2, windows), np.int64)
    if not len(table):
        return counts
    indices = table["window_index"].to_numpy()
    for rule, (broken, tested) in zip(rules, counts, strict=True):
        frame = frame_for(rule, table)
        unexpected = _result(rule, frame).result["unexpected_count"]
        is_about_nulls = "null" in rule.expectation.expectation_type  # any other passes them over
        tested += np.bincount(indices if is_about_nulls else indices[frame.notna().any(axis=1)], minlength=windows)
        if indices.min() == indices.max():
            broken[indices[0]] = unexpected
        elif unexpected:  # asking which rows they are is slow, so it is done only when it must be
            broken += np.bincount(indices[expectations.unexpected_rows(frame, rule.expectation)], minlength=windows)
    return counts


def broken_shares(rules: Sequence[HardRule], counts: np.ndarray) -> Iterator[InWindow]:
    """`counts` are those of `count_broken`."""
    for rule, (broken, tested) in zip(rules, counts, strict=True):
        for index in np.flatnonzero(tested).tolist():
            yield index, _broken_share(rule, int(broken[index]), int(tested[index]))


def repeats(rules: Sequence[HardRule], ask: Ask) -> Iterator[InWindow]:
    """GX sees repeats only within one batch, so they are counted over all the rows, in DuckDB or Spark."""
    for rule in rules:
        keys = schema_of([rule]).names
        counted = ask(
            "SELECT window_index, coalesce(sum(n) FILTER (WHERE n > 1), 0), sum(n) FROM"
            f" (SELECT window_index, count(*) AS n FROM rows WHERE {keys[1]} IS NOT NULL GROUP BY {', '.join(keys)})"
            " GROUP BY window_index"
        )
        for index, broken, tested in counted:
            yield index, _broken_share(rule, int(broken), int(tested))


def whole_windows(rules: Sequence[HardRule], ask: Ask) -> str:
    """The query for what these rules read, unless a window of it is too large to hold."""
    names = schema_of(rules).names
    ((most_rows,),) = ask("SELECT coalesce(max(n), 0) FROM (SELECT count(*) AS n FROM rows GROUP BY window_index)")
    if most_rows * len(names) > MOST_WHOLE_CELLS:
        raise UserError(
            f"The suite's {rules[0].metric} needs a whole window at once, and the limit is {MOST_WHOLE_CELLS:,} cells."
            " Keep to expectations on single rows, or set `source.sample`."
        )
    return f"SELECT {', '.join(names)} FROM rows"


def measure_whole(rules: Sequence[HardRule], table: pa.Table) -> Iterator[Measurement]:
    """Expectations on a whole window, such as on its mean."""
    for rule in rules:
        is_kept = _result(rule, frame_for(rule, table)).success
        yield Measurement(rule.series, 0 if is_kept else 1, limit=Limit(high=0, severity=rule.severity), unit="flag")


def _broken_share(rule: HardRule, broken: int, tested: int) -> Measurement:
    detail = Detail(rows=broken, mostly=rule.mostly) if broken else None
    limit = Limit(high=1 - rule.mostly + _ROUNDING, severity=rule.severity)
    return Measurement(rule.series, broken / tested, detail=detail, limit=limit)


def _result(rule: HardRule, frame: Any) -> Any:
    counts_only = {"result_format": "BASIC", "partial_unexpected_count": 0}
    result = expectations.validate(frame, rule.expectation, counts_only)
    if expectations.raised(result):  # its message may quote values
        raise UserError(
            f"Great Expectations could not evaluate {rule.metric} on {rule.subject.name!r}. Check its types."
        )
    return result
