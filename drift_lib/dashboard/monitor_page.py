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
STANDING: dict[Layer, list[str]] = {  # the metrics that are drawn whether or not they were raised
    "schema": [ROW_COUNT],
    "univariate": ["js_divergence"],
    "multivariate": ["roc_auc", "joint_roc_auc"],
    "prediction": ["js_divergence", "predicted_rate", "uncertainty"],
    "performance": [],
}
MOST_CHARTS = 4  # of one layer


@dataclass(frozen=True)
class LayerPanel:
    name: Layer
    question: str
    state: LayerState
    window: str | None  # that the state is of, if the later ones had too little to judge
    strip: list[grids.Cell]
    charts: list[Chart]
    performance: Performance | None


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
    features, leading = [row.name for row in heat.rows[:2]], versions.leaders(scope)
    return MonitorPage(
        statuses.get(scope.windows[-1], worst()),
        grids.strip(scope, statuses),
        _raised_now(scope, list(raised)),
        queries.worst_first(each for some in raised.values() for each in some),
        heat,
        [_panel(scope, layer, states[layer], found, features, leading) for layer, found in raised.items()],
        versions.pairs(scope, states.get("performance", {})),
    )


def _raised_now(scope: Scope, layers: Sequence[Layer]) -> list[tuple[Layer, Finding]]:
    last = scope.over(scope.windows[-1], scope.windows[-1])
    found = [
        (layer, finding)
        for layer in layers
        for _, finding in queries.findings(last, layer, results.c.status.in_(summaries.RAISED))
    ]
    found.sort(
        key=lambda each: (
            -STATUSES.index(each[1].status),
            each[1].segment not in scope.wholes,
            -(each[1].excess or math.inf),
        )
    )
    first: dict[tuple[Layer, str], Finding] = {}
    for layer, finding in found:
        first.setdefault((layer, finding.subject), finding)
    return [(layer, finding) for (layer, _), finding in first.items()]


def _panel(
    scope: Scope,
    layer: Layer,
    states: dict[int, LayerState],
    raised: list[Raised],
    features: list[str],
    leading: versions.Leaders,
) -> LayerPanel:
    """Its standing time lines, and then those of what else was raised, the worst first."""
    metrics, subjects = STANDING[layer], {"subject": features} if layer == "univariate" else {}
    found = versions.led(queries.histories(scope, layer, segment=scope.wholes, metric=metrics, **subjects), leading)

    def place(about: Series) -> tuple[int, bool, str, bool]:
        return metrics.index(about.metric), about.subject not in features[:1], about.subject, about.baseline == "recent"

    # A window with too little to judge has the same metric with no baseline.
    judged = [each for each in found if each.baseline] or list(found)
    shown = {about: found[about] for about in sorted(judged, key=place)[:MOST_CHARTS]}
    seen = {(each.subject, each.metric) for each in shown}
    for each in raised if layer != "univariate" else ():
        about, whole = each.series, each.series.segment in scope.wholes
        canary = whole and about.segment not in (leading.get(each.first), leading.get(each.last))
        new = (about.subject, about.metric) not in seen and not (layer == "performance" and whole)
        if (new or canary) and about.unit != "flag" and len(shown) < (2 if layer == "performance" else MOST_CHARTS):
            seen.add((about.subject, about.metric))
            shown |= queries.histories(scope, layer, **about._asdict())
    last = max(states, key=lambda window: (states[window].status != "insufficient", window))
    return LayerPanel(
        layer,
        QUESTIONS[layer],
        states[last],
        None if last == scope.windows[-1] else scope.calendar.label(last),
        grids.strip(scope, {window: state.status for window, state in states.items()}),
        [chart for about, history in shown.items() if (chart := charts.single(scope, about, history))],
        performance(scope, states, leading) if layer == "performance" else None,
    )
