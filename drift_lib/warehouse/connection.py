"""Opening the warehouse, bringing it up to date, and its transactions."""

import os
import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from drift_lib import connections
from drift_lib.connections.drivers import connect_args
from drift_lib.errors import DriftError, UserError
from drift_lib.warehouse import tables

REVISION = "0002"  # the last migration. Knowing it here saves loading Alembic when there is nothing to do
VERSION_TABLE = "drift_schema_version"
DEFAULT_URL = "sqlite:///drift.db"
_MIGRATION_LOCK = 0x6472696674  # "drift" in ASCII, among the advisory locks of whatever shares the database
_BUSY_SECONDS = 600  # for which a writer waits for another, which may be a long backfill


class NoWarehouse(UserError):
    """A reader was pointed at a file that is not there."""


def configured_url() -> str:
    connection = os.environ.get("DRIFT_WAREHOUSE_CONNECTION")
    if connection and not os.environ.get("DRIFT_WAREHOUSE_URL"):
        return connections.address(None, connection, "database")
    return os.environ.get("DRIFT_WAREHOUSE_URL") or DEFAULT_URL


class Warehouse:
    def __init__(self, url: str | None = None, create: bool = True) -> None:
        """Readers pass `create=False`, so that a mistyped address is an error and not a new, empty warehouse."""
        self.engine = _engine(url or configured_url(), create)
        # SQLite keeps new rows in a second file until its last connection closes. This runs at exit, at the latest.
        weakref.finalize(self, self.engine.dispose)
        self.sqlite = self.engine.dialect.name == "sqlite"
        with self.reading() as connection:
            current = _revision(connection)
        if current != REVISION:
            self._migrate()

    @property
    def address(self) -> str:
        """Without the password, or the options that may hold one."""
        return self.engine.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._plain_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self, monitor: int | None = None) -> Iterator[sa.Connection]:
        """One transaction. Those of one monitor take turns, so that runs at the same time leave one result."""
        with self._plain_errors(), self.engine.begin() as connection:
            if self.sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif monitor is None:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            else:
                connection.execute(sa.select(tables.monitors.c.id).filter_by(id=monitor).with_for_update())
            yield connection

    def erase_deleted(self) -> None:
        """Clear what was deleted out of a SQLite file and its log. PostgreSQL leaves that to its own vacuum."""
        if self.sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.writing() as connection:
            found = _revision(connection)  # again, now that no one else can be migrating
            if found is not None and found > REVISION:
                raise UserError(
                    f"The warehouse has schema {found}, and this Drift Playbook knows up to {REVISION}. Upgrade it."
                )
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
        if found not in (None, REVISION):  # the old rows may hold values that are now redacted
            self.erase_deleted()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            cause = str(error.orig).strip().splitlines()[0] if str(error.orig).strip() else type(error.orig).__name__
            raise DriftError(f"The warehouse at {self.address} failed: {cause}") from None


def insert_many(connection: sa.Connection, table: sa.Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Rows in the order of the table's columns, straight to the driver, which is several times as fast as dicts."""
    if rows:
        mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
        names = ", ".join(map(connection.dialect.identifier_preparer.format_column, table.columns))
        statement = f"INSERT INTO {table.name} ({names}) VALUES ({', '.join([mark] * len(table.columns))})"
        connection.exec_driver_sql(statement, list(rows))


def upsert(connection: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
    """Insert rows, or set the given columns of those whose key is there already."""
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects.sqlite import insert
    else:
        from sqlalchemy.dialects.postgresql import insert  # type: ignore[assignment]

    if rows:
        statement = insert(table)
        keys = [column.name for column in table.primary_key]
        changed = {name: statement.excluded[name] for name in rows[0] if name not in keys}
        connection.execute(statement.on_conflict_do_update(index_elements=keys, set_=changed), rows)


def _engine(address: str, create: bool) -> sa.Engine:
    try:
        url = sa.make_url(address)
    except (ArgumentError, ValueError):
        raise UserError(f"DRIFT_WAREHOUSE_URL is not a SQLAlchemy URL, such as {DEFAULT_URL}.") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        url = url if "+" in url.drivername else url.set(drivername="postgresql+psycopg")
        try:
            return sa.create_engine(
                url, connect_args=connect_args(url.drivername), pool_pre_ping=True, hide_parameters=True
            )
        except ImportError:
            raise UserError("A PostgreSQL warehouse needs the `postgres` extra of drift-playbook.") from None
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise UserError("The warehouse must be a SQLite file or a PostgreSQL database.")
    path = Path(str(url.database)).resolve()
    if not create and not path.exists():
        raise NoWarehouse(f"There is no warehouse at {path}. Run `drift backfill` first, or set DRIFT_WAREHOUSE_URL.")
    if not path.parent.is_dir():
        raise UserError(f"The warehouse's folder {path.parent} does not exist.")
    # The driver's own BEGIN comes too late to lock, and leaves schema changes out of the transaction.
    options = {"timeout": _BUSY_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url.set(database=str(path)), connect_args=options, hide_parameters=True)
    sa.event.listen(engine, "connect", _write_ahead)
    return engine


def _write_ahead(connection: sqlite3.Connection, _: object) -> None:
    """So that readers never wait for a run."""
    try:
        connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:  # another first start is making the same change
            raise


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
