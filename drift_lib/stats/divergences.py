"""Distances between two binned distributions, each given as counts or shares. Logarithms are to base 2."""

import numpy as np

NATS_PER_BIT = float(np.log(2))


def shares(counts: np.ndarray) -> np.ndarray:
    counts = np.asarray(counts, float)
    total = counts.sum(-1, keepdims=True)
    return counts / np.where(total > 0, total, 1)


def js_parts(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Each bin's part of the Jensen-Shannon divergence between shares p and q."""
    middle = (p + q) / 2
    return np.maximum((_relative(p, middle) + _relative(q, middle)) / 2, 0)


def js_divergence(reference: np.ndarray, current: np.ndarray) -> np.ndarray:
    """KL(p, m) / 2 + KL(q, m) / 2 with m = (p + q) / 2 (Lin 1991). From 0 to 1 bit, and never smoothed.

    >>> round(float(js_divergence([0.6, 0.3, 0.1], [0.2, 0.5, 0.3])), 6)
    0.13146
    """
    return np.minimum(js_parts(shares(reference), shares(current)).sum(-1), 1)


def js_sampling(bins: np.ndarray, reference_rows: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """About the mean JSD of two samples of one distribution: near 0, JSD is a chi-square with bins - 1 degrees."""
    inverse = 1 / np.maximum(reference_rows, 1) + 1 / np.maximum(rows, 1)
    return np.minimum(np.maximum(bins - 1, 0) * inverse / (8 * NATS_PER_BIT), 1)


def needs_smoothing(reference: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Whether a bin is empty on one side only."""
    return np.asarray(((np.asarray(reference) > 0) != (np.asarray(current) > 0)).any(-1))


def kl_divergence(reference: np.ndarray, current: np.ndarray, smoothing: float = 0) -> np.ndarray:
    """The sum of p log(p / q), where p is the reference. `smoothing` rows join each used bin if it is needed.

    >>> round(float(kl_divergence([0.99, 0.01], [0.97, 0.03])) * NATS_PER_BIT, 6)
    0.009219
    """
    reference, current = np.asarray(reference), np.asarray(current)
    extra = smoothing * needs_smoothing(reference, current)[..., None] * (reference + current > 0)
    return np.maximum(_relative(shares(reference + extra), shares(current + extra)).sum(-1), 0)


def psi(reference: np.ndarray, current: np.ndarray, smoothing: float = 0) -> np.ndarray:
    """The population stability index, the sum of (p - q) ln(p / q). In nats, as its rules of thumb are."""
    both = kl_divergence(reference, current, smoothing) + kl_divergence(current, reference, smoothing)
    return both * NATS_PER_BIT


def chi_square(reference: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Pearson's statistic for the table of two rows of counts, with no continuity correction."""
    reference, current = np.asarray(reference, float), np.asarray(current, float)
    both = reference + current
    terms = (shares(reference) - shares(current)) ** 2 / np.where(both > 0, both, 1)
    return terms.sum(-1) * reference.sum(-1) * current.sum(-1)


def ks(reference: np.ndarray, current: np.ndarray) -> np.ndarray:
    """The largest gap between the two cumulative shares, at the edges of ordered bins.

    It is below the two-sample Kolmogorov-Smirnov statistic by at most the reference's share of one bin.
    """
    return np.abs(np.cumsum(shares(reference) - shares(current), -1)).max(-1)


def wasserstein(
    edges: np.ndarray, reference: np.ndarray, reference_sums: np.ndarray, current: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    """The area between the two cumulative distributions, from each bin's count and sum of values.

    There is one bin more than `edges`: the first and the last are open. The area is exact in each bin
    in which the curves do not cross, and is otherwise too low by at most twice its width times its reference share.
    """

    def area(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
        part = shares(counts)
        before = np.cumsum(part, -1) - part
        rows = np.maximum(counts.sum(-1, keepdims=True), 1)
        widths = np.concatenate([[0], np.diff(edges), [0]])
        return before * widths + part * np.append(edges, edges[-1]) - totals / rows

    return np.abs(area(reference, reference_sums) - area(current, sums)).sum(-1)


def _relative(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(p > 0, p * np.log2(p / q), 0)
