"""The model's performance, with the estimate, the provisional figures and the mature ones kept apart."""

from dataclasses import dataclass
from typing import NamedTuple

from drift_lib.dashboard import charts, queries
from drift_lib.dashboard.charts import Chart, Line
from drift_lib.dashboard.queries import History, LayerState, Series
from drift_lib.dashboard.scope import Scope
from drift_lib.dashboard.versions import Leaders, led
from drift_lib.labels.baseline import COVERAGE
from drift_lib.layers.performance import ESTIMATED, JUDGED, POOLED
from drift_lib.model import Finding


class Figures(NamedTuple):
    """A metric's latest figure of each kind."""

    about: Series
    estimate: Finding | None
    provisional: Finding | None
    mature: Finding | None

    @property
    def usual(self) -> float | None:
        return next((each.usual for each in (self.mature, self.estimate) if each and each.usual is not None), None)


class Calibration(NamedTuple):
    window: str
    provisional: bool
    finding: Finding
    points: list[tuple[float, float, float, float]]  # x and y in percent; the mean score and the share of positives
    ticks: list[tuple[float, float]]


@dataclass(frozen=True)
class Performance:
    charts: list[Chart]
    windows: list[str | None]  # that the estimates, the provisional figures and the mature ones are from
    figures: list[Figures]
    calibration: Calibration | None


def performance(scope: Scope, states: dict[int, LayerState], leading: Leaders) -> Performance:
    young = {window for window, state in states.items() if state.provisional}
    measured: dict[str, History] = {}
    abouts: dict[str, Series] = {}
    for about, history in led(queries.histories(scope, "performance", segment=scope.wholes), leading).items():
        # A metric is in two series: one for the windows that had labels enough to judge, and one for the rest.
        measured.setdefault(about.metric, {}).update({w: f for w, f in history.items() if f.value is not None})
        abouts[about.metric.removeprefix(ESTIMATED).removeprefix(POOLED)] = about

    def kinds(metric: str) -> list[History]:
        actual = measured.get(metric, {})
        provisional, mature = ({w: f for w, f in actual.items() if (w in young) == side} for side in (True, False))
        return [measured.get(ESTIMATED + metric, {}), provisional, mature]

    abouts = {metric: about._replace(metric=metric) for metric, about in abouts.items()}
    judged, drawn = JUDGED[scope.settings.get("model", {}).get("task", "binary")], []
    for metric in (name for name in (*judged, "business_value") if name in abouts):
        estimate, provisional, mature = kinds(metric)
        pooled = measured.get(POOLED + metric, {})
        lines = [
            Line("mature", "faint" if pooled else "value", mature),
            Line("provisional", "provisional", provisional),
            Line("estimate, without labels", "estimate", estimate),
            Line("pooled over several windows", "value", pooled, sparse=True),
        ]
        drawn.append(charts.chart(scope, "Model", abouts[metric], lines))
    if COVERAGE in abouts:
        _, provisional, mature = kinds(COVERAGE)
        lines = [Line("mature", "value", mature), Line("provisional", "provisional", provisional)]
        drawn.append(charts.chart(scope, "Rows with a label", abouts[COVERAGE], lines))

    names = sorted(abouts, key=lambda metric: (metric not in judged, metric))
    every = [kinds(metric) for metric in names]
    latest = [max((window for each in every for window in each[kind]), default=None) for kind in range(3)]
    figures = [
        Figures(abouts[metric], *(history.get(window or 0) for history, window in zip(each, latest, strict=True)))
        for metric, each in zip(names, every, strict=True)
    ]
    return Performance(
        [each for each in drawn if each],
        [None if window is None else scope.calendar.label(window) for window in latest],
        [each for each in figures if any(each[1:])],
        _calibration(scope, measured.get("calibration_error", {}), young),
    )


def _calibration(scope: Scope, history: History, young: set[int]) -> Calibration | None:
    curves = {window: curve for window, finding in history.items() if (curve := (finding.detail or {}).get("curve"))}
    if not curves or scope.settings["model"].get("score") in scope.redacted:  # its points are values of the score
        return None
    window = max(curves, key=lambda window: (window not in young, window))
    top = min(1.1 * max(max(score, found) for score, found, _ in curves[window]), 1) or 1
    points = [(round(100 * s / top, 1), round(100 - 100 * f / top, 1), s, f) for s, f, _ in curves[window]]
    ticks = [(round(100 * step / top, 1), step) for step in charts.round_steps(0, top)]
    return Calibration(scope.calendar.label(window), window in young, history[window], points, ticks)
