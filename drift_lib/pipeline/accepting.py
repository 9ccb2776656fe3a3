"""Accepting a change as the new normal."""

from collections.abc import Sequence
from dataclasses import replace

from drift_lib.errors import UserError, suggestion
from drift_lib.incidents.reading import list_incidents
from drift_lib.model import ALL, MODEL, ROW_COUNT, Span
from drift_lib.pipeline import origins
from drift_lib.pipeline.building import build
from drift_lib.pipeline.edits import edit_of
from drift_lib.pipeline.first_history import merged, only, volume_history
from drift_lib.pipeline.job import Job
from drift_lib.pipeline.layouts import NoRows
from drift_lib.profile.reference import Reference, fingerprint
from drift_lib.warehouse import actions, evidence, references
from drift_lib.warehouse.incidents import Incident


def accept(
    job: Job, start: int, subjects: Sequence[str], until: int | None, actor: str | None, reason: str | None
) -> list[Reference]:
    """Make the rows since `start` the new normal of some subjects, or of all, from the next window on."""
    calendar, latest, known = job.config.calendar, job.latest_windows(), job.validities()
    if not latest or start >= (end := calendar.end(latest[-1])):
        raise UserError(
            f"{job.config.name} has no window from that date on, so there is nothing to accept. Run it first."
        )
    if until is not None and until <= end:
        raise UserError("`--until` must lie after the last window that was run.")
    origin = origins.dated(job.engine, Span(calendar.floor(start), end))
    with job.warehouse.reading() as connection:
        stored = evidence.window_rows(connection, job.monitor, origin["windows"][0][0], end)
        profiles = evidence.load_profiles(connection, job.monitor, list(stored)) if job.config.version_column else {}
    counted = {
        window: profiles[window].volume if window in profiles else stored[window].row_count or 0
        for window, _ in origin["windows"]
        if window in stored
    }
    olds = {version: job.reference(each.version) for version, each in references.in_force(known, end).items()}
    names = {ROW_COUNT, MODEL, ALL, *(name for old in olds.values() for name in (*old.columns, *old.left_out))}
    for name in set(subjects) - names - set(job.config.features or ()):
        raise UserError(f"{job.config.name} has no subject {name!r}.{suggestion(name, names)}")

    settled = _settled(job, subjects)
    subjects = (
        list(dict.fromkeys([*subjects, *(name for each in settled for name in _effects(each))])) if subjects else ()
    )
    filled = {span.start for span in origins.filled(job.engine, origins.spans_of(origin))}
    fitted: dict[str | None, Reference] = {}
    for version, old in olds.items():
        refit = {*(subjects or names), *edit_of(job.config, old).refit}
        try:
            fitted[version] = build(job, origin, version, [each for each in olds if each], old, refit)
        except NoRows:
            continue
    if not fitted or any(rows and window not in filled for window, rows in counted.items()):
        raise UserError(f"The source no longer has the rows since {calendar.label(start)}. Accept from a later date.")
    if None not in fitted and (not subjects or ROW_COUNT in subjects):  # volume belongs to the main reference
        history = merged(only(olds[None].history["schema"], lambda m: m.metric != ROW_COUNT), volume_history(counted))
        fitted[None] = replace(olds[None], history=olds[None].history | {"schema": history})
        fitted[None].keys = olds[None].keys | {ROW_COUNT: fingerprint(list(counted.values()))}
    with job.warehouse.writing(job.monitor) as connection:
        for reference in fitted.values():
            references.save(connection, job.monitor, reference, end, until)
        detail = {"from": calendar.label(start), "reference_versions": [each.version for each in fitted.values()]}
        subject = ", ".join(subjects) or None
        about = {"subject": subject, "until": until, "detail": detail}
        for number in [incident.id for incident in settled] or [0]:
            actions.record(connection, job.monitor, "accept", actor, reason, incident_id=number or None, **about)
    return list(fitted.values())


def _settled(job: Job, subjects: Sequence[str]) -> list[Incident]:
    """The open incidents whose causes are all being accepted."""
    with job.warehouse.reading() as connection:
        found = list_incidents(connection, job.config.name, resolved=False)
    return [incident for incident in found if not subjects or set(incident.subjects) <= set(subjects)]


def _effects(incident: Incident) -> list[str]:
    """What is accepted with its causes: the scores, and a label rate that those foretold. Never harm to the model."""
    harmless = incident.kind == "covariate_drift" and not incident.diagnosis.harm
    return [m.subject for m in incident.members if m.role == "score" or (m.role == "performance" and harmless)]
