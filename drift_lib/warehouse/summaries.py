"""Small questions about stored verdicts."""

import sqlalchemy as sa

from drift_lib.model import STATUSES, Layer, Status
from drift_lib.warehouse.tables import layers, pages

RAISED: tuple[Status, ...] = ("warning", "error", "critical")


def statuses(connection: sa.Connection, monitor: int, first: int, last: int) -> dict[int, Status]:
    """Of each judged window from `first` to `last`, in order."""
    start = layers.c.window_start
    query = sa.select(start, sa.func.max(layers.c.severity)).filter_by(monitor_id=monitor)
    query = query.where(start.between(first, last), layers.c.severity.is_not(None)).group_by(start).order_by(start)
    return {window: STATUSES[severity] for window, severity in connection.execute(query)}


def pages_between(
    connection: sa.Connection, monitor: int, first: int, last: int
) -> list[tuple[int, Layer, str, str | None]]:
    columns = [pages.c.window_start, pages.c.layer, pages.c.subject, pages.c.segment]
    query = sa.select(*columns).filter_by(monitor_id=monitor).where(pages.c.window_start.between(first, last))
    return [(*row[:3], row.segment or None) for row in connection.execute(query.order_by(*columns))]  # type: ignore[misc]
