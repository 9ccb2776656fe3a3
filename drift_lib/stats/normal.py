"""Quantiles of the standard normal distribution. They come from the standard library, as SciPy is slow to import."""

from statistics import NormalDist

import numpy as np

_MIN_TAIL_PROBABILITY = 1e-300  # The quantile of 0 is infinite.
_MIN_RANK = 0.005  # These two limits keep the score of a rare or empty outer bin within about 2.6 of 0.
_MAX_RANK = 0.995

quantile = np.vectorize(NormalDist().inv_cdf, otypes=[float])


def upper(chance: np.ndarray | float) -> np.ndarray:
    """Return the z for which P(Z > z) = chance. A chance above 0.5 gives 0."""
    probabilities = np.clip(chance, _MIN_TAIL_PROBABILITY, 0.5)
    # `quantile` is a Python loop, so each distinct probability is computed only once.
    distinct, indices = np.unique(probabilities, return_inverse=True)
    return -quantile(distinct)[indices].reshape(np.shape(chance))


def bin_scores(counts: np.ndarray) -> np.ndarray:
    """Return the normal score of each ordered bin: the quantile at (the share below it + half of its own share)."""
    shares = counts / max(counts.sum(), 1)
    midranks = np.cumsum(shares) - shares / 2
    return quantile(np.clip(midranks, _MIN_RANK, _MAX_RANK))
