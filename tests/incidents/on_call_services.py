"""A mock of the on-call services. Each has its own requests, and all keep alerts by the same rules.

A key that is not open opens an alert and notifies a person. A key that is open, acknowledged or not, is only logged.
Closing a key that is not open does nothing.
"""

import json
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

import requests

TOKEN = "s3cret" + "0" * 26
URLS = {
    "pagerduty": f"pagerduty://{TOKEN}@key",
    "opsgenie": f"opsgenie://{TOKEN}/@ann/@bob?entity=shop&alias=fixed",
    "jira": f"jira://{TOKEN}/@ann/@bob",
    "splunk": f"splunk://team@{TOKEN}",
    "pagertree": "pagertree://int_s3cret00000",
    "signl4": f"signl4://{TOKEN}",
    "spike": f"spike://{TOKEN}",
    "firehydrant": f"firehydrant://{TOKEN}",
    "goalert": "goalerts://goalert.example/11111111-2222-4333-8444-555555555555",
    "ilert": f"ilert://{TOKEN}?action=trigger",
    "incidentio": f"incidentio://SOURCE/{TOKEN}",
    "opsimate": f"opsimates://{TOKEN}@opsimate.example",
    "squadcast": f"squadcast://{TOKEN}",
    "betterstack": f"betterstack://{TOKEN}",
    "xmatters": f"xmatters://{TOKEN}@company/integration",
}
# For each host: the field with the key, the field with the action, and what each of its values does.
FIELDS = {
    "events.pagerduty.com": ("dedup_key", "event_action", {"trigger": "open", "resolve": "close"}),
    "alert.victorops.com": (
        "entity_id",
        "message_type",
        {"CRITICAL": "open", "WARNING": "open", "RECOVERY": "close", "INFO": "note"},
    ),
    "api.pagertree.com": ("id", "event_type", {"create": "open", "resolve": "close"}),
    "connect.signl4.com": ("X-S4-ExternalID", "X-S4-Status", {None: "open", "new": "open", "resolved": "close"}),
    "hooks.spike.sh": ("title", "status", {None: "open", "resolve": "close"}),
    "signals.firehydrant.com": ("idempotency_key", "status", {"OPEN": "open", "CLOSED": "close"}),
    "goalert.example": ("dedup", "action", {None: "open", "close": "close"}),
    "api.ilert.com": ("alertKey", "eventType", {"ALERT": "open", "RESOLVE": "close"}),
    "api.incident.io": ("deduplication_key", "status", {"firing": "open", "resolved": "close"}),
    "opsimate.example": ("id", "status", {"firing": "open", "resolved": "close"}),
    "api.squadcast.com": ("event_id", "status", {"trigger": "open", "resolve": "close"}),
}
OPSGENIE_HOSTS = ("api.opsgenie.com", "api.atlassian.com")
KEYLESS_HOSTS = ("betterstack.com", "xmatters.com")
ANSWER_202 = ("events.pagerduty.com", "api.ilert.com", "api.incident.io", *OPSGENIE_HOSTS)


class OnCall:
    """Stands in for the transport of `requests`, so that nothing leaves the process."""

    def __init__(self):
        self.open = {}  # the request that opened each key
        self.notified = []
        self.notes = []
        self.queue = []  # requests that were accepted and are not yet worked through
        self.is_slow = False
        self.status = None  # of every answer, while the service is failing

    def send(self, request, **_):
        url = urlsplit(request.url)
        if self.status is None:
            payload = json.loads(request.body)
            self.queue.append((*_read(url, request.headers, payload), payload))
        if not self.is_slow:
            self.work()
        response = requests.Response()
        response.status_code = self.status or (202 if url.hostname in ANSWER_202 else 200)
        response.request = request
        response.url = request.url
        response._content = json.dumps({"requestId": uuid4().hex}).encode()
        return response

    def work(self):
        while self.queue:
            action, key, payload = self.queue.pop(0)
            if action == "note":
                self.notes.append(payload)
            elif action == "close":
                self.open.pop(key, None)
            elif key not in self.open:
                self.open[key] = payload
                self.notified.append(payload)


def _read(url, headers, payload):
    """What a request does, and to which key."""
    if url.hostname in OPSGENIE_HOSTS:
        assert headers["Authorization"] == f"GenieKey {TOKEN}"
        if url.path.endswith("/v2/alerts"):
            return "open", payload.get("alias") or uuid4().hex
        *_, identifier, action = url.path.split("/")
        assert (action, parse_qs(url.query)) == ("close", {"identifierType": ["alias"]})
        return "close", identifier
    if url.hostname.endswith(KEYLESS_HOSTS):
        return "open", uuid4().hex
    if url.hostname == "events.pagerduty.com":
        assert len(payload["payload"]["summary"]) <= 1024
        if url.path == "/v2/change/enqueue":
            return "note", None
        assert payload["payload"]["source"] and payload["payload"]["severity"]
    key_field, action_field, actions = FIELDS[url.hostname]
    return actions[payload.get(action_field)], payload.get(key_field) or uuid4().hex
