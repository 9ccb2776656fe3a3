"""Making `redact` hold for what is stored, before anything more is stored or shown."""

from collections.abc import Iterator
from contextlib import suppress

from drift_lib.column_names import normal_name
from drift_lib.engines import engine_for
from drift_lib.errors import DriftError, UserError, suggestion
from drift_lib.job import Job
from drift_lib.render.renderer import Renderer
from drift_lib.warehouse import monitors, references, scrubbing


def enforce(job: Job) -> None:
    """Take the values of newly redacted columns out of the warehouse. A name that is no column is refused."""
    done = set(job.stored().redacted)
    if job.redaction.columns == done:
        return
    if new := [name for name in job.config.redact if normal_name(name) not in done]:
        _check_names(job, new)
        with job.warehouse.writing(job.monitor) as connection:
            has_history = bool(references.versions(connection, job.monitor))
            scrubbing.scrub(connection, job.monitor, Renderer(job.config.calendar, job.redaction))
        job.forget_references()
        if has_history:
            job.warehouse.erase_deleted()
    # Only now, so that the next run finishes the work of one that was stopped.
    with job.warehouse.writing(job.monitor) as connection:
        monitors.update(connection, job.monitor, redacted=sorted(job.redaction.columns))
    job.record_settings()


def try_to_enforce(job: Job) -> None:
    """For steps that must go on regardless. Until it succeeds, the policy hides every column's values in messages."""
    with suppress(DriftError):
        enforce(job)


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
