"""The `drift` command. Its modules import heavy libraries only inside a command, so that `--help` answers at once."""

import atexit
import gc
import logging
import os
import sys

import typer

from drift_lib.cli import check, compare, demo, history, init, oncall, replay, run, upkeep, web
from drift_lib.errors import DriftError, UserError

app = typer.Typer(
    help="Watch ML models in production. Start with `drift compare a.csv b.csv`, or with `drift init DATA`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    compare.compare,
    init.init,
    check.check,
    replay.replay,
    *run.COMMANDS,
    *oncall.COMMANDS,
    *history.COMMANDS,
    *upkeep.COMMANDS,
    *web.COMMANDS,
    *demo.COMMANDS,
):
    app.command()(command)


def main() -> None:
    # The work is spread over threads already, and a second pool for small matrices only gets in their way.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # so that NumPy reuses what Arrow has freed
    # Imports make most of the objects, and none of the garbage. Searching them for it takes a tenth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    (stderr := logging.StreamHandler()).setLevel(logging.WARNING)  # some libraries lower their own loggers' levels
    logging.basicConfig(format="%(message)s", handlers=[stderr])
    try:
        app()
    except DriftError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)
