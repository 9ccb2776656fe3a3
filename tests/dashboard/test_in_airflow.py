import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from drift_lib.demo.airflow import LocalAirflow

pytestmark = pytest.mark.deployed
ROOT = Path(__file__).parents[2]
PASSWORD = "only-for-this-test"
ROUTES = ["/monitors/shop", "/monitors/shop/feature?name=amount", "/monitors/shop/review", "/incidents/1"]
ROUTES += ["/monitors/shop/findings.csv"]


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, shop_url):
    """The address of a running API server."""
    home = tmp_path_factory.mktemp("airflow")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (home / "passwords.json").write_text(json.dumps(dict.fromkeys(("viewer", "outsider"), PASSWORD)))
    settings = {
        "DRIFT_WAREHOUSE_URL": shop_url,
        "PYTHONPATH": str(ROOT),
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(ROOT / "plugins"),
        "AIRFLOW__CORE__AUTH_MANAGER": "tests.dashboard.rights.PerDag",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "viewer:viewer,outsider:viewer",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
    }
    local = LocalAirflow(home, settings, port)
    local.run("db", "migrate")
    command = [sys.executable, "-P", "-m", "airflow", "api-server"]
    with (
        (home / "api.log").open("w") as log,
        subprocess.Popen(command, env=local.environment, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 180
            while not answers(local.url):
                assert process.poll() is None and time.monotonic() < deadline, (home / "api.log").read_text()
                time.sleep(0.5)
            yield local.url
        finally:
            process.terminate()


def answers(url):
    try:
        return httpx.get(f"{url}/api/v2/version", trust_env=False).is_success
    except httpx.TransportError:
        return False


def client_of(airflow, user=None):
    client = httpx.Client(base_url=airflow, trust_env=False, timeout=60)
    if user:
        token = client.post("/auth/token", json={"username": user, "password": PASSWORD}).json()["access_token"]
        client.headers["Authorization"] = f"Bearer {token}"
    return client


def log_in(page, user):
    page.fill("[name=username]", user)
    page.fill("[name=password]", PASSWORD)
    page.click("button[type=submit]")


def test_no_route_answers_without_a_login(airflow):
    client = client_of(airflow)
    assert {client.get(f"/drift{route}").status_code for route in ["/", *ROUTES]} == {401}
    assert {client.get(f"/drift{route}").status_code for route in ("/docs", "/openapi.json")} == {404}
    assert client.get("/drift/", headers={"Authorization": "Bearer expired"}).status_code == 403


def test_a_monitor_needs_the_right_to_read_its_dag(airflow):
    viewer, outsider = client_of(airflow, "viewer"), client_of(airflow, "outsider")
    assert {viewer.get(f"/drift{route}").status_code for route in ROUTES} == {200}
    assert {outsider.get(f"/drift{route}").status_code for route in ROUTES} == {404}
    assert ["shop" in each.get("/drift/").text for each in (viewer, outsider)] == [True, False]


def test_the_plugin_is_registered_once(airflow):
    viewer = client_of(airflow, "viewer")
    assert viewer.get("/api/v2/plugins/importErrors").json()["total_entries"] == 0
    assert [each["name"] for each in viewer.get("/api/v2/plugins").json()["plugins"]].count("drift_playbook") == 1


def test_a_notifications_link_leads_through_the_login_to_its_incident(airflow, browser):
    page = browser.new_page()
    page.goto(f"{airflow}/drift/incidents/1")
    assert "/auth/login" in page.url
    log_in(page, "viewer")
    page.wait_for_url(f"{airflow}/drift/incidents/1")
    assert "drift ack 1" in page.inner_text("main")


def test_it_is_a_page_of_the_ui(airflow, browser):
    page = browser.new_page()
    page.goto(airflow)
    log_in(page, "viewer")
    page.locator("a[href$='plugin/drift']").click()
    frame = page.frame_locator("iframe")
    frame.locator("h2 a", has_text="shop").click()
    frame.locator("#features a.far").first.click()
    assert "(unseen)" in frame.locator("table.bins").inner_text()
