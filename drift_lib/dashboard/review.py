"""The evidence for a model review: the references and settings in force, and what was done and restated."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from drift_lib.dashboard import audit_trail, queries
from drift_lib.dashboard.scope import Scope
from drift_lib.dashboard.stored_monitor import StoredReference
from drift_lib.dashboard.validation import Validation, validation
from drift_lib.model import Status
from drift_lib.policy.validity import in_force
from drift_lib.render.renderer import ShownIncident
from drift_lib.series import Target
from drift_lib.warehouse import references, summaries
from drift_lib.warehouse.tables import results, series, verdict_changes, windows
from drift_lib.warehouse.verdicts import Timeline

MOST_CHANGES = 200


class ReferenceInForce(NamedTuple):
    stored: StoredReference
    first: int | None = None  # the windows in view that were judged against it. None if they were pruned
    last: int | None = None


class VerdictChange(NamedTuple):
    timeline: Timeline
    window_start: int
    changed_at: int
    old_status: Status | None
    new_status: Status | None
    old_value: float | None
    new_value: float | None
    reason: str


@dataclass(frozen=True)
class Review:
    statuses: Counter[Status]
    not_run: int
    rows: int
    references: list[ReferenceInForce]
    settings: list[audit_trail.Settings]
    pages: list[tuple[int, Target]]  # each with its window
    actions: list[audit_trail.Action]
    changes: list[VerdictChange]  # the latest
    change_count: int
    validation: Validation


def review(scope: Scope, incidents: Sequence[ShownIncident]) -> Review:
    statuses = queries.statuses(scope)
    used_references = _references(scope)
    reference_versions = {reference.stored.version for reference in used_references}
    return Review(
        statuses=Counter(statuses.values()),
        not_run=len(scope.windows) - len(statuses),
        rows=_row_count(scope),
        references=used_references,
        settings=audit_trail.settings_in_force(scope),
        pages=summaries.pages_between(scope.connection, scope.monitor.id, scope.first, scope.last),
        actions=audit_trail.actions_on(scope, {incident.id for incident in incidents}, reference_versions),
        changes=_latest_changes(scope),
        change_count=scope.connection.scalar(sa.select(sa.func.count()).where(_of_scope(scope, verdict_changes))) or 0,
        validation=validation(scope),
    )


def _of_scope(scope: Scope, table: sa.Table) -> Any:
    return (table.c.monitor_id == scope.monitor.id) & table.c.window_start.between(scope.first, scope.last)


def _row_count(scope: Scope) -> int:
    query = sa.select(sa.func.sum(windows.c.row_count)).where(_of_scope(scope, windows))
    return int(scope.connection.scalar(query) or 0)


def _latest_changes(scope: Scope) -> list[VerdictChange]:
    fields = [verdict_changes.c[name] for name in VerdictChange._fields[1:]]
    query = (
        sa.select(*fields, series.c.key, series.c.baseline, series.c.unit)
        .join_from(verdict_changes, series, series.c.id == verdict_changes.c.series_id)
        .where(_of_scope(scope, verdict_changes))
        .order_by(verdict_changes.c.id.desc())
        .limit(MOST_CHANGES)
    )
    return [VerdictChange(Timeline.from_row(row), *row[: len(fields)]) for row in scope.connection.execute(query)]


def _references(scope: Scope) -> list[ReferenceInForce]:
    judged = _windows_judged(scope)
    versions = judged.keys() | _versions_of_pruned_windows(scope)
    return [
        ReferenceInForce(reference, *judged.get(version, ()))
        for version, reference in scope.monitor.references.items()
        if version in versions
    ]


def _windows_judged(scope: Scope) -> dict[int, tuple[int, int]]:
    """The first and the last window that each reference was used for. One layer's findings are enough to tell."""
    layer = next(iter(queries.layer_states(scope)), None)
    if layer is None:
        return {}
    version = results.c.reference_version
    query = sa.select(version, sa.func.min(results.c.window_start), sa.func.max(results.c.window_start))
    rows = scope.connection.execute(query.where(queries.of_layer(scope, layer)).group_by(version))
    return {number: (first, last) for number, first, last in rows}


def _versions_of_pruned_windows(scope: Scope) -> set[int]:
    """Pruned windows have lost the findings that would name their references, so these go by their dates."""
    pruned_until = scope.monitor.pruned_until
    if pruned_until is None or pruned_until <= scope.first:
        return set()
    validities = references.validities(scope.connection, scope.monitor.id)
    return {version for window in scope.windows for version in in_force(validities, window).values()}
