"""SQL expressions that let the database filter, count and sample rows, so that it sends fewer."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from drift_lib.model import Span
from drift_lib.sources import date_numbers
from drift_lib.sources.base import MICROS_PER_SECOND
from drift_lib.sources.timestamps import EARLIEST_MICROS, LATEST_MICROS
from drift_lib.windows import DAY, LONGEST_CLOCK_CHANGE, Calendar

DIALECTS_WITH_MD5 = ("postgresql", "duckdb", "sqlite", "mysql", "mariadb", "redshift", "snowflake")

# The sizes of number at which a timestamp is in each unit, by the unit's count in a second.
_EPOCH_RANGES = {
    1: date_numbers.EPOCH_SECONDS,
    # Larger numbers may be digits such as 20250331140000, which the database cannot compare with milliseconds.
    10**3: range(date_numbers.EPOCH_MILLISECONDS.start, 10**13),
    10**6: date_numbers.EPOCH_MICROSECONDS,
    10**9: date_numbers.EPOCH_NANOSECONDS,
}
_DATED_SECONDS = Span(EARLIEST_MICROS // MICROS_PER_SECOND, LATEST_MICROS // MICROS_PER_SECOND)
_COLUMNS_PER_HASH = 50  # databases limit how deep an expression may be, and each concatenation is a level
_HASH_DIGITS = 8  # the hexadecimal digits that are compared; they resolve a share to 1 in 4 billion


def boundary(example: date, moment: int, calendar: Calendar) -> Any:
    """Return the least value that is not before a moment, as a literal of the same type as `example`."""
    if isinstance(example, datetime) and example.tzinfo:
        return sa.literal(datetime.fromtimestamp(moment, UTC))
    # Going by way of the second before comes out right where the clocks change.
    just_before = calendar.local(moment - 1).replace(tzinfo=None, fold=0)
    if isinstance(example, datetime):
        return sa.literal(just_before + timedelta(seconds=1))
    return sa.literal(just_before.date() + timedelta(days=1))


def within(column: Any, example: Any, span: Span, calendar: Calendar) -> Any:
    """Return a condition that holds for the rows of a span, and for any row that the database cannot date.

    `example` is one value of the column, which shows how its timestamps are stored. The condition may let other rows
    through, since the rows are filtered exactly once they have been read.
    """
    span = Span(_clamp_to_dated(span.start), _clamp_to_dated(span.end))
    if isinstance(example, date):
        return _within_as_times(column, example, span, calendar)
    if isinstance(example, str):
        return _within_as_text(column, span, calendar)
    if isinstance(example, int | float | Decimal):
        return _within_as_numbers(column, float(example), span, calendar)
    return sa.true()


def interval_index(column: Any, edges: Sequence[Any], first_index: int = 0) -> Any:
    """Return an expression for the index of the interval that holds the column's value.

    `edges` rise, and the value must lie between the first and the last. The expression is a binary search.
    """
    if len(edges) == 2:
        return sa.literal_column(str(first_index))
    middle = len(edges) // 2
    in_lower_half = interval_index(column, edges[: middle + 1], first_index)
    in_upper_half = interval_index(column, edges[middle:], first_index + middle)
    return sa.case((column < edges[middle], in_lower_half), else_=in_upper_half)


def in_sample(columns: Sequence[Any], share: float) -> Any:
    """Return a condition that holds for a share of the rows, chosen by a hash of these columns."""
    texts: list[Any] = [sa.func.coalesce(sa.cast(column, sa.String), "") for column in columns]
    while len(texts) > 1:
        starts = range(0, len(texts), _COLUMNS_PER_HASH)
        texts = [_md5(texts[start : start + _COLUMNS_PER_HASH]) for start in starts]
    threshold = int(share * 16**_HASH_DIGITS)
    return _md5(texts) < f"{threshold:0{_HASH_DIGITS}x}"


def _clamp_to_dated(moment: int) -> int:
    return min(max(moment, _DATED_SECONDS.start), _DATED_SECONDS.end)


def _within_as_times(column: Any, example: date, span: Span, calendar: Calendar) -> Any:
    # A bound in the repeated hour of autumn is ambiguous as a wall-clock time, so it is moved out of that hour.
    start = span.start - LONGEST_CLOCK_CHANGE if calendar.repeated(span.start) else span.start
    end = span.end + LONGEST_CLOCK_CHANGE if calendar.repeated(span.end) else span.end
    in_span = sa.and_(column >= boundary(example, start, calendar), column < boundary(example, end, calendar))
    return sa.or_(in_span, column.is_(None))


def _within_as_text(column: Any, span: Span, calendar: Calendar) -> Any:
    # Only dates can be compared, and with a day to spare, because offsets and separators may differ from row to row.
    first_day = calendar.local(span.start - DAY).date().isoformat()
    end_day = calendar.local(span.end + 2 * DAY).date().isoformat()
    in_span = sa.and_(column >= sa.literal(first_day), column < sa.literal(end_day))
    is_not_iso = column.not_like("____-__-__%")
    return sa.or_(in_span, column.is_(None), is_not_iso, column < "1900-", column >= "2200-")


def _within_as_numbers(column: Any, example: float, span: Span, calendar: Calendar) -> Any:
    if date_numbers.YYYYMMDD.start <= example < date_numbers.YYYYMMDD.stop:
        first_day = int(calendar.local(span.start).strftime("%Y%m%d"))
        end_day = int(calendar.local(span.end + 2 * DAY).strftime("%Y%m%d"))
        return _in_range_or_other_unit(column, range(first_day, end_day), date_numbers.YYYYMMDD)
    for per_second, unit_range in _EPOCH_RANGES.items():
        if unit_range.start <= example < unit_range.stop:
            return _in_range_or_other_unit(column, range(span.start * per_second, span.end * per_second), unit_range)
    return sa.true()


def _in_range_or_other_unit(column: Any, wanted: range, unit_range: range) -> Any:
    def literal(number: int) -> Any:
        return sa.literal(number, sa.BigInteger)

    in_span = sa.and_(column >= literal(wanted.start), column < literal(wanted.stop))
    return sa.or_(in_span, column.is_(None), column < literal(unit_range.start), column >= literal(unit_range.stop))


def _md5(texts: list[Any]) -> Any:
    joined = texts[0]
    for text in texts[1:]:
        joined = joined.concat("|").concat(text)
    return sa.func.md5(joined, type_=sa.String)
