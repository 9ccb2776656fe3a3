"""Distances between a reference distribution and a current one, each given as counts or shares on the same bins.

In the formulas, p is the reference's share of a bin and q is the current share. Divergences are in bits, except PSI.
"""

import numpy as np

NATS_PER_BIT = float(np.log(2))


def shares(counts: np.ndarray) -> np.ndarray:
    """Scale counts to sum to 1. Counts that are all 0 stay 0."""
    counts = np.asarray(counts, float)
    total = counts.sum(-1, keepdims=True)
    return counts / np.where(total > 0, total, 1)


def js_parts(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Return each bin's contribution to the Jensen-Shannon divergence between the shares p and q.

    It is (p log2(p / m) + q log2(q / m)) / 2, where m = (p + q) / 2.
    """
    mixture = (p + q) / 2
    contributions = (_relative_entropy(p, mixture) + _relative_entropy(q, mixture)) / 2
    return np.maximum(contributions, 0)  # Rounding can leave a value just below 0.


def js_divergence(reference: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Return the Jensen-Shannon divergence (JSD), KL(p, m) / 2 + KL(q, m) / 2 with m = (p + q) / 2 (Lin 1991).

    It runs from 0 to 1 bit. It is finite even when a bin is empty, so it is never smoothed.

    >>> round(float(js_divergence([0.6, 0.3, 0.1], [0.2, 0.5, 0.3])), 6)
    0.13146
    """
    return np.minimum(js_parts(shares(reference), shares(current)).sum(-1), 1)


def js_sampling(bins: np.ndarray, reference_rows: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the approximate mean JSD between samples of m and n rows from one distribution.

    A small JSD is proportional to a chi-square with bins - 1 degrees of freedom, which gives a mean of
    (bins - 1) * (1 / m + 1 / n) / (8 ln 2) bits.
    """
    degrees_of_freedom = np.maximum(bins - 1, 0)
    inverse_rows = 1 / np.maximum(reference_rows, 1) + 1 / np.maximum(rows, 1)
    return np.minimum(degrees_of_freedom * inverse_rows / (8 * NATS_PER_BIT), 1)


def needs_smoothing(reference: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Tell whether any bin is empty in one distribution and not in the other, which can make KL infinite."""
    in_reference = np.asarray(reference) > 0
    in_current = np.asarray(current) > 0
    return np.asarray((in_reference != in_current).any(-1))


def kl_divergence(reference: np.ndarray, current: np.ndarray, smoothing: float = 0) -> np.ndarray:
    """Return the Kullback-Leibler divergence, sum(p log2(p / q)).

    If a bin is empty in only one distribution, `smoothing` rows are first added to every bin that either one uses.

    >>> round(float(kl_divergence([0.99, 0.01], [0.97, 0.03])) * NATS_PER_BIT, 6)
    0.009219
    """
    reference = np.asarray(reference)
    current = np.asarray(current)
    is_used = reference + current > 0
    is_smoothed = needs_smoothing(reference, current)[..., None] & is_used
    pseudocounts = np.where(is_smoothed, smoothing, 0)
    p = shares(reference + pseudocounts)
    q = shares(current + pseudocounts)
    return np.maximum(_relative_entropy(p, q).sum(-1), 0)


def psi(reference: np.ndarray, current: np.ndarray, smoothing: float = 0) -> np.ndarray:
    """Return the population stability index, sum((p - q) ln(p / q)), which is KL(p, q) + KL(q, p).

    It is in nats, because the usual rules of thumb for PSI are.
    """
    bits = kl_divergence(reference, current, smoothing) + kl_divergence(current, reference, smoothing)
    return bits * NATS_PER_BIT


def chi_square(reference: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Return Pearson's chi-square statistic for the two sets of counts, with no continuity correction.

    For samples of m and n rows, it is m * n * sum((p - q)^2 / c), where c is the bin's count in both together.
    """
    reference = np.asarray(reference, float)
    current = np.asarray(current, float)
    pooled = reference + current
    terms = (shares(reference) - shares(current)) ** 2 / np.where(pooled > 0, pooled, 1)
    return terms.sum(-1) * reference.sum(-1) * current.sum(-1)


def ks(reference: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Return the Kolmogorov-Smirnov statistic on ordered bins, max |cumsum(p) - cumsum(q)|.

    It sees only the bins' edges, so it is below the exact statistic by at most the reference's share of one bin.
    """
    cumulative_gaps = np.cumsum(shares(reference) - shares(current), -1)
    return np.abs(cumulative_gaps).max(-1)


def wasserstein(
    edges: np.ndarray, reference: np.ndarray, reference_sums: np.ndarray, current: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    """Return the Wasserstein distance, the area between the two cumulative distribution functions (CDFs).

    Each distribution is given by the count and the sum of the values in each bin. There is one more bin than there
    are `edges`, because the first and the last are open-ended. The area is exact in a bin where the CDFs do not
    cross. In any other bin it is too low by at most twice the bin's width times its share of the reference.
    """
    reference_areas = _areas_under_cdf(edges, reference, reference_sums)
    current_areas = _areas_under_cdf(edges, current, sums)
    return np.abs(reference_areas - current_areas).sum(-1)


def _areas_under_cdf(edges: np.ndarray, counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Return the area under the CDF in each bin: share below * width + share * (upper edge - the bin's mean).

    The last bin has no upper edge, and uses its lower one. That leaves out the same area from both distributions.
    """
    bin_shares = shares(counts)
    shares_below = np.cumsum(bin_shares, -1) - bin_shares
    rows = np.maximum(counts.sum(-1, keepdims=True), 1)
    widths = np.concatenate([[0], np.diff(edges), [0]])
    upper_edges = np.append(edges, edges[-1])
    return shares_below * widths + bin_shares * upper_edges - sums / rows


def _relative_entropy(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Return p log2(p / q) for each bin, or 0 where p is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(p > 0, p * np.log2(p / q), 0)
