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
    from drift_lib.config.loading import examine, line_of
    from drift_lib.delivery import channels
    from drift_lib.pipeline import checking
    from drift_lib.pipeline.check_report import Report
    from drift_lib.policy.policy import Policy, Records
    from drift_lib.setup.suspects import misplaced_columns
    from drift_lib.warehouse.connection import NoWarehouse, Warehouse

    document, key_problems, mended = examine(monitor)
    config = mended.config
    damaged = mended.damaged
    stored = Report()
    pending = checking.Pending([])
    if not key_problems:  # else what is left of the file would look like an edit
        with stored.trying("name"):
            try:
                pending = checking.pending_edits(config, Warehouse(create=False))
            except NoWarehouse:
                pending.notes.append("There is no warehouse yet. The first run makes one, and fits a reference.")
    report = checking.check(config, pending.fits_reference, damaged)
    if not report.has_problem_in("source") and damaged.isdisjoint({"source", "engine", "model", "labels"}):
        with report.noting("So no feature was compared with the label."):
            for warning in misplaced_columns(config):
                report.warn(warning)
    report.problems += stored.problems
    report.notes += pending.notes
    for problem in channels.check(Policy(config, Records()), notify and not key_problems, str(monitor)):
        report.problems.append((("notify",), problem))

    for note in report.notes:
        say(note)
    problems = [*key_problems, *sorted((line_of(document, place), message) for place, message in report.problems)]
    if problems:
        by_line = sorted(dict.fromkeys(problems), key=lambda problem: problem[0])
        raise UserError("\n".join(safe(f"{monitor}:{line}: {message}") for line, message in by_line))
    warnings = "the warning" if report.warnings == 1 else f"the {report.warnings} warnings"
    verdict = f"{monitor} can run, but read {warnings} above." if report.warnings else f"{monitor} is in order."
    say(verdict + (" Each channel took a test message." if notify and config.notify else ""))
