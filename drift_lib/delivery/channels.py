"""Choosing how a channel's messages are sent, and checking channels. No address reaches a log or an error from here."""

import os
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any
from uuid import uuid4

from drift_lib import connections
from drift_lib.config.notify import Channel
from drift_lib.connections import endpoint
from drift_lib.delivery import on_call, text, webhook
from drift_lib.delivery.alerts import AlertSender, Pager
from drift_lib.delivery.calls import call
from drift_lib.errors import DriftError, UserError
from drift_lib.incidents import messages
from drift_lib.policy.policy import Policy
from drift_lib.render.renderer import Renderer
from drift_lib.warehouse.outbox import Message

_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
_SCREENS = ("NotifyEmby", "NotifyJellyfin")  # Apprise reports success for them when no screen is on
Sender = Callable[[Message], None]


class Refused(DriftError):
    """The service is up, and the fault may lie in this one message."""


def sender(channel: Channel, path: str | None) -> Sender:
    """`path` is the monitor file's. Both this and what it returns raise DriftError."""
    address = connections.address(channel.url, channel.connection, "channel").strip()
    if address.startswith("file:"):
        target = os.path.expanduser(address.removeprefix("file:").removeprefix("//"))
        return _to_file(Path(path or "monitor").parent / target)
    if address.startswith(endpoint.SCHEME):
        return lambda message: _attempt(lambda: webhook.post(endpoint.Endpoint.at(address), message))
    return _to_service(address)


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
            if channel.severity == "warning" and not _takes_warnings(send_to_channel):
                raise UserError("its service would page someone for a warning, so remove its `severity`")
        except DriftError as error:
            problems.append(f"The channel {name} does not work: {str(error).rstrip('.')}.")
    return problems


def _takes_warnings(send: Sender) -> bool:
    return not isinstance(send, AlertSender) or send.pager.note is not None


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


def _to_service(address: str) -> Sender:
    found = []
    if call(lambda: found.append(_service(address))) or found[0] is None:
        raise UserError("its address is not a URL that Apprise can use")
    if type(found[0]).__name__ in _SCREENS:
        raise UserError("its service drops a message when nobody is watching, so choose another")

    def sending(request: on_call.Request) -> Sender:
        # A new service each time, since a request changes its attributes, and one that hangs may still be using them.
        return lambda message: _attempt(lambda: request(_service(address), message))

    requests = on_call.requests_of(found[0])
    if requests is None:
        return sending(text.notify)
    pager = Pager(
        open=sending(requests.open),
        close=sending(requests.close) if requests.close else None,
        note=sending(requests.note) if requests.note else None,
    )
    return AlertSender(pager)


def _service(address: str) -> Any:
    from apprise import Apprise, AppriseAsset

    # With no images, nobody's client fetches anything from Apprise's site.
    asset = AppriseAsset(app_id="Drift Playbook", app_desc="Drift Playbook", app_url="", image_url_mask="")
    return Apprise.instantiate(address, asset=asset)


def _attempt(work: Callable[[], bool]) -> None:
    if failure := call(work):
        raise (Refused if failure.status in _REFUSALS else DriftError)(failure.reason)
