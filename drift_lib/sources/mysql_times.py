"""MySQL's and MariaDB's TIMESTAMP columns.

A TIMESTAMP is an instant, but the server sends it as a wall-clock time in the session's zone, just like a DATETIME.
So it is selected as a number. Changing the session's zone would not do: a server need not know zones by name, a wall
clock repeats an hour in autumn, and the functions in a user's query would give other values than in their own client.
"""

from datetime import datetime
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from drift_lib.model import Span
from drift_lib.sources.base import MICROS_PER_SECOND
from drift_lib.windows import DAY, LONGEST_CLOCK_CHANGE

DIALECTS = ("mysql", "mariadb")
TIMESTAMP_TYPE_CODE = 7  # in the client protocol, and so in the cursor's description with every driver

# The seconds since 1970 that every version can convert, in any zone. Beyond them, FROM_UNIXTIME may give null.
_CONVERTIBLE = range(DAY, 2**31 - DAY)


def as_micros(column: Any) -> Any:
    """Return an expression for microseconds since 1970. It is null for 0000-00-00, which stands for no time."""
    seconds = sa.func.nullif(sa.func.unix_timestamp(column), 0)
    return sa.cast(seconds * MICROS_PER_SECOND, sa.BigInteger)


def as_instants(micros: pa.Array) -> pa.Array:
    """Make timestamps of the values that `as_micros` selected."""
    return micros.cast(pa.int64()).cast(pa.timestamp("us", "UTC"))


def within(column: Any, span: Span) -> Any:
    """Return a condition that an index can serve, and that holds for at least the span's rows and the undated ones."""
    # The server compares wall-clock times, so the bounds are moved out of any hour that its zone repeats.
    start = span.start - LONGEST_CLOCK_CHANGE
    end = span.end + LONGEST_CLOCK_CHANGE
    bounds = []
    if start in _CONVERTIBLE:
        bounds.append(column >= sa.func.from_unixtime(start))
    if end in _CONVERTIBLE:
        bounds.append(column < sa.func.from_unixtime(end))
    is_zero = column < sa.func.from_unixtime(_CONVERTIBLE.start)
    return sa.or_(sa.and_(sa.true(), *bounds), column.is_(None), is_zero)


def set_offset(local_time: datetime) -> Any:
    """Return a statement that gives the session the offset of a local time, which needs no table of zones."""
    offset = local_time.strftime("%z")  # such as -0800
    return sa.text("SET time_zone = :offset").bindparams(offset=f"{offset[:3]}:{offset[3:5]}")
