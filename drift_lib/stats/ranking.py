"""ROC AUC and average precision, which measure how well scores rank positives above negatives, on weighted rows."""

from typing import NamedTuple

import numpy as np


class Ranking(NamedTuple):
    """The distinct scores from highest to lowest, with the total weight of each class at each score."""

    scores: np.ndarray
    positive: np.ndarray
    negative: np.ndarray


def rank(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Ranking:
    """Sort the rows by score and merge the ties. `positive` is a boolean mask."""
    order = np.argsort(-scores)
    scores = scores[order]
    positive = positive[order]
    weights = weights[order]
    is_new_score = np.concatenate([[True], scores[1:] != scores[:-1]])
    starts = np.flatnonzero(is_new_score)
    positive_weights = weights * positive  # On large arrays, this is twice as fast as np.where.
    negative_weights = weights - positive_weights
    return Ranking(
        scores=scores[starts],
        positive=np.add.reduceat(positive_weights, starts),
        negative=np.add.reduceat(negative_weights, starts),
    )


def roc_auc(ranking: Ranking) -> float:
    """Return P(a positive scores above a negative) + P(they tie) / 2.

    >>> roc_auc(rank(np.array([0.1, 0.4, 0.35, 0.8]), np.array([False, False, True, True]), np.ones(4)))
    0.75
    """
    return float(_share_above(ranking.positive) @ ranking.negative / ranking.negative.sum())


def kolmogorov_smirnov(ranking: Ranking, positives: float, negatives: float) -> tuple[float, float]:
    """Return the widest gap between the classes' shares above a score, and its binomial error at that score."""
    caught = np.cumsum(ranking.positive) / ranking.positive.sum()
    wronged = np.cumsum(ranking.negative) / ranking.negative.sum()
    at = int(np.argmax(np.abs(caught - wronged)))
    variance = caught[at] * (1 - caught[at]) / positives + wronged[at] * (1 - wronged[at]) / negatives
    return float(abs(caught[at] - wronged[at])), float(np.sqrt(max(variance, 0)))


def roc_auc_error(ranking: Ranking, positives: float, negatives: float) -> float:
    """Return the AUC's standard error (DeLong, DeLong and Clarke-Pearson 1988), given each class's effective rows.

    A row's placement is the share of the other class that it is ranked correctly against. The AUC's variance is

        var(placements of positives) / positives + var(placements of negatives) / negatives
    """
    auc = roc_auc(ranking)
    negative_placements = _share_above(ranking.positive)
    positive_placements = 1 - _share_above(ranking.negative)
    negative_variance = np.average((negative_placements - auc) ** 2, weights=ranking.negative)
    positive_variance = np.average((positive_placements - auc) ** 2, weights=ranking.positive)
    return float(np.sqrt(positive_variance / positives + negative_variance / negatives))


def average_precision(ranking: Ranking) -> float:
    """Return sum(precision * gain in recall), with each distinct score in turn as the threshold."""
    true_positives = np.cumsum(ranking.positive)
    false_positives = np.cumsum(ranking.negative)
    precision = true_positives / (true_positives + false_positives)
    return float(ranking.positive @ precision / true_positives[-1])


def _share_above(weights: np.ndarray) -> np.ndarray:
    """Return the share of one class's weight that lies above each distinct score. Ties count as half."""
    return (np.cumsum(weights) - weights / 2) / weights.sum()
