"""Redacting each monitor again after a migration, since an older release may have kept more of the values."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from drift_lib.column_names import normal_name
from drift_lib.profile import personal_columns
from drift_lib.render.renderer import Renderer
from drift_lib.warehouse import monitors, references, scrubbing, tables


def redact_again(connection: sa.Connection) -> None:
    """The tables must be as the running code expects. Any other name is left for the monitor's next run to check."""
    for monitor in connection.execute(tables.monitors.select()).all():
        names = set(map(normal_name, monitor.settings.get("redact", ())))
        known = names and names & (_redactable_columns(connection, monitor) | set(monitor.redacted))
        personal = {*monitor.personal, *map(normal_name, _personal_columns(connection, monitor.id))}
        redaction = replace(monitors.redaction_for(monitor, known), everything=False).with_personal(personal)
        scrubbing.scrub(connection, monitor.id, Renderer(monitors.calendar_of(monitor.settings), redaction))
        monitors.update(connection, monitor.id, redacted=sorted(redaction.columns), personal=sorted(personal))


def _personal_columns(connection: sa.Connection, monitor: int) -> Iterator[str]:
    for version in references.versions(connection, monitor):
        yield from personal_columns.in_reference(references.load(connection, monitor, version))


def _redactable_columns(connection: sa.Connection, monitor: sa.Row[Any]) -> set[str]:
    """All that the warehouse knows of, but for those whose values name the references of model versions."""
    columns = {monitor.settings["labels"]["column"]} if "labels" in monitor.settings else set()
    in_references = references.known_columns(connection, monitor.id)
    columns |= in_references.names
    return set(map(normal_name, columns - set(in_references.version_columns)))
