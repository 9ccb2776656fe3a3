"""Seeded weeks of mishaps, and what must hold after them whichever way the monitor is run."""

import json
import random
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd

from drift_lib import Monitor
from tests.incidents.timeline import Timeline, day, times
from tests.worlds import comparable

CENTS = times("amount", 100)
MISHAPS = ["none", "skipped", "skipped", "skipped", "source gone", "typo", "channel down", "late load", "edit"]
FAULT_EVERY = 6  # days, so that each fault is over before the next


def morning_after(number):
    return datetime.combine(day(number + 1), time(7), UTC)


@contextmanager
def receiver():
    """A webhook and a heartbeat service."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.server.failures > 0:
                self.server.failures -= 1
                return self._answer(503)
            self.server.messages.append(message)
            self._answer(200)

        def do_GET(self):
            self.server.heartbeats += 1
            self._answer(200)

        def _answer(self, status):
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages = []
        server.heartbeats = 0
        server.failures = 0  # of the next messages
        host = f"127.0.0.1:{server.server_port}"
        server.settings = {"notify": [{"url": f"json://{host}/hook"}], "heartbeat": f"http://{host}/beat"}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def pages(server):
    return [message["title"] for message in server.messages if message["event"] in ("opened", "escalated")]


def play(folder, warehouse, seed, days, run, name="shop"):
    """`run` is given the monitor file and the number of the day that has just ended, and tells whether it succeeded."""
    chance = random.Random(seed)
    mishaps = ["none", *(chance.choice(MISHAPS) for _ in range(days - 3)), "none", "none"]
    faults = range(chance.randrange(1, 4), days - 1, FAULT_EVERY)
    with receiver() as server:
        ready = {"marker": "done/%Y-%m-%d", "timeout": "1h"}
        shop = Timeline(folder, name=name, layers=["schema", "univariate"], ready=ready, **server.settings)
        (folder / "done").mkdir()
        for number, mishap in enumerate(mishaps):
            if number and mishaps[number - 1] == "late load":
                _load(shop, number - 1, faults)
            if mishap != "late load":
                _load(shop, number, faults)
            if mishap != "skipped":
                _run_through(mishap, shop, server, lambda number=number: run(shop.file, number))

    watching = Monitor(shop.file, warehouse)
    twin = Monitor(shop.file, f"sqlite:///{folder / 'twin.db'}")
    twin.backfill(day(0), day(days - 1))
    pd.testing.assert_frame_equal(comparable(watching), comparable(twin), obj=str(mishaps))
    for number in faults:
        about_it = [title for title in pages(server) if "amount" in title and f"since {day(number)}" in title]
        assert len(about_it) == 1, (number, mishaps, pages(server))
    assert not [incident for incident in watching.incidents(resolved=False) if "cannot run" in incident.title]
    return mishaps


def _load(shop, number, faults):
    shop.write(number, *([CENTS] if number in faults else []))
    (shop.folder / "done" / str(day(number))).touch()


def _run_through(mishap, shop, server, run):
    rows = shop.folder / "rows"
    text = shop.file.read_text()
    heartbeats = server.heartbeats
    if mishap == "source gone":
        rows.rename(shop.folder / "elsewhere")
    elif mishap == "typo":
        shop.file.write_text(text.replace("timestamp:", "timestamp: ["))
    elif mishap == "channel down":
        server.failures = 1000
    elif mishap == "edit":
        shop.edit(owner=f"team {heartbeats}")

    succeeded = run()

    was_refused = server.failures not in (0, 1000)
    server.failures = 0
    cannot_work = mishap in ("source gone", "typo")
    assert succeeded == (not cannot_work and not was_refused), mishap
    assert server.heartbeats == heartbeats + succeeded, mishap
    if cannot_work:
        about_outages = [message["event"] for message in server.messages if "cannot run" in message["title"]]
        assert about_outages[-1:] == ["opened"], mishap
    if mishap == "source gone":
        (shop.folder / "elsewhere").rename(rows)
    elif mishap == "typo":
        shop.file.write_text(text)
