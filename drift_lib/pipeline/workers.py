"""Judging the layers of a long backfill side by side. A fold is Python's own work, so it takes processes.

They only read. Their caller holds the monitor's lock meanwhile, so the evidence cannot change, and it writes what
they found in its own transaction. The pool is loky's, since the standard library's runs a user's script again in
each worker, or else forks a process that has threads.
"""

import logging
import pickle
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing import current_process
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from drift_lib import parallel
from drift_lib.config import MonitorConfig
from drift_lib.job import Job
from drift_lib.pipeline import folding
from drift_lib.pipeline.judging import Fold
from drift_lib.series import Layer
from drift_lib.warehouse import Warehouse, evidence

LEAST_WINDOWS = 1000  # with fewer, starting a process costs about as much as it saves
IDLE_SECONDS = 10  # after which a worker ends by itself, even if its caller was killed
MOST_FINDINGS = "univariate"  # the layer that the caller judges itself, if it is among them
# With a safe path, a file in the user's folder cannot stand in for a module that a worker imports as it starts.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"}
log = logging.getLogger(__name__)


@contextmanager
def started(job: Job, connection: sa.Connection, layers: Sequence[Layer]) -> Iterator[dict[Layer, Fold]]:
    """The folds of those layers that are worth a process. Their evidence must have been committed."""
    waiting = {
        layer: evidence.layer_windows(connection, job.monitor, layer, state=evidence.MEASURED) for layer in layers
    }
    long = sorted(
        (layer for layer in layers if len(waiting[layer]) >= LEAST_WINDOWS), key=lambda layer: layer != MOST_FINDINGS
    )
    if len(long) < 2 or parallel.WORKERS < 2 or current_process().daemon:  # which may not have children
        yield {}
        return
    from loky import ProcessPoolExecutor

    url = job.warehouse.engine.url.render_as_string(hide_password=False)

    def steps(
        layer: Layer, work: "Future[int]", file: Path, connection: sa.Connection, first: int
    ) -> Iterator[folding.Step]:
        if work.exception():  # it is done again here, where its error can be reported
            yield from folding.fold(job, connection, layer, first)
            return
        with file.open("rb") as written:
            yield from (pickle.load(written) for _ in range(work.result()))

    with TemporaryDirectory(prefix="drift-") as folder, ExitStack() as stack:
        folds: dict[Layer, Fold] = {}
        try:
            pool = ProcessPoolExecutor(len(long) - 1, timeout=IDLE_SECONDS, env=_ENVIRONMENT)
            stack.callback(pool.shutdown, kill_workers=True)
            for layer in long[1:]:
                file = Path(folder, layer)
                work = pool.submit(_fold, job.config, url, layer, waiting[layer][0], file)
                folds[layer] = partial(steps, layer, work, file)
        except (BrokenExecutor, NotImplementedError, OSError) as error:  # such as on a system with no semaphores
            log.info("A worker could not start (%s), so this process judges its layer.", type(error).__name__)
        yield folds


def _fold(config: MonitorConfig, url: str, layer: Layer, first: int, file: Path) -> int:
    """Writes the steps to a file, so that memory does not follow their number, and tells how many there are."""
    job = Job(config, Warehouse(url, create=False))
    count = 0
    with job.warehouse.reading() as connection, file.open("wb") as written:
        for step in folding.fold(job, connection, layer, first):
            pickle.dump(step, written)
            count += 1
    return count
