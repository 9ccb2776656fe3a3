"""Distributions as cells.

Normal movement lies in a few directions and faults lie elsewhere, so single bins see what the JSD in total does not.
A column's cells are each bin's share; for numbers also the shares above each edge, the mean rank and the spread;
for categories also whether each common one is there at all;
and the distance to the reference, for changes that are spread thinly over many bins.
"""

from collections.abc import Iterator

import numpy as np

from drift_lib.catalog.judging import NEVER, BandRule
from drift_lib.catalog.metrics import JSD
from drift_lib.judge.checks import CheckKey, Checks, Observed, PastCells, angle, by_cell, nudge
from drift_lib.layers.histograms import HistogramLayout
from drift_lib.model import MIN_ROWS
from drift_lib.profile.bins import FIRST_ORDERED
from drift_lib.series import Layer, Series, Subject
from drift_lib.stats import normal

BIN, ABOVE_EDGE, LOCATION, SPREAD, DISTANCE, PRESENCE = range(6)
_LOG_SCALE = 0.3  # brings the logarithm of a share near the scale of the other cells
_RULES = {
    BIN: BandRule(),
    ABOVE_EDGE: BandRule(weight=0.5),
    LOCATION: BandRule(weight=12),
    SPREAD: BandRule(weight=5, steady=NEVER),
    DISTANCE: BandRule(least=0.3, steady=NEVER, direction=1),  # its weekly pattern bends as soon as the level moves
    PRESENCE: BandRule(least=0.6, huge=NEVER, small=NEVER, steady=NEVER, prior=0.15, direction=-1),
}


