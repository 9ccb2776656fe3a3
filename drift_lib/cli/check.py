"""`drift check`."""

from typing import Annotated

import typer

from drift_lib.cli.terminal import MonitorFile, safe, say
from drift_lib.errors import UserError


def check(
    monitor: MonitorFile,
    notify: Annotated[bool, typer.Option("--notify", help="Also send a test message to each channel.")] = False,
) -> None:
    """Try a monitor's file, sources and channels, list every problem, and tell what an edit will refit.

    Example: drift check fraud.yaml --notify
    """
    from drift_lib.config import load
    from drift_lib.config.document import read_document
    from drift_lib.config.loading import line_of
    from drift_lib.delivery import channels
    from drift_lib.pipeline import checking
    from drift_lib.policy.policy import Policy, Records
    from drift_lib.warehouse.connection import NoWarehouse, Warehouse

    config = load(monitor)
    stored = checking.Report()
    pending = checking.Pending([])
    with stored.trying("name"):
        try:
            pending = checking.pending_edits(config, Warehouse(create=False))
        except NoWarehouse:
            pending = checking.Pending(["There is no warehouse yet. The first run makes one, and fits a reference."])
    report = checking.check(config, pending.fits_reference)
    report.problems += stored.problems
    report.notes += pending.notes
    for problem in channels.check(Policy(config, Records()), notify, str(monitor)):
        report.problems.append((("notify",), problem))
    for note in report.notes:
        say(note)
    if report.problems:
        document = read_document(monitor.read_text("utf-8-sig"))
        lines = sorted((line_of(document, place), message) for place, message in report.problems)
        raise UserError("\n".join(safe(f"{monitor}:{line}: {message}") for line, message in lines))
    say(f"{monitor} is in order." + (" Each channel took a test message." if notify and config.notify else ""))
