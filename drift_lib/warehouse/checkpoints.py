"""The judge's state after some windows, which keeps the cost of a run the same however long the history is.

Checkpoints are only a short cut: without them the fold starts at the first window and comes to the same findings.
The exception is the one that stands in for windows that were pruned.
"""

from typing import Any, NamedTuple

import sqlalchemy as sa

from drift_lib.judge.judge import State
from drift_lib.packing import unpack
from drift_lib.series import Layer
from drift_lib.warehouse.connection import upsert
from drift_lib.warehouse.tables import checkpoints

window_start = checkpoints.c.window_start


class Checkpoint(NamedTuple):
    window: int
    state: State


def last_before(connection: sa.Connection, monitor: int, layer: Layer, window: int) -> Checkpoint | None:
    query = checkpoints.select().filter_by(monitor_id=monitor, layer=layer).where(window_start < window)
    row = connection.execute(query.order_by(window_start.desc()).limit(1)).first()
    return None if row is None else Checkpoint(row.window_start, unpack(row.state))


def save(connection: sa.Connection, monitor: int, layer: Layer, window: int, state: bytes) -> None:
    upsert(connection, checkpoints, [{"monitor_id": monitor, "layer": layer, "window_start": window, "state": state}])


def delete(connection: sa.Connection, monitor: int, layer: Layer, *conditions: Any) -> None:
    connection.execute(checkpoints.delete().filter_by(monitor_id=monitor, layer=layer).where(*conditions))


def thin_out(connection: sa.Connection, monitor: int, layer: Layer, horizon: int, pruned_until: int | None) -> None:
    """No run restates a window before the horizon, so of the checkpoints up to it only the last is of use."""
    query = (
        sa.select(sa.func.max(window_start)).filter_by(monitor_id=monitor, layer=layer).where(window_start <= horizon)
    )
    if (last := connection.scalar(query)) is not None:
        not_pruned = sa.true() if pruned_until is None else window_start >= pruned_until
        delete(connection, monitor, layer, window_start < last, not_pruned)
