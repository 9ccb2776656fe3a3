"""One layer's section of a monitor's page: its status in each window, and its charts."""

from collections.abc import Sequence
from dataclasses import dataclass

from drift_lib.catalog import LAYERS
from drift_lib.catalog.layers import LayerSpec
from drift_lib.catalog.metrics import JSD
from drift_lib.dashboard import charts, queries, selection
from drift_lib.dashboard.cells import Cell, status_strip
from drift_lib.dashboard.charts import Chart
from drift_lib.dashboard.performance import Performance, performance
from drift_lib.dashboard.queries import Histories, LayerState, LayerStates
from drift_lib.dashboard.raised import RaisedSeries
from drift_lib.dashboard.scope import Scope
from drift_lib.dashboard.traffic import Leaders
from drift_lib.series import WHOLE, Layer, Subject
from drift_lib.warehouse.keys import about_subjects, in_slices
from drift_lib.warehouse.verdicts import Timeline

MOST_CHARTS = 4  # of one layer, unless more are needed to give each charted metric one
MOST_CHARTS_BESIDE_PERFORMANCE = 2  # which has charts of its own


@dataclass(frozen=True)
class LayerPanel:
    spec: LayerSpec
    state: LayerState
    window: str | None  # that the state is of, if the later ones had too little to judge
    strip: list[Cell]
    charts: list[Chart]
    performance: Performance | None


def layer_panel(
    scope: Scope,
    layer: Layer,
    states: LayerStates,
    raised: Sequence[RaisedSeries],
    top_features: list[Subject],
    leaders: Leaders,
) -> LayerPanel:
    """`top_features` are those to draw, if the layer measures every feature."""
    spec = LAYERS[layer]
    shown = {} if spec.joins_labels else _charted(scope, spec, top_features, leaders)
    shown |= _also_raised(scope, spec, raised, list(shown), leaders)
    last_judged = max(states, key=lambda window: (states[window].status != "insufficient", window))
    return LayerPanel(
        spec=spec,
        state=states[last_judged],
        window=None if last_judged == scope.last else scope.calendar.label(last_judged),
        strip=status_strip(scope, {window: state.status for window, state in states.items()}),
        charts=charts.timeline_charts(scope, shown),
        performance=performance(scope, layer, states, leaders) if spec.joins_labels else None,
    )


def _charted(scope: Scope, spec: LayerSpec, top_features: list[Subject], leaders: Leaders) -> Histories:
    """The time lines that are drawn whether or not they were raised."""
    metrics = selection.charted_metrics(spec.name)
    conditions = [in_slices(scope.monitor.whole_slices), queries.of_metrics(metrics)]
    if spec.histograms == "features":
        conditions.append(about_subjects(top_features))
    histories = leaders.follow(queries.histories(scope, spec.name, *conditions))

    def rank(timeline: Timeline) -> tuple[bool, str, bool]:
        subject = timeline.series.subject
        return subject not in top_features[:1], subject.name, timeline.baseline == "recent"

    shown: list[Timeline] = []
    for metric in metrics:
        timelines = sorted((timeline for timeline in histories if timeline.series.metric == metric), key=rank)
        # The windows that had too little to judge are in a time line with no baseline.
        judged = [timeline for timeline in timelines if timeline.baseline]
        room = max(MOST_CHARTS - len(shown), 1)
        shown += (judged or timelines)[:room]
    return {timeline: histories[timeline] for timeline in shown}


def _also_raised(
    scope: Scope, spec: LayerSpec, raised: Sequence[RaisedSeries], shown: list[Timeline], leaders: Leaders
) -> Histories:
    """The time lines of what else was raised, the worst first, while there is room for them."""
    room = (MOST_CHARTS_BESIDE_PERFORMANCE if spec.joins_labels else MOST_CHARTS) - len(shown)
    drawn = {timeline.series._replace(slice=WHOLE) for timeline in shown}
    added: Histories = {}
    for each in raised:
        if len(added) >= room or not _needs_chart(spec, each):
            continue
        series = each.series._replace(slice=WHOLE)
        is_whole = each.series.slice in scope.monitor.whole_slices
        is_drawn = series in drawn or (spec.joins_labels and is_whole)
        # The charts follow the leading model version, so they do not show one that has less traffic.
        is_canary = is_whole and each.series.slice not in (leaders.of(each.first), leaders.of(each.last))
        if is_canary or not is_drawn:
            drawn.add(series)
            added[each.timeline] = queries.history_of(scope, each.timeline)
    return added


def _needs_chart(spec: LayerSpec, raised: RaisedSeries) -> bool:
    is_in_heat_map = spec.histograms == "features" and raised.series.metric == JSD
    return raised.series.layer == spec.name and raised.timeline.unit != "flag" and not is_in_heat_map