class Distributions:
    """Some of a reference's columns, whole and by segment. Lines of counts are as in `Histograms`."""

    def __init__(self, layer: Layer, histograms: HistogramLayout) -> None:
        self.layer = layer
        self.histograms = histograms
        self.reference = histograms.reference
        self.names = names = histograms.names
        self.slices = self.reference.slices
        self.counts = histograms.reference_counts
        self.sizes = histograms.sizes
        self.firsts = histograms.starts
        self.column = histograms.column_of_bin
        self.rows = histograms.totals
        layout = self.reference.layout
        self._scores = np.zeros((2, len(self.column)))
        self._ordered = np.zeros(len(self.column))
        edges: list[int] = []
        for name, first, size in zip(names, self.firsts, self.sizes, strict=True):
            ordered = slice(first + FIRST_ORDERED, first + size)
            counts = self.counts[0, ordered]
            if layout.bins[name].ordered and (counts > 0).sum() > 2:
                self._ordered[ordered], self._scores[:, ordered] = 1, _contrasts(counts)
                edges += range(ordered.start + 2, ordered.stop - 1)
        self._edges = np.array(edges, int)
        # The second contrast is this many times the square of the first, plus a line.
        weights = self.counts[0] * self._ordered
        self._curvature = self.rows(weights * self._scores[1] ** 2) / np.maximum(
            self.rows(weights * self._scores[0] ** 2 * self._scores[1]), 1e-9
        )
        self._shares = histograms.reference_shares
        self._common = np.flatnonzero((self._shares[0] >= 0.02) & (self._ordered == 0))
        self._angles = angle(self._shares)

        # `_raw` gives every kind of cell for every segment. These pick the ones in use, in the order of the checks.
        each = np.arange(len(names))
        kinds = np.repeat(range(6), [len(self.column), len(edges), *[len(names)] * 3, len(self._common)])
        columns = np.concatenate([self.column, self.column[self._edges], each, each, each, self.column[self._common]])
        ranked = np.add.reduceat(self._ordered, self.firsts)[columns] > 0
        useful = ranked | np.isin(kinds, [BIN, DISTANCE, PRESENCE])
        order = np.lexsort([np.arange(len(kinds)), columns])
        mine = np.split(order[useful[order]], np.cumsum(np.bincount(columns[useful]))[:-1])
        owners = [None, *(segment.column for segment in layout.all_segments)]
        self.pairs = [(c, s) for c, name in enumerate(names) for s, owner in enumerate(owners) if owner != name]
        picked = [
            mine[c][~np.isin(kinds[mine[c]], [ABOVE_EDGE, PRESENCE]) | (s == 0)] + s * len(kinds) for c, s in self.pairs
        ]
        self._picked, self._width = np.concatenate(picked), len(kinds)
        self._kinds, self._sizes = kinds[self._picked % len(kinds)], np.array([len(cells) for cells in picked])

    def checks(self) -> Checks:
        kinds = by_cell(_RULES.values())
        rule = BandRule(*(np.take(field, self._kinds) for field in kinds))
        # The whole has half of the budget, and its segments share the rest.
        rule.weight[self._picked >= self._width] /= max(len(self.slices) - 1, 1)  # type: ignore[index]
        series = [Series(self.layer, Subject.of(self.names[c]), JSD, self.slices[s]) for c, s in self.pairs]
        keys = [CheckKey(self.reference.keys[each.subject], each) for each in series]
        start = self.observe(self.counts)
        return Checks(keys, self._sizes, rule, start.value, start.variance, self._history)

    def observe(self, counts: np.ndarray) -> Observed:
        """`counts` has the segments and this object's bins on its last two axes."""
        rows = self.rows(counts)
        rows = np.where(rows >= MIN_ROWS, rows, np.nan)
        running = np.cumsum(counts, axis=-1)
        above = running[..., (self.firsts + self.sizes - 1)[self.column[self._edges]]] - running[..., self._edges - 1]
        base = rows[..., np.concatenate([self.column, self.column[self._edges]])]
        shares = np.concatenate([counts, above], axis=-1) / base
        angles = angle(shares)

        numbers = self.rows(counts * self._ordered)
        numbers = np.where(numbers >= MIN_ROWS, numbers, np.nan)
        means = [self.rows(counts * scores) / numbers for scores in self._scores]
        squares = [self.rows(counts * scores**2) / numbers for scores in self._scores]
        scatter = [np.maximum(square - mean**2, 1) / numbers for mean, square in zip(means, squares, strict=True)]

        means[1] = means[1] - self._curvature * means[0] ** 2  # about the window's own mean, so a shift is no spread

        # Near the reference this is the root of 8 ln 2 times the JSD, less what sampling gives.
        gaps = self.rows((angles[..., : len(self.column)] - self._angles) ** 2)
        freedom = self.rows((self.counts > 0) | (counts > 0))
        distance = np.sqrt(np.maximum(gaps - 1.3 * freedom / rows, 0))

        # On a log scale a category that vanishes lies far from one that is merely scarce today.
        found, among = counts[..., self._common] + 1, base[..., self._common]
        presence = _LOG_SCALE * np.log(found / among)
        doubt = _LOG_SCALE**2 * 2 / (self._shares[:, self._common] * among + 1)

        parts = (
            [angles, *means, distance, presence],
            [1 / base, *scatter, np.sqrt(2 * freedom) / rows, doubt],
            [nudge(shares, base), *means, distance, presence],
        )
        return Observed(
            *(np.concatenate(part, -1).reshape(*counts.shape[:-2], -1)[..., self._picked] for part in parts)
        )

    def bins_of(self, cells: np.ndarray) -> np.ndarray:
        """The cells that are bins, laid out as counts are. NaN where a segment does not check a column."""
        spread = np.full(len(self.slices) * self._width, np.nan)
        spread[self._picked] = cells
        return spread.reshape(len(self.slices), -1)[:, : len(self.column)]

    def _history(self, wanted: np.ndarray) -> Iterator[PastCells]:
        columns = np.array([column for column, _ in self.pairs])
        cells = np.repeat(columns, self._sizes)
        for index in np.unique(columns[wanted]):
            column = self.reference.columns[self.names[index]]
            if len(column.windows):
                by_segment = [column.segment_history[segment] for segment in self.reference.layout.all_segments]
                alone = Distributions(self.layer, HistogramLayout(self.reference, [self.names[index]]))
                observed = alone.observe(np.stack([column.whole, *by_segment], 1))
                mine = np.flatnonzero(cells == index)
                needed = np.repeat(wanted, self._sizes)[mine]
                yield PastCells(mine[needed], column.windows, Observed(*(part[:, needed] for part in observed)))


def _contrasts(counts: np.ndarray) -> np.ndarray:
    """Scores for ordered bins whose means follow location and spread. In the reference they are standardized."""
    shares, scores = counts / counts.sum(), normal.bin_scores(counts)
    found: list[np.ndarray] = []
    for line in (scores, scores**2):
        line = line - shares @ line
        line = line - sum((shares @ (line * other) * other for other in found), np.zeros(1))
        found.append(line / max(np.sqrt(shares @ line**2), 0.05))
    return np.array(found)
