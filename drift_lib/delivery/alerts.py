"""Keeping an on-call service's alerts in step with the incidents.

Such a service notifies a person only when an alert opens, and merely logs a request whose key is already open. So each
page has its own key, which stays the same if the page is sent again. Closing one key and opening it again would not do:
the services work through requests in no promised order, and a repeat after a crash would notify twice.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from drift_lib.warehouse.outbox import Message

# A close that overtakes its alert in the service's queue is dropped, and the alert stays open. Nothing tells when the
# alert has opened, so this is a guess: far more than a healthy queue needs, and little to wait for a test message.
SETTLE_SECONDS = 5.0
log = logging.getLogger(__name__)

Action = Callable[[Message], None]


@dataclass(frozen=True)
class Pager:
    """What an on-call service can do with the alert that a message's `key` names. Each raises DriftError."""

    open: Action
    close: Action | None  # None if only a person can
    note: Action | None  # records a message, and neither opens an alert nor notifies. None if it cannot


def alert_keys(message: Message) -> list[str]:
    """The keys of the incident's pages so far, the first page's first."""
    return [message.key, *(f"{message.key}-{number}" for number in range(1, message.escalations + 1))]


class AlertSender:
    """Sends one channel's messages to an on-call service."""

    def __init__(self, pager: Pager) -> None:
        self.pager = pager
        self._settled_at = 0.0  # by the monotonic clock

    def __call__(self, message: Message) -> None:
        if message.event == "warning":
            self._note(message)
        elif message.event == "resolved":
            self._close_all(message)
        elif message.event == "test":
            self._open(message)
            self._close_all(message)
        else:
            self._open(message)

    def _open(self, message: Message) -> None:
        self.pager.open(message._replace(key=alert_keys(message)[-1]))
        self._settled_at = time.monotonic() + SETTLE_SECONDS

    def _close_all(self, message: Message) -> None:
        if self.pager.close is None:
            log.warning("The channel %s cannot close an alert. Close it in the service.", message.channel)
            return
        time.sleep(max(self._settled_at - time.monotonic(), 0))
        for key in alert_keys(message):
            self.pager.close(message._replace(key=key))

    def _note(self, message: Message) -> None:
        if self.pager.note is None:
            log.warning("The channel %s would page someone for a warning, so it is left out.", message.channel)
            return
        self.pager.note(message)
