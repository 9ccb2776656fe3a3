"""Rows that must be joined or regrouped go through DuckDB, which spills them to disk."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from drift_lib import values

MEGABYTES = 220  # to begin with
MOST_MEGABYTES = 4000


class Spool:
    """Tables and columns have names that the code chose: a user's text never enters the SQL."""

    def __init__(self, connection: Any) -> None:
        self._connection, self._megabytes = connection, MEGABYTES

    def load(self, table: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        self._connection.from_arrow(schema.empty_table()).create(table)
        for batch in batches:
            self._patiently(partial(self._connection.from_arrow(pa.Table.from_batches([batch])).insert_into, table))

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return list(self._patiently(lambda: self._connection.execute(query).fetchall()))

    def windows(self, query: str) -> Iterator[tuple[int, pa.Table]]:
        """The rows of a query that is ordered by its column `place`, one window at a time."""
        self.rows(f"CREATE OR REPLACE TABLE ordered AS {query}")  # which, unlike a stream, can be tried again

        def pieces() -> Iterator[tuple[int, pa.RecordBatch]]:
            for batch in pa.RecordBatchReader.from_stream(self._connection.table("ordered")):
                found, starts, sizes = np.unique(
                    values.to_numpy(batch["place"], np.int64), return_index=True, return_counts=True
                )
                yield from ((int(p), batch.slice(s, n)) for p, s, n in zip(found, starts, sizes, strict=True))

        for place, group in groupby(pieces(), lambda piece: piece[0]):
            yield place, pa.Table.from_batches([batch for _, batch in group])

    def _patiently(self, statement: Callable[[], Any]) -> Any:
        """Even when it spills, DuckDB needs some memory, and how much depends on the rows' width and on its threads."""
        from duckdb import OutOfMemoryException

        while True:
            try:
                return statement()
            except OutOfMemoryException:
                if self._megabytes >= MOST_MEGABYTES:
                    raise
                self._megabytes += self._megabytes // 2
                self._connection.execute(f"SET memory_limit = '{self._megabytes}MB'")


@contextmanager
def spool() -> Iterator[Spool]:
    import duckdb

    with tempfile.TemporaryDirectory(prefix="drift-") as folder:
        settings: dict[str, Any] = {
            "memory_limit": f"{MEGABYTES}MB",
            "temp_directory": folder,
            "threads": 2,  # each needs a part of the memory
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield Spool(connection)
