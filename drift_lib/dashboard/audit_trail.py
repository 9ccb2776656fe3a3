"""What people did to a monitor in a period, and the states that its file was in."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa
import yaml

from drift_lib.dashboard.scope import Scope
from drift_lib.warehouse.keys import subject_of
from drift_lib.warehouse.tables import actions, windows

_SETTINGS = "settings"  # the action that records a state of the monitor file
_YAML_WIDTH = 100  # characters


class Action(NamedTuple):
    action: str
    acted_at: int
    actor: str
    reason: str | None
    subject: str | None
    incident_id: int | None
    until: int | None
    first_window: str | None  # that was accepted or forgotten, or from which windows are due
    last_window: str | None  # that was forgotten
    reference_versions: list[int]  # that it made


class Settings(NamedTuple):
    recorded: int
    actor: str
    changed: list[str]  # the keys that differ from the state before
    text: str


def actions_on(scope: Scope, incidents: Collection[int], reference_versions: Collection[int]) -> list[Action]:
    """The actions that bear on the windows in view, on these incidents or on these references."""
    period_end = _period_end(scope)
    reaches_today = scope.last == scope.monitor.windows[-1]

    def is_relevant(action: Action) -> bool:
        began_in_time = reaches_today or action.acted_at <= period_end
        lasted_into_period = max(action.acted_at, action.until or 0) >= scope.first
        made_reference = any(version in reference_versions for version in action.reference_versions)
        return (began_in_time and lasted_into_period) or action.incident_id in incidents or made_reference

    done = [_action(scope, row) for row in _rows(scope, actions.c.action != _SETTINGS)]
    return list(filter(is_relevant, done))


def settings_in_force(scope: Scope) -> list[Settings]:
    """The state of the monitor file when the period began, and each later one."""
    rows = _rows(scope, actions.c.action == _SETTINGS, actions.c.acted_at <= _period_end(scope))
    before_period = sum(row.acted_at <= scope.first for row in rows)
    states = []
    previous = None
    for row in rows[max(before_period - 1, 0) :]:
        settings = row.detail
        changed: list[str] = [] if previous is None else _changed_keys(previous, settings)
        text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=_YAML_WIDTH)
        states.append(Settings(row.acted_at, row.actor, changed, text))
        previous = settings
    return states


def _period_end(scope: Scope) -> int:
    """Windows are judged after they end, and in a backfill long after: what was done until then bears on them."""
    query = sa.select(sa.func.max(windows.c.run_at)).filter_by(monitor_id=scope.monitor.id)
    last_run = scope.connection.scalar(query.where(windows.c.window_start.between(scope.first, scope.last)))
    return max(scope.calendar.end(scope.last), last_run or 0)


def _rows(scope: Scope, *conditions: Any) -> list[sa.Row[Any]]:
    query = actions.select().filter_by(monitor_id=scope.monitor.id).where(*conditions)
    return list(scope.connection.execute(query.order_by(actions.c.id)))


def _action(scope: Scope, row: sa.Row[Any]) -> Action:
    detail = row.detail or {}
    subject = row.subject
    if row.subject_kind:
        subject = scope.monitor.subject_names.spell(subject_of(row.subject_kind, row.subject))
    return Action(
        action=row.action,
        acted_at=row.acted_at,
        actor=row.actor,
        reason=row.reason,
        subject=subject,
        incident_id=row.incident_id,
        until=row.until,
        first_window=detail.get("from"),
        last_window=detail.get("to"),
        reference_versions=detail.get("reference_versions", []),
    )


def _changed_keys(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in new | old if new.get(key) != old.get(key)]
