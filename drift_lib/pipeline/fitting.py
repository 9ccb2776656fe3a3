"""Freezing references: the first fit, a staged model version, and an edited file."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from drift_lib import values
from drift_lib.errors import UserError
from drift_lib.model import ALL, Span
from drift_lib.pipeline import origins
from drift_lib.pipeline.building import build
from drift_lib.pipeline.edits import Edit, edit_of, shaping
from drift_lib.pipeline.first_history import only
from drift_lib.pipeline.job import Job
from drift_lib.pipeline.layouts import NO_VALUES, NoRows
from drift_lib.profile.reference import Reference, fingerprint
from drift_lib.warehouse import actions, references
from drift_lib.warehouse.references import Validity

log = logging.getLogger(__name__)
RECENT_WINDOWS = 28  # that an added feature is fitted on, when the reference's rows are gone or do not have it


def ensure(job: Job) -> None:
    """Fit a reference if there is none, and bring those that there are in line with the monitor file."""
    known = job.validities()
    if not any(each.model_version is None for each in known):
        fit(job)
    for validity in known:
        edit = edit_of(job.config, job.reference(validity.version))
        if edit.afresh and validity.model_version is None:
            if validity in job.validities():
                fit(job)
        elif edit.notes:
            _save(job, _edited(job, validity, edit), "refit", " ".join(edit.notes), [validity], *validity[2:])
    job.record_settings()


def fit(job: Job, path: str | None = None, version: str | None = None, actor: str | None = None) -> Reference:
    """From the monitor file's reference or from a file. With `version`, for that model version's rows alone."""
    config = job.config
    if version is not None and not (path and config.version_column):
        raise UserError("Staging a model version needs `--reference FILE`, and `model.version` in the monitor file.")
    version = None if version is None else values.spelled(version)
    known = job.validities()
    replaced = [each for each in known if each.model_version == version]
    if any(edit_of(config, job.reference(each.version)).regridded for each in known) and job.latest_windows():
        raise UserError(
            f"{config.name} has history under another `window` or `timezone`. Put those back, or give the monitor"
            " a new `name` to start a second history."
        )
    origin = {"path": str(Path(path).resolve())} if path else origins.configured(job.engine)
    try:
        reference = build(job, origin, version, [each.model_version for each in known if each.model_version])
    except NoRows:
        raise origins.range_error(job.engine, origin, "has no rows") from None
    if not reference.layout.bins and "univariate" in config.active_layers:
        raise UserError("The reference has no column that drift can be measured on. Name some under `features`.")
    if version is not None and (absent := sorted(set(reference.layout.features) - set(job.engine.columns()))):
        log.warning(
            "The source does not have %s yet, and the rows of %s will page without them. If they are no features,"
            " list those under `features`.",
            ", ".join(absent),
            version,
        )
    if len(replaced) == 1:
        current = job.reference(replaced[0].version)
        if (current.keys, current.settings) == (reference.keys, reference.settings):
            return current
    return _save(job, reference, "fit" if version is None else "stage", None, replaced, actor=actor)


def _edited(job: Job, validity: Validity, edit: Edit) -> Reference:
    old, staged = (
        job.reference(validity.version),
        [each.model_version for each in job.validities() if each.model_version],
    )
    if not edit.reads_rows:
        return _trimmed(job, old)
    found = None
    candidates = [old.origin]
    if latest := job.latest_windows(RECENT_WINDOWS):
        candidates.append({"windows": [Span(window, job.config.calendar.end(window)) for window in latest]})
    for origin in candidates:
        if origin.get("path") and not Path(origin["path"]).exists():
            continue
        try:
            attempt = build(job, origin, old.model_version, staged, None if edit.afresh else old, edit.refit)
        except NoRows:
            continue
        found = attempt if found is None or len(attempt.columns) > len(found.columns) else found
        if not any(why == NO_VALUES and name not in old.left_out for name, why in found.left_out.items()):
            break
    if found is None and old.model_version is None and not staged:
        raise UserError(
            "The edited monitor needs the reference's rows, and the source no longer has them."
            " Point `reference` at rows that it has."
        )
    return found or _trimmed(job, old)  # a model version that is out of use, and whose rows are gone


def _trimmed(job: Job, old: Reference) -> Reference:
    """Without the features and segments that the monitor has dropped, which needs no rows."""
    config, layout = job.config, old.layout
    dropped = {name for name in (*layout.features, *old.left_out) if name not in (config.features or [name])}
    bins = {name: each for name, each in layout.bins.items() if name not in dropped}
    segments = {name: each for name, each in layout.segments.items() if name in config.segments}
    new = replace(old, layout=replace(layout, bins=bins, segments=segments), settings=shaping(config))
    new.columns = {name: old.columns[name] for name in bins}
    new.types = {name: kind for name, kind in old.types.items() if name in new.layout.columns}
    new.others = sorted({*old.others, *old.types} - set(new.types))
    new.left_out = {name: why for name, why in old.left_out.items() if name not in dropped}
    if dropped & set(layout.features):
        kept = np.array([name not in dropped for name in layout.features])
        new.sample = old.sample and replace(old.sample, codes=old.sample.codes[:, kept])
        new.keys = old.keys | {ALL: fingerprint(new.layout.features, new.sample)}
        # What was learned of whole rows no longer holds, and is learned again as windows come.
        gone = dropped | {ALL}
        new.history = {
            layer: only(history, lambda each: each.subject not in gone and each.metric != "twin_row_share")
            for layer, history in old.history.items()
        }
    return new


def _save(
    job: Job,
    reference: Reference,
    action: str,
    reason: str | None,
    replaced: list[Validity],
    valid_from: int | None = None,
    valid_until: int | None = None,
    actor: str | None = None,
) -> Reference:
    with job.warehouse.writing(job.monitor) as connection:
        now_known = [
            each
            for each in references.validities(connection, job.monitor)
            if each.model_version == reference.model_version
        ]
        if not set(replaced) <= set(now_known) or (now_known and not replaced):  # another run has just done the same
            return references.load(connection, job.monitor, now_known[-1].version)
        references.save(
            connection, job.monitor, reference, valid_from, valid_until, tuple(each.version for each in replaced)
        )
        detail = {"reference_versions": [reference.version], "model_version": reference.model_version}
        actions.record(connection, job.monitor, action, actor, reason, detail=detail)
    job.remember(reference)
    return reference
