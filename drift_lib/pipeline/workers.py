"""Judging the layers of a long backfill side by side. A fold is Python's own work, so it takes processes.

They only read. Their caller holds the monitor's lock meanwhile, so the evidence cannot change, and it writes what
they found in its own transaction.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import sqlalchemy as sa

from drift_lib import parallel
from drift_lib.model import Layer
from drift_lib.pipeline import judging
from drift_lib.pipeline.job import Job
from drift_lib.warehouse import Warehouse, evidence

LEAST_WINDOWS = 1000  # with fewer, starting a process costs about as much as it saves


@contextmanager
def started(
    job: Job, connection: sa.Connection, layers: Sequence[Layer]
) -> Iterator[dict[Layer, Iterator[judging.Step]]]:
    """The folds of those layers that are worth a process. Their evidence must have been committed."""
    waiting = {
        layer: evidence.layer_windows(connection, job.monitor, layer, state=evidence.MEASURED) for layer in layers
    }
    long = [layer for layer in layers if len(waiting[layer]) >= LEAST_WINDOWS and parallel.WORKERS > 1]
    # The caller keeps one: that with the most findings to write.
    long.sort(key=lambda layer: layer != "univariate")
    with ExitStack() as stack:
        yield {layer: _start(stack, job, connection, layer, waiting[layer][0]) for layer in long[1:]}


def _start(stack: ExitStack, job: Job, connection: sa.Connection, layer: Layer, first: int) -> Iterator[judging.Step]:
    task, output = (stack.enter_context(TemporaryFile()) for _ in range(2))  # noqa: SIM115
    pickle.dump((job.config, job.warehouse.engine.url.render_as_string(hide_password=False), layer, first), task)
    task.seek(0)
    path = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    environment = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
    process = stack.enter_context(
        subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=task, stdout=output, env=environment)
    )
    stack.callback(process.kill)

    def steps() -> Iterator[judging.Step]:
        # One that failed is done again here, where its error can be reported.
        yield from judging.fold(job, connection, layer, first) if process.wait() else _read(output)

    return steps()


def _read(file: IO[bytes]) -> Iterator[judging.Step]:
    file.seek(0)
    with suppress(EOFError):
        while True:
            yield pickle.load(file)


def _work() -> None:
    config, url, layer, first = pickle.load(sys.stdin.buffer)
    job = Job(config, Warehouse(url, create=False))
    with job.warehouse.reading() as connection:
        for step in judging.fold(job, connection, layer, first):
            pickle.dump(step, sys.stdout.buffer)


if __name__ == "__main__":
    _work()
