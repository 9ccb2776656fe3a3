"""Each page, from the warehouse to its HTML."""

from collections.abc import Callable

import sqlalchemy as sa

from drift_lib.catalog import LAYERS
from drift_lib.dashboard.feature_page import feature_page
from drift_lib.dashboard.home_page import monitor_cards
from drift_lib.dashboard.incident_page import incident_page, incidents_in
from drift_lib.dashboard.links import Links
from drift_lib.dashboard.marks import marks
from drift_lib.dashboard.monitor_page import monitor_page
from drift_lib.dashboard.raised import raised_series
from drift_lib.dashboard.rendering import render
from drift_lib.dashboard.review import review
from drift_lib.dashboard.scope import Scope
from drift_lib.dashboard.stored_monitor import StoredMonitor
from drift_lib.errors import UserError
from drift_lib.incidents import reading, status
from drift_lib.warehouse import monitors

MayRead = Callable[[str], bool]  # given a monitor's name


class NotFound(UserError):
    """Also for what the reader has no right to see, so that its existence is not given away."""


def find(connection: sa.Connection, name: str, may_read: MayRead) -> StoredMonitor:
    return _readable(connection, name, may_read).checked()


def _readable(connection: sa.Connection, name: str, may_read: MayRead) -> StoredMonitor:
    row = monitors.find(connection, name) if name.isprintable() else None
    if row is None or not may_read(name):
        raise NotFound(f"There is no monitor {name!r} that you may read.")
    return StoredMonitor.from_row(connection, row)


def home(connection: sa.Connection, links: Links, may_read: MayRead) -> str:
    readable = [each for each in status.statuses(connection) if may_read(each.name)]
    if not readable:
        return no_monitors(links)
    return render("home", links=links, cards=monitor_cards(connection, readable))


def no_monitors(links: Links, cause: str = "The warehouse has no monitor that you may read.") -> str:
    text = f"{cause} To make a monitor from your data and fill in its history:"
    command = "drift init DATA --out monitor.yaml && drift backfill monitor.yaml"
    return render("message", links=links, title="No monitors yet", text=text, command=command)


def monitor(scope: Scope, links: Links, skip: int, search: str) -> str:
    incidents = incidents_in(scope)
    return render(
        "monitor",
        scope=scope,
        links=links,
        page=monitor_page(scope, links, skip, search),
        incidents=incidents,
        marks=marks(scope, incidents),
        search=search,
    )


def feature(scope: Scope, links: Links, name: str, window: int | None, segment: str | None) -> str:
    """`name` is always a column's, since no other subject has such a page."""
    rows = scope.monitor.slice_names.resolve(segment) if segment else None
    is_unknown_segment = segment and rows is None
    page = None if is_unknown_segment else feature_page(scope, name, window, rows)
    if page is None:
        raise NotFound(
            f"{scope.monitor.name} has no drift finding on {name!r} there. It was not measured, or it was pruned."
        )
    return render(
        "feature",
        scope=scope,
        links=links,
        page=page,
        marks=marks(scope, incidents_in(scope)),
        segment=segment,
        rows=rows,
    )


def model_review(scope: Scope, links: Links) -> str:
    incidents = incidents_in(scope)
    return render(
        "review",
        scope=scope,
        links=links,
        review=review(scope, incidents),
        raised=raised_series(scope, LAYERS),
        incidents=incidents,
    )


def incident(connection: sa.Connection, links: Links, number: int, may_read: MayRead) -> str:
    try:
        stored, _ = reading.find(connection, number)
        its_monitor = _readable(connection, stored.monitor, may_read)
    except UserError:
        raise NotFound(f"There is no incident {number} that you may read.") from None
    page = incident_page(its_monitor.checked(), number)
    return render("incident", scope=page.scope, links=links, page=page)
