"""Choosing the edges of a numeric column from its survey.

Coarse bins are deciles, with a bin of its own for each value that holds a tenth of the rows, such as the zeros of
a sparse column. Fine bins are percentiles, with a bin for each value that holds a hundredth.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from drift_lib.profile.bins import COMMON_LABELS, FEW_VALUES, FIRST_ORDERED, MISSING, UNSEEN
from drift_lib.profile.survey import Tally

ROUNDING = 2e-7  # of a value's size, left on each side of it, so that it stays in its bin after a trip through float32
# A level such as 1/7 also stays in its bin when it is written with as few as two decimals, or moves by a twentieth.
LEVEL_ROUNDING = 0.00501
LEVEL_ROUNDING_SHARE = 0.05
WHOLE_ROOM = 0.25  # around a constant whole number, whose successor is another value however large both are
MOST_RANGES = 10
LEAST_ROWS_PER_RANGE = 20
TAIL_LEVELS = (0.02, 0.98)  # further cuts, which make a change in a tail visible
LEAST_ROWS_FOR_TAILS = 1000  # which gives each tail its 20 rows
QUARTILE_WIDTHS = 3  # of a normal distribution, between its two tails
GAP_WIDTHS = 20  # times the width of the middle, past which a stretch without values is a gap
RANGE_WORD = " to "  # between the two ends in a label
_LONGEST_LABEL = 40  # characters, past which numbers are written with an exponent


class Edges(NamedTuple):
    edges: np.ndarray  # of the fine bins
    coarse: np.ndarray  # the coarse bin of each fine bin
    labels: list[str]


def choose_edges(cells: Tally, declared: Sequence[float] | None) -> Edges:
    """`declared` are the user's own coarse edges. The last of their ranges includes its upper edge."""
    if not cells.counts.size:
        cells = Tally.of(np.array(declared, float))
    is_spike, is_heavy = _repeated_values(cells)
    starts, ends = _with_room(cells, is_spike & (cells.low == cells.high))

    inner_cuts = _inner_cuts(starts, cells.counts, is_heavy)
    if declared:
        cuts = np.array([*declared[:-1], np.nextafter(declared[-1], np.inf)])
    else:
        cuts = np.unique([starts[0], *inner_cuts, *starts[is_heavy], *ends[is_heavy], ends[-1]])
    if is_spike.all():
        percentiles = inner_cuts
    else:
        percentiles = quantiles(starts, np.where(is_spike, 0, cells.counts), np.arange(1, 100) / 100)
    edges = np.unique([starts[0], *cuts, *percentiles, *starts[is_spike], *ends[is_spike], ends[-1]])
    # The far side of a gap is an edge too, so that no fine bin holds values from both sides.
    lower, upper = widest_gaps(cells.high[:-1], cells.low[1:], edges)
    far_sides = [*([] if lower is None else [ends[lower]]), *([] if upper is None else [starts[upper + 1]])]
    edges = np.unique([*edges, *far_sides])

    ranges = np.append(0, np.searchsorted(cuts, edges, "right"))  # of each fine bin; 0 is below the first cut
    return _declared_bins(edges, ranges, cuts) if declared else _chosen_bins(edges, ranges, cells)


def quantiles(points: np.ndarray, counts: np.ndarray, levels: Sequence[float] | np.ndarray) -> np.ndarray:
    running = np.cumsum(counts)
    return points[np.searchsorted(running, np.asarray(levels) * running[-1], "right")]


def middle_width(edges: np.ndarray) -> float:
    """About the width between the tails. Fine edges are mostly percentiles, so their quartiles are the rows'."""
    lower_quartile, upper_quartile = np.quantile(edges, [0.25, 0.75], method="nearest")
    return float(QUARTILE_WIDTHS * (upper_quartile - lower_quartile))


def widest_gaps(lows: np.ndarray, highs: np.ndarray, edges: np.ndarray) -> tuple[int | None, int | None]:
    """Of some rising intervals, the index of the widest below the middle and of that above it, if they are gaps."""
    wide = np.flatnonzero(highs - lows > GAP_WIDTHS * (middle_width(edges) or np.inf))
    is_above = highs[wide] > np.median(edges)
    lower, upper = (
        max(wide[side].tolist(), key=lambda index: highs[index] - lows[index], default=None)
        for side in (~is_above, is_above)
    )
    return lower, upper


