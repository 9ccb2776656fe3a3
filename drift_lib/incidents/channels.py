"""Sending one message to one channel. No address reaches a log or an error from here."""

import html
import logging
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

from drift_lib import connections
from drift_lib.config import MonitorConfig
from drift_lib.config.notify import Channel, named
from drift_lib.errors import DriftError, UserError
from drift_lib.incidents import messages
from drift_lib.warehouse.outbox import Message, Occasion

PATIENCE = 30.0  # seconds for one message. Apprise's own timeouts do not end a reply that trickles
_TYPES: dict[Occasion, str] = {"resolved": "success", "warning": "warning", "test": "info"}
_MENTIONS = re.compile(r"@(?=everyone|here|channel|all\b|room\b)|<(?=[@!#])|\](?=\()")  # and Markdown's links
_REFUSALS = ("it answered 400", "it answered 413", "it answered 422")
Sender = Callable[[Message], None]


class Refused(DriftError):
    """The service is up, and the fault may lie in this one message."""


class _Call(threading.Thread):
    """A call to a service. Apprise and urllib3 log URLs, tokens and payloads, so what they say in it is dropped."""

    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__(daemon=True)
        self._work, self.status = work, ""
        self.failure: str | None = f"it did not answer in {PATIENCE:g} seconds"

    def run(self) -> None:
        try:
            refused = self._work() is False
            self.failure = (self.status or "it could not be reached, or refused the message") if refused else None
        except Exception as error:  # its text may quote the address
            status = getattr(getattr(error, "response", None), "status_code", None)
            self.failure = f"it answered {status}" if status else type(error).__name__


def _outside_calls(record: logging.LogRecord) -> bool:
    thread = threading.current_thread()
    if isinstance(thread, _Call) and (status := re.search(r"error=(\d{3})\.$", record.getMessage())):
        thread.status = f"it answered {status[1]}"
    return not isinstance(thread, _Call)


def call(work: Callable[[], object]) -> str | None:
    """Why some work on a secret address failed, if it did. It fails by raising, hanging, or returning False."""
    for name in ("apprise", "urllib3.connectionpool", "urllib3.connection"):
        logging.getLogger(name).addFilter(_outside_calls)
    thread = _Call(work)
    thread.start()
    thread.join(PATIENCE)
    return thread.failure


def sender(channel: Channel, path: str | None) -> Sender:
    """`path` is the monitor file's. Both this and what it returns raise DriftError."""
    address = connections.address(channel.url, channel.connection, "channel").strip()
    if address.startswith("file:"):
        target = os.path.expanduser(address.removeprefix("file:").removeprefix("//"))
        return _to_file(Path(path or "monitor").parent / target)
    from apprise import Apprise, AppriseAsset

    # With no images, nobody's client fetches anything from Apprise's site.
    asset = AppriseAsset(app_id="Drift Playbook", app_desc="Drift Playbook", app_url="", image_url_mask="")
    if call(lambda: Apprise.instantiate(address, asset=asset) is not None):
        raise UserError("its address is not a URL that Apprise can use")

    def send(message: Message) -> None:
        if failure := call(lambda: _notify(Apprise.instantiate(address, asset=asset), message)):
            raise (Refused if failure in _REFUSALS else DriftError)(failure)

    return send


def check(config: MonitorConfig, send: bool, path: str | None = None) -> list[str]:
    """What is wrong with a monitor's channels. With `send`, each gets a test message. `path` is the monitor file's."""
    problems = []
    for name, channel in named(config.notify).items():
        try:
            found = sender(channel, path)
            if send:
                found(Message(name, "test", uuid4().hex, *messages.test(config)))
        except DriftError as error:
            problems.append(f"The channel {name} does not work: {str(error).rstrip('.')}.")
    return problems


def _to_file(path: Path) -> Sender:
    if path.is_dir() or not path.parent.is_dir():
        raise UserError(f"{path} is not a file in a folder that exists")

    def send(message: Message) -> None:
        try:
            with path.open("a", encoding="utf-8") as file:
                file.write(f"{message.title}\n{message.body}\n\n")
        except OSError as error:
            raise DriftError(f"{path} cannot be written ({error.strerror})") from None

    return send


def _notify(service: Any, message: Message) -> bool:
    from apprise import NotifyFormat, NotifyType, __version__
    from apprise.conversion import text_to_html

    title, body, kind = message.title, message.body, type(service).__name__
    if kind == "NotifyPagerDuty":
        # A test leaves no alert open.
        sent = [message, message._replace(event="resolved")] if message.event == "test" else [message]
        return all(_to_pagerduty(service, each) for each in sent)
    if kind == "NotifyJSON":
        service.payload_extras |= {"key": message.key, "event": message.event, "incident": message.incident_id}
    elif kind == "NotifySlack" and __version__.startswith("1."):  # which escapes only Markdown, and not its mentions
        service.notify_format = NotifyFormat.TEXT
        title, body = (html.escape(text, quote=False) for text in (title, body))
    elif kind == "NotifySlack":
        # Apprise escapes a text body for Slack, but a title only in some of its modes.
        title = title.replace("<", "<\u200b")
    elif kind != "NotifyEmail":  # chat services each have their own mentions, and a space of no width breaks them all
        title, body = (_MENTIONS.sub("\\g<0>\u200b", text) for text in (title, body))
    form, taken = NotifyFormat.TEXT, service.notify_format
    if kind == "NotifyEmail":
        service.notify_format = form
    elif NotifyFormat.HTML in (
        taken[:1] if isinstance(taken, tuple) else [taken]
    ):  # called directly, it escapes nothing
        title, body, form = text_to_html(title), text_to_html(body), NotifyFormat.HTML
    notify_type = NotifyType(_TYPES.get(message.event, "failure"))
    return bool(service.notify(body=body, title=title, notify_type=notify_type, body_format=form))


def _to_pagerduty(service: Any, message: Message) -> bool:
    """Apprise reads the address. Its first series, which Airflow's constraints pin, can neither group nor resolve."""
    import requests
    from apprise.plugins.pagerduty import PAGERDUTY_API_LOOKUP

    last = message.body.splitlines()[-1]
    link = last if last.startswith("http") else service.click
    about = {
        "source": service.source,
        "component": service.component,
        "group": service.group,
        "class": service.class_id,
    }
    event = {
        "routing_key": service.integration_key,
        "dedup_key": message.key,
        "event_action": "resolve" if message.event == "resolved" else "trigger",
        "client": service.app_id,
        "links": [{"href": link}] if link else [],
        "payload": {
            "summary": f"{message.title}\n{message.body}"[:1024],  # it refuses a longer one
            "severity": service.severity or {"warning": "warning", "test": "info"}.get(message.event, "critical"),
            "custom_details": service.details | {"message": message.body},
            **{key: value for key, value in about.items() if value},
        },
    }
    options = {"timeout": service.request_timeout, "verify": service.verify_certificate}
    requests.post(PAGERDUTY_API_LOOKUP[service.region_name], json=event, **options).raise_for_status()
    return True
