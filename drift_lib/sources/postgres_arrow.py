"""Reading a PostgreSQL statement's rows as Arrow, through ADBC, with the values and types that psycopg would give."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.base import PGDialect

from drift_lib.sources.cells import EXACT_FLOAT_LIMIT, column_of
from drift_lib.sources.parts import batch_rows
from drift_lib.values import to_numpy

_TIMES = "CASE WHEN {0} BETWEEN '0001-01-02' AND '9999-12-30' THEN {0} END"  # 'infinity' is no time
_AS_IT_IS = "{0}"
_AS_TEXT = "{0}::text"
# How a column of each type is selected. One of any other built-in type is left to psycopg.
_EXPRESSIONS: dict[str | None, str] = {
    "bool": _AS_IT_IS,
    "int8": _AS_IT_IS,
    "float8": _AS_IT_IS,
    "text": _AS_IT_IS,
    "varchar": _AS_IT_IS,
    "bpchar": _AS_IT_IS,
    "int2": "{0}::int8",
    "int4": "{0}::int8",
    "date": _TIMES,
    "timestamp": _TIMES,
    "timestamptz": _TIMES,
    "float4": "{0}::text::float8",  # so that 0.1 stays 0.1
    "numeric": _AS_TEXT,
    "uuid": _AS_TEXT,
    None: _AS_TEXT,  # an enum, or another type of the user's
}
_BYTES_PER_CELL = 8  # about. ADBC cuts its batches by their bytes


def can_read(type_names: Sequence[str | None]) -> bool:
    return all(name in _EXPRESSIONS for name in type_names)


def errors() -> tuple[type[Exception], ...]:
    from adbc_driver_manager import Error

    return Error, pa.ArrowException, OSError


def chunks(url: sa.URL, timezone: str, statement: Any, type_names: Sequence[str | None]) -> Iterator[list[pa.Array]]:
    from adbc_driver_postgresql import StatementOptions, dbapi

    address = url.set(drivername="postgresql").render_as_string(hide_password=False)
    with dbapi.connect(address) as connection, connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION READ ONLY")
        cursor.execute(_as_text(sa.select(sa.func.set_config("TimeZone", timezone, True))))
        cursor.fetchall()
        batch_bytes = batch_rows(len(type_names)) * len(type_names) * _BYTES_PER_CELL
        cursor.adbc_statement.set_options(**{StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(batch_bytes)})
        cursor.execute(_converting(statement, type_names))
        for batch in cursor.fetch_record_batch():
            yield [
                _numbers(array) if type_name == "numeric" else array
                for array, type_name in zip(batch.columns, type_names, strict=True)
            ]


def _converting(statement: Any, type_names: Sequence[str | None]) -> str:
    names = [f"c{index}" for index in range(len(type_names))]
    selected = [_EXPRESSIONS[type_name].format(name) for name, type_name in zip(names, type_names, strict=True)]
    return f"SELECT {', '.join(selected)} FROM ({_as_text(statement)}) AS selected ({', '.join(names)})"


def _as_text(statement: Any) -> str:
    """ADBC streams a statement only if it has no parameters. Ours are only times, numbers and the time zone."""
    return str(statement.compile(dialect=PGDialect(paramstyle="named"), compile_kwargs={"literal_binds": True}))


def _numbers(text: pa.Array) -> pa.Array:
    floats = text.cast(pa.float64())
    if (abs(to_numpy(floats, np.float64)) >= EXACT_FLOAT_LIMIT).any():  # they may be ids, which floats would round
        return column_of([cell and Decimal(cell) for cell in text.to_pylist()])
    return floats
