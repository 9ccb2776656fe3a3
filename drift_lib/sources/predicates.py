"""The conditions that leave a table's other rows in the database."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from drift_lib.model import Span
from drift_lib.windows import DAY, HOUR, Calendar

_EPOCH_UNITS = {1: (10**8, 10**11), 10**3: (10**11, 10**13), 10**6: (10**14, 10**17), 10**9: (10**17, 9 * 10**18)}
_COMPACT_DATES = (19_000_000, 22_000_000)
_YEARS_1900_TO_2200 = Span(-25_567 * DAY, 84_006 * DAY)
WITH_MD5 = ("postgresql", "duckdb", "sqlite", "mysql", "mariadb", "redshift", "snowflake")


def boundary(example: date, moment: int, calendar: Calendar) -> Any:
    """The least value, of the example's type, that is not before a moment."""
    if isinstance(example, datetime) and example.tzinfo:
        return sa.literal(datetime.fromtimestamp(moment, UTC))
    # By way of the second before it, which comes out right where the clocks change.
    before = calendar.local(moment - 1).replace(tzinfo=None, fold=0)
    return sa.literal(before + timedelta(seconds=1) if isinstance(example, datetime) else before.date() + timedelta(1))


def within(column: Any, example: Any, span: Span, calendar: Calendar) -> Any:
    """True for the rows of a span and for those that only the reader can date. `example` is a value of the column."""
    start, end = (min(max(moment, _YEARS_1900_TO_2200.start), _YEARS_1900_TO_2200.end) for moment in span)
    others = [column.is_(None)]
    if isinstance(example, date):
        start, end = start - HOUR * calendar.repeated(start), end + HOUR * calendar.repeated(end)
        low, high = boundary(example, start, calendar), boundary(example, end, calendar)
    elif isinstance(example, str):
        # Only the date can be compared: offsets and separators may differ from row to row.
        low, high = (sa.literal(calendar.local(moment).date().isoformat()) for moment in (start - DAY, end + 2 * DAY))
        others += [column.not_like("____-__-__%"), column < "1900-", column >= "2200-"]
    elif isinstance(example, int | float | Decimal) and (numbers := _numbers(float(example), start, end, calendar)):
        low, high, least, greatest = (sa.literal(number, sa.BigInteger) for number in numbers)
        others += [column < least, column >= greatest]
    else:
        return sa.true()
    return sa.or_(sa.and_(column >= low, column < high), *others)


def _numbers(example: float, start: int, end: int, calendar: Calendar) -> tuple[int, ...] | None:
    """A span's bounds in the example's unit, and the range of values that are in that unit."""
    if _COMPACT_DATES[0] <= example < _COMPACT_DATES[1]:
        return *(int(calendar.local(moment).strftime("%Y%m%d")) for moment in (start, end + 2 * DAY)), *_COMPACT_DATES
    for scale, (least, greatest) in _EPOCH_UNITS.items():
        if least <= example < greatest:
            return start * scale, end * scale, least, greatest
    return None


def interval_of(column: Any, edges: Sequence[Any], first: int = 0) -> Any:
    """The number of the interval between rising edges that holds the column's value, by binary search."""
    if len(edges) == 2:
        return sa.literal_column(str(first))
    middle = len(edges) // 2
    below, above = interval_of(column, edges[: middle + 1], first), interval_of(column, edges[middle:], first + middle)
    return sa.case((column < edges[middle], below), else_=above)


def in_sample(columns: Sequence[Any], share: float) -> Any:
    texts: list[Any] = [sa.func.coalesce(sa.cast(column, sa.String), "") for column in columns]
    while len(texts) > 1:  # digests of digests, so that a wide table makes no deep expression
        texts = [_digest(texts[place : place + 50]) for place in range(0, len(texts), 50)]
    return _digest(texts) < f"{int(share * 16**8):08x}"


def _digest(texts: list[Any]) -> Any:
    joined = texts[0]
    for text in texts[1:]:
        joined = joined.concat("|").concat(text)
    return sa.func.md5(joined, type_=sa.String)
