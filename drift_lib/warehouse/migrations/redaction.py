"""Applying each monitor's `redact` again after a migration, since an older release may have kept more of the values."""

from typing import Any

import sqlalchemy as sa

from drift_lib.column_names import normal_name
from drift_lib.redaction import Redaction
from drift_lib.render.renderer import Renderer
from drift_lib.warehouse import monitors, references, scrubbing, tables


def redact_again(connection: sa.Connection) -> None:
    """The tables must be as the running code expects. Any other name is left for the monitor's next run to check."""
    for monitor in connection.execute(tables.monitors.select()).all():
        if names := set(map(normal_name, monitor.settings.get("redact", ()))):
            known = names & (_redactable_columns(connection, monitor) | set(monitor.redacted))
            redaction = Redaction.of(known, monitor.redaction_key)
            scrubbing.scrub(connection, monitor.id, Renderer(monitors.calendar_of(monitor.settings), redaction))
            monitors.update(connection, monitor.id, redacted=sorted(known))


def _redactable_columns(connection: sa.Connection, monitor: sa.Row[Any]) -> set[str]:
    """All that the warehouse knows of, but for those whose values name the references of model versions."""
    columns = {monitor.settings["labels"]["column"]} if "labels" in monitor.settings else set()
    in_references = references.known_columns(connection, monitor.id)
    columns |= in_references.names
    return set(map(normal_name, columns - set(in_references.version_columns)))
