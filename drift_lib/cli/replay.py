"""`drift replay`."""

import json
from typing import Annotated

import typer

from drift_lib.cli.terminal import First, Last, MonitorFile, opened


def replay(
    monitor: MonitorFile,
    first: First = None,
    last: Last = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show the messages that live runs would have sent. Sends nothing, and leaves the warehouse as it is.

    Example: drift replay fraud.yaml --from 2025-04-01
    """
    with opened(monitor) as opening:
        played = opening.replay(first, last)
    if as_json:
        typer.echo(json.dumps(played.to_dict(), indent=1))
        return
