"""The last step of a run: sending what is in the outbox, and then the heartbeat."""

import logging

from drift_lib import redacting
from drift_lib.config.base import expand
from drift_lib.config.notify import named
from drift_lib.errors import UserError
from drift_lib.job import Job
from drift_lib.warehouse import actions, evidence, outbox
from drift_lib.windows import now

log = logging.getLogger(__name__)


def has_messages(job: Job) -> bool:
    """Whether `deliver` has anything to send now."""
    monitor = job.monitor
    with job.warehouse.reading() as connection:
        return bool(outbox.due(connection, monitor))


def held_until(job: Job) -> int | None:
    """When the first message that waits for its channel's hours may be sent. `deliver` should run again then."""
    monitor = job.monitor
    with job.warehouse.reading() as connection:
        queued = outbox.messages(connection, monitor_id=monitor, state="queued")
    return min((each.held_until for each in queued if each.held_until and each.held_until > now()), default=None)


def deliver(job: Job) -> int:
    """Send what is due, and tell how many messages went. A channel that failed is raised once all were tried."""
    from drift_lib.delivery import sending

    if not has_messages(job):
        return 0
    redacting.try_to_enforce(job)
    return sending.deliver(job.warehouse, job.monitor, job.policy(), job.path)


def heartbeat(job: Job) -> None:
    """Fetch the monitor's `heartbeat`, if it has one and works. A failure is only logged: that service will notice."""
    if not _has_addresses(job) or not job.config.heartbeat:
        return
    from drift_lib.delivery import sending

    with job.warehouse.reading() as connection:
        failed = evidence.failed_windows(connection, job.monitor, job.config.active_layers)
        is_down = actions.is_down(connection, job.monitor)
    if is_down or set(failed) & set(job.latest_windows()):
        log.info("No heartbeat is sent, since the monitor does not work in full.")
    else:
        sending.heartbeat(job.config.heartbeat)


def _has_addresses(job: Job) -> bool:
    """A variable that is not set, as happens under cron, must show before there is a page to send."""
    for name, channel in named(job.config.notify).items():
        try:
            expand(channel.url or "")
        except UserError as error:
            log.warning("The channel %s cannot be paged: %s", name, error)
            return False
    return True
