"""Calling a service whose address is a secret. Apprise and urllib3 log URLs and tokens, so their logs are dropped."""

import logging
import re
import threading
from collections.abc import Callable
from typing import NamedTuple

PATIENCE = 30.0  # seconds for one call. Apprise's own timeouts do not end a reply that trickles
_TALKATIVE_LOGGERS = ("apprise", "urllib3.connectionpool", "urllib3.connection")
_LOGGED_STATUS = re.compile(r"error=(\d{3})\.$")  # Apprise returns only False, and tells the status only to its log


class Failure(NamedTuple):
    """Why a call failed. It never quotes the address."""

    reason: str
    status: int | None = None  # of the HTTP reply, if there was one

    @staticmethod
    def answered(status: int) -> "Failure":
        return Failure(f"it answered {status}", status)


def call(work: Callable[[], object]) -> Failure | None:
    """The work fails by raising, by hanging, or by returning False."""
    for name in _TALKATIVE_LOGGERS:
        logging.getLogger(name).addFilter(_is_outside_calls)
    thread = _Call(work)
    thread.start()
    thread.join(PATIENCE)
    return thread.failure


class _Call(threading.Thread):
    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__(daemon=True)
        self._work = work
        self.refusal = Failure("it could not be reached, or refused the message")  # unless its log tells more
        self.failure: Failure | None = Failure(f"it did not answer in {PATIENCE:g} seconds")  # until it ends

    def run(self) -> None:
        try:
            self.failure = self.refusal if self._work() is False else None
        except Exception as error:  # its text may quote the address
            status = getattr(getattr(error, "response", None), "status_code", None)
            self.failure = Failure.answered(status) if status else Failure(type(error).__name__)


def _is_outside_calls(record: logging.LogRecord) -> bool:
    thread = threading.current_thread()
    if not isinstance(thread, _Call):
        return True
    if status := _LOGGED_STATUS.search(record.getMessage()):
        thread.refusal = Failure.answered(int(status[1]))
    return False
