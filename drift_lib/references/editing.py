"""Bringing one reference in line with an edited monitor file."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from drift_lib import catalog
from drift_lib.config import MonitorConfig
from drift_lib.errors import UserError
from drift_lib.job import Job
from drift_lib.model import Span
from drift_lib.packing import fingerprint
from drift_lib.profile.bins import LeftOut
from drift_lib.profile.reference import Origin, Reference
from drift_lib.references import history
from drift_lib.references.building import build
from drift_lib.references.edits import Edit, fit_settings
from drift_lib.references.layouts import NoRows
from drift_lib.references.origins import MOST_WINDOWS
from drift_lib.series import ALL, Series, Subject
from drift_lib.warehouse import references

log = logging.getLogger(__name__)

RECENT_WINDOWS = 28  # that an added feature is fitted on, when the reference's rows are gone or do not have it


def edited(job: Job, old: Reference, edit: Edit, used_for: Collection[Subject] | None = None) -> Reference | None:
    """None if nothing changes. An accept's rows are `used_for` its own subjects, and a fitted reference for all."""
    if not edit.notes:
        return None
    new = _rebuilt(job, old, edit) if edit.reads_rows else _trimmed(job.config, old)
    if hidden := edit.revealed & new.columns_with_hidden_values:
        new = _revealed(job, new, hidden, used_for)
    return None if new is old else new


def _revealed(job: Job, old: Reference, names: set[str], used_for: Collection[Subject] | None) -> Reference:
    """With some columns' values back, if the same rows are still there. Showing values never changes what is normal."""
    with suppress(NoRows, UserError):
        new = build(job, old.origin, old.model_version, old, set(map(Subject.of, names)))
        in_use = [name for name in names if used_for is None or Subject.of(name) in used_for]
        # Numbers that were taken for personal get other bins now, so only the number of rows can be compared.
        rebinned = {name for name in old.personal if name in new.columns and new.layout.bins[name].ordered}
        if have_same_counts(old, new, set(in_use) - rebinned) and (not rebinned or old.rows == new.rows):
            return new
    log.warning(
        "The values of %s stay hidden in a reference whose rows are gone. An accept or a fit on newer rows shows them.",
        ", ".join(sorted(names)),
    )
    return old


def have_same_counts(old: Reference, new: Reference, names: Iterable[str]) -> bool:
    """Whether two references show the same rows in some columns. Those that either lacks are passed over."""
    shared = old.columns.keys() & new.columns.keys() & set(names)
    return all(np.array_equal(old.columns[name].fine, new.columns[name].fine) for name in shared)


def _rebuilt(job: Job, old: Reference, edit: Edit) -> Reference:
    best = None
    for attempt in _attempts(job, old, edit):
        if best is None or len(attempt.columns) > len(best.columns):
            best = attempt
        if not any(why == LeftOut.NO_VALUES and name not in old.left_out for name, why in best.left_out.items()):
            break
    if best is None and not job.staged_versions():
        raise UserError(
            "The edited monitor needs the reference's rows, and the source no longer has them."
            " Point `reference` at rows that it has."
        )
    return best or _trimmed(job.config, old)  # a model version that is out of use, and whose rows are gone


def _attempts(job: Job, old: Reference, edit: Edit) -> Iterator[Reference]:
    """The reference rebuilt on its own rows, then on the latest usual windows, and then on the latest of any kind."""
    origins = [] if old.origin.path and not Path(old.origin.path).exists() else [old.origin]
    windows = [job.config.calendar.bounds(start) for start in job.latest_windows(MOST_WINDOWS)]
    passing = _passing_changes(job, old)
    usual = [window for window in windows if not any(span.start <= window.start < span.end for span in passing)]
    choices = dict.fromkeys(tuple(some[-RECENT_WINDOWS:]) for some in (usual, windows) if some)
    origins += [Origin(windows=list(choice)) for choice in choices]
    for origin in origins:
        try:
            yield build(job, origin, old.model_version, None if edit.afresh else old, set(map(Subject.of, edit.refit)))
        except NoRows:
            continue


def _passing_changes(job: Job, reference: Reference) -> list[Span]:
    """The times since a reference's rows in which a change was accepted only until some date."""
    with job.warehouse.reading() as connection:
        spans = [
            Span(rows.start, accept.valid_until)
            for accept in references.list_accepts(connection, job.monitor, superseded=False)
            if accept.valid_until and (rows := references.load_accepted_rows(connection, accept.id).span)
        ]
    return [span for span in spans if reference.span is None or span.start >= reference.span.end]


def _trimmed(config: MonitorConfig, old: Reference) -> Reference:
    """Without the features and segments that the monitor has dropped, which needs no rows."""
    if old.settings == fit_settings(config):
        return old
    dropped = set() if config.features is None else {*old.layout.features, *old.left_out} - set(config.features)
    layout = replace(
        old.layout,
        bins={name: bins for name, bins in old.layout.bins.items() if name not in dropped},
        unbinned=[name for name in old.layout.unbinned if name not in dropped],
        segments={name: values for name, values in old.layout.segments.items() if name in config.segments},
    )
    types = {name: kind for name, kind in old.types.items() if name in layout.columns}
    trimmed = replace(
        old,
        layout=layout,
        columns={name: old.columns[name] for name in layout.bins},
        types=types,
        others=sorted({*old.others, *old.types} - set(types)),
        left_out={name: why for name, why in old.left_out.items() if name not in dropped},
        settings=fit_settings(config),
    )
    if old.sample and list(layout.bins) != list(old.layout.bins):
        is_kept = [name in layout.bins for name in old.layout.bins][: old.sample.codes.shape[1]]
        trimmed.sample = replace(old.sample, codes=old.sample.codes[:, is_kept])
    return trimmed if layout.features == old.layout.features else _with_fewer_features(trimmed, old.layout.features)


def _with_fewer_features(reference: Reference, old_features: list[str]) -> Reference:
    """What was learned of whole rows no longer holds, and is learned again as windows come."""
    features = reference.layout.features
    gone = {ALL, *(Subject.of(name) for name in old_features if name not in features)}

    def still_holds(series: Series) -> bool:
        return series.subject not in gone and catalog.metric(series).rests_on != "sample"

    return replace(
        reference,
        keys=reference.keys | {ALL: fingerprint(features, reference.sample)},
        history=history.only(reference.history, still_holds),
    )
