"""How each feature goes with the others. The world keeps such relations, and a broken job does not.

Each feature is stood for by one number for each of its bins, its *term*. The reference tells which few other features,
its *partners*, predict that term best, and the term's mean in each of their bins. A window is then asked two things:

- Do the partners still predict the term better than chance, by any weights at all? After a broken join they do not.
- In what share of rows is the term far from what they predicted in the reference?

A row is predicted from the reference's other fold, so that the reference's own windows look like any later one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drift_lib.stats.classifier import Rows
from drift_lib.stats.regression import chi_square_as_z, least_squares

MOST_PARTNERS = 5
PRIOR_ROWS = 10  # A bin's mean is drawn towards 0 as if it had this many more rows there.
FAR_ERRORS = 2.5  # A row is far off if it misses by this many of the reference's typical errors,
FAR_DEVIATIONS = 1.75  # and by this many standard deviations of the term.
_MOST_PRODUCTS = 4e9  # in the search for partners, which uses fewer rows to stay within this
_LEAST_VARIANCE = 0.02  # of a term within a window, for it to go with anything


class Fit(NamedTuple):
    """How well each feature follows its partners in some rows. Each array has an entry for each feature."""

    rows: np.ndarray  # in which it has a value
    correlation: np.ndarray  # the multiple correlation, less what chance gives. NaN if the term is constant
    z: np.ndarray  # that correlation as a normal score, which is about 0 if there is no relation
    partner_variance: np.ndarray  # of what its best partner predicts
    far_share: np.ndarray


class Relations:
    def __init__(self, reference: Rows, candidates: Sequence[np.ndarray], missing_bin: int) -> None:
        """`candidates` has a table for each feature, of shape (terms, bins). The most predictable term is chosen."""
        self._missing_bin = missing_bin
        self._bins = max(table.shape[1] for table in candidates)
        padded = [np.pad(table, ((0, 0), (0, self._bins - table.shape[1]))) for table in candidates]
        self._terms, self.partners = _choose(reference.codes, padded)

        terms = self._term_values(reference.codes)
        self._tables = np.stack([self._means(reference.codes, terms, reference.folds != fold) for fold in (0, 1)])
        predictors = self._predictors(reference)
        has_value = (reference.codes != missing_bin).T
        self._weights = least_squares(predictors, terms, has_value).weights
        errors = self._errors(predictors, terms) * has_value
        typical_error = np.sqrt((errors**2).sum(1) / np.maximum(has_value.sum(1), 1))
        self._far = np.maximum(FAR_ERRORS * typical_error, FAR_DEVIATIONS)
        self.usual = self.fit(reference)

    def fit(self, rows: Rows) -> Fit:
        terms = self._term_values(rows.codes)
        predictors = self._predictors(rows)
        has_value = (rows.codes != self._missing_bin).T
        counts = has_value.sum(1)
        fitted = least_squares(predictors, terms, has_value)

        freedom = np.maximum(fitted.rank, 1)
        explained = 1 - fitted.residual_variance / np.maximum(fitted.variance, _LEAST_VARIANCE)
        by_chance = freedom / np.maximum(counts - 1, freedom + 1)
        correlation = np.sqrt(np.maximum(explained - by_chance, 0) / (1 - by_chance))
        varies = (fitted.variance >= _LEAST_VARIANCE) & (fitted.rank > 0)
        # A wrong value also spoils what it predicts of its partners, but by less. So the furthest takes the blame.
        errors = np.abs(self._errors(predictors, terms)) * has_value
        is_far = (errors > self._far[:, None]) & (errors >= errors[self.partners].max(1))
        return Fit(
            rows=counts,
            correlation=np.where(varies, correlation, np.nan),
            z=chi_square_as_z(np.maximum(explained, 0) * counts, freedom),
            partner_variance=predictors[:, 0].var(1),
            far_share=is_far.sum(1) / np.maximum(counts, 1),
        )

    def _term_values(self, codes: np.ndarray) -> np.ndarray:
        """Return an array of shape (features, rows)."""
        return np.take_along_axis(self._terms, codes.T, axis=1)

    def _means(self, codes: np.ndarray, terms: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Return each term's mean in each bin of each of its partners, in the wanted rows."""
        means = np.zeros((*self.partners.shape, self._bins), np.float32)
        for feature, partners in enumerate(self.partners):
            rows = wanted & (codes[:, feature] != self._missing_bin)
            for place, partner in enumerate(partners):
                bins = codes[rows, partner]
                sums = np.bincount(bins, terms[feature, rows], self._bins)
                means[feature, place] = sums / (np.bincount(bins, minlength=self._bins) + PRIOR_ROWS)
        return means

    def _predictors(self, rows: Rows) -> np.ndarray:
        """Return what each partner alone predicts, in an array of shape (features, partners, rows)."""
        table_starts = np.arange(self.partners.size).reshape(*self.partners.shape, 1) * self._bins
        fold_starts = rows.folds.astype(np.intp) * self._tables[0].size
        return self._tables.take(table_starts + fold_starts + rows.codes.T[self.partners])

    def _errors(self, predictors: np.ndarray, terms: np.ndarray) -> np.ndarray:
        return np.asarray(terms - (self._weights[:, None, :] @ predictors)[:, 0])


def _choose(codes: np.ndarray, candidates: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's term, and its partners with the best first.

    A partner's worth is the correlation ratio: the share of the term's variance that lies between the partner's bins.
    """
    features = len(candidates)
    bins = candidates[0].shape[1]
    owner = np.repeat(np.arange(features), [len(table) for table in candidates])
    codes = codes[: int(_MOST_PRODUCTS / (features * bins * len(owner)))]
    terms = np.column_stack([table[:, column].T for table, column in zip(candidates, codes.T, strict=True)])
    terms = (terms - terms.mean(0)).astype(np.float32)

    worth = np.zeros((len(owner), features))
    for partner, column in enumerate(codes.T):
        used, rows = np.unique(column, return_counts=True)
        sums = (column == used[:, None]).astype(np.float32) @ terms
        worth[:, partner] = (sums**2 / rows[:, None]).sum(0) - len(used)  # each bin explains about 1 by chance
    worth[np.arange(len(owner)), owner] = -np.inf

    partners = np.argsort(-worth, axis=1, kind="stable")[:, : min(MOST_PARTNERS, features - 1)]
    total_worth = np.take_along_axis(worth, partners, axis=1).sum(1)
    best = [max(np.flatnonzero(owner == feature), key=total_worth.__getitem__) for feature in range(features)]
    return np.concatenate(candidates)[best].astype(np.float32), partners[best]
