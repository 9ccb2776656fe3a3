"""Building a reference from rows: afresh, or from an older one of which some columns are kept."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from drift_lib.model import MODEL, ROW_COUNT, Measurement, Span
from drift_lib.pipeline import origins
from drift_lib.pipeline.edits import shaping
from drift_lib.pipeline.first_history import first_history, merged, only
from drift_lib.pipeline.job import Job
from drift_lib.pipeline.layouts import NoRows, choose_layout
from drift_lib.pipeline.origins import Origin
from drift_lib.pipeline.scanning import chunks, scorings_of
from drift_lib.profile import fitting
from drift_lib.profile.fold import Fold
from drift_lib.profile.layout import Layout
from drift_lib.profile.profile import Profile
from drift_lib.profile.reference import Column, Reference, fingerprint
from drift_lib.profile.sample import SAMPLE_ROWS


def build(
    job: Job,
    origin: Origin,
    version: str | None = None,
    staged: Collection[str] = (),
    old: Reference | None = None,
    refit: Collection[str] = (),
) -> Reference:
    """Of `old`, every subject is kept that the monitor still has and that is not named in `refit`."""
    config, engine, spans = job.config, origins.engine_of(job.engine, origin), origins.spans_of(origin)
    # A file holds one model version's rows, whatever its version column says.
    streams, stream = ([], None) if origin.get("path") or origin.get("training") else (sorted(staged), version)
    job.progress("Choosing bins", 0, 1)
    layout, left_out, kept = choose_layout(job, engine, spans, stream, streams, old, refit, strict=not (old or version))
    others = Layout({}, ids=list(config.id), version_column=config.version_column, sampled=layout.sampled)
    layouts = dict.fromkeys([None, *streams], others) | {stream: layout}

    profiles: dict[Span, Profile] = {}
    volumes: dict[Span, int] = {}
    total = fitting.empty_total(layout)
    size = max(SAMPLE_ROWS, 2 * fitting.REFERENCE_SAMPLE_ROWS // len(spans or [None]))
    for some in chunks(spans, layout, None) if spans else [None]:
        job.progress("Profiling the reference", len(volumes), len(spans or [None]))
        found = engine.fold(Fold(layouts, some, size)).profiles
        counted = engine.true_rows(some) if some else None
        for place, span in enumerate(some or [Span(0, 0)]):
            rows = sum(found[place, each].rows for each in layouts if (place, each) in found)
            volumes[span] = round((counted[place] if counted else rows) / scorings_of(found, place, layouts))
            profile = found.get((place, stream))
            if profile and not (old and kept and _before_new_columns(layout, old, profile)):
                total += replace(profile, ids=None, new_values={})
                sample = profile.sample and profile.sample.settled().first(SAMPLE_ROWS)
                profiles[span] = replace(profile, sample=sample).for_storage()
    if not total.rows:
        raise NoRows

    calendar = config.calendar
    whole = [span for span in spans or () if span == (calendar.floor(span.start), calendar.end(span.start))]
    history = {span.start: profiles[span] for span in whole if span in profiles}
    reference = fitting.freeze(layout, total, history, left_out)
    reference.settings, reference.model_version = shaping(config), version
    reference.origin = reference.label_origin = origin
    own_source = version is None and engine is job.engine
    reference.history = first_history(config, reference, history, {s.start: volumes[s] for s in whole if own_source})
    reference.keys[ROW_COUNT] = fingerprint([volumes[span] for span in whole if own_source])
    if old:
        _keep(reference, old, kept, refit)
    return reference


def _before_new_columns(layout: Layout, old: Reference, profile: Profile) -> bool:
    """Whether a window dates from before the columns that are being added had any values."""
    counts = layout.coarsen(profile.fine)
    empty = [counts[where.start] == profile.rows for name, where in layout.coarse.items() if name not in old.columns]
    return bool(empty and all(empty))


def _keep(reference: Reference, old: Reference, kept: list[str], refit: Collection[str]) -> None:
    """Put back what `old` knew of the subjects that were not refitted."""
    for name in kept:
        reference.columns[name] = _with_segments(old.columns[name], reference.columns[name])
        reference.keys[name] = old.keys[name]
        reference.types |= {name: old.types[name]} if name in old.types else {}
    reference.__dict__.pop("counts", None)  # cached from the columns as they were
    if ROW_COUNT not in refit:
        reference.keys[ROW_COUNT] = old.keys[ROW_COUNT]
    if MODEL not in refit:
        reference.label_origin = old.label_origin
    outputs = reference.layout.outputs
    if outputs and set(outputs.columns) <= set(kept):
        reference.predictions = old.predictions

    def is_kept(each: Measurement) -> bool:
        return each.subject in kept or (each.metric == ROW_COUNT and ROW_COUNT not in refit)

    for layer, history in reference.history.items():
        if layer in old.history:
            reference.history[layer] = merged(
                only(old.history[layer], is_kept), only(history, lambda m: not is_kept(m))
            )


def _with_segments(old: Column, new: Column) -> Column:
    """The old column, and from the new one the segments that it lacks, in the windows that both have."""
    segments, history = {}, {}
    _, mine, theirs = np.intersect1d(old.windows, new.windows, return_indices=True)
    for name in new.segments:
        segments[name] = old.segments.get(name, new.segments[name])
        history[name] = old.segment_history.get(name, np.zeros_like(old.whole))
        if name not in old.segments:
            history[name][mine] = new.segment_history[name][theirs]
    return replace(old, segments=segments, segment_history=history)
