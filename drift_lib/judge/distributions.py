"""Distributions as cells.

Normal movement lies in a few directions and faults lie elsewhere, so single bins see what the JSD in total does not.
`Kind` lists the cells of a column.
"""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from drift_lib.catalog.judging import NEVER, BandRule
from drift_lib.catalog.metrics import JSD
from drift_lib.judge.checks import CheckKey, Checks, Observed, PastCells, angle, by_cell, nudge
from drift_lib.layers.histograms import HistogramLayout
from drift_lib.model import MIN_ROWS
from drift_lib.profile.bins import FIRST_ORDERED
from drift_lib.series import Layer, Series, Subject
from drift_lib.stats import normal


class Kind(IntEnum):
    BIN = 0  # each bin's share
    ABOVE_EDGE = 1  # for numbers: the share above each inner edge,
    LOCATION = 2  # the mean rank,
    SPREAD = 3  # and the spread
    DISTANCE = 4  # from the reference, for changes that are spread thinly over many bins
    PRESENCE = 5  # for categories: whether each common one is there at all


RULES = {
    Kind.BIN: BandRule(least_share=0.0075),  # In a tiny bin, far fewer rows are a large h, and matter to nobody.
    Kind.ABOVE_EDGE: BandRule(weight=0.5),
    Kind.LOCATION: BandRule(weight=12),
    Kind.SPREAD: BandRule(weight=5, steady=NEVER),
    Kind.DISTANCE: BandRule(least=0.3, steady=NEVER, direction=1),  # its weekly pattern bends when the level moves
    Kind.PRESENCE: BandRule(least=0.6, huge=NEVER, small=NEVER, steady=NEVER, prior=0.15, direction=-1),
}
OF_EVERY_COLUMN = (Kind.BIN, Kind.DISTANCE, Kind.PRESENCE)
NOT_IN_SEGMENTS = (Kind.ABOVE_EDGE, Kind.PRESENCE)
LEAST_RANKED_BINS = 3
OUTER_BINS = 1  # on each side, whose edge says no more than the bin's own share
COMMON_SHARE = 0.02  # of the reference's rows
LOG_SCALE = 0.3  # brings the logarithm of a share near the scale of the other cells
SAMPLING_MARGIN = 1.3  # on the distance that sampling gives, so that most quiet windows have none left
LEAST_DEVIATION = 0.05  # that a contrast is divided by
_TINY = 1e-9


