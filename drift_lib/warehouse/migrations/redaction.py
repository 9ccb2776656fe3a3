"""Applying each monitor's `redact` again after a migration, since an older release may have kept more of the values."""

import sqlalchemy as sa

from drift_lib.column_names import normal_name
from drift_lib.redaction import Redaction
from drift_lib.render.renderer import Renderer
from drift_lib.warehouse import monitors, references, scrubbing, tables


def redact_again(connection: sa.Connection) -> None:
    """The tables must be as the running code expects. A monitor's next run checks the names, and refuses wrong ones."""
    for monitor in connection.execute(tables.monitors.select()).all():
        if names := set(map(normal_name, monitor.settings.get("redact", ()))):
            redaction = Redaction.of(names - _version_columns(connection, monitor.id), monitor.redaction_key)
            scrubbing.scrub(connection, monitor.id, Renderer(monitors.calendar_of(monitor.settings), redaction))


def _version_columns(connection: sa.Connection, monitor: int) -> set[str]:
    """Those cannot be redacted, since references are found by their values."""
    layouts = (references.load(connection, monitor, each).layout for each in references.versions(connection, monitor))
    return {normal_name(layout.version_column) for layout in layouts if layout.version_column}
