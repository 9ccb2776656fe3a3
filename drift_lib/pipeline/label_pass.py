"""One join of some windows with their labels: which windows to read for it, and what is made of them in order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from drift_lib.job import Job
from drift_lib.labels import pooling
from drift_lib.labels.baseline import LabelBaseline
from drift_lib.labels.join import MOST_ROWS
from drift_lib.labels.reading import Join
from drift_lib.labels.scoring import Scoring
from drift_lib.layers import estimates
from drift_lib.layers.estimates import Estimates
from drift_lib.layers.gathering import Gathering
from drift_lib.layers.label_summaries import MeasurePerformance, WindowPlan
from drift_lib.layers.performance import Performance
from drift_lib.measurements import Measurement
from drift_lib.model import Span
from drift_lib.policy.policy import Policy
from drift_lib.references.label_baselines import baseline_key
from drift_lib.warehouse import evidence

Baselines = dict[str, tuple[Scoring, LabelBaseline]]  # by key
ByWindow = dict[int, dict[int, list[Measurement]]]  # and then by the version of the reference


@dataclass
class _Found:
    by_window: ByWindow = field(default_factory=dict)
    thin: list[int] = field(default_factory=list)  # the windows in which a slice had too few labels


def measure(job: Job, policy: Policy, wanted: list[int], baselines: Baselines, as_of: int) -> ByWindow:
    """The measurements of each window that has any. Pools reach back to their starts."""
    calendar = policy.calendar
    start = min([wanted[0], *(pooling.pool_start(unit, calendar.timezone, wanted[0]) for unit in _units(baselines))])
    found = _pass(job, policy, wanted, start, baselines, as_of)

    # Only a thin window needs those before it in its stretch, so they are not read until there is one.
    stretch = pooling.stretch_start(calendar, wanted[0])
    if stretch is not None and stretch < start:
        again = [window for window in wanted if pooling.stretch_start(calendar, window) == stretch]
        if not set(again).isdisjoint(found.thin):
            return found.by_window | _pass(job, policy, again, stretch, baselines, as_of).by_window
    return found.by_window


def _pass(job: Job, policy: Policy, wanted: list[int], start: int, baselines: Baselines, as_of: int) -> _Found:
    """Windows are measured from `start`."""
    known = job.known_estimates if all(baseline.final for _, baseline in baselines.values()) else None
    estimated = {window for window in wanted if known is None or window not in known}
    lessons_from = [estimates.earliest_lesson(*pair, min(estimated)) - 1 for pair in baselines.values() if estimated]
    taught_from = min([start, *map(policy.calendar.floor, lessons_from)])
    read = _windows_to_read(job, wanted, taught_from)
    with job.warehouse.reading() as connection:
        stored = evidence.window_rows(connection, job.monitor, read[0], read[-1])
    row_counts = {window: row.row_count or 0 for window, row in stored.items()}

    sampled = job.config.source.sample or 1
    plans = [
        WindowPlan(
            window,
            policy.at(window).references,
            row_counts.get(window, 0) * sampled,
            is_measured=window >= start,
            is_estimated=window in estimated,
        )
        for window in read
    ]
    versions = {version for plan in plans for version in plan.references.values()}
    keys = {version: baseline_key(job.config, job.reference(version)) for version in versions}
    first = next(index for index, window in enumerate(read) if window >= taught_from)
    runs = _whole_pools(read, first, _units(baselines), policy.calendar.timezone)
    summary = MeasurePerformance(plans, runs, keys, baselines, gives_excerpts=bool(estimated))
    return _in_order(job, _join(job, policy, read, row_counts, baselines, as_of), summary, known)


def _in_order(job: Job, join: Join, summary: MeasurePerformance, known: ByWindow | None) -> _Found:
    """What rests on earlier windows is added here, since Spark measures its runs apart."""
    baselines = summary.baselines
    estimators = {key: Estimates(*pair) for key, pair in baselines.items()}
    gatherings = {key: Gathering(pair[0], Performance(*pair, join.as_of)) for key, pair in baselines.items()}
    is_estimated = {plan.start: plan.is_estimated for plan in summary.windows}
    found = _Found()
    for count, (window, parts) in enumerate(job.engine.join(join, summary)):
        job.progress("Joining labels", count, summary.runs[-1].stop - summary.runs[0].start)
        estimated = {
            version: estimators[summary.baseline_keys[version]].measure(window, part.excerpt)
            for version, part in parts.items()
            if part.excerpt
        }
        if known is not None:
            estimated = known.setdefault(window, estimated) if is_estimated[window] else known.get(window, {})
        found.by_window[window] = {
            version: estimated.get(version, [])
            + gatherings[summary.baseline_keys[version]].add(window, part.measurements, part.thin)
            for version, part in parts.items()
            if part.measurements
        }
        if any(part.thin for part in parts.values()):
            found.thin.append(window)
    return found


def _join(
    job: Job, policy: Policy, read: list[int], row_counts: dict[int, int], baselines: Baselines, as_of: int
) -> Join:
    usual_rows = np.median(list(row_counts.values()) or [0])
    scorings = [scoring for scoring, _ in baselines.values()]  # they all have the same segments and groups
    headline = scorings[0].series("roc_auc")
    return Join(
        job.config,
        windows=[policy.calendar.bounds(window) for window in read],
        as_of=as_of,
        segments=scorings[0].segments,
        rates=MOST_ROWS / np.maximum([row_counts.get(window, usual_rows) for window in read], MOST_ROWS),
        earliest=min(baseline.earliest for _, baseline in baselines.values()),
        excused=sorted({event for window in read for event in policy.excused_times(window, headline)}),
        key=job.redaction.key,
        inputs=[scoring.inputs for scoring in scorings],
        groups=scorings[0].compared,
    )


def _units(baselines: Baselines) -> set[str]:
    return {unit for pair in baselines.values() for unit in pooling.pools(*pair).values()}


def _windows_to_read(job: Job, wanted: list[int], start: int) -> list[int]:
    """Windows before `start` are read only to tell which labels have no row."""
    calendar = job.config.calendar
    labels = job.config.labels
    if calendar.unit == "snapshot":
        with job.warehouse.reading() as connection:
            return sorted({*wanted, *evidence.window_rows(connection, job.monitor, start, wanted[-1])})
    if labels and labels.arrived and job.engine.labels is not None:
        start = min(start, wanted[0] - labels.matures_in)
    return calendar.windows(Span(start, calendar.end(wanted[-1])))


def _whole_pools(windows: Sequence[int], first: int, units: set[str], timezone: str) -> list[range]:
    """The shortest runs of indices that split no pool, and so can be measured apart."""
    pools = [{(unit, pooling.pool_start(unit, timezone, window)) for unit in units} for window in windows]
    cuts = [index for index in range(first + 1, len(windows)) if pools[index].isdisjoint(pools[index - 1])]
    return [range(*pair) for pair in pairwise([first, *cuts, len(windows)])]
