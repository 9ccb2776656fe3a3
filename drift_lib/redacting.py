"""Making the redaction hold for what is stored, before anything more is stored or shown."""

import logging
from collections.abc import Iterator
from contextlib import suppress

from drift_lib.column_names import normal_name
from drift_lib.engines import engine_for
from drift_lib.errors import DriftError, UserError, suggestion
from drift_lib.job import Job
from drift_lib.redaction import Redaction
from drift_lib.render.renderer import Renderer
from drift_lib.warehouse import monitors, references, scrubbing

log = logging.getLogger(__name__)


def enforce(job: Job) -> None:
    """Take newly hidden values out of the warehouse. A name under `redact` that is no column is refused."""
    stored = job.stored()
    done = set(stored.redacted)
    was_revealed = set(stored.settings.get("reveal", ()))
    if job.redaction.columns == done and was_revealed == set(job.config.reveal):
        return
    if new := [name for name in job.config.redact if normal_name(name) not in done]:
        _check_names(job, new)
    if job.redaction.columns - done or was_revealed - set(job.config.reveal):
        _scrub(job)
    # Only now, so that the next run finishes the work of one that was stopped.
    with job.warehouse.writing(job.monitor) as connection:
        monitors.update(connection, job.monitor, redacted=sorted(job.redaction.columns))
    job.record_settings()


def add_personal(job: Job, found: set[str]) -> Redaction:
    """Redact from now on the columns whose values were found to look personal, and return the redaction with them."""
    if new := sorted(name for name in found if normal_name(name) not in job.stored().personal):
        with job.warehouse.writing(job.monitor) as connection:
            personal = {*monitors.get(connection, job.monitor).personal, *map(normal_name, new)}
            monitors.update(connection, job.monitor, personal=sorted(personal))
        job.forget_redaction()
        enforce(job)
        if hidden := [name for name in new if not job.config.redaction().covers(name) and job.redaction.covers(name)]:
            log.warning("The values of %s look personal, and are redacted. `reveal` shows them.", ", ".join(hidden))
    return job.redaction


def try_to_enforce(job: Job) -> None:
    """For steps that must go on regardless. Until it succeeds, the policy hides every column's values in messages."""
    with suppress(DriftError):
        enforce(job)


def _scrub(job: Job) -> None:
    with job.warehouse.writing(job.monitor) as connection:
        has_history = bool(references.versions(connection, job.monitor))
        scrubbing.scrub(connection, job.monitor, Renderer(job.config.calendar, job.redaction))
    job.forget_references()
    if has_history:
        job.warehouse.erase_deleted()


def _check_names(job: Job, names: list[str]) -> None:
    monitor = job.monitor
    with job.warehouse.reading() as connection:
        in_references = references.known_columns(connection, monitor)
    unmatched = list(names)
    seen: set[str] = set()
    for columns in _known_columns(job, in_references.names):
        seen |= columns
        known = set(map(normal_name, columns))
        unmatched = [name for name in unmatched if normal_name(name) not in known]
        if not unmatched:
            break
    else:
        raise UserError(
            f"`redact` names {unmatched[0]!r}, which is no column, so the one that was meant would be shown."
            + (suggestion(unmatched[0], seen) or " Mend the name, or take it out.")
        )
    for column in in_references.version_columns:
        if job.redaction.covers(column):
            raise UserError(f"{column!r} cannot be redacted, since it named the model versions.")


def _known_columns(job: Job, in_references: set[str]) -> Iterator[set[str]]:
    """The names in each place that a column may be, those that cost least to read first."""
    config = job.config
    yield {*config.roles, *(config.features or ())}
    yield in_references
    for rows in (job.engine.rows, job.engine.labels):
        if rows is not None:
            yield set(engine_for(config, rows, dated=False).columns())
    if config.reference.source:
        with suppress(UserError):  # a training file need not be kept once it is fitted
            yield set(engine_for(config, config.reference.source, dated=False).columns())
