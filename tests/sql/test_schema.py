import pytest
import sqlalchemy as sa

from drift_lib.warehouse import Warehouse
from drift_lib.warehouse.connection import VERSION_TABLE
from sql import generate


@pytest.mark.parametrize("dialect", generate.DIALECTS)
def test_the_schema_file_is_current(dialect):
    stored = (generate.FOLDER / f"{dialect}.sql").read_text()
    assert stored == generate.schema(dialect), "Run `python sql/generate.py`."


@pytest.mark.parametrize("dialect", generate.DIALECTS)
def test_it_makes_what_the_migrations_make(dialect, request, tmp_path):
    url = f"sqlite:///{tmp_path / 'w.db'}" if dialect == "sqlite" else request.getfixturevalue("postgres_url")
    engine = Warehouse(url).engine
    migrated = outline(engine)
    with engine.begin() as connection:
        for view in sa.inspect(connection).get_view_names():
            connection.exec_driver_sql(f"DROP VIEW {view}")
        for table in sa.inspect(connection).get_table_names():
            connection.exec_driver_sql(f"DROP TABLE {table}")
        for statement in generate.schema(dialect).split(";\n")[:-1]:
            connection.exec_driver_sql(statement)
    assert outline(engine) == migrated


def outline(engine):
    inspector = sa.inspect(engine)
    names = {*inspector.get_table_names(), *inspector.get_view_names()} - {VERSION_TABLE}
    return {name: [(each["name"], str(each["type"])) for each in inspector.get_columns(name)] for name in names}
