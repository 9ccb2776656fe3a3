"""How each on-call service opens an alert, closes one, and takes a note.

Apprise reads the address. Left to itself, it would choose an action by the sort of message, and a key by the title, the
address or chance. So both are always set here, whatever the address says.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from drift_lib.delivery import text
from drift_lib.warehouse.outbox import Message

PAGERDUTY_SUMMARY = 1024  # characters: it refuses a longer one
SPIKE_URL = "https://hooks.spike.sh/{token}/push-events"

Request = Callable[[Any, Message], bool]  # takes Apprise's service, and tells whether the message was accepted


class Requests(NamedTuple):
    """One request for each action of an `alerts.Pager`."""

    open: Request
    close: Request | None = None
    note: Request | None = None


def requests_of(service: Any) -> Requests | None:
    """None for a service that only shows messages, such as a chat."""
    kind = type(service).__name__
    if kind == "NotifyBetterStack" and service.mode == "logs":
        return None
    if kind == "NotifyPagerDuty" and service.integration_key.startswith("R"):  # a ruleset takes no change events
        return _SERVICES[kind]._replace(note=None)
    return _SERVICES.get(kind)


def _through_apprise(key_attribute: str, as_type: str = "failure", **attributes: object) -> Request:
    """A request that Apprise makes, once its service has the alert's key and these attributes."""

    def request(service: Any, message: Message) -> bool:
        for name, value in {key_attribute: message.key, **attributes}.items():
            getattr(service, name)  # if Apprise renames it, fail rather than send under a wrong key
            setattr(service, name, value)
        return text.notify(service, message, as_type)

    return request


def _post(service: Any, url: str, payload: dict[str, Any], **options: Any) -> bool:
    import requests

    options |= {"timeout": service.request_timeout, "verify": service.verify_certificate}
    requests.post(url, json=payload, **options).raise_for_status()
    return True


def _pagerduty_url(service: Any) -> str:
    from apprise.plugins.pagerduty import PAGERDUTY_API_LOOKUP

    return str(PAGERDUTY_API_LOOKUP[service.region_name])


def _pagerduty_event(service: Any, message: Message) -> dict[str, Any]:
    """What alert events and change events share. Apprise 1 can send neither a key nor a change event."""
    last = message.body.splitlines()[-1]
    link = last if last.startswith("http") else service.click
    payload = {
        "summary": f"{message.title}\n{message.body}"[:PAGERDUTY_SUMMARY],
        "source": service.source,
        "custom_details": service.details | {"message": message.body},
    }
    return {"routing_key": service.integration_key, "links": [{"href": link}] if link else [], "payload": payload}


def _open_pagerduty(service: Any, message: Message) -> bool:
    event = _pagerduty_event(service, message)
    event |= {"event_action": "trigger", "dedup_key": message.key, "client": service.app_id}
    about = {"component": service.component, "group": service.group, "class": service.class_id}
    event["payload"] |= {key: value for key, value in about.items() if value}
    event["payload"]["severity"] = service.severity or ("info" if message.event == "test" else "critical")
    return _post(service, _pagerduty_url(service), event)


def _close_pagerduty(service: Any, message: Message) -> bool:
    event = _pagerduty_event(service, message)
    event |= {"event_action": "resolve", "dedup_key": message.key}
    event["payload"]["severity"] = "info"
    return _post(service, _pagerduty_url(service), event)


def _note_pagerduty(service: Any, message: Message) -> bool:
    """A change event shows in the service's activity. An alert event of any severity would open an incident."""
    url = _pagerduty_url(service).removesuffix("/enqueue") + "/change/enqueue"
    return _post(service, url, _pagerduty_event(service, message))


def _open_opsgenie(service: Any, message: Message) -> bool:
    # Apprise would make a request for each responder, and all but the first would be taken for repeats.
    request = _through_apprise("alias", action="new", batch_size=service.default_batch_size)
    return request(service, message)


def _close_opsgenie(service: Any, message: Message) -> bool:
    """Apprise closes only alerts that it remembers opening, and reports success for any other."""
    if type(service).__name__ == "NotifyJira":
        urls = import_module("apprise.plugins.jira").JIRA_API_LOOKUP
    else:
        urls = import_module("apprise.plugins.opsgenie").OPSGENIE_API_LOOKUP
    return _post(
        service,
        f"{urls[service.region_name]}/{message.key}/close",
        {"source": service.app_desc, "note": f"{message.title}\n{message.body}"},
        params={"identifierType": "alias"},
        headers={"Authorization": f"GenieKey {service.apikey}"},
    )


def _to_spike(**fields: str) -> Request:
    """Spike knows an alert only by its title, and the title of a resolve is not that of its page."""

    def request(service: Any, message: Message) -> bool:
        alert = {"title": f"{service.app_id} alert {message.key}", "body": f"{message.title}\n{message.body}"}
        return _post(service, SPIKE_URL.format(token=service.token), alert | fields)

    return request


_OPSGENIE = Requests(_open_opsgenie, _close_opsgenie)
_BY_DEDUP_KEY = Requests(
    open=_through_apprise("dedup", action="map"),
    close=_through_apprise("dedup", as_type="success", action="map"),
)
_WITHOUT_KEY = Requests(open=text.notify)  # whatever Apprise sends them opens an alert, even a resolve

# By the name of Apprise's class.
_SERVICES = {
    "NotifyPagerDuty": Requests(_open_pagerduty, _close_pagerduty, _note_pagerduty),
    "NotifyOpsgenie": _OPSGENIE,
    "NotifyJira": _OPSGENIE,
    "NotifySplunk": Requests(
        open=_through_apprise("entity_id", action="critical"),
        close=_through_apprise("entity_id", action="recovery"),
        note=_through_apprise("entity_id", action="info"),  # its WARNING opens an incident in some accounts
    ),
    "NotifyPagerTree": Requests(
        open=_through_apprise("thirdparty", action="create"),
        close=_through_apprise("thirdparty", action="resolve"),
    ),
    "NotifySIGNL4": Requests(
        open=_through_apprise("external_id", status="new"),
        close=_through_apprise("external_id", status="resolved"),
    ),
    "NotifySpike": Requests(open=_to_spike(), close=_to_spike(status="resolve")),
    "NotifyFireHydrant": _BY_DEDUP_KEY,
    "NotifyGoAlert": _BY_DEDUP_KEY,
    "NotifyILert": _BY_DEDUP_KEY,
    "NotifyIncidentIO": _BY_DEDUP_KEY,
    "NotifyOpsiMate": _BY_DEDUP_KEY,
    "NotifySquadcast": _BY_DEDUP_KEY,
    "NotifyBetterStack": _WITHOUT_KEY,
    "NotifyXMatters": _WITHOUT_KEY,
}
