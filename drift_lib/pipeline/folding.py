"""Feeding the judge from the warehouse, from its last checkpoint on. Nothing here writes."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import sqlalchemy as sa

from drift_lib.catalog import LAYERS
from drift_lib.catalog.metrics import JSD
from drift_lib.findings import Verdict
from drift_lib.job import Job
from drift_lib.judge.judge import Judge, State
from drift_lib.judge.scalar_judge import ReferenceHistory
from drift_lib.layers.histograms import HistogramLayout, histogram_columns
from drift_lib.packing import pack
from drift_lib.pipeline import broken_inputs, mature_labels
from drift_lib.profile.profile import Profile, WindowProfile
from drift_lib.profile.reference import Reference
from drift_lib.series import Layer, Series, Subject
from drift_lib.warehouse import checkpoints, evidence, references
from drift_lib.warehouse.tables import layers
from drift_lib.windows import DAY, SECONDS

CHECKPOINT_EVERY = 8  # windows


class Step(NamedTuple):
    verdict: Verdict
    checkpoint: bytes | None  # the judge's state after it, if that is to be kept


def fold(job: Job, connection: sa.Connection, layer: Layer, first: int) -> Iterator[Step]:
    """From the last checkpoint before a window to the latest window."""
    judge, starts = resume(job, connection, layer, first)
    horizon = starts[-1] - reach(job, layer)
    due = starts[CHECKPOINT_EVERY - 1 :: CHECKPOINT_EVERY]
    last_settled = max((start for start in due if start <= horizon), default=starts[0])
    kept = {start for start in due if start >= last_settled}
    for verdict in verdicts(job, connection, judge, starts):
        yield Step(verdict, pack(judge.state) if verdict.window in kept else None)


def resume(job: Job, connection: sa.Connection, layer: Layer, before: int) -> tuple[Judge, list[int]]:
    """A judge in its last stored state from before a window, and the windows that it has not seen."""
    unseen: list[Any] = [layers.c.measurements.is_not(None)]
    state = None
    if checkpoint := checkpoints.last_before(connection, job.monitor, layer, before):
        state = checkpoint.state
        unseen.append(layers.c.window_start > checkpoint.window)
    return new_judge(job, layer, state), evidence.layer_windows(connection, job.monitor, layer, *unseen)


def new_judge(job: Job, layer: Layer, state: State | None = None) -> Judge:
    return Judge(job.policy(), layer, job.reference, partial(_history, job, layer), state)


def verdicts(job: Job, connection: sa.Connection, judge: Judge, starts: Sequence[int]) -> Iterator[Verdict]:
    """A layer's histograms are not stored with its other measurements, so they are taken from the profiles here."""

    @cache
    def layout_of(version: int) -> HistogramLayout | None:
        names = histogram_columns(judge.layer, job.reference(version))
        return HistogramLayout(job.reference(version), names) if names else None

    for group in evidence.in_groups(starts):
        profiles = evidence.load_profiles(connection, job.monitor, group) if LAYERS[judge.layer].histograms else {}
        broken = broken_inputs.windows(connection, job, group[0], group[-1]) if LAYERS[judge.layer].joins_labels else ()
        for measured in evidence.load_measured(connection, job.monitor, judge.layer, group[0], group[-1]):
            if measured.window in broken:
                measured = broken_inputs.without_estimates(measured)
            profile = profiles.get(measured.window)
            for version, part in _parts_in_use(profile).items():
                if version in measured.parts and (layout := layout_of(version)):
                    ordinary = profile.ordinary.by_reference.get(version) if profile and profile.ordinary else None
                    excused = _excused_columns(judge, layout, measured.window) if ordinary else []
                    measured.histograms[version] = layout.measure(part, ordinary, excused)
            was_harmless = partial(mature_labels.show_no_harm, connection, job.monitor, judge.policy, measured.window)
            yield judge.judge(measured, cache(was_harmless))


def reach(job: Job, layer: Layer) -> int:
    """How far back a run may restate, in seconds: its `lookback`, two windows more, and labels' maturity."""
    config = job.config
    window = 7 * DAY if config.window == "snapshot" else SECONDS[config.window]  # snapshots are taken to be weekly
    maturity = config.labels.matures_in if config.labels and LAYERS[layer].joins_labels else 0
    return (config.lookback + 2) * window + maturity


def _excused_columns(judge: Judge, layout: HistogramLayout, window: int) -> list[str]:
    rules = judge.policy.during_brief_events(window)
    return [name for name in layout.names if rules.of(Series(judge.layer, Subject.of(name), JSD)).excuse]


def _parts_in_use(profile: WindowProfile | None) -> dict[int, Profile]:
    """A model version that has no rows, while others have, is out of use and has nothing wrong with it."""
    if profile is None or profile.late:
        return {}
    return {version: part for version, part in profile.by_reference.items() if part.rows} or profile.by_reference


def _history(job: Job, layer: Layer, reference: Reference) -> ReferenceHistory:
    if not LAYERS[layer].joins_labels:
        return ReferenceHistory(reference.history.get(layer, {}))
    from drift_lib.references.label_baselines import baseline_key

    key = baseline_key(job.config, reference)
    with job.warehouse.reading() as connection:
        baseline = references.load_label_baseline(connection, job.monitor, key)
    return ReferenceHistory(baseline.history if baseline else {}, key)
