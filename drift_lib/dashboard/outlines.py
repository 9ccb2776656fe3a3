"""The outlines of a chart's shapes, as SVG path data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from drift_lib.dashboard.axes import TimeAxis, ValueAxis

# A finding has the band on the side that its value lies on. Where the band jumps by this much of the chart's height,
# in percent, it has changed sides, and its line is broken.
_BAND_JUMP = 12


class Value(NamedTuple):
    window_index: int
    value: float


class Range(NamedTuple):
    window_index: int
    low: float
    high: float


@dataclass(frozen=True)
class Outlines:
    """Each method returns an empty string if there is nothing to draw."""

    time: TimeAxis
    values: ValueAxis

    def line(self, points: Sequence[Value]) -> str:
        """It ends with a stroke of no length, so that a lone point shows as a dot."""
        corners = [self._point(index, value) for index, value in points]
        return f"M{'L'.join(corners)}h0" if corners else ""

    def area(self, ranges: Sequence[Range]) -> str:
        """One shape, forward along the low ends and back along the high ones."""
        lows = [self._point(index, low) for index, low, _ in ranges]
        highs = [self._point(index, high) for index, _, high in reversed(ranges)]
        return f"M{'L'.join(lows + highs)}z" if ranges else ""

    def blocks(self, ranges: Sequence[Range]) -> str:
        """A rectangle for each window."""
        rectangles = []
        for index, low, high in ranges:
            left = self.time.left(index)
            rectangles.append(f"M{left} {self.values.y(low)}H{self.time.right(index)}V{self.values.y(high)}H{left}z")
        return "".join(rectangles)

    def steps(self, points: Sequence[Value]) -> str:
        """A level stroke across each window, joined to the one before."""
        strokes = []
        previous_index = None
        previous_y = 0.0
        for index, value in points:
            y = self.values.y(value)
            is_joined = previous_index == index - 1 and abs(y - previous_y) < _BAND_JUMP
            start = f"V{y}" if is_joined else f"M{self.time.left(index)} {y}"
            strokes.append(f"{start}H{self.time.right(index)}")
            previous_index = index
            previous_y = y
        return "".join(strokes)

    def _point(self, index: int, value: float) -> str:
        return f"{self.time.centre(index)} {self.values.y(value)}"
