"""An `http` connection as a channel. Its address reaches the sender in a variable, as in a task's subprocess."""

import json
import logging
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from drift_lib import DriftError, UserError
from drift_lib.config.notify import Channel
from drift_lib.connections.endpoint import Endpoint
from drift_lib.delivery import channels
from drift_lib.facts.incident import MessageFacts
from drift_lib.facts.statements import Text
from drift_lib.warehouse.outbox import Message
from tests.airflow import inside

PAGE = Message("hook", "opened", "key", "Title", "Body", MessageFacts(Text("Title"), []), incident_id=7)
QUERY = "sig=s3cret%2B%2F%3D&sp=%2Frun&tag=a&tag=b&flag&next=https://example.com"


class Receiver(BaseHTTPRequestHandler):
    """It answers a path such as /401 with that status."""

    def do_POST(self):
        payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append((self.path, self.headers, payload))
        name = self.path.partition("?")[0].strip("/")
        self._answer(int(name) if name.isdigit() else 200)

    def do_GET(self):
        self._answer(200)

    def _answer(self, status):
        self.send_response(status)
        self.send_header("Location", "/moved")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def address_of(in_airflow):
    return lambda **fields: in_airflow(inside.url_of, json.dumps({"conn_type": "http"} | fields), "channel")


@pytest.fixture
def send(address_of, monkeypatch):
    def send_page(**fields):
        monkeypatch.setenv("DRIFT_CONNECTION_HOOK", address_of(**fields))
        channels.sender(Channel(connection="hook"), None)(PAGE)

    return send_page


def test_the_headers_and_the_query_arrive_as_they_were_written(send, receiver):
    options = {"timeout": "5", "verify": False, "check_response": False, "max_redirects": 2}
    send(host=f"{receiver.url}/a%2Fb/?{QUERY}", extra={"Authorization": "Bearer s3cret%41+=", "X-Team": 7} | options)
    [(path, headers, _)] = receiver.received
    assert path == f"/a%2Fb/?{QUERY}"
    assert (headers["Authorization"], headers["X-Team"]) == ("Bearer s3cret%41+=", "7")
    assert not any(name in headers for name in options)


def test_a_login_and_a_message_arrive_as_they_do_through_a_url(send, receiver):
    send(host="127.0.0.1", port=receiver.server_port, login="me", password="p@ss")
    url = f"json://me:p%40ss@127.0.0.1:{receiver.server_port}/?+X-Team=a%20b&-team=ml"
    channels.sender(Channel(url=url), None)(PAGE)
    (_, headers, payload), (url_path, url_headers, url_payload) = receiver.received
    assert headers["Authorization"] == url_headers["Authorization"] == f"Basic {b64encode(b'me:p@ss').decode()}"
    assert payload == url_payload
    assert (url_path, url_headers["X-Team"]) == ("/?team=ml", "a b")


@pytest.mark.parametrize(
    ("fields", "url"),
    [
        ({"host": "https://example.com/a/b"}, "https://example.com/a/b"),
        ({"host": "example.com", "port": 81}, "http://example.com:81"),
        ({"host": "example.com/a?to=http://b", "schema": "https", "port": 81}, "https://example.com:81/a?to=http://b"),
        ({"host": "https://example.com:81?a=b", "port": 81}, "https://example.com:81?a=b"),
        ({"host": "example.com", "schema": "a/b", "conn_type": "https"}, "https://example.com/a/b"),
    ],
)
def test_the_parts_of_the_url_may_be_in_any_field(address_of, fields, url):
    assert Endpoint.at(address_of(**fields)).url == url


def test_the_options_of_the_hook_are_no_headers(address_of):
    extra = {"verify_ssl": "/etc/ca.pem", "proxy": {"https": "http://proxy"}, "allow_redirects": "False", "stream": 1}
    found = Endpoint.at(address_of(host="example.com", extra=extra))
    assert found.options == {"verify": "/etc/ca.pem", "proxies": {"https": "http://proxy"}, "allow_redirects": False}
    assert found.headers == {}
    with pytest.raises(UserError, match="srv_lookup"):
        address_of(host="example.com", extra={"srv_lookup": True})


@pytest.mark.parametrize(
    ("status", "extra", "reason"),
    [
        (401, {"check_response": False}, "it answered 401"),
        (302, {}, "refused the message"),
        (307, {"allow_redirects": False}, "refused the message"),
        (200, {"X-Token": "s3cret\n"}, "InvalidHeader"),
    ],
)
def test_a_message_that_does_not_arrive_fails_and_shows_no_secret(send, receiver, caplog, status, extra, reason):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(DriftError, match=reason) as raised:
        send(host=f"{receiver.url}/{status}?{QUERY}", extra={"Authorization": "Bearer s3cret"} | extra)
    assert "s3cret" not in str(raised.value) + caplog.text


def test_a_redirect_that_keeps_the_message_is_followed(send, receiver):
    send(host=f"{receiver.url}/307")
    assert [path for path, _, _ in receiver.received] == ["/307", "/moved"]
