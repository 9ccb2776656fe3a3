"""The evidence for a model review: the references and settings in force, and what was done and restated."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa
import yaml

from drift_lib.dashboard import queries
from drift_lib.dashboard.scope import Scope
from drift_lib.model import LAYERS, Layer, Status
from drift_lib.warehouse import references, summaries
from drift_lib.warehouse.tables import actions, results, series, verdict_changes, windows

MOST_CHANGES = 200


class ReferenceInForce(NamedTuple):
    stored: sa.Row[Any]
    first: int | None  # the windows in view that were judged against it
    last: int | None


class Settings(NamedTuple):
    recorded: int
    actor: str
    changed: list[str]  # the keys that differ from the state before
    text: str


@dataclass(frozen=True)
class Review:
    statuses: Counter[Status]
    not_run: int
    rows: int
    references: list[ReferenceInForce]
    settings: list[Settings]
    pages: list[tuple[int, Layer, str, str | None]]
    actions: list[sa.Row[Any]]
    changes: list[sa.Row[Any]]
    change_count: int


def review(scope: Scope, incidents: Collection[int]) -> Review:
    connection, first, last = scope.connection, scope.windows[0], scope.windows[-1]
    totals = sa.select(sa.func.sum(windows.c.row_count), sa.func.max(windows.c.run_at)).filter_by(monitor_id=scope.id)
    rows, ran = connection.execute(totals.where(windows.c.window_start.between(first, last))).one()
    # Windows are judged after they end, and in a backfill long after: what was done until then bears on them.
    until = max(scope.calendar.end(last), ran)
    done = list(connection.execute(actions.select().filter_by(monitor_id=scope.id).order_by(actions.c.id)))
    statuses = summaries.statuses(connection, scope.id, first, last)
    restated = (verdict_changes.c.monitor_id == scope.id) & verdict_changes.c.window_start.between(first, last)
    changes = sa.select(verdict_changes, *list(series.c)[2:]).join(series, series.c.id == verdict_changes.c.series_id)
    in_force = _references(scope)

    def bears(action: sa.Row[Any]) -> bool:
        made = (action.detail or {}).get("reference_versions", ())
        began = action.acted_at <= until or last == scope.stored[-1]
        lasted = max(action.acted_at, action.until or 0) >= first
        return (began and lasted) or action.incident_id in incidents or any(r.stored.version in made for r in in_force)

    return Review(
        Counter(statuses.values()),
        len(scope.windows) - len(statuses),
        int(rows or 0),
        in_force,
        _settings(scope, [each for each in done if each.action == "settings" and each.acted_at <= until]),
        summaries.pages_between(connection, scope.id, first, last),
        [each for each in done if each.action != "settings" and bears(each)],
        list(connection.execute(changes.where(restated).order_by(verdict_changes.c.id.desc()).limit(MOST_CHANGES))),
        connection.scalar(sa.select(sa.func.count()).where(restated)) or 0,
    )


def _references(scope: Scope) -> list[ReferenceInForce]:
    states = queries.layer_states(scope)
    layer = next((name for name in LAYERS if name in states), LAYERS[0])
    start, version = results.c.window_start, results.c.reference_version
    query = sa.select(version, sa.func.min(start), sa.func.max(start)).where(queries.of_layer(scope, layer))
    used = {row[0]: row[1:] for row in scope.connection.execute(query.group_by(version))}
    # Pruned windows have lost the findings that would name theirs.
    known = references.validities(scope.connection, scope.id)
    valid = {each.version for window in scope.windows for each in references.in_force(known, window).values()}
    return [
        ReferenceInForce(each, *used.get(each.version, (None, None)))
        for each in scope.references
        if each.version in used or (each.version in valid and _pruned(scope))
    ]


def _pruned(scope: Scope) -> bool:
    monitor = references.find_monitor(scope.connection, scope.name)
    return bool(monitor and monitor.pruned_until is not None and monitor.pruned_until > scope.windows[0])


def _settings(scope: Scope, states: list[sa.Row[Any]]) -> list[Settings]:
    """The one in force when the period began, and each later one."""
    opening = max(sum(each.acted_at <= scope.windows[0] for each in states) - 1, 0)
    found, before = [], None
    for each in states[opening:]:
        shown = each.detail
        changed: list[str] = (
            [] if before is None else [key for key in shown | before if shown.get(key) != before.get(key)]
        )
        text = yaml.safe_dump(shown, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)
        found.append(Settings(each.acted_at, each.actor, changed, text))
        before = shown
    return found
