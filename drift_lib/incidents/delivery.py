"""Emptying the outbox. A message is marked as sent after it has gone, so a crash may repeat one and never loses one."""

import logging
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

from drift_lib.config import MonitorConfig
from drift_lib.config.base import expand
from drift_lib.config.notify import named
from drift_lib.errors import DriftError
from drift_lib.incidents import channels
from drift_lib.warehouse import Warehouse, outbox
from drift_lib.warehouse.outbox import Message
from drift_lib.windows import now

log = logging.getLogger(__name__)


def deliver(warehouse: Warehouse, monitor: int, config: MonitorConfig, path: str | None) -> int:
    """Each channel gets its messages in order, and waits for no other. Tells how many were sent."""
    configured, failures = named(config.notify), {}

    def record(message: Message, **columns: object) -> None:
        with warehouse.writing(monitor) as connection:
            outbox.update(connection, message, **columns)

    def fail(message: Message, error: DriftError) -> None:
        failures[message.channel] = str(error).rstrip(".")
        record(message, attempts=message.attempts + 1, error=failures[message.channel])

    def drain(send: channels.Sender, queue: list[Message]) -> None:
        refused: list[Message] = []
        for message in queue:
            try:
                send(message)
            except channels.Refused as error:
                fail(message, error)
                refused.append(message)
                continue
            except DriftError as error:
                return fail(message, error)
            record(message, attempts=message.attempts + 1, error=None, state="sent", sent_at=now())
            while refused:  # the channel takes others, so these would never go, and must not come after their ends
                record(refused.pop(), state="refused")

    with outbox.sending(warehouse, monitor), ThreadPoolExecutor(len(configured) or 1) as pool:
        with warehouse.reading() as connection:
            due = outbox.due(connection, monitor)
        for message in (each for each in due if each.channel not in configured):
            log.warning("The monitor no longer has the channel %s, so a message for it stays unsent.", message.channel)
            record(message, state="orphaned")
        work = []
        for name, channel in configured.items():
            if queue := [message for message in due if message.channel == name]:
                try:  # in this thread, since Airflow's connections cannot be read from another
                    work.append(pool.submit(drain, channels.sender(channel, path), queue))
                except DriftError as error:
                    fail(queue[0], error)
        for each in work:
            each.result()
    if failures:
        reasons = " ".join(f"The channel {name} failed: {why}." for name, why in sorted(failures.items()))
        raise DriftError(f"{reasons} `drift status` shows what stays queued for the next run, or for `drift deliver`.")
    return sum(message.channel in configured for message in due)


def heartbeat(url: str) -> None:
    try:
        address = expand(url)
        failure = channels.call(lambda: urlopen(address, timeout=10).close())
    except DriftError as error:
        failure = str(error).rstrip(".")
    if failure:
        log.warning("The heartbeat failed: %s.", failure)
