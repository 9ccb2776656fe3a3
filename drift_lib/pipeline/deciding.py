"""The third step of a run: judging what was measured, and updating the incidents in the same transaction."""

from collections.abc import Collection, Iterable, Sequence

import sqlalchemy as sa

from drift_lib import redacting
from drift_lib.catalog import LAYERS
from drift_lib.facts.incident import Incident
from drift_lib.incidents import lifecycle, outages, schedule
from drift_lib.incidents.context import IncidentContext
from drift_lib.incidents.outages import Outage
from drift_lib.job import Job
from drift_lib.measurements import Measured
from drift_lib.pipeline import judging, workers
from drift_lib.series import Layer
from drift_lib.warehouse import actions, evidence, tables, verdicts


def decide(
    job: Job,
    windows: Sequence[int],
    notify: bool,
    outage: Outage | None = None,
    on_schedule: bool = False,
) -> list[Incident]:
    """Judge all that has been measured. A layer with no result for these windows has failed.

    With `notify`, the same transaction updates incidents and queues messages. Returns those it opened or escalated.
    `on_schedule` tells that the run has looked for all that is due.
    """
    redacting.try_to_enforce(job)
    has_reference = bool(job.validities())
    with job.warehouse.writing(job.monitor) as connection:
        unseen = verdicts.unseen_windows(connection, job.monitor) if notify else set()
        rejudged = _judge(job, connection, windows, outage) if has_reference else {}
        if not notify:
            return []
        _resume_if_retired(job, connection, unseen)
        labelled = [window for layer in rejudged if LAYERS[layer].joins_labels for window in rejudged[layer].remeasured]
        context = IncidentContext(
            connection, job.monitor, job.policy(), job.reference, windows, labelled, unseen, on_schedule and not outage
        )
        paged = _note_outage(context, outage)
        is_idle = actions.is_retired(connection, job.monitor) and (outage or not windows)
        if has_reference and not is_idle:
            new_pages = [page for layer in job.config.active_layers for page in rejudged[layer].new_pages]
            paged += lifecycle.reconcile(context, new_pages)
        return paged


def _note_outage(context: IncidentContext, outage: Outage | None) -> list[Incident]:
    if outage is None:
        outages.end(context)
        return []
    incident = outages.record(context, outage)
    return [incident] if incident else []


def _judge(
    job: Job, connection: sa.Connection, windows: Sequence[int], outage: Outage | None
) -> dict[Layer, judging.Rejudged]:
    layers = job.config.active_layers
    if windows:
        evidence.add_unread_windows(connection, job.monitor, windows)
        for layer in set(LAYERS) - set(layers):
            verdicts.forget(connection, job.monitor, layer, windows)
    why = outage.error if outage else "The layer did not finish. Its task's log tells why."
    finished = [layer for layer in layers if not _mark_unfinished(job, connection, layer, windows, why)]
    # The layer that joins labels goes last, as the others' verdicts tell whether its estimates hold.
    with workers.started(job, connection, [layer for layer in finished if not LAYERS[layer].joins_labels]) as elsewhere:
        rejudged: dict[Layer, judging.Rejudged] = {}
        for layer in sorted(layers, key=lambda layer: (LAYERS[layer].joins_labels, layer in elsewhere)):
            since = _first_affected(job, connection, layer, rejudged.values()) if LAYERS[layer].joins_labels else None
            rejudged[layer] = judging.judge(job, connection, layer, elsewhere.get(layer), since)
        return rejudged


def _first_affected(
    job: Job, connection: sa.Connection, layer: Layer, others: Iterable[judging.Rejudged]
) -> int | None:
    """A run that overlaps this one may have judged the layer before the other layers had their results."""
    changed = [window for other in others for window in other.remeasured]
    if not changed:
        return None
    column = tables.layers.c
    is_later = (column.window_start >= min(changed)) & column.measurements.is_not(None)
    return min(evidence.layer_windows(connection, job.monitor, layer, is_later), default=None)


def _mark_unfinished(job: Job, connection: sa.Connection, layer: Layer, windows: Sequence[int], why: str) -> bool:
    """Store a failure for the windows that the layer has no fresh result for, and tell whether there are any."""
    if not windows:
        return False
    column = tables.layers.c
    fresh = column.window_start.between(min(windows), max(windows)) & (column.state != evidence.STALE)
    missing = sorted(set(windows) - set(evidence.layer_windows(connection, job.monitor, layer, fresh)))
    evidence.save_measured(connection, job.monitor, layer, [Measured(each, error=why) for each in missing])
    return bool(missing)


def _resume_if_retired(job: Job, connection: sa.Connection, unseen: Collection[int]) -> None:
    """A retired monitor that has new rows after all is in use, and must not be left unwatched."""
    retired_at = actions.retired_at(connection, job.monitor)
    if not unseen or retired_at is None:
        return
    latest = max(evidence.window_starts(connection, job.monitor, evidence.HAS_ROWS), default=None)
    if latest is not None and latest >= retired_at:
        actions.record(connection, job.monitor, "resume", None, "A live run has judged new rows.")
        schedule.start(connection, job.monitor, job.config.calendar, latest, latest)
