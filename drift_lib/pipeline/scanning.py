"""Reading windows into profiles, as many in one scan as memory allows."""

import logging
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from drift_lib.job import Job
from drift_lib.model import Span
from drift_lib.profile.fold import Fold
from drift_lib.profile.profile import Profile, WindowProfile
from drift_lib.profile.reference import Reference
from drift_lib.profile.scans import split_into_scans, versions_per_row

log = logging.getLogger(__name__)


def scan(job: Job, windows: Sequence[int], late: Collection[int] = ()) -> Iterator[list[WindowProfile]]:
    """The profiles of these windows, in order, each against the references in force for it."""
    policy = job.policy()
    for versions, starts in groupby(windows, lambda window: policy.at(window).references):
        in_force = {model_version: job.reference(version) for model_version, version in versions.items()}
        main = in_force[None]
        usual_rows = main.rows / len(main.origin.windows) if main.origin.windows else None
        spans = [Span(start, policy.calendar.end(start)) for start in starts]
        for some in split_into_scans(spans, main.layout, usual_rows):
            yield _profiles(job, in_force, some, late)


def _profiles(
    job: Job, in_force: dict[str | None, Reference], windows: list[Span], late: Collection[int]
) -> list[WindowProfile]:
    plan = Fold({model_version: reference.layout for model_version, reference in in_force.items()}, windows)
    folded, undated = job.engine.fold(plan)
    true_rows = job.engine.true_rows(windows)
    if undated:
        log.warning("%s rows have a null or unreadable %s, and are in no window.", undated, job.config.timestamp)
    profiles = []
    for index, window in enumerate(windows):
        versions_per_id = versions_per_row(plan, folded, index)
        parts = {in_force[None].version: Profile.empty(in_force[None].layout)}
        for model_version, reference in in_force.items():
            if part := folded.pop((index, model_version), None):
                parts[reference.version] = part.for_storage().without_values(reference.layout, job.redaction)
        rows = true_rows[index] if true_rows else sum(part.rows for part in parts.values())
        is_late = window.start in late
        profiles.append(
            WindowProfile(window.start, list(parts), list(parts.values()), rows, undated, is_late, versions_per_id)
        )
    return profiles
