"""Champion and challenger: two model versions on the windows that they shared."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from drift_lib.catalog.metrics import VERSION_ROWS
from drift_lib.dashboard import captions, charts, queries, selection
from drift_lib.dashboard.charts import Chart, Line
from drift_lib.dashboard.queries import Histories, History, LayerStates
from drift_lib.dashboard.scope import Scope
from drift_lib.dashboard.traffic import Traffic
from drift_lib.findings import Finding
from drift_lib.series import MODEL, Layer, Series, Slice
from drift_lib.warehouse.keys import in_slices

MOST_COMPARISONS = 3
_Z95 = 1.959964  # standard errors to each side of a 95% interval
_DEFAULT_DECIMALS = 3  # for figures that have no error
_MOST_DECIMALS = 6


class Estimate(NamedTuple):
    value: float
    error: float  # the standard error

    @property
    def low(self) -> float:
        return self.value - _Z95 * self.error

    @property
    def high(self) -> float:
        return self.value + _Z95 * self.error


class ComparedMetric(NamedTuple):
    metric: str
    unit: str
    windows: int
    provisional: bool
    champion: Estimate
    challenger: Estimate

    @property
    def difference(self) -> Estimate:
        """The versions scored different rows, so their errors are independent."""
        error = math.hypot(self.champion.error, self.challenger.error)
        return Estimate(self.challenger.value - self.champion.value, error)

    def formatted(self, estimate: Estimate, sign: str = "") -> tuple[str, str]:
        """A value and the half width of its interval, to as many decimals as the metric's errors warrant."""
        scale = 100 if self.unit == "share" else 1
        decimals = _decimals_for(scale * _Z95 * self.difference.error)
        return f"{scale * estimate.value:{sign},.{decimals}f}", f"{scale * _Z95 * estimate.error:,.{decimals}f}"


@dataclass(frozen=True)
class Comparison:
    champion: str
    challenger: str
    scope: Scope  # from the first window that they shared to the last
    champion_rows: int
    challenger_rows: int
    metrics: list[ComparedMetric]
    charts: list[Chart]


class _Pair(NamedTuple):
    champion: str
    challenger: str
    weights: dict[int, float]  # of each window that they shared


class _PairHistory(NamedTuple):
    """One metric of both versions."""

    champion: History
    challenger: History


def comparisons(scope: Scope, traffic: Traffic, states: dict[Layer, LayerStates]) -> list[Comparison]:
    """The latest come first."""
    latest_first = _pairs(traffic)[::-1]
    return [_comparison(scope, pair, traffic, states) for pair in latest_first[:MOST_COMPARISONS]]


def _pairs(traffic: Traffic) -> list[_Pair]:
    """Each version with the earlier one that had most of the traffic when it came."""
    versions = list(traffic)
    pairs = []
    for index, challenger in enumerate(versions[1:], 1):
        arrival = min(traffic[challenger])
        champion = max(versions[:index], key=lambda version: traffic[version].get(arrival, 0))
        shared = sorted(traffic[champion].keys() & traffic[challenger].keys())
        # Both get the same weights, lest a growing share of traffic set one's Monday against the other's Friday.
        weights = {window: 1 / (1 / traffic[champion][window] + 1 / traffic[challenger][window]) for window in shared}
        if weights:
            pairs.append(_Pair(champion, challenger, weights))
    return pairs


def _comparison(in_view: Scope, pair: _Pair, traffic: Traffic, states: dict[Layer, LayerStates]) -> Comparison:
    scope = in_view.over(min(pair.weights), max(pair.weights))
    metrics: list[ComparedMetric] = []
    performance_chart = None
    for layer in selection.label_layers():
        for metric, history in _performance(scope, layer, pair).items():
            if compared := _compare(metric, history, pair, states.get(layer, {})):
                metrics.append(compared)
                measure = captions.with_unit(metric, compared.unit)
                title = "Performance, with 95% intervals"
                performance_chart = performance_chart or _chart(scope, title, measure, pair, history)
    drawn = [performance_chart, _traffic_chart(scope, pair, traffic)]
    return Comparison(
        champion=pair.champion,
        challenger=pair.challenger,
        scope=scope,
        champion_rows=int(sum(traffic[pair.champion][window] for window in pair.weights)),
        challenger_rows=int(sum(traffic[pair.challenger][window] for window in pair.weights)),
        metrics=metrics,
        charts=[chart for chart in drawn if chart],
    )


