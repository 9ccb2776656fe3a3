"""Giving weighted rows new bin codes, so that the bins get a wanted distribution and the rows change little.

`target` has the wanted count of each bin, in any unit. Rows with equal codes are taken in the order that they come in.
"""

import numpy as np


def by_rank(codes: np.ndarray, weights: np.ndarray, target: np.ndarray) -> np.ndarray:
    """For ordered bins: every row keeps its rank, and so the column keeps its rank correlation with others.

    >>> by_rank(np.array([5, 1, 3, 3]), np.ones(4), np.array([1, 0, 3])).tolist()
    [2, 0, 2, 2]
    """
    order = np.argsort(codes, kind="stable")
    recoded = np.empty(len(codes), np.intp)
    recoded[order] = _fill(weights[order], target)
    return recoded


def by_fewest_moves(codes: np.ndarray, weights: np.ndarray, target: np.ndarray) -> np.ndarray:
    """For categories: rows stay in their bin while it has room, and the surplus fills the bins that fall short.

    >>> by_fewest_moves(np.array([0, 0, 0, 2]), np.ones(4), np.array([1, 2, 1])).tolist()
    [0, 1, 1, 2]
    """
    room = target / target.sum() * weights.sum()
    stays = np.zeros(len(codes), bool)
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        stays[rows] = _midpoints(weights[rows]) <= room[code]
    recoded = codes.astype(np.intp)
    if not stays.all():
        shortfall = np.maximum(room - np.bincount(codes[stays], weights[stays], len(target)), 0)
        recoded[~stays] = _fill(weights[~stays], shortfall)
    return recoded


def _fill(weights: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Deal the rows out to the bins, in order."""
    return np.searchsorted(np.cumsum(target) / target.sum(), _midpoints(weights) / weights.sum())


def _midpoints(weights: np.ndarray) -> np.ndarray:
    """The weight before each row, plus half its own."""
    return np.cumsum(weights) - weights / 2