class Distributions:
    """Some of a reference's columns, whole and by segment. Lines of counts are as in `Histograms`."""

    def __init__(self, layer: Layer, histograms: HistogramLayout) -> None:
        self.layer = layer
        self.histograms = histograms
        self.reference = histograms.reference
        self.names = histograms.names
        self.column = histograms.column_of_bin
        self.rows = histograms.totals
        self._counts = histograms.reference_counts
        self._shares = histograms.reference_shares
        self._angles = angle(self._shares)
        self._rank_bins()
        self._common = np.flatnonzero((self._shares[0] >= COMMON_SHARE) & ~self._is_ranked)

        # A check is a pair of a column's index and a slice's. No column is checked within its own segments.
        owners = [None, *(segment.column for segment in self.reference.layout.all_segments)]
        self.pairs = [
            (column, line)
            for column, name in enumerate(self.names)
            for line, owner in enumerate(owners)
            if owner != name
        ]
        self._column_of_check, self._line_of_check = np.array(self.pairs).T
        self.is_whole = self._line_of_check == 0
        self._pick_cells()

    def checks(self) -> Checks:
        rule = BandRule._make(np.take(field, self._kinds) for field in by_cell(RULES.values()))
        slices = self.reference.slices
        # The whole has half of the budget, and its segments share the rest.
        rule.weight[self._picked >= self._width] /= max(len(slices) - 1, 1)  # type: ignore[index]
        series = [Series(self.layer, Subject.of(self.names[column]), JSD, slices[line]) for column, line in self.pairs]
        keys = [CheckKey(self.reference.keys[each.subject], each) for each in series]
        start = self.observe(self._counts)
        return Checks(keys, self._sizes, rule, start.value, start.variance, self._history)

    def observe(self, counts: np.ndarray) -> Observed:
        """`counts` has the slices and this object's bins on its last two axes."""
        rows = _if_enough(self.rows(counts))
        bins = _shares(counts, rows[..., self.column])
        by_kind = [
            bins,
            _shares(self._above_edges(counts), rows[..., self.column[self._edges]]),
            *self._location_and_spread(counts),
            self._distance(counts, bins.value, rows),
            self._presence(counts, rows),
        ]
        every_cell = (np.concatenate(field, -1) for field in zip(*by_kind, strict=True))
        return Observed(*(field.reshape(*counts.shape[:-2], -1)[..., self._picked] for field in every_cell))

    def bins_of(self, cells: np.ndarray) -> np.ndarray:
        """The cells that are bins, laid out as counts are. NaN where a segment does not check a column."""
        every_cell = np.full((len(self.reference.slices), self._width), np.nan)
        np.put(every_cell, self._picked, cells)
        return every_cell[:, : len(self.column)]

    def by_check(self, table: np.ndarray) -> np.ndarray:
        """`table` has a line for each slice, and an entry for each column."""
        return np.asarray(table[self._line_of_check, self._column_of_check])

    def _rank_bins(self) -> None:
        """Find the bins of numbers, with their scores and their inner edges."""
        self._is_ranked = np.zeros(len(self.column), bool)
        self._contrasts = np.zeros((2, len(self.column)))
        edges: list[int] = []
        for index, name in enumerate(self.names):
            bins = self.histograms.bins_of(index)
            ordered = slice(bins.start + FIRST_ORDERED, bins.stop)
            counts = self._counts[0, ordered]
            if self.reference.layout.bins[name].ordered and np.count_nonzero(counts) >= LEAST_RANKED_BINS:
                self._is_ranked[ordered] = True
                self._contrasts[:, ordered] = _contrasts(counts)
                edges += range(ordered.start + 1 + OUTER_BINS, ordered.stop - OUTER_BINS)
        self._edges = np.array(edges, int)  # each is the first bin above it

        # The second contrast is this many times the square of the first, plus a line.
        weights = self._counts[0] * self._is_ranked
        first, second = self._contrasts
        self._curvature = self.rows(weights * second**2) / np.maximum(self.rows(weights * first**2 * second), _TINY)

    def _pick_cells(self) -> None:
        """`observe` works out every kind of cell for every slice. This picks those in use, check after check."""
        each_column = np.arange(len(self.names))
        columns_by_kind = [self.column, self.column[self._edges], *[each_column] * 3, self.column[self._common]]
        kinds = np.repeat(list(Kind), [len(columns) for columns in columns_by_kind])
        columns = np.concatenate(columns_by_kind)
        has_ranks = np.logical_or.reduceat(self._is_ranked, self.histograms.starts)
        in_use = np.flatnonzero(has_ranks[columns] | np.isin(kinds, OF_EVERY_COLUMN))
        by_column = in_use[np.argsort(columns[in_use], kind="stable")]
        of_whole = np.split(by_column, np.cumsum(np.bincount(columns[in_use]))[:-1])
        of_segment = [cells[~np.isin(kinds[cells], NOT_IN_SEGMENTS)] for cells in of_whole]

        self._width = len(kinds)
        picked = [(of_segment if line else of_whole)[column] + line * self._width for column, line in self.pairs]
        self._picked = np.concatenate(picked)
        self._kinds = kinds[self._picked % self._width]
        self._sizes = np.array([len(cells) for cells in picked])

    def _above_edges(self, counts: np.ndarray) -> np.ndarray:
        running = np.cumsum(counts, axis=-1)
        last_bins = self.histograms.starts + self.histograms.sizes - 1
        return np.asarray(running[..., last_bins[self.column[self._edges]]] - running[..., self._edges - 1])

    def _location_and_spread(self, counts: np.ndarray) -> tuple[Observed, Observed]:
        rows = _if_enough(self.rows(counts * self._is_ranked))
        means = []
        variances = []
        for contrast in self._contrasts:
            mean = self.rows(counts * contrast) / rows
            mean_square = self.rows(counts * contrast**2) / rows
            means.append(mean)
            variances.append(np.maximum(mean_square - mean**2, 1) / rows)
        location = means[0]
        spread = means[1] - self._curvature * location**2  # about the window's own mean, so that a shift is no spread
        return Observed(location, variances[0], location), Observed(spread, variances[1], spread)

    def _distance(self, counts: np.ndarray, angles: np.ndarray, rows: np.ndarray) -> Observed:
        """Near the reference this is the root of 8 ln 2 times the JSD, less what sampling gives."""
        squares = self.rows((angles - self._angles) ** 2)
        freedom = self.rows((self._counts > 0) | (counts > 0))
        distance = np.sqrt(np.maximum(squares - SAMPLING_MARGIN * freedom / rows, 0))
        return Observed(distance, np.sqrt(2 * freedom) / rows, distance)

    def _presence(self, counts: np.ndarray, rows: np.ndarray) -> Observed:
        """On a log scale, a category that vanishes lies far from one that is merely scarce today."""
        among = rows[..., self.column[self._common]]
        presence = LOG_SCALE * np.log((counts[..., self._common] + 1) / among)
        expected_rows = self._shares[:, self._common] * among
        return Observed(presence, 2 * LOG_SCALE**2 / (expected_rows + 1), presence)

    def _history(self, wanted: np.ndarray) -> Iterator[PastCells]:
        column_of_cell = np.repeat(self._column_of_check, self._sizes)
        is_wanted = np.repeat(wanted, self._sizes)
        for index in np.unique(self._column_of_check[wanted]):
            column = self.reference.columns[self.names[index]]
            if not len(column.windows):
                continue
            by_segment = [column.segment_history[segment] for segment in self.reference.layout.all_segments]
            alone = Distributions(self.layer, HistogramLayout(self.reference, [self.names[index]]))
            observed = alone.observe(np.stack([column.whole, *by_segment], 1))
            cells = np.flatnonzero(column_of_cell == index)
            needed = is_wanted[cells]
            yield PastCells(cells[needed], column.windows, Observed(*(field[:, needed] for field in observed)))


def _if_enough(rows: np.ndarray) -> np.ndarray:
    return np.where(rows >= MIN_ROWS, rows, np.nan)


def _shares(counts: np.ndarray, rows: np.ndarray) -> Observed:
    shares = counts / rows
    return Observed(angle(shares), 1 / rows, nudge(shares, rows))


def _contrasts(counts: np.ndarray) -> np.ndarray:
    """Scores for ordered bins whose means follow location and spread. In the reference they are orthonormal."""
    shares = counts / counts.sum()
    scores = normal.bin_scores(counts)

    def standardized(line: np.ndarray) -> np.ndarray:
        return np.asarray(line / max(np.sqrt(shares @ line**2), LEAST_DEVIATION))

    location = standardized(scores - shares @ scores)
    squares = scores**2 - shares @ scores**2
    spread = standardized(squares - (shares @ (squares * location)) * location)
    return np.array([location, spread])
