"""Stored data outlives releases."""

import lzma
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from typer.testing import CliRunner

from drift_lib import Monitor, UserError, packing
from drift_lib.cli import app
from drift_lib.series import Subject
from drift_lib.warehouse import Warehouse, tables
from drift_lib.warehouse.connection import REVISION, VERSION_TABLE
from tests.warehouse.formats.write import DAYS, FOLDER, STORED_DAYS, stored_rows, watch
from tests.worlds import day

VIEWS = ["window_status", "findings", "pages", "incidents", "actions", "verdict_changes"]


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


@pytest.mark.parametrize("dump", sorted(FOLDER.glob("*.sql.xz")), ids=lambda path: path.name)
def test_a_released_warehouse_opens_whole_and_carries_on(dump, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript(lzma.decompress(dump.read_bytes()).decode())
        counts = {view: db.execute(f"SELECT count(*) FROM {view}").fetchone()[0] for view in VIEWS}
    watching = watch(f"sqlite:///{tmp_path / 'old.db'}", stored_rows())
    assert {view: len(watching.view(view)) for view in VIEWS} == counts

    result = watching.backfill(day(STORED_DAYS), day(DAYS - 1))
    assert result.statuses[str(day(STORED_DAYS))] == "critical"
    assert "age" not in {subject for _, _, subject, _ in result.pages}
    assert set(watching.view().reference_version) == {1}
    assert [incident.state for incident in watching.incidents()] == ["acknowledged"]
    age = Subject.of("age")
    assert watching.fit().keys[age] == watching.job().reference(1).keys[age]  # so what the judge has learned stays


def test_a_training_file_that_is_gone_is_not_fitted_again_and_an_endless_silence_can_be_shown(tmp_path):
    """The dump is of this monitor in the folder /monitors, after one run and `drift silence --until 999999w`."""
    dump = lzma.decompress((FOLDER / "training_dumps" / "0001-1.sql.xz").read_bytes()).decode()
    with closing(sqlite3.connect(tmp_path / "warehouse.db")) as db:
        db.executescript(dump.replace("/monitors", str(tmp_path)))
    stored_rows().to_parquet(tmp_path / "rows.parquet")
    (tmp_path / "shop.yaml").write_text(
        "{name: shop, source: {path: rows.parquet}, timestamp: ts, features: [merchant], layers: [univariate],"
        " reference: {source: {path: 2024/train.parquet}}}"
    )
    watching = Monitor(tmp_path / "shop.yaml")
    watching.run(day(1))
    assert set(watching.view().reference_version) == {1}
    assert "silenced until 3000" in CliRunner().invoke(app, ["status"]).output


def test_the_present_format_has_its_warehouse():
    assert (FOLDER / f"{REVISION}-{packing.FORMAT}.sql.xz").exists()


def test_the_migrations_give_the_tables_that_the_code_expects(url):
    with Warehouse(url).reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == [] and context.get_current_revision() == REVISION
        assert set(sa.inspect(connection).get_view_names()) == set(VIEWS)


def test_a_newer_warehouse_is_refused(url):
    with Warehouse(url).writing() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(UserError, match=r"schema 9999.*Upgrade"):
        Warehouse(url)
    with pytest.raises(UserError, match="newer Drift Playbook"):
        packing.unpack(bytes([packing.FORMAT + 1]) + packing.pack([])[1:])


def test_an_unreachable_warehouse_does_not_show_its_password():
    with pytest.raises(Exception, match="The warehouse at") as raised:
        Warehouse("postgresql://drift:hunter2@127.0.0.1:1/drift?password=hunter2")
    assert "hunter2" not in str(raised.value)
