"""A domain classifier, which measures drift by trying to tell current rows from reference rows.

It is a sparse quadratic discriminant on binned features. A row's score is the sum of two parts:

- For each feature, the log ratio of the current share to the reference share of the row's bin.
- For each pair of terms whose correlation has changed, the log ratio of two bivariate normal densities.

A term is a numeric encoding of a feature's bins, such as their rank or an indicator for one category. Both parts have
a closed form, so a fit takes milliseconds and is deterministic. The AUC comes from two-fold cross-validation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drift_lib.stats.ranking import rank, roc_auc

MOST_PAIRS = 40  # Only the pairs that changed most are used, which bounds the cost of scoring a row.

_MIN_FOLD_ROWS = 5  # With fewer distinct rows in a fold, there is no result.
_MIN_TERM_ROWS = 3  # A term that differs from its usual value in fewer rows has no correlation to speak of.
_MIN_DEVIATION = 0.1  # These two floors keep a nearly constant term from being divided by almost 0.
_MIN_VARIANCE = 0.01
_MAX_CORRELATION = 0.95  # The bivariate normal density divides by 1 - r^2.
_BIN_NOISE_ERRORS = 1.5  # A bin whose share moved by fewer standard errors than this is ignored.
_PAIR_NOISE_MARGIN = 0.7  # A pair must beat the largest change expected from noise by this many standard errors.
_TINY_GAP = 1e-9  # These two prevent a division by zero when nothing has changed.
_TINY_RELIANCE = 1e-12


class Rows(NamedTuple):
    """A sample of distinct rows from the reference or from the current data."""

    codes: np.ndarray  # bin indices, of shape (rows, features)
    weights: np.ndarray  # how many times each row occurred
    folds: np.ndarray  # each row's cross-validation fold, 0 or 1


class Separation(NamedTuple):
    """How well the classifier tells the two samples apart."""

    auc: float
    joint_auc: float  # from the pairs alone, with each sample standardized by its own means and deviations
    error: float  # the standard error of either AUC when nothing has changed
    reliance: np.ndarray  # each feature's share of the separation


class _Fold(NamedTuple):
    """One fold of one sample, with the statistics that fitting needs."""

    bins: np.ndarray  # of shape (rows, features), with the bins of all features numbered in one sequence
    terms: np.ndarray  # of shape (rows, terms)
    standardized_terms: np.ndarray
    weights: np.ndarray  # scaled to sum to 1
    effective_rows: float
    bin_shares: np.ndarray
    correlation: np.ndarray  # of shape (terms, terms)
    varies: np.ndarray  # for each term, whether it does so in enough rows to be correlated with another


class _FoldResult(NamedTuple):
    auc: float
    joint_auc: float
    reliance: np.ndarray


class _PairModel(NamedTuple):
    """The pairs of terms whose correlation has changed. Each array has one entry for each pair."""

    left: np.ndarray  # the index of the pair's first term
    right: np.ndarray
    product_weights: np.ndarray
    square_weights: np.ndarray

    def scores(self, terms: np.ndarray) -> np.ndarray:
        """Return each pair's contribution to each row's score, as an array of shape (rows, pairs)."""
        x = terms[:, self.left]
        y = terms[:, self.right]
        return self.product_weights * x * y + self.square_weights * (x * x + y * y)


class DomainClassifier:
    def __init__(self, reference: Rows, terms: Sequence[np.ndarray]) -> None:
        """`terms` has one table for each feature, of shape (terms, bins), with each term's value in each bin."""
        bin_counts = [table.shape[1] for table in terms]
        term_counts = [len(table) for table in terms]
        bin_offsets = np.cumsum([0, *bin_counts])
        self._first_bin_of_feature = bin_offsets[:-1]
        self._total_bins = bin_offsets[-1]
        self._feature_of_term = np.repeat(np.arange(len(terms)), term_counts)
        # The tables are flattened, so that one lookup encodes every term of every row.
        self._term_values = np.concatenate([table.ravel() for table in terms]).astype(np.float32)
        bins_of_term = np.take(bin_counts, self._feature_of_term)
        self._term_offsets = np.cumsum(np.append(0, bins_of_term))[:-1]
        # A pair joins terms of two different features. It is held as a flat index into the correlation matrix.
        self._pairs = np.flatnonzero(self._feature_of_term[:, None] < self._feature_of_term)
        self._reference_folds = self._split(reference)

    def separate(self, current: Rows) -> Separation | None:
        """Cross-validate the classifier. Return None if either sample has too few distinct rows to fill both folds."""
        reference_folds = self._reference_folds
        current_folds = self._split(current)
        if not reference_folds or not current_folds:
            return None
        first = self._fit_and_test(reference_folds[0], current_folds[0], reference_folds[1], current_folds[1])
        second = self._fit_and_test(reference_folds[1], current_folds[1], reference_folds[0], current_folds[0])
        reliance = np.maximum((first.reliance + second.reliance) / 2, 0)

        # With no drift, an AUC on m and n rows has a variance of about (1 / m + 1 / n) / 12. That is doubled here:
        # each fold trains the model that the other tests, so their errors are alike and do not average out.
        reference_rows = sum(fold.effective_rows for fold in reference_folds)
        current_rows = sum(fold.effective_rows for fold in current_folds)
        variance = 2 * (1 / reference_rows + 1 / current_rows) / 12
        return Separation(
            auc=(first.auc + second.auc) / 2,
            joint_auc=(first.joint_auc + second.joint_auc) / 2,
            error=float(np.sqrt(variance)),
            reliance=reliance / max(reliance.sum(), _TINY_RELIANCE),
        )

    def _split(self, rows: Rows) -> list[_Fold]:
        """Return the sample's two folds, or an empty list if one of them is too small."""
        masks = [rows.folds == fold for fold in (0, 1)]
        if min(mask.sum() for mask in masks) < _MIN_FOLD_ROWS:
            return []
        return [self._summarize(rows.codes[mask], rows.weights[mask]) for mask in masks]

    def _summarize(self, codes: np.ndarray, weights: np.ndarray) -> _Fold:
        weights = (weights / weights.sum()).astype(np.float32)
        bins = codes + self._first_bin_of_feature
        terms = self._term_values[codes[:, self._feature_of_term] + self._term_offsets]
        standardized = self._standardize(terms, weights)
        weighted = standardized * np.sqrt(weights)[:, None]
        effective_rows = float(1 / (weights @ weights))
        return _Fold(
            bins=bins,
            terms=terms,
            standardized_terms=standardized,
            weights=weights,
            effective_rows=effective_rows,
            bin_shares=np.bincount(bins.ravel(), np.repeat(weights, bins.shape[1]), self._total_bins),
            correlation=weighted.T @ weighted,
            varies=_varying_share(standardized, weights) * effective_rows >= _MIN_TERM_ROWS,
        )

    def _standardize(self, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Centre each term, regress out the first term of the same feature, and scale to unit variance.

        When a numeric feature shifts, how extreme a value is (its second term) starts to follow its rank (its first).
        Without the regression, that would look like a change in how the feature relates to the others.
        """
        first_term = np.searchsorted(self._feature_of_term, self._feature_of_term)
        is_first_term = first_term == np.arange(len(first_term))

        centred = terms - weights @ terms
        regressors = centred[:, first_term]
        covariances = weights @ (centred * regressors)
        slopes = covariances / np.maximum(weights @ regressors**2, _MIN_VARIANCE)
        slopes[is_first_term] = 0
        centred -= regressors * slopes
        deviations = np.sqrt(weights @ centred**2)
        return centred / np.maximum(deviations, _MIN_DEVIATION)

    def _fit_and_test(
        self, reference_train: _Fold, current_train: _Fold, reference_test: _Fold, current_test: _Fold
    ) -> _FoldResult:
        standard_error = np.sqrt(1 / reference_train.effective_rows + 1 / current_train.effective_rows)
        log_ratios = _fit_bins(reference_train, current_train, standard_error)
        pairs = self._fit_pairs(reference_train, current_train, standard_error)

        reference_pair_scores = pairs.scores(reference_test.terms)
        current_pair_scores = pairs.scores(current_test.terms)
        reference_scores = log_ratios[reference_test.bins].sum(1) + reference_pair_scores.sum(1)
        current_scores = log_ratios[current_test.bins].sum(1) + current_pair_scores.sum(1)
        reference_joint_scores = pairs.scores(reference_test.standardized_terms).sum(1)
        current_joint_scores = pairs.scores(current_test.standardized_terms).sum(1)

        # A feature's reliance is its part of the gap between the two samples' mean scores.
        bin_gaps = log_ratios * (current_test.bin_shares - reference_test.bin_shares)
        reliance = np.add.reduceat(bin_gaps, self._first_bin_of_feature)
        pair_gaps = current_test.weights @ current_pair_scores - reference_test.weights @ reference_pair_scores
        np.add.at(reliance, self._feature_of_term[pairs.left], pair_gaps / 2)
        np.add.at(reliance, self._feature_of_term[pairs.right], pair_gaps / 2)

        is_current = np.repeat([False, True], [len(reference_test.weights), len(current_test.weights)])
        weights = np.concatenate([reference_test.weights, current_test.weights]).astype(float)
        scores = np.concatenate([reference_scores, current_scores])
        joint_scores = np.concatenate([reference_joint_scores, current_joint_scores])
        return _FoldResult(
            auc=roc_auc(rank(scores, is_current, weights)),
            joint_auc=roc_auc(rank(joint_scores, is_current, weights)),
            reliance=reliance,
        )

    def _fit_pairs(self, reference: _Fold, current: _Fold, standard_error: float) -> _PairModel:
        """Choose the pairs whose correlation changed by more than noise would explain, and weight them.

        For standard normal x and y whose correlation goes from r to s, the log density ratio is a constant plus

            (s / (1 - s^2) - r / (1 - r^2)) * x * y + (1 / (1 - r^2) - 1 / (1 - s^2)) / 2 * (x^2 + y^2)
        """
        varies = reference.varies & current.varies
        changes = np.abs((current.correlation - reference.correlation) * np.outer(varies, varies)).ravel()[self._pairs]
        # The largest of n standard normal draws is about sqrt(2 ln n). Adding 2 keeps it positive for any n.
        largest_by_chance = np.sqrt(2 * np.log(len(self._pairs) + 2))
        changed = np.flatnonzero(changes > standard_error * (largest_by_chance + _PAIR_NOISE_MARGIN))
        largest_first = np.argsort(-changes[changed], kind="stable")
        chosen = changed[largest_first[:MOST_PAIRS]]
        left, right = np.divmod(self._pairs[chosen], len(self._feature_of_term))

        r = np.clip(reference.correlation[left, right], -_MAX_CORRELATION, _MAX_CORRELATION)
        s = np.clip(current.correlation[left, right], -_MAX_CORRELATION, _MAX_CORRELATION)
        product_weights = s / (1 - s**2) - r / (1 - r**2)
        square_weights = (1 / (1 - r**2) - 1 / (1 - s**2)) / 2
        return _PairModel(left, right, product_weights, square_weights)


def _varying_share(standardized: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return 1 / kurtosis of each term: for a rare flag, the share of rows that have it, and for a constant, 0."""
    squares = standardized * standardized
    variances = weights @ squares
    return np.where(variances > _MIN_VARIANCE, variances**2 / np.maximum(weights @ (squares * squares), _TINY_GAP), 0)


def _fit_bins(reference: _Fold, current: _Fold, standard_error: float) -> np.ndarray:
    """Return each bin's log ratio ln(q / p) of current to reference share, smoothed and shrunk towards 0.

    The gap 2 |sqrt(q) - sqrt(p)| has about the same standard error for every bin, whatever its share. The log ratio
    is multiplied by max(1 - (noise / gap)^2, 0), so a bin that moved no more than noise adds nothing to a score.
    """
    gaps = 2 * np.abs(np.sqrt(current.bin_shares) - np.sqrt(reference.bin_shares))
    noise = _BIN_NOISE_ERRORS * standard_error
    shrinkage = np.maximum(1 - (noise / np.maximum(gaps, _TINY_GAP)) ** 2, 0)
    smoothing = standard_error**2  # This is the share of one row of each sample.
    return shrinkage * np.log((current.bin_shares + smoothing) / (reference.bin_shares + smoothing))
