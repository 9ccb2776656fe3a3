"""Running the performance layer, which joins labels in a pass of its own and restates windows until they mature."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from drift_lib.job import Job
from drift_lib.judge.limits import as_finding
from drift_lib.labels import pooling
from drift_lib.labels.baseline import LabelBaseline
from drift_lib.labels.join import MOST_ROWS
from drift_lib.labels.reading import Join
from drift_lib.labels.scoring import Scoring
from drift_lib.layers.label_summaries import MeasurePerformance, WindowPlan
from drift_lib.measurements import Measured, Measurement
from drift_lib.model import Span
from drift_lib.pipeline import departed_rows
from drift_lib.policy.policy import Policy
from drift_lib.references.label_baselines import baseline_key, baseline_of
from drift_lib.series import Layer
from drift_lib.warehouse import evidence, tables
from drift_lib.windows import DAY, now

STALLED_SECONDS = 31 * DAY  # past its maturity, for which a window is measured again if its labels have stopped
Baselines = dict[str, tuple[Scoring, LabelBaseline]]  # by key


def measure(job: Job, layer: Layer, windows: Sequence[int], as_of: int | None = None) -> list[Measured]:
    """These windows, and the earlier ones that were not mature when they were last measured."""
    as_of = now() if as_of is None else as_of
    policy = job.policy()
    assert policy.label_maturity is not None
    baselines = _baselines(job, policy, _with_young(job, layer, windows), as_of, known={})
    # Again, since a baseline that proves to have had the wrong labels makes every window provisional.
    wanted = _with_young(job, layer, windows)
    baselines = _baselines(job, policy, wanted, as_of, known=baselines)
    with job.warehouse.reading() as connection:
        stored = evidence.window_rows(connection, job.monitor, wanted[0], wanted[-1])
    row_counts = {start: row.row_count or 0 for start, row in stored.items()}
    by_window = _join(job, policy, wanted, row_counts, baselines, as_of)
    wanted_rows = {window: row_counts.get(window, 0) for window in wanted}
    departed = departed_rows.last_measured(job, layer, wanted_rows, by_window)
    by_window |= departed
    scoring, _ = next(iter(baselines.values()))

    measured = []
    for window in wanted:
        is_late = window in stored and stored[window].late
        parts = {} if is_late else by_window.get(window, {})
        waits = policy.label_maturity + (STALLED_SECONDS if _labels_have_stalled(parts) else 0)
        is_final = as_of >= policy.calendar.end(window) + waits
        if is_final and window in departed:
            parts = departed_rows.as_final(parts, policy.at(window).references[None], scoring)
        measured.append(Measured(window, parts, is_late or not is_final))
    return measured


def _labels_have_stalled(parts: departed_rows.Parts) -> bool:
    return any(as_finding(coverage, 0).status == "critical" for coverage in departed_rows.coverages(parts))


def _with_young(job: Job, layer: Layer, windows: Sequence[int]) -> list[int]:
    """A window that was taken for mature under a clock that ran ahead is young again."""
    assert job.config.labels
    stored = tables.layers.c
    first_immature = job.config.calendar.floor(now() - job.config.labels.matures_in)
    is_young = stored.provisional | ((stored.window_start >= first_immature) & stored.measurements.is_not(None))
    with job.warehouse.reading() as connection:
        young = evidence.layer_windows(connection, job.monitor, layer, is_young, stored.window_start < max(windows))
    return sorted({*windows, *young})


def _join(
    job: Job, policy: Policy, wanted: list[int], row_counts: dict[int, int], baselines: Baselines, as_of: int
) -> dict[int, dict[int, list[Measurement]]]:
    """The measurements of each window that has any, by the version of the reference."""
    calendar = policy.calendar
    units = {unit for pair in baselines.values() for unit in pooling.pools(*pair).values()}
    # Pools reach back to their starts.
    start = min([wanted[0], *(pooling.pool_start(unit, calendar.timezone, wanted[0]) for unit in units)])
    read = _windows_to_read(job, wanted, start)
    first = next(index for index, window in enumerate(read) if window >= start)

    usual_rows = np.median(list(row_counts.values()) or [0])
    rates = MOST_ROWS / np.maximum([row_counts.get(window, usual_rows) for window in read], MOST_ROWS)
    scoring, _ = next(iter(baselines.values()))  # they all have the same segments
    earliest = min(baseline.earliest for _, baseline in baselines.values())
    spans = [calendar.bounds(window) for window in read]
    excused = {event for window in read for event in policy.excused_times(window, scoring.series("roc_auc"))}
    join = Join(job.config, spans, as_of, scoring.segments, rates, earliest, sorted(excused), job.redaction.key)

    sampled = job.config.source.sample or 1
    plans = [WindowPlan(window, policy.at(window).references, row_counts.get(window, 0) * sampled) for window in read]
    keys = {version: baseline_key(job.config, job.reference(version)) for version in _versions(policy, read)}
    summary = MeasurePerformance(plans, _whole_pools(read, first, units, calendar.timezone), keys, baselines)
    by_window: dict[int, dict[int, list[Measurement]]] = {}
    for window, parts in job.engine.join(join, summary):
        job.progress("Joining labels", len(by_window), len(read) - first)
        by_window[window] = parts
    return by_window


def _baselines(job: Job, policy: Policy, windows: list[int], as_of: int, known: Baselines) -> Baselines:
    """Of the references that are in force in some of the windows. Each is scored by the segments of the latest."""
    segments = job.reference(policy.at(windows[-1]).references[None]).layout.segments
    references = map(job.reference, _versions(policy, windows))
    baselines = {}
    for key, reference in {baseline_key(job.config, reference): reference for reference in references}.items():
        scoring = Scoring(job.config, segments, reference.whole, job.redaction)
        baselines[key] = known.get(key) or (scoring, baseline_of(job, reference, scoring, as_of))
    return baselines


def _versions(policy: Policy, windows: list[int]) -> list[int]:
    return sorted({version for window in windows for version in policy.at(window).references.values()})


def _windows_to_read(job: Job, wanted: list[int], start: int) -> list[int]:
    """Windows before `start` are read only to tell which labels have no row."""
    calendar = job.config.calendar
    labels = job.config.labels
    if calendar.unit == "snapshot":
        return wanted
    if labels and labels.arrived and job.engine.labels is not None:
        start = min(start, wanted[0] - labels.matures_in)
    return calendar.windows(Span(start, calendar.end(wanted[-1])))


def _whole_pools(windows: Sequence[int], first: int, units: set[str], timezone: str) -> list[range]:
    """The shortest runs of indices that split no pool, and so can be measured apart."""
    pools = [{(unit, pooling.pool_start(unit, timezone, window)) for unit in units} for window in windows]
    cuts = [index for index in range(first + 1, len(windows)) if pools[index].isdisjoint(pools[index - 1])]
    return [range(*pair) for pair in pairwise([first, *cuts, len(windows)])]
