"""Running a statement that only reads, and streaming its rows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import md5
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from drift_lib.config.source import SourceConfig
from drift_lib.connections import address
from drift_lib.errors import DriftError, UserError
from drift_lib.sources.cells import column_of
from drift_lib.sources.frames import plain
from drift_lib.sources.scan import batch_rows

# Failures that another try may cure. Any other is a mistake in the address or the query.
_PASSING = re.compile(
    r"refused|time.?out|timed out|closed|terminat|lock|shutting|starting|too many|lost|consuming", re.I
)


def verbatim(sql: str) -> str:
    """A user's SQL for `sqlalchemy.text`, which would take its colons for parameters."""
    return re.sub(r";\s*(--[^\n']*\s*)*$", "", sql).replace(":", r"\:") + "\n"


class Database:
    """Each statement has a connection of its own, so that several can be read at once."""

    def __init__(self, url: sa.URL, timezone: str) -> None:
        self.url, self.timezone, self.dialect = url, timezone, url.get_backend_name()

    def names(self, statement: Any) -> list[str]:
        with self._result(statement) as result:
            return list(map(str, result.keys()))

    def rows(self, statement: Any) -> list[tuple[Any, ...]]:
        with self._result(statement) as result:
            return [tuple(row) for row in result.fetchall()]

    def first_value(self, statement: Any) -> Any:
        with self._result(statement) as result:
            return result.scalar()

    def chunks(self, statement: Any) -> Iterator[list[pa.Array]]:
        with self._result(statement) as result:
            # Fewer rows than from a file: each cell is a Python object for a while, and they should fit in the cache.
            for rows in result.partitions(max(batch_rows(len(result.keys())) // 16, 256)):
                yield [column_of(cells) for cells in zip(*rows, strict=True)]

    @contextmanager
    def _result(self, statement: Any) -> Iterator[Any]:
        try:
            with self._engine().connect() as connection:
                options = {"stream_results": True}
                if self.dialect == "postgresql":
                    connection = connection.execution_options(postgresql_readonly=True)
                    connection.execute(sa.select(sa.func.set_config("TimeZone", self.timezone, True)))
                if self.url.drivername.endswith("+psycopg"):
                    _read_infinity_as_null(connection.connection.driver_connection)
                if self.dialect == "sqlite":
                    connection.exec_driver_sql("PRAGMA query_only = ON")
                    driver: Any = connection.connection.driver_connection
                    driver.create_function("md5", 1, lambda text: md5(text.encode(), usedforsecurity=False).hexdigest())
                with connection.execute(statement, execution_options=options) as result:
                    yield result
        except sa.exc.SQLAlchemyError as error:
            raise self._failure(getattr(error, "orig", None) or error) from None

    def _engine(self) -> sa.Engine:
        try:
            return sa.create_engine(self.url, poolclass=sa.NullPool, hide_parameters=True)
        except (ImportError, sa.exc.NoSuchModuleError):
            cure = "the `postgres` extra" if self.url.drivername.endswith("+psycopg") else "its SQLAlchemy driver"
            raise UserError(f"There is no driver for {self.url.drivername}. Install {cure}.") from None

    def _failure(self, error: BaseException) -> DriftError:
        reason = str(error).strip().partition("\n")[0]
        secrets = [value for key, value in self.url.query.items() if re.search("pass|pwd|token|secret|key", key, re.I)]
        # A password with a bare @ in it spills into the host's name.
        for secret in (self.url.password, (self.url.host or "").rpartition("@")[0], *secrets):
            reason = reason.replace(str(secret), "***") if secret else reason
        reason = reason[:300].rstrip(". ")
        if _PASSING.search(re.sub(r'"[^"]*"', "", reason)) and "no such" not in reason:
            return DriftError(f"The source's database cannot be read now: {reason}.")
        return UserError(f"The source's database cannot be read: {reason}. Check the address and the table or query.")


class DuckDatabase(Database):
    """DuckDB through its own client, which needs no dialect to be installed and gives Arrow directly."""

    def names(self, statement: Any) -> list[str]:
        with self._result(statement) as result:
            return [column[0] for column in result.description]

    def rows(self, statement: Any) -> list[tuple[Any, ...]]:
        return [row for chunk in self.chunks(statement) for row in zip(*(c.to_pylist() for c in chunk), strict=True)]

    def first_value(self, statement: Any) -> Any:
        return next((chunk[0][0].as_py() for chunk in self.chunks(statement) if len(chunk[0])), None)

    def chunks(self, statement: Any) -> Iterator[list[pa.Array]]:
        with self._result(statement) as result:
            stream = getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader
            for batch in stream(batch_rows(len(result.description))):
                yield [plain(column) for column in batch.columns]

    @contextmanager
    def _result(self, statement: Any) -> Iterator[Any]:
        import duckdb
        from sqlalchemy.dialects.postgresql.base import PGDialect

        compiled = statement.compile(dialect=PGDialect(paramstyle="qmark"))
        path = self.url.database or ":memory:"
        try:
            with duckdb.connect(path, path != ":memory:", {"autoinstall_known_extensions": False}) as connection:
                connection.execute("SET enable_progress_bar = false")
                connection.execute("SET TimeZone = ?", [self.timezone])
                yield connection.sql(str(compiled), params=[compiled.params[name] for name in compiled.positiontup])
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise self._failure(error) from None


def _read_infinity_as_null(connection: Any) -> None:
    """PostgreSQL has times that Python does not."""
    from psycopg import DataError, adapt, pq

    def lenient(strict: Any) -> Any:
        class Lenient(adapt.Loader):
            def __init__(self, oid: int, context: Any = None) -> None:
                super().__init__(oid, context)
                self._load = strict(oid, context).load

            def load(self, data: Any) -> Any:
                try:
                    return self._load(data)
                except DataError:
                    return None

        return Lenient

    adapters = connection.adapters
    for name in ("date", "timestamp", "timestamptz"):
        adapters.register_loader(name, lenient(adapters.get_loader(adapters.types[name].oid, pq.Format.TEXT)))


def connect(config: SourceConfig, timezone: str) -> Database:
    try:
        url = sa.make_url(address(config.url, config.connection, "database"))
    except (sa.exc.ArgumentError, ValueError):
        raise UserError("The source's `url` is not a database URL. Write it as postgresql://user@host/name.") from None
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    in_a_file = url.get_backend_name() in ("sqlite", "duckdb") and url.database and ":" not in url.database[2:]
    if in_a_file and not Path(str(url.database)).is_file():  # or else connecting would create it
        raise UserError(f"There is no database file at {url.database}. Check the source's `url`.")
    return (DuckDatabase if url.get_backend_name() == "duckdb" else Database)(url, timezone)
