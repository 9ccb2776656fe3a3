"""The spool's counterpart in Spark: tables of converted rows, for the same SQL."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, groupby
from typing import Any
from uuid import uuid4

import pyarrow as pa

from drift_lib.spark import tasks
from drift_lib.spark.session import unless_serverless
from drift_lib.spool import spool

Windows = Iterator[tuple[int, pa.Table]]


class Store:
    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._tables: list[str] = []

    def load(self, table: str, frame: Any, reused: bool) -> None:
        """A table that is `reused` is kept in the executors, so that its source is read once."""
        self._spark = frame.sparkSession
        view = f"drift_{uuid4().hex}"
        if reused:
            with unless_serverless():
                self._cleanup.callback(frame.persist().unpersist)
        frame.createTempView(view)
        self._cleanup.callback(self._spark.catalog.dropTempView, view)
        self._tables.append(f"{table} AS (SELECT * FROM {view})")

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self._sql(query).collect()]

    def apply(self, query: str, runs: Sequence[range], work: Callable[[Windows, range], Iterable[Any]]) -> list[Any]:
        """What `work` yields for each run of windows that has rows, in order. One executor gets a run's windows."""
        from pyspark.sql import functions

        run_of = {index: run for run in runs for index in run}

        def each_run(batches: tasks.Batches) -> Iterator[Any]:
            if (first := next(batches, None)) is None:
                return
            with spool() as local:
                local.load("rows", first.schema, chain([first], batches))
                in_order = local.windows("SELECT * FROM rows ORDER BY window_index")
                for run, windows in groupby(in_order, lambda window: run_of[window[0]]):
                    yield from ((run.start, place, each) for place, each in enumerate(work(windows, run)))

        # The start of each window's run, as one text, since a year of hours would make as many calls to the JVM.
        starts = ",".join(str(run_of[index].start if index in run_of else -1) for index in range(runs[-1].stop))
        run_start = functions.split(functions.lit(starts), ",")[functions.col("window_index").cast("int")]
        results = tasks.collected(self._sql(query).repartition(run_start), each_run)
        return [each for _, _, each in sorted(results, key=lambda result: result[:2])]

    def _sql(self, query: str) -> Any:
        return self._spark.sql(f"WITH {', '.join(self._tables)} {query}")


@contextmanager
def store() -> Iterator[Store]:
    with ExitStack() as cleanup:
        yield Store(cleanup)
