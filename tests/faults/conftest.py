"""A monitor on files with a planted fault, real processes to run it in, and a webhook that counts its pages."""

import json
import os
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
import yaml

from drift_lib import Monitor
from tests.faults.processes import Command
from tests.worlds import MODEL, comparable, day, during, payments, settings

DAYS = 10
LAST = str(day(DAYS - 1))
ROWS = payments(DAYS, rows=300, scored=True).drop(columns=["fraud", "labeled_at"])
ROWS.loc[during(ROWS, DAYS - 2, DAYS - 1), "age"] += 7


@dataclass
class Webhook:
    replies: list = field(default_factory=list)  # for the next requests: a status, or "hang"
    taken: list = field(default_factory=list)
    port: int = 0


@pytest.fixture
def webhook():
    state, released = Webhook(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = state.replies.pop(0) if state.replies else 200
            if reply == "hang":
                released.wait(60)
                return
            if reply == 200:
                state.taken.append(body)
            self.send_response(reply)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    state.port = server.server_address[1]
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield state
    released.set()
    server.shutdown()
    server.server_close()


@dataclass
class Site:
    folder: Path
    url: str

    @property
    def monitor(self):
        return Monitor(self.folder / "shop.yaml", self.url)

    def start(self, command, *options, prelude=""):
        environment = os.environ | {"DRIFT_WAREHOUSE_URL": self.url}
        return Command([command, "shop.yaml", *options], self.folder, environment, prelude)

    def finish(self, *arguments, prelude=""):
        began = time.monotonic()
        status, output = self.start(*arguments, prelude=prelude).finish()
        return status, output, time.monotonic() - began


def make_site(folder, url=None, port=None):
    folder.mkdir(exist_ok=True)
    ROWS.to_parquet(folder / "rows.parquet")
    keys = settings(source={"path": "rows.parquet"}, model=MODEL, layers=["univariate", "prediction"])
    keys["notify"] = [{"url": f"json://127.0.0.1:{port}/?rto=1"}] if port else []
    (folder / "shop.yaml").write_text(yaml.safe_dump(keys))
    return Site(folder, url or f"sqlite:///{folder / 'drift.db'}")


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, tmp_path, webhook):
    return make_site(
        tmp_path, request.getfixturevalue("postgres_url") if request.param == "postgres" else None, webhook.port
    )


@pytest.fixture(scope="session")
def assert_undisturbed(tmp_path_factory):
    calm = make_site(tmp_path_factory.mktemp("calm")).monitor
    assert len(calm.backfill().pages) == 1
    expected = comparable(calm)
    statuses = calm.view("window_status").status.tolist()
    paged_windows = calm.view("pages").window_start.tolist()

    def check(site):
        found = site.monitor
        pd.testing.assert_frame_equal(comparable(found).astype(expected.dtypes), expected)
        assert found.view("window_status").status.tolist() == statuses
        assert found.view("pages").window_start.tolist() == paged_windows

    return check
