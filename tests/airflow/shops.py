"""Monitor files on small simulated data, and a webhook that they can page."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import yaml

from tests import worlds

FAULT = 5  # the live day from which amounts are negative


def write(folder, name, live_days=7, until=None, fault=FAULT, **more):
    """A monitor with all five layers. With `until`, that date is its last live day."""
    rows = worlds.payments(live_days, rows=300, scored=True)
    rows.loc[worlds.during(rows, fault, live_days), "amount"] *= -1
    shift = until - worlds.day(live_days - 1) if until else timedelta()
    rows[["ts", "labeled_at"]] += pd.Timedelta(shift)
    rows.to_parquet(folder / f"{name}.parquet")
    settings = worlds.settings(
        name=name,
        source={"path": f"{name}.parquet"},
        reference={"from": worlds.START.date() + shift, "to": worlds.day(-1) + shift},
        contract={"amount": {"min": 0}},
        model=worlds.MODEL,
        labels=worlds.LABELS,
    )
    path = folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump(settings | more))
    return path


def yesterday():
    return datetime.now(UTC).date() - timedelta(1)


def windows(monitor):
    """The dates of the live windows that have run."""
    after = monitor.config.reference.last
    return [start.date() for start in monitor.view("window_status").window_start if start.date() > after]


@contextmanager
def webhook():
    """Its Apprise URL, and the list of what it has received."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"json://127.0.0.1:{server.server_port}/hook", received
        finally:
            server.shutdown()
