"""Only an error whose class or code proves a mistake is a `UserError`."""

import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from drift_lib.config import SourceConfig, parse
from drift_lib.errors import DriftError, UserError
from drift_lib.model import Span
from drift_lib.sources import open_source
from drift_lib.sources.driver_codes import is_mistake
from drift_lib.sources.readiness import is_complete
from tests.conftest import Postgres

SECRET = "hunter2"
SERVERS = {"mysql+pymysql": "pymysql", "postgresql": "psycopg"}


@pytest.fixture
def driver(unavailable):
    def load(name):
        try:
            return __import__(name)
        except ImportError:
            unavailable(f"{name} is not installed; it comes with the dev extra")

    return load


def failure(url, query="select * from t"):
    with pytest.raises(DriftError) as caught:
        list(open_source(SourceConfig(url=url, query=query)).batches(["x"]))
    assert SECRET not in str(caught.value)
    return caught.value


def assert_is_outage(error):
    assert not isinstance(error, UserError)
    assert "cannot be read now" in str(error)


@pytest.mark.parametrize("scheme", SERVERS)
def test_a_refused_connection_is_an_outage(driver, scheme, tmp_path):
    driver(SERVERS[scheme])
    with socket.socket() as reserved:  # it does not listen, and no one else can take its port
        reserved.bind(("127.0.0.1", 0))
        url = f"{scheme}://ml:{SECRET}@127.0.0.1:{reserved.getsockname()[1]}/shop"
        assert_is_outage(failure(url))

        keys = {"name": "m", "timestamp": "ts", "reference": {"from": "2025-01-01", "to": "2025-01-02"}}
        config = parse(keys | {"source": {"url": url, "table": "t"}, "ready": {"sql": "select 1"}}, tmp_path)
        with pytest.raises(DriftError) as caught:
            is_complete(config, Span(0, 86_400))
        assert_is_outage(caught.value)


@pytest.mark.parametrize("scheme", SERVERS)
def test_a_name_that_does_not_resolve_is_an_outage(driver, scheme, monkeypatch):
    def no_answer(*_, **__):
        raise socket.gaierror(socket.EAI_AGAIN, "No answer from the name server")

    driver(SERVERS[scheme])
    monkeypatch.setattr(socket, "getaddrinfo", no_answer)
    error = failure(f"{scheme}://ml:{SECRET}@localhost/shop")
    assert_is_outage(error)
    assert "No answer from the name server" in str(error)


def test_a_server_in_recovery_is_an_outage(postgres_server):
    with tempfile.TemporaryDirectory(prefix="drift-replica-") as folder:
        replica = Postgres(postgres_server.programs, Path(folder))
        (replica.folder / "data" / "standby.signal").touch()
        with (replica.folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write("hot_standby=off\n")
        try:
            replica.start()
            assert_is_outage(failure(replica.url()))
        finally:
            replica.stop()


@pytest.mark.parametrize(
    ("sqlstate", "kind"),
    [
        ("40001", DriftError),  # a replica cancels a query that conflicts with its recovery
        ("53200", DriftError),  # out of memory
        ("57014", DriftError),  # a timeout
        ("42P05", DriftError),  # a prepared statement that another client of a pooler left
        ("XX000", DriftError),
        ("42501", UserError),  # no right to read
        ("22012", UserError),  # division by zero
    ],
)
def test_postgresql_is_judged_by_its_sqlstate(postgres_server, sqlstate, kind):
    body = f"BEGIN RAISE 'no such lock' USING ERRCODE = '{sqlstate}'; END"
    postgres_server.execute(f"CREATE FUNCTION fail_{sqlstate}() RETURNS int LANGUAGE plpgsql AS $$ {body} $$")
    assert type(failure(postgres_server.url(), f"select fail_{sqlstate}() as x")) is kind


@pytest.mark.parametrize("query", ["select * from locked_timeouts", "select refused", "select closed from from"])
def test_a_name_that_sounds_like_an_outage_is_still_a_mistake(postgres_server, query):
    for url in (postgres_server.url(), "sqlite://", "duckdb://"):
        assert isinstance(failure(url, query), UserError)


@pytest.mark.parametrize(
    ("code", "sqlstate", "expected"),
    [
        (1045, None, True),  # a wrong password
        (1054, None, True),  # no such column
        (1055, "42000", True),  # a column that is not in GROUP BY
        (1040, "08004", False),  # too many connections
        (1226, "42000", False),  # too many for this user
        (1205, "HY000", False),  # a lock
        (2013, None, False),  # the connection was lost
    ],
)
def test_mysql_is_judged_by_its_code_since_it_has_one_class_for_all_of_these(driver, code, sqlstate, expected):
    error = driver("pymysql").OperationalError(code, "text")
    error.sqlstate = sqlstate
    assert is_mistake(error, "mysql") is expected


def test_a_locked_sqlite_file_is_an_outage_and_another_kind_of_file_is_a_mistake(tmp_path):
    path = tmp_path / "rows.db"
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("create table t (x int); begin exclusive")
        assert_is_outage(failure(f"sqlite:///{path}?timeout=0"))
    path.write_text("x\n1\n" * 100)
    assert isinstance(failure(f"sqlite:///{path}"), UserError)


def test_a_duckdb_file_that_another_process_writes_is_an_outage(tmp_path):
    path = tmp_path / "rows.duckdb"
    duckdb.connect(path).close()
    script = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        assert_is_outage(failure(f"duckdb:///{path}"))
