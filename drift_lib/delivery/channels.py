"""Sending one message to one channel. No address reaches a log or an error from here."""

import html
import os
import re
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any
from uuid import uuid4

from drift_lib import connections
from drift_lib.config.notify import Channel
from drift_lib.delivery.calls import call
from drift_lib.errors import DriftError, UserError
from drift_lib.incidents import messages
from drift_lib.policy.policy import Policy
from drift_lib.render.renderer import Renderer
from drift_lib.warehouse.outbox import Message, Occasion

PAGERDUTY_SUMMARY = 1024  # characters: it refuses a longer one
_APPRISE_TYPES: dict[Occasion, str] = {"resolved": "success", "warning": "warning", "test": "info"}  # else a failure
_MENTIONS = re.compile(r"@(?=everyone|here|channel|all\b|room\b)|<(?=[@!#])|\](?=\()")  # and Markdown's links
_NO_WIDTH = "\u200b"  # a space that breaks a mention, and does not show
_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
Sender = Callable[[Message], None]


class Refused(DriftError):
    """The service is up, and the fault may lie in this one message."""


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
            raise (Refused if failure.status in _REFUSALS else DriftError)(failure.reason)

    return send


def check(policy: Policy, send: bool, path: str | None = None) -> list[str]:
    """What is wrong with a monitor's channels. With `send`, each gets a test message. `path` is the monitor file's."""
    facts = messages.test(policy)
    title, body = Renderer(policy.calendar, policy.redaction).message(facts)
    problems = []
    for name, channel in policy.channels.items():
        try:
            send_to_channel = sender(channel, path)
            if send:
                send_to_channel(Message(name, "test", uuid4().hex, title, body, facts))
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

    kind = type(service).__name__
    if kind == "NotifyPagerDuty":
        # A test leaves no alert open.
        events = [message, message._replace(event="resolved")] if message.event == "test" else [message]
        return all(_to_pagerduty(service, event) for event in events)

    title = message.title
    body = message.body
    if kind == "NotifyJSON":
        service.payload_extras |= {"key": message.key, "event": message.event, "incident": message.incident_id}
    elif kind == "NotifyEmail":
        service.notify_format = NotifyFormat.TEXT
    elif kind == "NotifySlack" and __version__.startswith("1."):  # which escapes only Markdown, and not its mentions
        service.notify_format = NotifyFormat.TEXT
        title = html.escape(title, quote=False)
        body = html.escape(body, quote=False)
    elif kind == "NotifySlack":  # Apprise escapes a text body for Slack, but a title only in some of its modes
        title = title.replace("<", f"<{_NO_WIDTH}")
    else:  # chat services each have their own mentions
        title = _MENTIONS.sub(rf"\g<0>{_NO_WIDTH}", title)
        body = _MENTIONS.sub(rf"\g<0>{_NO_WIDTH}", body)

    body_format = NotifyFormat.TEXT
    preferred = service.notify_format[0] if isinstance(service.notify_format, tuple) else service.notify_format
    if preferred == NotifyFormat.HTML:  # a service that is called directly escapes nothing
        title = text_to_html(title)
        body = text_to_html(body)
        body_format = NotifyFormat.HTML
    notify_type = NotifyType(_APPRISE_TYPES.get(message.event, "failure"))
    return bool(service.notify(body=body, title=title, notify_type=notify_type, body_format=body_format))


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
            "summary": f"{message.title}\n{message.body}"[:PAGERDUTY_SUMMARY],
            "severity": service.severity or {"warning": "warning", "test": "info"}.get(message.event, "critical"),
            "custom_details": service.details | {"message": message.body},
            **{key: value for key, value in about.items() if value},
        },
    }
    options = {"timeout": service.request_timeout, "verify": service.verify_certificate}
    requests.post(PAGERDUTY_API_LOOKUP[service.region_name], json=event, **options).raise_for_status()
    return True
