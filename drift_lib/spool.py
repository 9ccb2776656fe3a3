"""A temporary DuckDB database for joining and regrouping rows. It spills to disk when they do not fit in memory."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from drift_lib import values

MEGABYTES = 220  # DuckDB's memory limit starts here. It is low so that DuckDB spills early and the process stays small.
MOST_MEGABYTES = 4000  # Once the limit has reached this, running out of memory is an error.
_THREADS = 2  # There are few, because each thread needs its own part of the memory limit.


class Spool:
    """An open temporary database. Callers must make up the table and column names: no user's text may enter the SQL."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._megabytes = MEGABYTES

    def load(self, table: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        """Create a table and fill it with the batches."""
        self._connection.from_arrow(schema.empty_table()).create(table)
        for batch in batches:
            relation = self._connection.from_arrow(pa.Table.from_batches([batch]))
            self._retry_with_more_memory(partial(relation.insert_into, table))

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        """Run a statement and return all of its rows."""
        return list(self._retry_with_more_memory(lambda: self._connection.execute(query).fetchall()))

    def windows(self, query: str) -> Iterator[tuple[int, pa.Table]]:
        """Yield a query's result one window at a time, as the window's index and its rows.

        The query must have the window's index in a column called `window_index`, and must be ordered by that column.
        """
        # The result goes to a table first, because a stream that runs out of memory halfway cannot be retried.
        self.rows(f"CREATE OR REPLACE TABLE ordered AS {query}")
        batches = pa.RecordBatchReader.from_stream(self._connection.table("ordered"))
        for window_index, slices in groupby(_split_by_window(batches), key=lambda pair: pair[0]):
            yield window_index, pa.Table.from_batches([batch for _, batch in slices])

    def _retry_with_more_memory(self, statement: Callable[[], Any]) -> Any:
        """Run a statement, and raise the memory limit by half each time that it runs out.

        DuckDB needs some memory even when it spills. How much depends on the width of the rows and on its threads.
        """
        from duckdb import OutOfMemoryException

        while True:
            try:
                return statement()
            except OutOfMemoryException:
                if self._megabytes >= MOST_MEGABYTES:
                    raise
                self._megabytes += self._megabytes // 2
                self._connection.execute(f"SET memory_limit = '{self._megabytes}MB'")


def _split_by_window(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Cut ordered batches into slices that each lie in one window, and yield each after its window's index."""
    for batch in batches:
        window_of_row = values.to_numpy(batch["window_index"], np.int64)
        window_indices, starts, sizes = np.unique(window_of_row, return_index=True, return_counts=True)
        for window_index, start, size in zip(window_indices, starts, sizes, strict=True):
            yield int(window_index), batch.slice(start, size)


@contextmanager
def spool() -> Iterator[Spool]:
    """Open a temporary database, and delete it and its files on leaving the block."""
    import duckdb

    with tempfile.TemporaryDirectory(prefix="drift-") as folder:
        settings: dict[str, Any] = {
            "memory_limit": f"{MEGABYTES}MB",
            "temp_directory": folder,
            "threads": _THREADS,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield Spool(connection)
