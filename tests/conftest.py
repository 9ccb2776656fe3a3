"""Fixtures that every part of the suite may use."""

import os
import shutil
import socket
import subprocess
import tempfile
from datetime import UTC, datetime
from glob import glob
from pathlib import Path
from uuid import uuid4

import pytest


def skip_or_fail(reason):
    """Skip a test that lacks a program on a user's machine. In CI nothing may be skipped, so it fails."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def unavailable():
    return skip_or_fail


@pytest.fixture(autouse=True)
def _own_warehouse(tmp_path, monkeypatch):
    monkeypatch.setenv("DRIFT_WAREHOUSE_URL", f"sqlite:///{tmp_path / 'warehouse.db'}")


@pytest.fixture(autouse=True)
def _no_retries(monkeypatch):
    monkeypatch.setenv("DRIFT_RETRY_FOR", "0s")


@pytest.fixture
def set_clock(monkeypatch):
    """Sets the time that the whole package sees, from a datetime or from ISO text in UTC."""

    def set_to(moment):
        moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        monkeypatch.setattr("drift_lib.windows.system_time", lambda: seconds)

    return set_to


class Postgres:
    """A throw-away cluster on the loopback address."""

    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        self._run("initdb", "--username=drift", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        with (folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses='127.0.0.1'\nport={self.port}\nunix_socket_directories=''\nfsync=off\n")

    def url(self, database="postgres"):
        return f"postgresql+psycopg://drift@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url().replace("+psycopg", ""), autocommit=True) as connection:
            connection.execute(statement)

    def start(self):
        self._run("pg_ctl", "start", "--wait", f"--log={self.folder / 'log'}")

    def stop(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def restart(self):
        self.stop()
        self.start()

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        done = subprocess.run(command, user=self.user, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def postgres_server():
    initdb = shutil.which("initdb") or max(glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if not initdb:
        skip_or_fail("PostgreSQL's initdb is not installed")
    try:
        import psycopg  # noqa: F401
    except ImportError:
        skip_or_fail("psycopg is not installed; it comes with the postgres extra")
    # Not under pytest's own temporary folder, which the server's user may not enter.
    with tempfile.TemporaryDirectory(prefix="drift-postgres-") as folder:
        server = Postgres(Path(initdb).resolve().parent, Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture
def postgres_url(postgres_server):
    """The SQLAlchemy URL of a new, empty database."""
    name = f"test_{uuid4().hex}"
    postgres_server.execute(f"CREATE DATABASE {name}")
    yield postgres_server.url(name)
    postgres_server.execute(f"DROP DATABASE {name} WITH (FORCE)")
