"""Trying a monitor on its rows, for mistakes that only the data shows. Nothing is kept."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drift_lib.catalog.metrics import CONTRACT_METRICS
from drift_lib.config import MonitorConfig
from drift_lib.engine import Engine
from drift_lib.job import Job
from drift_lib.judge.limits import as_finding
from drift_lib.labels.join import MOST_ROWS
from drift_lib.labels.reading import Join
from drift_lib.layers.label_summaries import FindProblems, LabelProblem
from drift_lib.layers.rules import contract_rules
from drift_lib.measurements import Measurement
from drift_lib.model import Span
from drift_lib.pipeline import due, measuring, runs
from drift_lib.pipeline.scanning import scan
from drift_lib.profile.reference import Reference
from drift_lib.references import fitting, origins
from drift_lib.series import Series
from drift_lib.sources.names import match
from drift_lib.warehouse import Warehouse
from drift_lib.windows import now

_CELLS_READ = 50_000_000  # of the latest windows, which takes some seconds
_WINDOWS_JUDGED = 2  # the last may be cut short
_ALL_UNDATED_ROWS = Span(0, 1)  # the rows of a source with no timestamps all have the time 0
_CONTRACT_KEYS = {metric: key for key, metric in CONTRACT_METRICS.items()}


class Breach(NamedTuple):
    text: str
    is_unevaluated: bool  # the rule does not suit the rows, so nothing is known of whether they keep it


@contextmanager
def scratch_job(config: MonitorConfig) -> Iterator[Job]:
    """The monitor with a warehouse of its own, which is deleted afterwards."""
    with (
        tempfile.TemporaryDirectory(prefix="drift-") as folder,
        closing(Warehouse(f"sqlite:///{Path(folder) / 'check.db'}")) as warehouse,
    ):
        yield Job(config, warehouse)


def fitted_reference(job: Job) -> Reference:
    fitting.ensure(job)
    return job.reference(job.validities()[0].version)


def live_windows(job: Job, reference: Reference) -> list[int]:
    """The complete windows that a backfill would judge."""
    extent = job.engine.extent()
    if extent is None:
        return []
    start = reference.span.end if reference.span and reference.origin.is_main_source else extent.start
    return due.complete_windows(job, Span(start, extent.end)) if start < extent.end else []


def backfill_latest(job: Job, windows: list[int], usual_rows: float, columns: int) -> None:
    """Read as many of the latest windows as is quick, and take the very last through every layer and the judge."""
    affordable = int(_CELLS_READ / max(usual_rows * columns, 1))
    for _ in scan(job, windows[-affordable - _WINDOWS_JUDGED : -_WINDOWS_JUDGED]):
        pass
    runs.backfill(job, windows[-_WINDOWS_JUDGED:])


def contract_breaches(engine: Engine, windows: Sequence[Span]) -> Iterator[Breach]:
    """`engine` reads the reference's rows, which are in these windows."""
    columns = list(engine.columns())
    # A column that the reference lacks may come with a later model version, and a training file needs no score.
    rules = [rule for rule in contract_rules(engine.config) if match([rule.subject.column], columns)]
    return _breaches(measuring.measure_contract(engine, rules, _spans(windows)))


def suite_breaches(engine: Engine, windows: Sequence[Span], reference: Reference | None) -> Iterator[Breach]:
    plan = measuring.suite_plan(engine, _spans(windows), reference)
    rules = [rule for rule in plan.rules if set(rule.columns) <= set(plan.source_columns)]
    if engine.config.reference.source:  # a training file has another size than a window, and other columns
        rules = [rule for rule in rules if rule.scope in ("row", "unique")]
    return _breaches(engine.check_suite(replace(plan, rules=rules)) if rules else [])


def _spans(windows: Sequence[Span]) -> list[Span]:
    return [_ALL_UNDATED_ROWS if window == origins.UNDATED_ROWS else window for window in sorted(windows)]


def _breaches(by_window: list[list[Measurement]]) -> Iterator[Breach]:
    failures: dict[Series, list[Measurement]] = defaultdict(list)
    for measurements in by_window:
        for measurement in measurements:
            if as_finding(measurement, 0).status != "ok":
                failures[measurement.series].append(measurement)
    for series, failed in failures.items():
        yield _breach(series, failed, len(by_window))


def _breach(series: Series, failed: list[Measurement], windows: int) -> Breach:
    key = _CONTRACT_KEYS.get(series.metric)
    rule = f"`{key}`" if key else f"the suite's {series.metric}"
    if series.subject.kind == "column":
        rule += f" of {series.subject.name!r}"
    where = f"{len(failed):,} of the reference's {windows:,} windows" if windows > 1 else "the reference"
    details = [measurement.detail for measurement in failed if measurement.detail]
    if notes := [detail.note for detail in details if detail.note]:
        return Breach(f"In {where}, {rule} fails. {notes[0]}", is_unevaluated=len(notes) > windows / 2)
    rows = sum(detail.rows or 0 for detail in details)
    if not rows:
        return Breach(f"In {where}, {rule} fails. So would live windows like them: mend it or loosen it.", False)
    breaking = "1 row breaks" if rows == 1 else f"{rows:,} rows break"
    return Breach(f"In {where}, {breaking} {rule}. So would live rows like them: loosen it, or set `mostly`.", False)


def label_problems(engine: Engine, rows_by_window: dict[Span, int]) -> list[LabelProblem]:
    windows = sorted(rows_by_window)
    rates = np.full(len(windows), min(MOST_ROWS / sum(rows_by_window.values()), 1))
    return list(engine.join(Join(engine.config, windows, now(), {}, rates), FindProblems([range(len(windows))])))
