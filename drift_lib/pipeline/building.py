"""Building a reference from rows: afresh, or from an older one of which some columns are kept."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from drift_lib.config import MonitorConfig
from drift_lib.engine import Engine
from drift_lib.errors import UserError, suggestion
from drift_lib.layers import multivariate, prediction, schema
from drift_lib.model import MODEL, ROW_COUNT, Measurement, Span
from drift_lib.pipeline import origins
from drift_lib.pipeline.edits import shaping
from drift_lib.pipeline.job import Job
from drift_lib.pipeline.origins import Origin
from drift_lib.pipeline.scanning import chunks
from drift_lib.profile import fitting
from drift_lib.profile.fold import Fold
from drift_lib.profile.layout import Layout, Outputs
from drift_lib.profile.profile import Profile
from drift_lib.profile.reference import Column, Reference, fingerprint
from drift_lib.profile.sample import SAMPLE_ROWS
from drift_lib.profile.survey import SEGMENT, Survey

NO_VALUES = "it had no values when the reference was fitted"


class NoRows(Exception):
    """The origin has no rows of the wanted model version."""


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
    layout, left_out, kept = _layout(job, engine, spans, stream, streams, old, refit, strict=not (old or version))
    others = Layout({}, version_column=config.version_column, sampled=False)
    layouts = dict.fromkeys([None, *streams], others) | {stream: layout}

    profiles: dict[Span, Profile] = {}
    volumes: dict[Span, int] = {}
    total = fitting.total_of(layout, [])
    size = max(SAMPLE_ROWS, 2 * fitting.REFERENCE_SAMPLE_ROWS // len(spans or [None]))
    for some in chunks(spans, layout, None) if spans else [None]:
        job.progress("Profiling the reference", len(volumes), len(spans or [None]))
        found = engine.fold(Fold(layouts, some, size)).profiles
        counted = engine.true_rows(some) if some else None
        for place, span in enumerate(some or [Span(0, 0)]):
            rows = sum(found[place, each].rows for each in layouts if (place, each) in found)
            volumes[span] = counted[place] if counted else rows
            profile = found.get((place, stream))
            if profile and not (old and _before_new_columns(layout, kept, profile)):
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
    reference.history = _first_history(config, reference, history, {s.start: volumes[s] for s in whole if own_source})
    reference.keys[ROW_COUNT] = fingerprint([volumes[span] for span in whole if own_source])
    if old:
        _keep(reference, old, kept, refit)
    return reference


def _layout(
    job: Job,
    engine: Engine,
    spans: list[Span] | None,
    stream: str | None,
    streams: list[str],
    old: Reference | None,
    refit: Collection[str],
    strict: bool,
) -> tuple[Layout, dict[str, str], list[str]]:
    """The layout, the features that are left out, and the columns that keep the bins of `old`."""
    config, present = job.config, list(engine.columns())
    outputs = config.model.outputs if config.model else []
    features = [name for name in _features(config, present, old) if name not in outputs]
    fitting.check_width(features)
    kept = [name for name in (*features, *outputs) if old and name in old.columns and name not in refit]
    new = [name for name in (*features, *outputs) if name not in kept]
    segments = {n: old.layout.segments[n] for n in config.segments if old and n in old.layout.segments and kept}
    surveys = engine.survey(
        new, config.categorical, [n for n in config.segments if n not in segments], spans, stream, streams
    )
    if strict and not surveys and not origins.filled(engine, spans):
        raise NoRows
    for name in config.segments:
        if name not in segments and SEGMENT + name in surveys:
            segments[name] = fitting.segment_values(name, surveys[SEGMENT + name])
    # A column that a later model version brings, or that a training file lacks, is no mistake.
    required = [
        *([] if config.version_column else features),
        *config.segments,
        *(outputs if engine is job.engine else []),
    ]
    for name in required if strict else ():
        if name not in surveys and name not in segments:
            raise UserError(f"The reference's rows have no column {name!r}.{suggestion(name, present)}")
    usable = {name: surveys[name] for name in new if name in surveys and (strict or _has_values(surveys[name]))}
    declared = fitting.Declared(config.features or (), config.categorical, outputs, config.bins)
    bins, left_out = fitting.choose_bins(usable, declared)
    left_out |= {name: NO_VALUES for name in new if name not in usable}
    bins |= {name: old.layout.bins[name] for name in kept if old}
    scored = config.model and all(name in bins for name in outputs)
    layout = Layout(
        {name: bins[name] for name in (*features, *(outputs if scored else ())) if name in bins},
        {name: segments[name] for name in config.segments if name in segments},
        list(config.id),
        Outputs.of(config.model) if config.model and scored else None,
        config.version_column,
        sampled=bool({"schema", "multivariate"} & set(config.active_layers)),
    )
    return layout, left_out, [name for name in kept if name in layout.bins]


def _features(config: MonitorConfig, present: list[str], old: Reference | None) -> list[str]:
    if config.features is not None:
        return list(dict.fromkeys(config.features))
    if old and old.settings["features"] is None:  # a column that has appeared since stays a note until it is named
        present = [*old.layout.features, *old.left_out]
    roles = {name.strip().casefold() for name in config.roles}
    return [name for name in present if name.strip().casefold() not in roles]


def _has_values(survey: Survey) -> bool:
    return bool(survey.cells.counts.size or survey.words or survey.types)


def _before_new_columns(layout: Layout, kept: list[str], profile: Profile) -> bool:
    """Whether a window dates from before the columns that are being fitted had any values."""
    counts = layout.coarsen(profile.fine)
    empty = [counts[where.start] == profile.rows for name, where in layout.coarse.items() if name not in kept]
    return bool(kept and empty and all(empty))


def _first_history(
    config: MonitorConfig, reference: Reference, history: dict[int, Profile], volumes: dict[int, int]
) -> dict[str, list[Any]]:
    """What the layers measure in the reference's own windows, from which the judge learns their usual movement."""
    profiles, layers = list(history.values()), config.active_layers
    found: dict[str, list[list[Measurement]]] = {}
    if profiles and "schema" in layers:
        found["schema"] = [schema.shares(reference, profile, own=True) for profile in profiles]
    if profiles and "multivariate" in layers:
        found["multivariate"] = multivariate.measure(reference, profiles)
    if profiles and "prediction" in layers:
        found["prediction"] = prediction.measure(reference, profiles, config.smoothing)
    weighed = {
        layer: [
            [window, [m._replace(detail=None) for m in some if m.rows]]
            for window, some in zip(history, each, strict=True)
        ]
        for layer, each in found.items()
    }
    return weighed | {"schema": merged(weighed.get("schema", []), volume_history(volumes))}


def volume_history(volumes: dict[int, int]) -> list[Any]:
    """From the first window that has rows to the last."""
    filled = [window for window, rows in volumes.items() if rows]
    inside = {window: rows for window, rows in volumes.items() if filled and filled[0] <= window <= filled[-1]}
    return [[window, [schema.row_count(rows)]] for window, rows in inside.items()]


def merged(*histories: list[Any]) -> list[Any]:
    found: dict[int, list[Any]] = {}
    for history in histories:
        for window, measurements in history:
            found.setdefault(window, []).extend(measurements)
    return [[window, found[window]] for window in sorted(found) if found[window]]


def only(history: list[Any], wanted: Any) -> list[Any]:
    """The measurements of a history for which `wanted` holds."""
    return [[window, [each for each in some if wanted(Measurement(*each))]] for window, some in history]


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
