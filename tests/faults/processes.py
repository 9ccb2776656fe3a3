"""The `drift` command in a process of its own, forked from one that has done the imports.

The imports take most of a short command's time, and these tests start about a hundred commands.
"""

import atexit
import multiprocessing
import os
import sys
from uuid import uuid4

from drift_lib.cli import main

# What the commands of these tests import. One that is missing here costs only time.
PRELOADED = [
    __name__,
    "drift_lib.config.loading",
    "drift_lib.delivery.sending",
    "drift_lib.incidents.lifecycle",
    "drift_lib.monitor",
    "drift_lib.layers.prediction",
    "drift_lib.layers.univariate",
    "drift_lib.sources.files",
    "alembic.command",
    "alembic.config",
    "apprise",
    "psycopg",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
]
LONGEST_SECONDS = 300  # A command that takes longer is taken to hang.

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(PRELOADED)


class Command:
    """A running command. `prelude` is Python that sets a fault up in its process."""

    def __init__(self, arguments, folder, environment, prelude):
        self._output = folder / f"output-{uuid4().hex}.txt"
        self._process = _forks.Process(target=_run, args=(arguments, folder, environment, prelude, self._output))
        self._process.start()

    def kill_after(self, seconds):
        """Send SIGKILL, unless the command ends sooner."""
        self._process.join(seconds)
        self._process.kill()
        self._process.join()

    def finish(self):
        """Wait for the exit status and the output. The status is negative if a signal ended the command."""
        self._process.join(LONGEST_SECONDS)
        hangs = self._process.is_alive()
        self.kill_after(0)
        assert not hangs, self._output.read_text()
        return self._process.exitcode, self._output.read_text()


def _run(arguments, folder, environment, prelude, output):
    with output.open("w") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["drift", *arguments]
    exec(prelude, {})
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # A forked process skips them, and one of them closes the warehouse.
