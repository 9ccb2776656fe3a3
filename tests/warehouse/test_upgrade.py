"""A released warehouse with some of everything in it carries on, on either database."""

import lzma
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from drift_lib import packing
from drift_lib.series import VOLUME, ColumnValue, Slice, Subject
from drift_lib.warehouse import Warehouse, references, tables, verdicts
from drift_lib.warehouse import connection as warehouse_connection
from drift_lib.warehouse.connection import REVISION, VERSION_TABLE
from tests.incidents.conftest import server  # noqa: F401
from tests.warehouse.formats.eventful import CHANNEL, DUMPS, NEW_MERCHANT, STORED_DAYS, story, watch
from tests.warehouse.test_formats import VIEWS
from tests.worlds import day, select

ALL_DUMPS = sorted(DUMPS.glob("*.sql.xz"))


def copy_to_postgres(source, url, revision):
    config = Config()
    config.set_main_option("script_location", str(Path(warehouse_connection.__file__).with_name("migrations")))
    metadata = sa.MetaData()
    engines = sa.create_engine(source), sa.create_engine(url)
    with engines[0].connect() as old, engines[1].begin() as new:
        config.attributes["connection"] = new
        command.upgrade(config, revision)
        metadata.reflect(old, only=lambda name, _: name != VERSION_TABLE)
        for table in metadata.sorted_tables:
            for column in table.c:
                if isinstance(column.type, sa.JSON):
                    column.type = sa.JSON(none_as_null=True)
            if rows := [row._asdict() for row in old.execute(table.select())]:
                new.execute(table.insert(), rows)
            if rows and "id" in table.c:
                last = max(row["id"] for row in rows)
                new.exec_driver_sql(f"SELECT setval(pg_get_serial_sequence('{table.name}', 'id'), {last})")
    for engine in engines:
        engine.dispose()


def everything_in(warehouse):
    with warehouse.reading() as connection:
        rows = [row for table in tables.metadata.tables.values() for row in connection.execute(table.select())]
    return repr([zlib.decompress(cell[1:]) if isinstance(cell, bytes) else cell for row in rows for cell in row])


def contents(url):
    """Of the public views, read without the product, which would migrate them."""
    engine = sa.create_engine(url)
    with engine.connect() as connection:
        rows = {view: connection.exec_driver_sql(f"SELECT * FROM {view}").mappings().all() for view in VIEWS}
    engine.dispose()
    return {
        view: sorted(repr([value for name, value in row.items() if name != "detail"]) for row in rows[view])
        for view in VIEWS
    }


@pytest.fixture(
    params=[(dump, kind) for dump in ALL_DUMPS for kind in ("sqlite", "postgres")], ids=lambda p: f"{p[0].name}-{p[1]}"
)
def url(request, tmp_path):
    dump, kind = request.param
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript(lzma.decompress(dump.read_bytes()).decode())
    if kind == "sqlite":
        return f"sqlite:///{tmp_path / 'old.db'}"
    url = request.getfixturevalue("postgres_url")
    copy_to_postgres(f"sqlite:///{tmp_path / 'old.db'}", url, revision=dump.name.split("-")[0])
    return url


@pytest.fixture
def channel(server, monkeypatch):  # noqa: F811
    monkeypatch.setenv(CHANNEL, f"json://{server.host}/hook")
    return server


def test_the_present_format_has_its_eventful_warehouse():
    assert DUMPS / f"{REVISION}-{packing.FORMAT}.sql.xz" in ALL_DUMPS


def test_it_opens_whole(url):
    before = contents(url)
    job = watch(url, story()).job()
    assert contents(url) == before

    with job.warehouse.reading() as connection:
        accepts = references.list_accepts(connection, job.monitor, model_version="v2", superseded=False)
        slices = {
            timeline.series.slice for timeline in verdicts.timelines(connection, job.monitor, "univariate").values()
        }
    assert [accept.valid_until is not None for accept in accepts] == [True, False]
    assert Subject.of("all") in accepts[0].subjects and accepts[1].subjects == [VOLUME]
    assert Slice(ColumnValue("release", "v2"), ColumnValue("city", "Washington, DC")) in slices
    assert job.policy().of(Subject.of("score")).silenced


def test_every_packed_value_can_be_read(url):
    columns = [column for table in tables.metadata.tables.values() for column in table.c]
    with watch(url, story()).job().warehouse.reading() as connection:
        for column in (column for column in columns if isinstance(column.type, sa.LargeBinary)):
            values = connection.scalars(sa.select(column).where(column.is_not(None))).all()
            assert values, column
            assert all(value[0] == packing.FORMAT and packing.unpack(value) is not None for value in values), column


def test_it_carries_on_and_sends_what_was_queued(url, channel):
    watching = watch(url, story())
    with watching.job().warehouse.reading() as connection:
        queued = connection.execute(tables.outbox.select().filter_by(state="queued")).all()
    pages = len(watching.view("pages"))
    incidents = [(incident.id, "open") for incident in watching.incidents()]
    watching.run(day(STORED_DAYS), as_of=day(STORED_DAYS))

    new_warnings = f"shop-warnings-{int(pd.Timestamp(day(STORED_DAYS), tz='UTC').timestamp())}"
    sent = [body["key"] for _, body in channel.received if body["key"] != new_warnings]
    assert incidents and queued and len(set(sent)) == len(sent) == len(queued)
    assert all(message.title in str(channel.received) for message in queued)
    assert [(incident.id, incident.state) for incident in watching.incidents()] == incidents
    assert len(watching.view("pages")) == pages  # what has paged does not page again
    latest = watching.view()
    latest = latest[latest.window_start == latest.window_start.max()]
    assert set(
        select(latest, subject="merchant", metric="js_divergence", baseline="reference", segment=None).status
    ) == {"critical"}
    assert select(latest, layer="performance", metric="label_coverage", segment="release=v2").shape[0] == 1


def test_a_column_that_is_redacted_after_the_upgrade_leaves_it(url, channel):
    watching = watch(url, story(), redact=["merchant", "city"], segments=[])
    watching.run(day(STORED_DAYS), as_of=day(STORED_DAYS))

    stored = everything_in(watching.job().warehouse)
    for value in (NEW_MERCHANT, "travel", "Washington"):
        assert value not in stored
        assert value not in str(channel.received)
    assert "age breaks its contract" in str(watching.incidents()[0].diagnosis)


@pytest.mark.parametrize("name", ["Merchant", "merchnat"])
def test_a_name_that_an_older_release_did_not_match_hides_values_from_the_first_command_on(tmp_path, name):
    path = tmp_path / "warehouse.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(lzma.decompress((DUMPS / "0001-1.sql.xz").read_bytes()).decode())
        db.execute("UPDATE drift_monitors SET settings = json_set(settings, '$.redact', json_array(?))", [name])
        db.commit()
    command = [sys.executable, "-c", "from drift_lib.cli import main; main()", "incidents", "1"]
    printed = subprocess.check_output(command, text=True)
    assert "Pipeline fault" in printed and NEW_MERCHANT not in printed
    if name == "Merchant":
        assert NEW_MERCHANT not in everything_in(Warehouse())
        assert NEW_MERCHANT.encode() not in path.read_bytes()


def test_fingerprints_are_those_that_released_warehouses_hold():
    assert packing.fingerprint([1, 2.5, "é", None], {"a": (1, 2)}, np.arange(3)) == "a3bc866309eb"
