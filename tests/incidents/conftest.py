"""Local servers that answer as Slack, PagerDuty and a webhook are documented to."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from apprise.plugins import pagerduty, slack

from drift_lib.delivery import alerts


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, payload = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/hang":
            server.closing.wait(20)
            return
        status, body = server.refusals.get(self.path), b"ok"
        if self.path == "/v2/enqueue":
            valid = payload["event_action"] == "resolve" or len(payload["payload"]["summary"]) <= 1024
            status = status or (202 if valid else 400)
            body = json.dumps({"status": "success", "dedup_key": payload["dedup_key"]}).encode()
        if (status or 200) < 300:
            server.received.append((self.path, payload))
        self._answer(status or 200, body)

    def do_GET(self):
        self.server.received.append((self.path, None))
        self._answer(self.server.refusals.get(self.path, 200), b"ok")

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Slack's and PagerDuty's addresses lead to it, and no name but the loopback address resolves."""
    found = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    found.received, found.refusals, found.closing = [], {}, threading.Event()
    found.host = f"127.0.0.1:{found.server_port}"
    resolve = socket.getaddrinfo

    def only_local(host, *rest, **options):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_local)
    monkeypatch.setattr(alerts, "SETTLE_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(slack.NotifySlack, "webhook_url", f"http://{found.host}/services")
    for region in list(pagerduty.PAGERDUTY_API_LOOKUP):
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, f"http://{found.host}/v2/enqueue")
    threading.Thread(target=found.serve_forever, args=(0.02,), daemon=True).start()
    yield found
    found.closing.set()
    found.shutdown()
    found.server_close()
