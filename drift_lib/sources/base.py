"""What every source of rows offers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from drift_lib.model import ColumnType, Span

UNDATED = np.iinfo(np.int64).min  # the time of a row whose timestamp is null or unreadable


class Clock(NamedTuple):
    """The column that dates a source's rows, and the zone of its naive values."""

    column: str
    timezone: str = "UTC"


class Batch(NamedTuple):
    data: pa.RecordBatch  # those of the wanted columns that these rows have, under the names that were asked for
    times: np.ndarray  # each row's microseconds since 1970 in UTC, or UNDATED; all 0 if the source has no clock
    names: tuple[str, ...]  # every column that these rows have, read or not
    typed: bool  # False for formats such as CSV, where every value is text, and for rows that mix text into numbers


class Source(Protocol):
    def columns(self) -> dict[str, ColumnType]:
        """Each column and its type. Untyped formats say "text"."""

    def batches(self, columns: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        """The rows of a span, and any undated rows that are met on the way, in batches of bounded size."""

    def true_rows(self, windows: Sequence[Span]) -> list[int] | None:
        """How many rows each window has in all, if `batches` gives only a sample of them."""

    def stamps(self, windows: Sequence[Span]) -> list[str | None]:
        """For each window, a text that changes when its rows may have; None where the source cannot tell."""
