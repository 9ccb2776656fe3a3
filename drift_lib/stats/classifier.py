"""A domain classifier: can the rows of a window be told from those of the reference?

It is a sparse quadratic discriminant on bin codes. The score of a row is a log ratio for each feature's bin, plus
a weight for each product of two features' terms whose correlation has changed. Both are fitted in closed form on one
half of the rows and scored on the other, so a window takes milliseconds and the result has no random part.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drift_lib.stats.ranking import rank, roc_auc

MOST_PAIRS = 40


class Rows(NamedTuple):
    codes: np.ndarray  # one line for each distinct row, one column for each feature
    weights: np.ndarray
    folds: np.ndarray  # 0 or 1


class Separation(NamedTuple):
    auc: float
    joint_auc: float  # from the pairs alone, once each side's own means and spreads are taken out
    error: float  # the standard error of either, when nothing has changed
    reliance: np.ndarray  # each feature's share of the separation


class _Half:
    """One fold of one side, with the moments that training needs."""

    def __init__(self, codes: np.ndarray, weights: np.ndarray, terms: np.ndarray, bins: int, first: np.ndarray) -> None:
        """`first` has, for each term, the place of its feature's first."""
        self.codes, self.terms = codes, terms
        self.weights = (weights / weights.sum()).astype(np.float32)
        self.rows = float(1 / (self.weights @ self.weights))
        self.shares = np.bincount(codes.ravel(), np.repeat(self.weights, codes.shape[1]), bins)
        centred = terms - self.weights @ terms
        # A shift of one feature makes its extremeness follow its rank, which is no change in how features relate.
        leading = centred[:, first]
        slopes = self.weights @ (centred * leading) / np.maximum(self.weights @ leading**2, 0.01)
        centred -= leading * (slopes * (first != np.arange(len(first))))
        self.standard = centred / np.maximum(np.sqrt(self.weights @ centred**2), 0.1)
        scaled = self.standard * np.sqrt(self.weights)[:, None]
        self.correlation = scaled.T @ scaled


class DomainClassifier:
    def __init__(self, reference: Rows, terms: Sequence[np.ndarray]) -> None:
        """`terms` holds, for each feature, a few lines that each give a number to every one of its bins."""
        sizes = [table.shape[1] for table in terms]
        self._starts = np.cumsum([0, *sizes])
        self._owner = np.repeat(np.arange(len(terms)), [len(table) for table in terms])
        self._values = np.concatenate([table.ravel() for table in terms]).astype(np.float32)
        self._lines = np.cumsum(np.append(0, np.take(sizes, self._owner)))[:-1]
        self._pairs = np.flatnonzero(self._owner[:, None] < self._owner)
        self._reference = self._halves(reference)

    def separate(self, current: Rows) -> Separation | None:
        """None when a side has too few distinct rows to fill both folds."""
        reference, halves = self._reference, self._halves(current)
        if not reference or not halves:
            return None
        results = [self._test(reference[i], halves[i], reference[1 - i], halves[1 - i]) for i in (0, 1)]
        auc, joint, reliance = (sum(values) / 2 for values in zip(*results, strict=True))
        inverse = sum(1 / (side[0].rows + side[1].rows) for side in (reference, halves))
        reliance = np.maximum(reliance, 0)
        # Each fold trains the other's model, so their errors are alike and do not average out.
        return Separation(auc, joint, float(np.sqrt(2 * inverse / 12)), reliance / max(reliance.sum(), 1e-12))

    def _halves(self, rows: Rows) -> list[_Half]:
        folds = [rows.folds == fold for fold in (0, 1)]
        if min(fold.sum() for fold in folds) < 5:
            return []
        return [
            _Half(
                rows.codes[fold] + self._starts[:-1],
                rows.weights[fold],
                self._values[rows.codes[fold][:, self._owner] + self._lines],
                self._starts[-1],
                np.searchsorted(self._owner, self._owner),
            )
            for fold in folds
        ]

    def _test(self, old: _Half, new: _Half, old_test: _Half, new_test: _Half) -> tuple[float, float, np.ndarray]:
        noise = np.sqrt(1 / old.rows + 1 / new.rows)
        gap = 2 * np.abs(np.sqrt(new.shares) - np.sqrt(old.shares))
        trust = np.maximum(1 - (1.5 * noise / np.maximum(gap, 1e-9)) ** 2, 0)
        ratios = trust * np.log((new.shares + noise**2) / (old.shares + noise**2))

        change = (new.correlation - old.correlation).ravel()[self._pairs]
        chance = noise * (np.sqrt(2 * np.log(len(self._pairs) + 2)) + 0.7)  # past the largest that noise would give
        chosen = np.flatnonzero(np.abs(change) > chance)
        chosen = chosen[np.argsort(-np.abs(change[chosen]), kind="stable")[:MOST_PAIRS]]
        left, right = np.divmod(self._pairs[chosen], len(self._owner))
        was, now = old.correlation[left, right], new.correlation[left, right]
        was, now = np.clip(was, -0.95, 0.95), np.clip(now, -0.95, 0.95)
        # The log ratio of two bivariate normal densities, less its constant.
        cross = now / (1 - now**2) - was / (1 - was**2)
        square = (1 / (1 - was**2) - 1 / (1 - now**2)) / 2

        def pair_scores(terms: np.ndarray) -> np.ndarray:
            x, y = terms[:, left], terms[:, right]
            return cross * x * y + square * (x * x + y * y)

        sides = (old_test, new_test)
        positive = np.repeat([False, True], [len(side.weights) for side in sides])
        weights = np.concatenate([side.weights for side in sides]).astype(float)
        pairs = [pair_scores(side.terms) for side in sides]
        full = [ratios[side.codes].sum(1) + paired.sum(1) for side, paired in zip(sides, pairs, strict=True)]
        joint = [pair_scores(side.standard).sum(1) for side in sides]

        reliance = np.add.reduceat(ratios * (new_test.shares - old_test.shares), self._starts[:-1])
        gain = (new_test.weights @ pairs[1] - old_test.weights @ pairs[0]) / 2
        for terms in (left, right):
            np.add.at(reliance, self._owner[terms], gain)
        aucs = [roc_auc(rank(np.concatenate(scores), positive, weights)) for scores in (full, joint)]
        return aucs[0], aucs[1], reliance
