"""A scope's findings. A few series are read by key; only `raised` looks through whole windows."""

import math
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import sqlalchemy as sa

from drift_lib.dashboard.scope import Scope
from drift_lib.model import STATUSES, Finding, Layer, Status, worst
from drift_lib.warehouse import verdicts
from drift_lib.warehouse.summaries import RAISED
from drift_lib.warehouse.tables import layers, results, series, windows

SEVERITY = sa.case({status: place for place, status in enumerate(STATUSES)}, value=results.c.status)
History = dict[int, Finding]  # by window


class Series(NamedTuple):
    """What the findings of one time line are about."""

    subject: str
    segment: str | None
    baseline: str | None
    metric: str
    unit: str


class Raised(NamedTuple):
    """A series, over the windows in view in which it was not ok."""

    layer: Layer
    series: Series
    status: Status
    windows: int
    first: int
    last: int
    excess: float | None
    least: float | None
    most: float | None


class LayerState(NamedTuple):
    status: Status
    provisional: bool
    error: str | None


def layer_states(scope: Scope) -> dict[Layer, dict[int, LayerState]]:
    query = sa.select(layers.c.layer, layers.c.window_start, layers.c.severity, layers.c.provisional, layers.c.error)
    query = query.filter_by(monitor_id=scope.id).where(_in_view(scope, layers), layers.c.severity.is_not(None))
    found: dict[Layer, dict[int, LayerState]] = {}
    for layer, window, severity, *rest in scope.connection.execute(query.order_by(layers.c.window_start)):
        # A quiet schema layer is stored as insufficient, so that it cannot make a window ok on its own.
        status = worst(STATUSES[severity], "ok") if layer == "schema" else STATUSES[severity]
        found.setdefault(layer, {})[window] = LayerState(status, *rest)
    return found


def series_of(scope: Scope, layer: Layer, **equal: Any) -> dict[int, Series]:
    """By id. A keyword's value may be a list of those to allow, and a segment or baseline of None is none."""
    conditions = []
    for name, allowed in equal.items():
        texts = [each or "" for each in (allowed if isinstance(allowed, list) else [allowed])]
        conditions.append(series.c[name].in_(texts))
    query = sa.select(series.c.id, *(series.c[name] for name in Series._fields))
    rows = scope.connection.execute(query.filter_by(monitor_id=scope.id, layer=layer).where(*conditions).order_by("id"))
    return {row[0]: Series(row[1], row[2] or None, row[3] or None, row[4], row[5]) for row in rows}


def histories(scope: Scope, layer: Layer, **equal: Any) -> dict[Series, History]:
    """Of the series that `series_of` picks."""
    found: dict[Series, History] = {}
    if known := series_of(scope, layer, **equal):
        query = sa.select(*list(results.c)[2:]).where(by_key(scope, layer, known)).order_by("window_start", "series_id")
        for window, place, *rest in scope.connection.execute(query):
            found.setdefault(known[place], {})[window] = Finding(*known[place], *rest)
    return found


def findings(scope: Scope, layer: Layer, *conditions: Any) -> list[tuple[int, Finding]]:
    return verdicts.findings(scope.connection, scope.id, layer, scope.windows[0], scope.windows[-1], *conditions)


def by_key(scope: Scope, layer: Layer, ids: Collection[int]) -> Any:
    """Naming the windows lets the database step from key to key, while with a range it reads every series."""
    starts = sa.select(windows.c.window_start).filter_by(monitor_id=scope.id).where(_in_view(scope, windows))
    keys = results.c.window_start.in_(starts) & results.c.series_id.in_(list(ids))
    return (results.c.monitor_id == scope.id) & (results.c.layer == layer) & keys


def of_layer(scope: Scope, layer: Layer) -> Any:
    return (results.c.monitor_id == scope.id) & (results.c.layer == layer) & _in_view(scope, results)


def raised(scope: Scope, layer: Layer) -> list[Raised]:
    least, most, start = sa.func.min, sa.func.max, results.c.window_start
    figures = [most(SEVERITY), sa.func.count(), least(start), most(start), most(results.c.excess)]
    query = sa.select(results.c.series_id, *figures, least(results.c.value), most(results.c.value))
    query = query.where(of_layer(scope, layer), results.c.status != "ok", results.c.status.in_(RAISED))
    rows = scope.connection.execute(query.group_by(results.c.series_id)).all()
    known = series_of(scope, layer) if rows else {}
    return worst_first(Raised(layer, known[place], STATUSES[severity], *rest) for place, severity, *rest in rows)


def worst_first(found: Iterable[Raised]) -> list[Raised]:
    """A broken rule has no band, and comes before anything that is merely past one."""
    return sorted(found, key=lambda each: (-STATUSES.index(each.status), -(each.excess or math.inf), each.first))


def _in_view(scope: Scope, table: sa.Table) -> Any:
    return table.c.window_start.between(scope.windows[0], scope.windows[-1])