def _performance(scope: Scope, layer: Layer, pair: _Pair) -> dict[str, _PairHistory]:
    champion = scope.monitor.version_slice(pair.champion)
    challenger = scope.monitor.version_slice(pair.challenger)
    metrics = selection.compared_metrics(layer)
    histories = queries.histories(scope, layer, in_slices([champion, challenger]), queries.of_metrics(metrics))
    return {
        metric: _PairHistory(_usable(histories, metric, champion), _usable(histories, metric, challenger))
        for metric in metrics
    }


def _usable(histories: Histories, metric: str, rows: Slice) -> History:
    """The findings of one metric and slice that have a value and a standard error."""
    usable = {}
    for timeline, history in histories.items():
        if timeline.series.metric != metric or timeline.series.slice != rows:
            continue
        for window, finding in history.items():
            if finding.status != "insufficient" and finding.value is not None and finding.sampling is not None:
                usable[window] = finding
    return usable


def _compare(metric: str, history: _PairHistory, pair: _Pair, states: LayerStates) -> ComparedMetric | None:
    """Over the mature windows that both have figures for, or over the provisional ones if none is mature."""
    shared = [window for window in pair.weights if window in history.champion and window in history.challenger]
    if not shared:
        return None
    mature = [window for window in shared if window in states and not states[window].provisional]
    weights = {window: pair.weights[window] for window in mature or shared}
    return ComparedMetric(
        metric=metric,
        unit=history.champion[min(weights)].unit,
        windows=len(weights),
        provisional=not mature,
        champion=_weighted_mean(history.champion, weights),
        challenger=_weighted_mean(history.challenger, weights),
    )


def _weighted_mean(history: History, weights: dict[int, float]) -> Estimate:
    total = sum(weights.values())
    values = [(history[window].value or 0) * weight for window, weight in weights.items()]
    errors = [(history[window].sampling or 0) * weight for window, weight in weights.items()]
    return Estimate(sum(values) / total, math.hypot(*errors) / total)


def _decimals_for(margin: float) -> int:
    """As many as show two significant figures of a margin of error."""
    if margin <= 0:
        return _DEFAULT_DECIMALS
    return min(max(1 - math.floor(math.log10(margin)), 0), _MOST_DECIMALS)


def _traffic_chart(scope: Scope, pair: _Pair, traffic: Traffic) -> Chart | None:
    totals = {window: sum(rows.get(window, 0) for rows in traffic.values()) for window in pair.weights}
    layer = selection.data_check_layers()[0]

    def shares(version: str) -> History:
        series = Series(layer, MODEL, VERSION_ROWS, scope.monitor.version_slice(version))
        return {
            window: Finding(series, None, "share", traffic[version][window] / total, "ok", reference_version=0)
            for window, total in totals.items()
        }

    history = _PairHistory(shares(pair.champion), shares(pair.challenger))
    return _chart(scope, "Traffic", captions.with_unit("share of rows", "share"), pair, history)


def _chart(scope: Scope, title: str, measure: str, pair: _Pair, history: _PairHistory) -> Chart | None:
    lines = [
        Line(pair.champion, "value", _without_verdicts(history.champion), interval=True),
        Line(pair.challenger, "estimate", _without_verdicts(history.challenger), interval=True),
    ]
    return charts.chart(scope, title, measure, lines)


def _without_verdicts(history: History) -> History:
    """The judge's bands belong to one version's reference, and would read as if they were for both."""
    return {
        window: finding._replace(status="ok", warning_at=None, critical_at=None, usual_low=None, usual_high=None)
        for window, finding in history.items()
    }
