"""A chart's axes. Coordinates are percentages, so a chart fits any width and its text keeps its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from drift_lib.findings import Finding

# Heights in percent, from the top of the chart.
_BOTTOM = 94  # of the lowest value, which leaves a margin
_HEIGHT = 88
_OVERFLOW = 5  # what is off the scale is drawn this far outside the chart, where it is cut off

_UNITS_FROM_ZERO = ("bits", "rows")
_UNITS_WITH_SPIKES = ("bits", "share")
_SPIKE = 8  # times the median. On a linear scale, it would flatten the usual values and their bands into one line
_FLAT = 1e-9  # values that differ by a smaller part of their size count as equal
_FLAT_MARGIN = 0.1  # the part of such a value that is shown to each side of it
_OUTLIER_PARTS = 8  # the furthest eighth of the bands and intervals, at each end, may be off the scale
_MOST_STEPS = 5
_ROOT_TICKS = (0.07, 0.3, 0.75)  # parts of the highest value, which a square-root scale spaces about evenly
_SUFFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
_LEAST_WITH_SUFFIX = 5  # an axis that reaches 5,000 counts in thousands


class Tick(NamedTuple):
    y: float
    label: str


@dataclass(frozen=True)
class TimeAxis:
    """Each window has a column of the same width."""

    window_count: int

    def centre(self, index: float) -> float:
        return round((index + 0.5) * (100 / self.window_count), 2)

    def left(self, index: int) -> float:
        return self.centre(index - 0.5)

    def right(self, index: int) -> float:
        return self.centre(index + 0.5)


@dataclass(frozen=True)
class ValueAxis:
    low: float
    high: float
    unit: str
    is_square_root: bool = False

    def y(self, value: float) -> float:
        bottom = self._scaled(self.low)
        y = _BOTTOM - _HEIGHT * (self._scaled(value) - bottom) / (self._scaled(self.high) - bottom)
        return round(min(max(y, -_OVERFLOW), 100 + _OVERFLOW), 1)

    def ticks(self) -> list[Tick]:
        if self.is_square_root:
            steps = [0, *(float(f"{self.high * part:.1g}") for part in _ROOT_TICKS)]
        else:
            steps = round_steps(self.low, self.high)
        return [Tick(self.y(step), self._label(step)) for step in steps]

    def _scaled(self, value: float) -> float:
        return math.sqrt(max(value, 0)) if self.is_square_root else value

    def _label(self, value: float) -> str:
        if self.unit == "share":
            return f"{100 * value:.4g}%"
        largest = max(-self.low, self.high)
        for size, suffix in _SUFFIXES:
            if value and largest >= _LEAST_WITH_SUFFIX * size:
                return f"{value / size:.4g}{suffix}"
        return f"{value:.4g}"


def value_axis(findings: Sequence[Finding], interval_ends: Sequence[Sequence[float | None]], unit: str) -> ValueAxis:
    """An axis for every value, but only for the typical band or interval: that of a window with few rows is far out.

    `interval_ends` has the low ends, and the high ends, of each line whose interval is drawn.
    """
    values = [finding.value for finding in findings if finding.value is not None]
    bands = _typical_range([finding.warning_at for finding in findings])
    covered = values + bands
    for ends in interval_ends:
        covered += _typical_range(ends)
    low = min(covered)
    if unit in _UNITS_FROM_ZERO:
        low = min(0, low)
    low, high = _with_near_critical_bands(low, max(covered), findings)
    low, high = _widened_if_flat(low, high, unit)
    has_spike = max(values) > _SPIKE * median(values) > 0
    if has_spike and bands and low >= 0 and unit in _UNITS_WITH_SPIKES:
        return ValueAxis(0, high, unit, is_square_root=True)
    return ValueAxis(low, high, unit)


def round_steps(low: float, high: float) -> list[float]:
    """Two to five round numbers from `low` to `high`."""
    span = high - low
    power = 10 ** math.floor(math.log10(span / (_MOST_STEPS - 1)))
    step = next(size * power for size in (1, 2, 5, 10) if span / (size * power) <= _MOST_STEPS)
    return [multiple * step for multiple in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _typical_range(values: Sequence[float | None]) -> list[float]:
    """The least and the greatest value, outliers aside. Empty if there is none."""
    known = sorted(value for value in values if value is not None)
    if not known:
        return []
    return [known[len(known) // _OUTLIER_PARTS], known[len(known) * (_OUTLIER_PARTS - 1) // _OUTLIER_PARTS]]


def _with_near_critical_bands(low: float, high: float, findings: Sequence[Finding]) -> tuple[float, float]:
    """A range, widened to the critical bands that lie within half its length of it."""
    middle = (low + high) / 2
    bands = [finding.critical_at for finding in findings if finding.critical_at is not None]
    near = [band for band in bands if abs(band - middle) <= high - low]
    return min([low, *near]), max([high, *near])


def _widened_if_flat(low: float, high: float, unit: str) -> tuple[float, float]:
    if high - low > _FLAT * abs(high):
        return low, high
    if high == 0 or (high == 1 and unit == "share"):
        return 0, 1
    margin = _FLAT_MARGIN * abs(high)
    return high - margin, high + margin
