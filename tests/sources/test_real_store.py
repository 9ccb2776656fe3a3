"""S3 on a real local server, behind a proxy that counts requests, throttles them and drops connections."""

import shutil
import socket
import subprocess
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from drift_lib.errors import DriftError, UserError
from drift_lib.sources import open_source

ROWS = 400_000
COLUMNS = [f"x{index}" for index in range(10)]
SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


class Proxy(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        is_download = self.command == "GET" and "Range" in self.headers
        server.downloads += is_download
        fault = server.faults.pop(0) if is_download and server.faults else None
        if fault == "throttle":
            return self.answer(503, [("Content-Length", len(SLOW_DOWN))], SLOW_DOWN)
        upstream = HTTPConnection("127.0.0.1", server.store_port)
        upstream.request(self.command, self.path, headers=dict(self.headers))
        response = upstream.getresponse()
        body = response.read()
        upstream.close()
        return self.answer(response.status, response.getheaders(), body[: len(body) // 2] if fault == "drop" else body)

    do_HEAD = do_GET

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(scope="module")
def store_port(tmp_path_factory, unavailable):
    if not shutil.which("rclone"):
        unavailable("rclone is not installed")
    folder = tmp_path_factory.mktemp("store")
    (folder / "lake").mkdir()
    table = pa.table(list(np.random.default_rng(0).random((len(COLUMNS), ROWS))), COLUMNS)
    pq.write_table(table, folder / "lake" / "rows.parquet", row_group_size=ROWS // 4)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        "rclone",
        "serve",
        "s3",
        "--quiet",
        "--config=",
        f"--addr=127.0.0.1:{port}",
        "--auth-key=key,secret",
        folder,
    ]
    with subprocess.Popen(command) as server:
        while server.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.05)
        if server.poll() is not None:
            unavailable("this rclone cannot serve S3")
        yield port
        server.terminate()


@pytest.fixture
def proxy(store_port, monkeypatch):
    for name, value in {"ACCESS_KEY_ID": "key", "SECRET_ACCESS_KEY": "secret", "EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.store_port, server.downloads, server.faults = store_port, 0, []
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def total(proxy):
    options = f"region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{proxy.server_port}"
    batches = open_source(f"s3://lake/rows.parquet?{options}").batches(COLUMNS)
    return sum(column.to_numpy().sum() for batch in batches for column in batch.data.columns)


def expected_total():
    return pytest.approx(np.random.default_rng(0).random((len(COLUMNS), ROWS)).sum(), rel=1e-12)


def test_a_file_takes_a_few_large_requests(proxy):
    assert total(proxy) == expected_total() and proxy.downloads <= 5


@pytest.mark.parametrize("fault", ["throttle", "drop"])
@pytest.mark.parametrize("after", [0, 2])
def test_a_passing_fault_loses_no_row(proxy, fault, after):
    proxy.faults = [None] * after + [fault]
    assert total(proxy) == expected_total() and not proxy.faults


@pytest.mark.long
def test_a_store_that_keeps_throttling_is_an_outage(proxy):
    proxy.faults = [None, None] + ["throttle"] * 100
    with pytest.raises(DriftError, match="cannot be read now") as raised:
        total(proxy)
    assert not isinstance(raised.value, UserError)
