"""Running a suite on every row of some windows, so that each verdict is the one that GX gives on the whole window.

An expectation on single rows is run on the rows as they are read, and its counts are added up. For any other, what it
needs is kept in a table, in DuckDB or in Spark, and regrouped by window.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from drift_lib.details import Detail
from drift_lib.layers import expectations, suite_store
from drift_lib.layers.contract import Ask, InWindow, broken_share, by_window
from drift_lib.layers.rule_columns import rows_at_once
from drift_lib.layers.suite import Scope, SuiteRule
from drift_lib.layers.suite_frames import Cells, as_series
from drift_lib.layers.suite_store import WindowRows
from drift_lib.measurements import Measurement
from drift_lib.model import Limit, Span
from drift_lib.profile.rows import window_indices
from drift_lib.sources.base import Batch
from drift_lib.sources.names import match
from drift_lib.spool import spool

# What a tally counts, for each rule on one column's values and each window. Tallies of parts add up.
_ROWS, _WITH_COLUMN, _TESTED, _BROKEN, _UNEVALUATED = _COUNTS = range(5)


@dataclass(frozen=True)
class SuiteCheck:
    """What to check: a description of a pass over rows, which any engine can carry out."""

    rules: Sequence[SuiteRule]
    windows: list[Span]
    source_columns: Sequence[str]

    @property
    def columns(self) -> list[str]:
        """A source would also match a name that differs in case or in spaces, and GX would not."""
        names = dict.fromkeys(name for rule in self.rules for name in rule.columns)
        return [name for name in names if match([name], self.source_columns).get(name, name) == name]

    def with_scope(self, *scopes: Scope) -> list[SuiteRule]:
        return [rule for rule in self.rules if rule.scope in scopes]

    @property
    def tallied(self) -> list[SuiteRule]:
        return self.with_scope("row", "unique")

    @property
    def on_windows(self) -> list[SuiteRule]:
        return self.with_scope("names", "window")

    @property
    def keeping(self) -> suite_store.Keeping:
        return suite_store.Keeping(
            windows=self.windows,
            unique={index: rule.columns for index, rule in enumerate(self.tallied) if rule.scope == "unique"},
            whole=[name for name in self.columns if any(name in rule.columns for rule in self.on_windows)],
            has_pieces=bool(self.on_windows),
            has_names=bool(self.with_scope("names")),
        )


class Tally:
    """Counts batches for the rules on one column's values. A call to GX has a fixed cost, so it gets many at once."""

    def __init__(self, plan: SuiteCheck) -> None:
        self._plan = plan
        self._counts = np.zeros((len(plan.tallied), len(_COUNTS), len(plan.windows)), np.int64)
        self._most_rows = rows_at_once(len(plan.columns))
        self._waiting: list[Batch] = []

    def add(self, batch: Batch) -> None:
        if self._waiting and not _are_alike(self._waiting[0], batch):  # one window's types must not affect another's
            self._count_waiting()
        self._waiting.append(batch)
        if sum(len(each.times) for each in self._waiting) >= self._most_rows:
            self._count_waiting()

    def total(self) -> np.ndarray:
        self._count_waiting()
        return self._counts

    def _count_waiting(self) -> None:
        batches, self._waiting = self._waiting, []
        if not batches:
            return
        indices = np.concatenate([window_indices(self._plan.windows, batch.times) for batch in batches])
        in_windows = indices >= 0
        indices = indices[in_windows]
        rows = np.bincount(indices, minlength=len(self._plan.windows))
        for rule, counts in zip(self._plan.tallied, self._counts, strict=True):
            ((name, form),) = rule.columns.items()
            counts[_ROWS] += rows
            if name in batches[0].data.schema.names:
                counts[_WITH_COLUMN] += rows
            if rule.scope == "row":
                series = as_series([Cells.of(batch.data, name, batch.typed) for batch in batches], form)
                _count_broken(rule, series[in_windows].to_frame(name), indices, counts)


def measure(plan: SuiteCheck, batches: Iterable[Batch]) -> list[list[Measurement]]:
    """The measurements of each window, on this machine."""
    tally = Tally(plan)

    def tallied() -> Iterator[Batch]:
        for batch in batches:
            tally.add(batch)
            yield batch

    with spool() as store:
        store.load("rows", suite_store.SCHEMA, suite_store.kept(plan.keeping, tallied()))
        of_whole = []
        if plan.on_windows:
            query = suite_store.pieces_query(store.rows)
            of_whole = list(measure_whole(plan.on_windows, store.windows(f"{query} ORDER BY window_index")))
        return combined(plan, tally.total(), store.rows, of_whole)


