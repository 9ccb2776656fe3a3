"""The calibration curve: the share of positives against the mean score."""

from collections.abc import Collection
from typing import NamedTuple

from drift_lib.dashboard.axes import round_steps
from drift_lib.dashboard.queries import Histories
from drift_lib.dashboard.scope import Scope
from drift_lib.findings import Finding

_HEADROOM = 1.1  # the axes reach this far past the highest point


class CurvePoint(NamedTuple):
    x: float  # in percent, as `y` is
    y: float
    score: float  # the mean of a decile's
    positive_share: float


class CurveTick(NamedTuple):
    position: float  # in percent of each axis
    value: float


class Calibration(NamedTuple):
    window: str
    provisional: bool
    finding: Finding
    points: list[CurvePoint]
    ticks: list[CurveTick]


def calibration(scope: Scope, histories: Histories, provisional: Collection[int]) -> Calibration | None:
    """The curve of the last mature window, or of the last provisional one if none is mature."""
    with_curve = {
        window: finding
        for timeline, history in histories.items()
        for window, finding in history.items()
        if finding.detail.curve and finding.value is not None and not timeline.series.variant
    }
    if not with_curve:
        return None
    window = max(with_curve, key=lambda window: (window not in provisional, window))
    finding = with_curve[window]
    curve = finding.detail.curve or []
    highest = max(max(score, share) for score, share, _ in curve)
    top = min(_HEADROOM * highest, 1) or 1
    points = [
        CurvePoint(round(100 * score / top, 1), round(100 - 100 * share / top, 1), score, share)
        for score, share, _ in curve
    ]
    ticks = [CurveTick(round(100 * step / top, 1), step) for step in round_steps(0, top)]
    return Calibration(scope.calendar.label(window), window in provisional, finding, points, ticks)
