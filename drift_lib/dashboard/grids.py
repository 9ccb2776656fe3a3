"""Rows of coloured cells, one cell for each window: strips of statuses, and the heat map of features."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

import sqlalchemy as sa

from drift_lib.dashboard import queries
from drift_lib.dashboard.links import Links
from drift_lib.dashboard.queries import SEVERITY, Raised
from drift_lib.dashboard.scope import Scope
from drift_lib.model import STATUSES, Status, worst
from drift_lib.warehouse.tables import results, series

MOST_CELLS = 125  # in a row. With more windows, a cell shows the worst of a few
FEATURES_AT_ONCE = 25


class Cell(NamedTuple):
    shade: str
    title: str
    link: str | None = None


class Reading(NamedTuple):
    """The worst of a feature's findings in a window, over both baselines and all segments."""

    severity: int
    excess: float


class FeatureRow(NamedTuple):
    name: str
    cells: list[Cell]
    status: Status | None  # in the last window
    now: float | None
    peak: float | None


class HeatMap(NamedTuple):
    rows: list[FeatureRow]
    skipped: int
    total: int


def strip(scope: Scope, statuses: Mapping[int, Status]) -> list[Cell]:
    cells = []
    for label, windows in _groups(scope):
        known = [statuses[window] for window in windows if window in statuses]
        cells.append(Cell(worst(*known), f"{label}: {worst(*known)}") if known else Cell("none", f"{label}: not run"))
    return cells


def heat_map(
    scope: Scope, links: Links, raised: Sequence[Raised], skip: int = 0, search: str = "", most: int = FEATURES_AT_ONCE
) -> HeatMap:
    """Features that are past their band in the last window come first, and then those that were at some time."""
    last = scope.over(scope.windows[-1], scope.windows[-1])
    now = {name: each[last.windows[0]] for name, each in _readings(last).items()}
    peaks: dict[str, float] = {}
    for each in raised:
        peaks[each.series.subject] = max(peaks.get(each.series.subject, 0), each.excess or 0)
    query = sa.select(series.c.subject).filter_by(monitor_id=scope.id, layer="univariate", metric="js_divergence")
    names = [name for name in scope.connection.scalars(query.distinct()) if search.casefold() in name.casefold()]

    def rank(name: str) -> tuple[float, float, float, str]:
        excess = now[name].excess if name in now else 0
        return -excess * (excess >= 1), -peaks.get(name, 0), -excess, name

    shown = sorted(names, key=rank)[skip : skip + most]
    readings, groups, rows = _readings(scope, shown), list(_groups(scope)), []
    for name in shown:
        mine, latest = readings.get(name, {}), now.get(name)
        page = links.feature(scope.name, name) if links.served else None
        cells = [_cell(scope, page, label, windows, mine) for label, windows in groups]
        judged = [each.excess for each in mine.values() if each.severity]
        status, excess = (
            (STATUSES[latest.severity], latest.excess if latest.severity else None) if latest else (None,) * 2
        )
        rows.append(FeatureRow(name, cells, status, excess, max(judged, default=None)))
    return HeatMap(rows, skip, len(names))


def _readings(scope: Scope, names: list[str] | None = None) -> dict[str, dict[int, Reading]]:
    if names is None:
        wanted = queries.of_layer(scope, "univariate") & (series.c.metric == "js_divergence")
    else:
        ids = queries.series_of(scope, "univariate", subject=names, metric="js_divergence")
        wanted = queries.by_key(scope, "univariate", ids)
    query = sa.select(series.c.subject, results.c.window_start, sa.func.max(SEVERITY), sa.func.max(results.c.excess))
    query = query.join_from(results, series, series.c.id == results.c.series_id).where(wanted)
    found: dict[str, dict[int, Reading]] = {}
    for name, window, severity, excess in scope.connection.execute(query.group_by(*query.selected_columns[:2])):
        found.setdefault(name, {})[window] = Reading(severity, excess or 0)
    return found


def _cell(scope: Scope, page: str | None, label: str, windows: list[int], mine: dict[int, Reading]) -> Cell:
    known = [window for window in windows if window in mine]
    if not known:
        return Cell("none", f"{label}: no finding")
    window = max(known, key=mine.__getitem__)
    status, excess = STATUSES[mine[window].severity], mine[window].excess
    link = page and f"{page}&window={quote(scope.labels[scope.place(window)])}"
    if status == "insufficient":
        return Cell(status, f"{label}: too few rows", link)
    shade = {"ok": "near" if excess >= 0.7 else "calm", "critical": "far" if excess >= 4 else "critical"}
    return Cell(shade.get(status, status), f"{label}: {status}, {excess:.1f} times its warning band", link)


def _groups(scope: Scope) -> Iterator[tuple[str, list[int]]]:
    count = len(scope.windows)
    cells = min(count, MOST_CELLS)
    for place in range(cells):
        first, end = place * count // cells, (place + 1) * count // cells
        label = scope.labels[first] + (f" to {scope.labels[end - 1]}" if end - first > 1 else "")
        yield label, scope.windows[first:end]
