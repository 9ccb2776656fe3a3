"""`drift forget`, `retire` and `move`."""

from pathlib import Path
from typing import Annotated

import typer

from drift_lib.cli.terminal import By, MonitorFile, Why, opened, say
from drift_lib.errors import UserError
from drift_lib.render import wording


def forget(
    monitor: MonitorFile,
    first: Annotated[str, typer.Option("--from", metavar="DATE", help="The first window to forget.")],
    last: Annotated[str, typer.Option("--to", metavar="DATE", help="The last one, inclusive.")],
    by: By = None,
    why: Why = None,
) -> None:
    """Make all as if some windows had never run. The audit trail records it.

    Example: drift forget fraud.yaml --from 2026-03-01 --to 2026-03-01 --why "mistyped the year"
    """
    with opened(monitor) as opening:
        forgotten = opening.forget(first, last, by, why)
    say(f"Forgot {wording.counted(len(forgotten), 'window')}, from {forgotten[0]} to {forgotten[-1]}.")


def retire(
    monitor: Annotated[str, typer.Argument(metavar="MONITOR", help="The monitor's file, or its name.")],
    by: By = None,
    why: Why = None,
) -> None:
    """Expect no more runs of a monitor, and resolve its incidents. Its history stays readable.

    Example: drift retire fraud_v1 --why "replaced by fraud_v2"
    """
    from drift_lib.config import load
    from drift_lib.pipeline import retiring
    from drift_lib.warehouse import Warehouse

    try:
        load(monitor)
    except UserError:  # It is a name, or the path of a file that is gone or broken.
        retired = retiring.retire(Warehouse(create=False), monitor, None, by, why)
    else:
        with opened(Path(monitor)) as opening:
            retired = opening.retire(by, why)
    say(f"{retired.name} is retired. If a run judges new rows of it after all, it is watched again.")
    if retired.incidents:
        say(f"Resolved {wording.counted(len(retired.incidents), 'incident')}.")
    if retired.untold:
        say(f"There is no address for {wording.listed(retired.untold)} any more, so close its alerts there by hand.")


def move(monitor: MonitorFile, by: By = None, why: Why = None) -> None:
    """Say that this file is the monitor that has run under its name from another path.

    Example: drift move monitors/fraud.yaml
    """
    with opened(monitor) as opening:
        opening.move(by, why)
    say(f"The monitor {opening.config.name} is now {opening.config.file}.")


COMMANDS = (forget, retire, move)
