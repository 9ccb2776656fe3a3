"""How well scores rank two classes, for weighted rows."""

from typing import NamedTuple

import numpy as np


class Ranking(NamedTuple):
    """The weight of each class at each distinct score, from the highest score down."""

    scores: np.ndarray
    positive: np.ndarray
    negative: np.ndarray


def rank(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Ranking:
    order = np.argsort(-scores)
    scores, positive, weights = scores[order], positive[order], weights[order]
    starts = np.flatnonzero(np.concatenate([[True], scores[1:] != scores[:-1]]))
    return Ranking(scores[starts], *(np.add.reduceat(weights * side, starts) for side in (positive, ~positive)))


def roc_auc(ranking: Ranking) -> float:
    """The chance that a positive scores above a negative, with ties as halves.

    >>> roc_auc(rank(np.array([0.1, 0.4, 0.35, 0.8]), np.array([False, False, True, True]), np.ones(4)))
    0.75
    """
    return float(_placements(ranking.positive) @ ranking.negative / ranking.negative.sum())


def roc_auc_error(ranking: Ranking, positives: float, negatives: float) -> float:
    """The AUC's standard error (DeLong, DeLong and Clarke-Pearson 1988), for these effective numbers of rows."""
    auc = roc_auc(ranking)
    among_negatives = np.average((_placements(ranking.positive) - auc) ** 2, weights=ranking.negative)
    among_positives = np.average((1 - _placements(ranking.negative) - auc) ** 2, weights=ranking.positive)
    return float(np.sqrt(among_positives / positives + among_negatives / negatives))


def average_precision(ranking: Ranking) -> float:
    """The precision at each distinct score, weighted by the recall that it adds."""
    found = np.cumsum(ranking.positive)
    return float(ranking.positive @ (found / (found + np.cumsum(ranking.negative))) / found[-1])


def _placements(weights: np.ndarray) -> np.ndarray:
    return (np.cumsum(weights) - weights / 2) / weights.sum()