def rounding_room(numbers: np.ndarray, is_level: np.ndarray) -> np.ndarray:
    """How far each number may move when it is stored or written in another way. A level is one that many rows have."""
    size = np.abs(numbers)
    written = np.minimum(LEVEL_ROUNDING, LEVEL_ROUNDING_SHARE * size)
    return np.maximum(size * ROUNDING, np.where(is_level, written, 0))


def _repeated_values(cells: Tally) -> tuple[np.ndarray, np.ndarray]:
    """Which cells get a fine bin of their own, and which a coarse one too."""
    counts = cells.counts
    rows = counts.sum()
    if len(counts) <= FEW_VALUES and (counts == 1).sum() <= rows / 20:  # levels, and not a small sample of many values
        every = np.ones(len(counts), bool)
        return every, every
    # A cell that groups several values must hold twice as much. A handful of rows is never a spike.
    least_share = np.where(cells.low == cells.high, 0.01, 0.02)
    is_spike = counts >= np.maximum(5, rows * least_share)
    return is_spike, is_spike & (counts >= max(rows / MOST_RANGES, 10))


def _with_room(cells: Tally, is_level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges below and above each cell. They take at most a quarter of the gap to its neighbour."""
    gaps = np.diff(np.column_stack([cells.low, cells.high]).ravel(), prepend=-np.inf, append=np.inf)[::2]
    room = gaps / 4
    is_whole = cells.low == np.floor(cells.low)
    if is_level.all() and len(room) > 2:  # the next level out would lie as far away as the next one in
        room[[0, -1]] = room[[1, -2]]
    elif is_level.all() and is_whole.all():
        room[:] = WHOLE_ROOM
    may_be_rounded = is_level & ~is_whole
    starts = cells.low - np.minimum(rounding_room(cells.low, may_be_rounded), room[:-1])
    ends = np.nextafter(cells.high + np.minimum(rounding_room(cells.high, may_be_rounded), room[1:]), np.inf)
    return starts, ends


def _inner_cuts(starts: np.ndarray, counts: np.ndarray, is_heavy: np.ndarray) -> np.ndarray:
    """Quantiles of the rows that are not in a heavy cell."""
    light = np.where(is_heavy, 0, counts)
    if not light.any():
        return np.zeros(0)
    ranges = int(np.clip(light.sum() // LEAST_ROWS_PER_RANGE, 2, MOST_RANGES))
    levels = list(np.arange(1, ranges) / ranges)
    if light.sum() >= max(LEAST_ROWS_FOR_TAILS, counts.sum() / 2):
        levels += TAIL_LEVELS
    return quantiles(starts, light, levels)


def _declared_bins(edges: np.ndarray, ranges: np.ndarray, cuts: np.ndarray) -> Edges:
    inner = [f"{low:.6g}{RANGE_WORD}{high:.6g}" for low, high in pairwise(cuts)]
    labels = [*COMMON_LABELS, f"< {cuts[0]:.6g}", *inner, f"> {cuts[-1]:.6g}"]
    return Edges(edges, np.append(ranges + FIRST_ORDERED, MISSING), labels)


def _chosen_bins(edges: np.ndarray, ranges: np.ndarray, cells: Tally) -> Edges:
    """No value lies between two neighbouring codes such as 1 and 2. All such empty ranges make the bin `unseen`."""
    fine_of_cell = np.searchsorted(edges, cells.low, "right")
    used = np.unique(ranges[[0, *fine_of_cell, len(edges)]])
    coarse = np.where(np.isin(ranges, used), np.searchsorted(used, ranges) + FIRST_ORDERED, UNSEEN)
    inner = []
    for number in used[1:-1]:
        inside = np.flatnonzero(ranges[fine_of_cell] == number)
        inner.append(_range_label(cells.low[inside[0]], cells.high[inside[-1]]))
    labels = [*COMMON_LABELS, f"< {cells.low[0]:.6g}", *inner, f"> {cells.high[-1]:.6g}"]
    return Edges(edges, np.append(coarse, MISSING), labels)


def _range_label(low: float, high: float) -> str:
    """With as few digits as give the range to within a tenth of its width."""
    for digits in (4, 6, 15):
        first, last = (np.format_float_positional(end, digits, fractional=False, trim="-") for end in (low, high))
        error = abs(float(first) - low) + abs(float(last) - high)
        if first != last and error < (high - low) / 10:
            is_short = len(first + last) < _LONGEST_LABEL
            return RANGE_WORD.join((first, last) if is_short else (f"{low:.{digits}g}", f"{high:.{digits}g}"))
    return f"{low:.10g}"
