import socket

import pytest
from fastapi.testclient import TestClient

from drift_lib.dashboard import server
from drift_lib.dashboard.app import create
from drift_lib.errors import UserError
from drift_lib.warehouse import Warehouse


def guarded(url, password=None):
    return TestClient(server.guarded(create(lambda: Warehouse(url)), ["Drift.example"], password), "http://localhost")


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("127.0.0.1:8765", 200),
        ("[::1]:8765", 200),
        ("drift.example", 200),
        ("localhost.other.example", 400),
        ("192.0.2.1", 400),
        ("[", 400),
        ("", 400),
    ],
)
def test_the_host_header_is_checked(shop_url, host, status):
    assert guarded(shop_url).get("/", headers={"host": host}).status_code == status


def test_a_password_guards_every_page(shop_url):
    client = guarded(shop_url, "pässword")
    for page in ("/", "/incidents/1", "/monitors/shop/findings.csv"):
        assert client.get(page).status_code == 401
        assert client.get(page, auth=("me", "wrong")).status_code == 401
        assert client.get(page, headers={"authorization": "Basic ?"}).status_code == 401
        assert client.get(page, auth=("me", "pässword")).status_code == 200


def test_a_public_address_needs_a_password(monkeypatch):
    monkeypatch.delenv(server.PASSWORD, raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It must refuse before it listens."))
    for host in ("0.0.0.0", "::", "", "drift.example"):
        with pytest.raises(UserError, match=server.PASSWORD):
            server.serve(host, 0, (), print)


def test_a_port_in_use_is_a_plain_error(own_url):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="another --port"):
        server.serve("127.0.0.1", taken.getsockname()[1], (), print)
