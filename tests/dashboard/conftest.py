import shutil
import sqlite3
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from drift_lib.dashboard.app import create
from drift_lib.warehouse import Warehouse
from tests.dashboard import shop

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def shop_url(tmp_path_factory):
    """Not to be written to."""
    url = f"sqlite:///{tmp_path_factory.mktemp('shop') / 'shop.db'}"
    shop.fill(url)
    return url


@pytest.fixture
def own_url(shop_url, tmp_path):
    """A copy, where DRIFT_WAREHOUSE_URL points."""
    path = tmp_path / "warehouse.db"
    with closing(sqlite3.connect(shop_url.removeprefix("sqlite:///"))) as old, closing(sqlite3.connect(path)) as new:
        old.backup(new)
    return f"sqlite:///{path}"


@pytest.fixture(scope="session")
def client_of():
    def client(url, **options):
        warehouse = Warehouse(url)
        return TestClient(create(lambda: warehouse, **options))

    return client


@pytest.fixture(scope="session")
def client(client_of, shop_url):
    return client_of(shop_url)


@pytest.fixture(scope="module")
def browser(unavailable):
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        unavailable("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)
