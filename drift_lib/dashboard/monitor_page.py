"""One monitor: what is raised now, the heat map of its features, and the five layers over time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from drift_lib.dashboard import charts, grids, queries, versions
from drift_lib.dashboard.charts import Chart
from drift_lib.dashboard.links import Links
from drift_lib.dashboard.performance import Performance, performance
from drift_lib.dashboard.queries import LayerState, Raised, Series
from drift_lib.dashboard.scope import Scope
from drift_lib.model import LAYERS, ROW_COUNT, STATUSES, Finding, Layer, Status, worst
from drift_lib.warehouse import summaries
from drift_lib.warehouse.tables import results

QUESTIONS: dict[Layer, str] = {
    "schema": "Did the data arrive whole, and as promised?",
    "univariate": "Has any one feature moved?",
    "multivariate": "Have the features moved together?",
    "prediction": "Has the model's output moved?",
    "performance": "Is the model still right?",
}
MOST_CHARTS = 4  # of one layer


@dataclass(frozen=True)
class LayerPanel:
    name: Layer
    question: str
    state: LayerState  # in its last window
    strip: list[grids.Cell]
    charts: list[Chart]
    performance: list[Performance]


@dataclass(frozen=True)
class MonitorPage:
    status: Status
    strip: list[grids.Cell]
    now: list[tuple[Layer, Finding]]  # the worst finding of each subject that is raised in the last window
    raised: list[Raised]
    heat: grids.HeatMap
    layers: list[LayerPanel]
    pairs: list[versions.Pair]


def monitor_page(scope: Scope, links: Links, skip: int = 0, search: str = "") -> MonitorPage:
    states = queries.layer_states(scope)
    raised = {layer: queries.raised(scope, layer) for layer in LAYERS if layer in states}
    heat = grids.heat_map(scope, links, raised.get("univariate", []), skip, search)
    statuses = summaries.statuses(scope.connection, scope.id, scope.windows[0], scope.windows[-1])
    leading = [row.name for row in heat.rows[:2]]
    return MonitorPage(
        statuses.get(scope.windows[-1], worst()),
        grids.strip(scope, statuses),
        _raised_now(scope, list(raised)),
        queries.worst_first(each for some in raised.values() for each in some),
        heat,
        [_panel(scope, layer, states[layer], found, leading) for layer, found in raised.items()],
        versions.pairs(scope, states.get("performance", {})),
    )


def _raised_now(scope: Scope, layers: Sequence[Layer]) -> list[tuple[Layer, Finding]]:
    last = scope.over(scope.windows[-1], scope.windows[-1])
    found = [
        (layer, finding)
        for layer in layers
        for _, finding in queries.findings(last, layer, results.c.status.in_(summaries.RAISED))
    ]
    found.sort(key=lambda each: (-STATUSES.index(each[1].status), bool(each[1].segment), -(each[1].excess or math.inf)))
    first: dict[tuple[Layer, str], Finding] = {}
    for layer, finding in found:
        first.setdefault((layer, finding.subject), finding)
    return [(layer, finding) for (layer, _), finding in first.items()]


def _panel(
    scope: Scope, layer: Layer, states: dict[int, LayerState], raised: list[Raised], leading: list[str]
) -> LayerPanel:
    """Its standing time lines, and then that of the worst finding on each other subject, as far as there is room."""
    standing: list[Series] = []
    if layer != "performance":
        metrics = [ROW_COUNT, "js_divergence", "roc_auc", "joint_roc_auc", "predicted_rate", "uncertainty"]
        subjects = {"subject": leading} if layer == "univariate" else {}
        standing = list(queries.series_of(scope, layer, segment=scope.wholes, metric=metrics, **subjects).values())
    # Those that were judged, in the order of `metrics`.
    found = _histories(scope, layer, [each for each in standing if each.baseline])
    shown = sorted(
        found, key=lambda each: (-max(found[each]), metrics.index(each.metric), each.subject not in leading[:1])
    )
    shown = shown[:MOST_CHARTS]
    others: dict[tuple[str, str], Series] = {}
    for about in (each.series for each in raised if each.series.unit != "flag"):
        covered = any((each.subject, each.metric) == (about.subject, about.metric) for each in shown)
        if not covered and not (layer == "performance" and about.segment in scope.wholes):
            others.setdefault((about.subject, about.metric), about)
    extra = [] if layer == "univariate" else list(others.values())[: max(MOST_CHARTS - len(shown), 2)]
    found |= _histories(scope, layer, extra)
    drawn = [charts.single(scope, about, found.get(about, {})) for about in shown + extra]
    return LayerPanel(
        layer,
        QUESTIONS[layer],
        states[max(states)],
        grids.strip(scope, {window: state.status for window, state in states.items()}),
        [each for each in drawn if each],
        performance(scope, states) if layer == "performance" else [],
    )


def _histories(scope: Scope, layer: Layer, wanted: list[Series]) -> dict[Series, queries.History]:
    return {
        about: history
        for each in wanted
        for about, history in queries.histories(scope, layer, **each._asdict()).items()
    }
