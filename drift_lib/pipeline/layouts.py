"""Choosing what a reference counts: its features, their bins, and its segments."""

from collections.abc import Collection

from drift_lib.config import MonitorConfig, SourceConfig
from drift_lib.engine import Engine
from drift_lib.errors import UserError, suggestion
from drift_lib.model import Span
from drift_lib.pipeline import origins
from drift_lib.pipeline.job import Job
from drift_lib.profile import fitting
from drift_lib.profile.layout import Layout, Outputs
from drift_lib.profile.reference import Reference
from drift_lib.profile.survey import SEGMENT, Survey

NO_VALUES = "it had no values when the reference was fitted"


class NoRows(Exception):
    """The origin has no rows of the wanted model version."""


def choose_layout(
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
    known = old.layout.segments if old and kept else {}
    segments = {name: known[name] for name in config.segments if name in known and name not in refit}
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
    sample = engine.what.sample if isinstance(engine.what, SourceConfig) else None
    declared = fitting.Declared(config.features or (), config.categorical, outputs, config.bins, sample or 1)
    bins, left_out = fitting.choose_bins(usable, declared)
    # A column that has lost its values keeps its bins, so that it shows when they return.
    emptied = [name for name in new if name not in usable and old and name in old.columns]
    left_out |= {name: NO_VALUES for name in new if name not in usable and name not in emptied}
    bins |= {name: old.layout.bins[name] for name in (*kept, *emptied) if old}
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
