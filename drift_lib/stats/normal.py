"""The normal distribution's quantiles. They come from the standard library, which loads at once."""

from statistics import NormalDist

import numpy as np

quantile = np.vectorize(NormalDist().inv_cdf, otypes=[float])


def upper(chance: np.ndarray | float) -> np.ndarray:
    """The z that is passed with this chance."""
    distinct, places = np.unique(np.clip(chance, 1e-300, 0.5), return_inverse=True)
    return -quantile(distinct)[places].reshape(np.shape(chance))


def bin_scores(counts: np.ndarray) -> np.ndarray:
    """A normal score for each of some ordered bins: that of its middle rank."""
    part = counts / max(counts.sum(), 1)
    return quantile(np.clip(np.cumsum(part) - part / 2, 0.005, 0.995))
