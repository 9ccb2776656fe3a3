"""Learning what a reference's labels show. It is learned again in each run until they are mature and of use."""

from dataclasses import replace

import numpy as np

from drift_lib.config import MonitorConfig
from drift_lib.job import Job
from drift_lib.labels.baseline import LabelBaseline
from drift_lib.labels.join import MOST_ROWS
from drift_lib.labels.reading import Join
from drift_lib.labels.scoring import Scoring
from drift_lib.layers.label_summaries import LearnBaseline
from drift_lib.packing import fingerprint
from drift_lib.profile.reference import Reference
from drift_lib.references import origins
from drift_lib.series import Subject
from drift_lib.warehouse import evidence, references


def baseline_key(config: MonitorConfig, reference: Reference) -> str:
    """A fingerprint of all that the reference's labels depend on, but for where their files are."""
    assert config.labels and config.model
    settings = [config.labels.model_dump(mode="json", exclude={"source"}), config.model.model_dump(mode="json")]
    scores = reference.keys.get(Subject.of(config.model.outputs[0]))
    return fingerprint(settings, reference.label_origin.identity(), reference.model_version, scores)


def baseline_of(job: Job, reference: Reference, scoring: Scoring, as_of: int) -> LabelBaseline:
    key = baseline_key(job.config, reference)
    span = reference.label_origin.span
    is_mature = span is None or as_of >= span.end + scoring.labels.matures_in
    with job.warehouse.reading() as connection:
        stored = references.load_label_baseline(connection, job.monitor, key)
    sources = _sources(job.config, reference)
    was_in_doubt = bool(stored and stored.final and is_in_doubt(stored, job.config, reference))
    is_frozen = bool(stored and stored.final and is_mature and _serves(stored, scoring) and not was_in_doubt)
    if stored and is_frozen and stored.sources == sources:
        return stored

    learned = None if is_frozen else _learn(job, reference, scoring, as_of)
    baseline = learned or LabelBaseline(final=is_mature, unusable=span is not None)
    if stored and (learned is None or (learned.unusable and stored.final and not stored.unusable)):
        baseline = replace(stored, final=is_mature)  # its rows or its labels have gone since
    baseline.segments = list(scoring.segments)
    baseline.sources = sources
    baseline.unweighted = baseline.unweighted or {}
    with job.warehouse.writing(job.monitor) as connection:
        references.save_label_baseline(connection, job.monitor, key, baseline)
        if stored and was_in_doubt and _has_other_labels(stored, baseline):
            evidence.reopen(connection, job.monitor, "performance")
    return baseline


def is_in_doubt(baseline: LabelBaseline, config: MonitorConfig, reference: Reference) -> bool:
    """Whether it is learned again although it is mature: its labels were of no use, or now come from elsewhere."""
    return baseline.unusable or baseline.sources not in (None, _sources(config, reference))


def _sources(config: MonitorConfig, reference: Reference) -> str:
    assert config.labels
    training = config.reference.source if reference.label_origin.training else None
    return fingerprint(config.place_of(config.labels.source), config.place_of(training))


def _has_other_labels(old: LabelBaseline, new: LabelBaseline) -> bool:
    """Whether the results so far rest on the wrong labels, as against on the same ones in another place."""
    if new.unusable:
        return False
    return old.unusable or old.table.shape != new.table.shape or not np.allclose(old.table, new.table, equal_nan=True)


def _serves(baseline: LabelBaseline, scoring: Scoring) -> bool:
    """Whether it has figures for the weights, the segments and the classes that are now measured."""
    if scoring.labels.weight and baseline.unweighted is None:
        return False
    in_use = {*scoring.segments, scoring.labels.column}
    hidden = {part for series in baseline.series for part in series.slice if part and part.hidden}
    classes = map(scoring.model_class, scoring.model.scores or ())
    measured = {*classes, *(segment for segments in scoring.segments.values() for segment in segments)}
    now_shown = [part for part in hidden - measured if part.column in in_use]
    return set(scoring.segments) <= set(baseline.segments) and not now_shown


def _learn(job: Job, reference: Reference, scoring: Scoring, as_of: int) -> LabelBaseline | None:
    """None if the reference has no rows that can get a label."""
    origin = reference.label_origin
    engine = origins.engine_of(job.engine, origin)
    if not origin.is_main_source:
        columns = engine.columns()
        can_join = engine.labels is not None and set(job.config.join_keys) <= set(columns)
        if not reference.layout.outputs or not (can_join or scoring.labels.column in columns):
            return None
    job.progress("Learning from the reference's labels", 0, 1)
    windows = len(origin.windows) if origin.windows else 1
    rates = np.full(windows, MOST_ROWS / max(reference.rows, MOST_ROWS))
    staged = job.staged_versions() if origin.is_main_source else []
    summary = LearnBaseline(scoring, [range(windows)], reference.model_version, staged, reference.rows)
    learned: list[LabelBaseline] = list(
        engine.join(
            Join(job.config, origin.windows, as_of, scoring.segments, rates, key=scoring.redaction.key), summary
        )
    )
    return learned[0] if learned else None
