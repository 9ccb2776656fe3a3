"""What every source of rows offers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from drift_lib.model import ColumnType, Span

UNDATED = np.iinfo(np.int64).min  # the time of a row whose timestamp is null or unreadable

# A row's time is in microseconds, whereas the bounds of a window are in seconds.
MICROS_PER_SECOND = 1_000_000
MICROS_PER_DAY = 86_400 * MICROS_PER_SECOND


class Clock(NamedTuple):
    """The timestamp column of a source, and the time zone of its values that name none."""

    column: str
    timezone: str = "UTC"


class Batch(NamedTuple):
    """Some rows of a source, with their times."""

    data: pa.RecordBatch  # the requested columns that these rows have, under the names that were requested
    times: np.ndarray  # each row's microseconds since 1970 in UTC, or UNDATED; all 0 if the source has no clock
    names: tuple[str, ...]  # every column that these rows have, read or not
    typed: bool  # False for formats such as CSV, where every value is text, and for rows that mix text into numbers


class Source(Protocol):
    def columns(self) -> dict[str, ColumnType]:
        """Return each column's name and type. In a format without types, such as CSV, every type is "text"."""

    def nested_fields(self, span: Span | None) -> dict[str, ColumnType]:
        """Return the fields of nested columns in a sample of a span's rows. `columns` has those of the first rows."""

    def batches(self, columns: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        """Yield the rows of a span, and any undated rows that are read along with them, in batches of bounded size."""

    def true_rows(self, windows: Sequence[Span]) -> list[int] | None:
        """Return each window's row count before sampling, or None if the source is not sampled."""

    def stamps(self, windows: Sequence[Span]) -> list[str | None]:
        """Return a fingerprint for each window that changes when its rows may have changed.

        The fingerprint is None if the source has no way to tell.
        """
