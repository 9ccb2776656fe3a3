"""Each page, from the warehouse to its HTML."""

from collections.abc import Callable

import sqlalchemy as sa

from drift_lib.dashboard import grids, queries
from drift_lib.dashboard.feature_page import feature_page
from drift_lib.dashboard.incident_page import incident_page, incidents_in
from drift_lib.dashboard.links import Links
from drift_lib.dashboard.marks import marks
from drift_lib.dashboard.monitor_page import monitor_page
from drift_lib.dashboard.rendering import render
from drift_lib.dashboard.review import review
from drift_lib.dashboard.scope import Scope, scope_of
from drift_lib.errors import UserError
from drift_lib.incidents import reading, status
from drift_lib.model import LAYERS, STATUSES
from drift_lib.warehouse import references, summaries

MayRead = Callable[[str], bool]  # given a monitor's name
STRIP_WINDOWS = 45


class NotFound(UserError):
    """Also for what the reader has no right to see, so that its existence is not given away."""


def find(connection: sa.Connection, name: str, may_read: MayRead) -> Scope:
    monitor = references.find_monitor(connection, name) if name.isprintable() else None
    if monitor is None or not may_read(name):
        raise NotFound(f"There is no monitor {name!r} that you may read.")
    return scope_of(connection, monitor)


def home(connection: sa.Connection, links: Links, may_read: MayRead) -> str:
    """Those that need someone come first."""
    found = [each for each in status.statuses(connection) if may_read(each.name)]
    found.sort(key=lambda each: (not each.incidents, not each.overdue, -STATUSES.index(each.status or "insufficient")))
    rows = []
    for each in found:
        scope = scope_of(connection, each)
        if scope.stored:
            scope = scope.over(scope.stored[-STRIP_WINDOWS:][0], scope.stored[-1])
        statuses = summaries.statuses(connection, each.id, scope.windows[0], scope.windows[-1]) if scope.stored else {}
        rows.append((each, scope, grids.strip(scope, statuses)))
    return render("home", links=links, monitors=rows) if rows else no_monitors(links)


def no_monitors(links: Links, cause: str = "The warehouse has no monitor that you may read.") -> str:
    text = f"{cause} To make a monitor from your data and fill in its history:"
    command = "drift init DATA --out monitor.yaml && drift backfill monitor.yaml"
    return render("message", links=links, title="No monitors yet", text=text, command=command)


def monitor(scope: Scope, links: Links, skip: int, search: str) -> str:
    incidents, page = incidents_in(scope), monitor_page(scope, links, skip, search)
    return render(
        "monitor",
        scope=scope,
        links=links,
        page=page,
        incidents=incidents,
        marks=marks(scope, incidents),
        search=search,
    )


def feature(scope: Scope, links: Links, name: str, window: int | None, segment: str | None) -> str:
    page = feature_page(scope, name, window, segment)
    if page is None:
        raise NotFound(f"{scope.name} has no drift finding on {name!r} there. It was not measured, or it was pruned.")
    return render(
        "feature", scope=scope, links=links, page=page, marks=marks(scope, incidents_in(scope)), segment=segment
    )


def model_review(scope: Scope, links: Links) -> str:
    incidents = incidents_in(scope)
    raised = queries.worst_first(each for layer in LAYERS for each in queries.raised(scope, layer))
    record = review(scope, [each.id for each in incidents])
    return render("review", scope=scope, links=links, review=record, raised=raised, incidents=incidents)


def incident(connection: sa.Connection, links: Links, number: int, may_read: MayRead) -> str:
    try:
        about = reading.dossier(connection, number)
        scope = find(connection, about.incident.monitor, may_read)
    except UserError:
        raise NotFound(f"There is no incident {number} that you may read.") from None
    return render("incident", scope=scope, links=links, page=incident_page(scope, about))
