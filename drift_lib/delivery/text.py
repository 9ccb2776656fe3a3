"""Giving Apprise a message's text so that a service shows it as it is, with no mention, link or markup."""

import html
import re
from typing import Any

from drift_lib.warehouse.outbox import Message, Occasion

_NOTIFY_TYPES: dict[Occasion, str] = {"resolved": "success", "warning": "warning", "test": "info"}
_MENTIONS = re.compile(r"@(?=everyone|here|channel|all\b|room\b)|<(?=[@!#])|\](?=\()")  # and Markdown's links
_NO_WIDTH = "\u200b"  # a space that breaks a mention, and does not show


def notify_type(message: Message) -> str:
    """Apprise's name for the sort of message, by which most services choose only a colour or an icon."""
    return _NOTIFY_TYPES.get(message.event, "failure")


def webhook_fields(message: Message) -> dict[str, object]:
    """What a webhook gets beside the text."""
    return {"key": message.key, "event": message.event, "incident": message.incident_id, "kind": message.facts.kind}


def notify(service: Any, message: Message, as_type: str | None = None) -> bool:
    """Send through one of Apprise's services, and tell whether it took the message."""
    from apprise import NotifyFormat, NotifyType, __version__
    from apprise.conversion import text_to_html

    kind = type(service).__name__
    title = message.title
    body = message.body
    if kind == "NotifyJSON":
        service.payload_extras |= webhook_fields(message)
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
    chosen_type = NotifyType(as_type or notify_type(message))
    return bool(service.notify(body=body, title=title, notify_type=chosen_type, body_format=body_format))