def measure_whole(rules: Sequence[SuiteRule], windows: Iterable[tuple[int, pa.Table]]) -> Iterator[InWindow]:
    """Expectations on a whole window, such as on its mean. `windows` has the result of `pieces_query`."""
    for index, pieces in windows:
        rows = WindowRows.unpacked(pieces)
        yield from ((index, _verdict(rule, rows)) for rule in rules)


def combined(plan: SuiteCheck, tally: np.ndarray, ask: Ask, of_whole: list[InWindow]) -> list[list[Measurement]]:
    """Put together a pass's tally, the repeats among the rows that it kept, and its verdicts on whole windows."""
    if plan.with_scope("unique"):
        tally = tally.copy()
        for rule_index, index, broken, tested in ask(suite_store.REPEATS_QUERY):
            tally[rule_index, _BROKEN, index] = broken
            tally[rule_index, _TESTED, index] = tested
    measured = list(of_whole)
    for rule, counts in zip(plan.tallied, tally, strict=True):
        measured += [(index, _share(rule, counts[:, index])) for index in np.flatnonzero(counts[_ROWS]).tolist()]

    # A window with no rows has no columns either, so only its row count can be judged.
    empty_windows = set(range(len(plan.windows))) - {index for index, _ in of_whole}
    for rule in plan.on_windows:
        if empty_windows and rule.counts_rows and not rule.columns:
            verdict = _verdict(rule, WindowRows([], [], 0))
            measured += [(index, verdict) for index in empty_windows]
    return by_window(measured, len(plan.windows))


def _are_alike(first: Batch, second: Batch) -> bool:
    return bool(first.typed == second.typed and first.data.schema == second.data.schema)


def _count_broken(rule: SuiteRule, frame: Any, indices: np.ndarray, counts: np.ndarray) -> None:
    """Add these rows to one rule's tally. `indices` has the window of each row."""
    if not rule.tests_nulls:
        has_value = frame.notna().all(axis=1).to_numpy()
        frame = frame[has_value]
        indices = indices[has_value]
    if not len(frame):
        return
    windows = counts.shape[1]
    present = np.unique(indices)
    try:
        counts[_BROKEN] += expectations.unexpected_by_group(frame, rule.expectation, indices, windows)
        counts[_TESTED] += np.bincount(indices, minlength=windows)
    except expectations.Unevaluated:
        if len(present) == 1:
            counts[_UNEVALUATED, present[0]] += 1
            return
        # One stray cell is enough to stop GX. Halving finds its window in few calls.
        is_early = indices < present[len(present) // 2]
        for half in (is_early, ~is_early):
            _count_broken(rule, frame[half].infer_objects(), indices[half], counts)


def _share(rule: SuiteRule, counts: np.ndarray) -> Measurement:
    if not counts[_WITH_COLUMN]:
        return _lacking(rule, rule.series.subject.column)
    if counts[_UNEVALUATED]:
        return _unevaluated(rule)
    return broken_share(rule.series, int(counts[_BROKEN]), int(counts[_TESTED]), rule.mostly, rule.severity)


def _verdict(rule: SuiteRule, rows: WindowRows) -> Measurement:
    frame = rows.frame_of_names() if rule.scope == "names" else rows.frame(rule.columns)
    try:
        is_met = expectations.is_met(frame, rule.expectation)
    except expectations.Unevaluated:
        absent = [name for name in rule.columns if name not in frame.columns]
        return _lacking(rule, absent[0]) if absent else _unevaluated(rule)
    return Measurement(rule.series, 0 if is_met else 1, limit=Limit(high=0, severity=rule.severity), unit="flag")


def _lacking(rule: SuiteRule, column: str) -> Measurement:
    return _failed(rule, f"Great Expectations could not evaluate it: there is no column {column!r}.")


def _unevaluated(rule: SuiteRule) -> Measurement:
    expectations.refuse_if_never_runs(rule.expectation, list(rule.columns))
    return _failed(rule, "Great Expectations could not evaluate it on values of this type.")


def _failed(rule: SuiteRule, note: str) -> Measurement:
    """GX counts an expectation that it could not evaluate as failed. Only such a measurement has a note."""
    return Measurement(rule.series, 1, detail=Detail(note=note), limit=Limit(high=0, severity="critical"), unit="flag")
