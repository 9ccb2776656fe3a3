"""The geometry of time lines. Coordinates are percentages, so a chart fits any width and its text keeps its size."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from drift_lib import wording
from drift_lib.dashboard.queries import History, Series
from drift_lib.dashboard.scope import Scope
from drift_lib.model import ALL, ROW_COUNT, Finding
from drift_lib.warehouse.summaries import RAISED

MOST_TIPS = 125  # with more windows than this, only the raised ones show their figures on hover
_TITLES = {
    (ROW_COUNT, ROW_COUNT): "Volume",
    (ALL, "roc_auc"): "Classifier, all features",
    (ALL, "joint_roc_auc"): "Classifier, relations alone",
}
_AGAINST = {"reference": " against the reference", "recent": " against recent windows"}


class Line(NamedTuple):
    name: str
    style: str  # a class of the style sheet
    history: History
    interval: bool = False  # shade its 95% interval
    sparse: bool = False  # it has a point only now and then, and they are joined across the gaps


class Point(NamedTuple):
    x: float
    y: float
    style: str
    title: str


@dataclass(frozen=True)
class Chart:
    title: str
    measure: str  # the metric and its unit
    latest: Finding | None  # if it has one line
    ticks: list[tuple[float, str]]
    paths: list[tuple[str, str]]  # each one's class and outline, from back to front
    points: list[Point]
    legend: list[tuple[str, str]]
    rooted: bool  # the scale is that of the square root


def measure(about: Series | Finding) -> str:
    """A metric with its unit. Only the JSD is measured against two baselines."""
    against = _AGAINST.get(about.baseline or "", "") if about.metric == "js_divergence" else ""
    return f"{about.metric}{against} ({'%' if about.unit == 'share' else about.unit.replace('_', ' ')})"


def single(scope: Scope, about: Series, history: History) -> Chart | None:
    name = _TITLES.get((about.subject, about.metric), about.subject)
    return chart(scope, wording.where(name, about.segment), about, [Line("value", "value", history)])


def chart(scope: Scope, title: str, about: Series, lines: Sequence[Line]) -> Chart | None:
    """None if there is no number to draw."""
    lines = [line._replace(history={w: f for w, f in line.history.items() if f.value is not None}) for line in lines]
    lines = [line for line in lines if line.history]
    if not lines:
        return None
    width = 100 / len(scope.windows)
    places = {window: place for place, window in enumerate(scope.windows)}
    every = sorted(
        ((places[w], f) for line in lines for w, f in line.history.items() if w in places), key=lambda pair: pair[0]
    )
    y, ticks, rooted = _scale([finding for _, finding in every], lines, about.unit)
    paths, legend, points = [], [], []

    def x(place: float) -> float:
        return round((place + 0.5) * width, 2)

    def blocks(spans: Iterable[tuple[int, float, float]]) -> str:
        return "".join(f"M{x(i - 0.5)} {y(low)}H{x(i + 0.5)}V{y(high)}H{x(i - 0.5)}z" for i, low, high in spans)

    usual = [(i, f.usual_low, f.usual_high) for i, f in every if f.usual_low is not None and f.usual_high is not None]
    if usual:
        paths.append(("usual", blocks(usual)))
        legend.append(("usual", "usual range"))
    for name in ("warning", "critical"):
        steps = [(i, y(at)) for i, f in every if (at := getattr(f, f"{name}_at")) is not None]
        # A finding has the band on the side that its value lies on, so the line is broken where it jumps.
        band = "".join(
            f"{f'V{at}' if i == before + 1 and abs(at - was) < 12 else f'M{x(i - 0.5)} {at}'}H{x(i + 0.5)}"
            for (before, was), (i, at) in pairwise([(-2, 0.0), *steps])
        )
        if band:
            paths.append((f"{name}-band", band))
            beyond = not any(0 <= at <= 100 for _, at in steps)
            legend.append((f"{name}-band", f"{name}, off the scale" if beyond else name))
    for line in lines:
        mine = [(places[window], finding) for window, finding in sorted(line.history.items()) if window in places]
        for run in [mine] if line.sparse else _runs(mine):
            ends = [(x(i), f.low, f.high) for i, f in run if f.low is not None and f.high is not None]
            if line.interval and ends:
                outline = [f"{at} {y(low)}" for at, low, _ in ends] + [f"{at} {y(top)}" for at, _, top in ends[::-1]]
                paths.append((f"interval {line.style}", f"M{'L'.join(outline)}z"))
            paths.append((f"line {line.style}", "M" + "L".join(f"{x(i)} {y(f.value or 0)}" for i, f in run) + "h0"))
        for place, finding in mine:
            if finding.status in RAISED or len(mine) <= MOST_TIPS:
                shape = finding.status if finding.status in RAISED else f"dot {line.style}" if line.sparse else "tip"
                tip = (
                    f"{scope.labels[place]}: {line.name} {wording.amount(finding.value, about.unit)}, {finding.status}"
                )
                if finding.warning_at is not None:
                    warning, critical = (
                        wording.amount(at, about.unit) for at in (finding.warning_at, finding.critical_at)
                    )
                    tip += f" (warning at {warning}, critical at {critical})"
                points.append(Point(x(place), y(finding.value or 0), shape, tip))
    named = [(f"line {line.style}", line.name) for line in lines] if lines[0].name != "value" else []
    newest = lines[0].history[max(lines[0].history)] if len(lines) == 1 else None
    return Chart(title, measure(about), newest, ticks, paths, points, named + legend, rooted)


def round_steps(low: float, high: float) -> list[float]:
    """Two to five round numbers from `low` to `high`."""
    power = 10 ** math.floor(math.log10((high - low) / 4))
    step = next(size * power for size in (1, 2, 5, 10) if (high - low) / (size * power) <= 5)
    return [place * step for place in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _runs(points: list[tuple[int, Finding]]) -> list[list[tuple[int, Finding]]]:
    """Of consecutive windows."""
    return [[point for _, point in run] for _, run in groupby(enumerate(points), lambda each: each[1][0] - each[0])]


def _scale(
    found: list[Finding], lines: Sequence[Line], unit: str
) -> tuple[Callable[[float], float], list[tuple[float, str]], bool]:
    """It takes in every value, but only the typical band or interval: that of a window with few rows is far out."""
    values = [each.value for each in found if each.value is not None]
    extents = [[each.warning_at for each in found]]
    for line in lines:
        extents += [[getattr(f, end) for f in line.history.values()] for end in ("low", "high") if line.interval]
    known = [sorted(each for each in extent if each is not None) for extent in extents]
    reach = values + [each[place] for each in known if each for place in (len(each) // 8, len(each) * 7 // 8)]
    low, high = 0 if unit in ("bits", "rows") and min(reach) >= 0 else min(reach), max(reach)
    near = [at for f in found if (at := f.critical_at) is not None and abs(2 * at - low - high) <= 2 * (high - low)]
    low, high = min([low, *near]), max([high, *near])
    if high - low <= 1e-9 * abs(high):
        low, high = (0, 1) if high == 0 or (high, unit) == (1, "share") else sorted([0.9 * high, 1.1 * high])
    # A spike would flatten the usual values and their bands into one line.
    rooted = low >= 0 and unit in ("bits", "share") and max(values) > 8 * median(values) > 0 and bool(known[0])
    bend: Callable[[float], float] = (lambda value: math.sqrt(max(value, 0))) if rooted else float
    low = 0 if rooted else low

    def y(value: float) -> float:
        return round(min(max(94 - 88 * (bend(value) - bend(low)) / (bend(high) - bend(low)), -5), 105), 1)

    steps = [0, *(float(f"{high * part:.1g}") for part in (0.07, 0.3, 0.75))] if rooted else round_steps(low, high)
    ticks = [(y(step), f"{100 * step:.4g}%" if unit == "share" else _short(step, max(-low, high))) for step in steps]
    return y, ticks, rooted


def _short(number: float, largest: float) -> str:
    size, letter = next((pair for pair in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if largest >= 5 * pair[0]), (1, ""))
    return f"{number / size:.4g}{letter * bool(number)}"
