"""Stored findings and pages, and the record of those that were restated."""

import json
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from drift_lib.model import STATUSES, Finding, Layer, Trouble, Verdict
from drift_lib.warehouse.connection import insert_many
from drift_lib.warehouse.evidence import JUDGED, STALE, layer_windows, pages_of
from drift_lib.warehouse.summaries import RAISED
from drift_lib.warehouse.tables import layers, pages, results, series, verdict_changes
from drift_lib.windows import now

RAN_AGAIN = "the window ran again"  # the reason for a change
_ABOUT = ("subject", "segment", "baseline", "metric", "unit")  # the first fields of a Finding


class VerdictWriter:
    """Replaces one layer's results, some consecutive windows at a time."""

    def __init__(self, connection: sa.Connection, monitor: int, layer: Layer) -> None:
        self._connection, self._monitor, self._layer = connection, monitor, layer
        self._series = self._known_series()

    def write(self, verdicts: Sequence[Verdict], remeasured: Collection[int]) -> list[Trouble]:
        """Returns the pages that were not stored before."""
        connection, key = self._connection, (self._monitor, self._layer)
        self._add_series({finding[:5] for verdict in verdicts for finding in verdict.findings})
        rows = [
            (*key, verdict.window, self._series[each[:5]], *each[5:-1], each.detail and json.dumps(each.detail))
            for verdict in verdicts
            for each in verdict.findings
        ]
        self._record_changes(verdicts, rows, remeasured)
        connection.execute(results.delete().where(self._within(results, verdicts)))
        insert_many(connection, results, rows)

        old = connection.execute(pages.delete().where(self._within(pages, verdicts)).returning(*list(pages.c)[2:5]))
        before = {tuple(row) for row in old}
        paged = {(each.paged, each.subject, each.segment or ""): each for v in verdicts for each in v.pages}
        insert_many(connection, pages, [(*key, *page, each.since) for page, each in paged.items()])

        update = layers.update().filter_by(monitor_id=key[0], layer=key[1], window_start=sa.bindparam("start"))
        connection.execute(
            update.values(state=sa.case((layers.c.state == STALE, STALE), else_=JUDGED)),
            [{"start": v.window, "severity": STATUSES.index(v.status), "troubles": v.troubles} for v in verdicts],
        )
        return [each for page, each in paged.items() if page not in before]

    def _record_changes(self, verdicts: Sequence[Verdict], rows: list[Any], remeasured: Collection[int]) -> None:
        query = sa.select(results.c.window_start, results.c.series_id, results.c.value, results.c.status)
        old = {row[:2]: row[2:] for row in self._connection.execute(query.where(self._within(results, verdicts)))}
        judged = {window for window, _ in old}
        new = {row[2:4]: row[4:6] for row in rows if row[2] in judged}
        changes = []
        for window, place in sorted(old.keys() | new.keys()):
            (was, before), (value, after) = (side.get((window, place), (None, None)) for side in (old, new))
            if before != after and (before in RAISED or after in RAISED):
                own = "labels arrived or the window ran again" if self._layer == "performance" else RAN_AGAIN
                changes.append(
                    {"window_start": window, "series_id": place, "old_status": before, "new_status": after}
                    | {"old_value": was, "new_value": value, "monitor_id": self._monitor, "changed_at": now()}
                    | {"reason": own if window in remeasured else "an earlier window changed"}
                )
        if changes:
            self._connection.execute(verdict_changes.insert(), changes)

    def _within(self, table: sa.Table, verdicts: Sequence[Verdict]) -> Any:
        mine = (table.c.monitor_id == self._monitor) & (table.c.layer == self._layer)
        return mine & table.c.window_start.between(verdicts[0].window, verdicts[-1].window)

    def _known_series(self) -> dict[tuple[Any, ...], int]:
        query = sa.select(series.c.id, *(series.c[name] for name in _ABOUT))
        found = self._connection.execute(query.filter_by(monitor_id=self._monitor, layer=self._layer))
        return {_about(row): row.id for row in found}

    def _add_series(self, wanted: set[tuple[Any, ...]]) -> None:
        new = sorted([text or "" for text in about] for about in wanted - self._series.keys())
        if new:
            mine = {"monitor_id": self._monitor, "layer": self._layer}
            self._connection.execute(series.insert(), [mine | dict(zip(_ABOUT, each, strict=True)) for each in new])
            self._series = self._known_series()


def forget(connection: sa.Connection, monitor: int, layer: Layer, starts: Sequence[int]) -> None:
    """Drop the results of a layer that a monitor no longer has, in windows that have run again."""
    stored = layer_windows(connection, monitor, layer, layers.c.window_start.between(min(starts), max(starts)))
    for some in pages_of(sorted(set(stored) & set(starts))):
        for table in (results, pages, layers):
            mine = table.delete().filter_by(monitor_id=monitor, layer=layer)
            connection.execute(mine.where(table.c.window_start.in_(some)))


def findings(
    connection: sa.Connection, monitor: int, layer: Layer, first: int, last: int, *conditions: Any
) -> list[tuple[int, Finding]]:
    """A layer's findings from one window to another, each with its window. Conditions are on `results` and `series`."""
    query = (
        sa.select(results.c.window_start, *(series.c[name] for name in _ABOUT), *list(results.c)[4:])
        .join_from(results, series, series.c.id == results.c.series_id)
        .where(results.c.monitor_id == monitor, results.c.layer == layer, results.c.window_start.between(first, last))
        .where(*conditions)
        .order_by(results.c.window_start, results.c.series_id)
    )
    return [(row[0], Finding(*_about(row), *row[6:])) for row in connection.execute(query)]


def latest_troubles(connection: sa.Connection, monitor: int, layer: Layer) -> tuple[int, list[Trouble]] | None:
    """The last window that a layer has a verdict on, and what was in trouble then."""
    query = sa.select(layers.c.window_start, layers.c.troubles).filter_by(monitor_id=monitor, layer=layer)
    query = query.where(layers.c.severity.is_not(None)).order_by(layers.c.window_start.desc()).limit(1)
    row = connection.execute(query).first()
    return None if row is None else (row.window_start, [Trouble(*each) for each in row.troubles or ()])


def _about(row: sa.Row[Any]) -> tuple[Any, ...]:
    return row.subject, row.segment or None, row.baseline or None, row.metric, row.unit
