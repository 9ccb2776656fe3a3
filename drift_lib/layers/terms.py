"""Terms: numbers that stand for a column's bins, so that sampled rows can be correlated."""

from functools import lru_cache

import numpy as np

from drift_lib.profile.bins import FIRST_ORDERED, MISSING
from drift_lib.profile.reference import Reference
from drift_lib.stats import normal
from drift_lib.stats.divergences import shares

# A flag for rarer rows than these would be noise in a window's sample.
LEAST_MISSING_SHARE = 0.02
LEAST_CATEGORY_SHARE = 0.05
MOST_CATEGORY_TERMS = 6
LEAST_BINS_FOR_EXTREMES = 4
LEAST_DEVIATION = 0.1  # that a term is divided by, so that a nearly constant one is not blown up
_TABLES_KEPT = 64


def of_column(reference: Reference, name: str) -> np.ndarray:
    """Return a line for each term, with a standardized number for each bin. A numeric column's first is its rank."""
    bin_shares = shares(reference.counts[0, reference.layout.coarse[name]])
    terms = np.array(_rank_terms(bin_shares) if reference.layout.bins[name].ordered else _flag_terms(bin_shares))
    centred = terms - (terms @ bin_shares)[:, None]
    return np.asarray(centred / np.maximum(np.sqrt(centred**2 @ bin_shares), LEAST_DEVIATION)[:, None])


@lru_cache(_TABLES_KEPT)
def ranks(reference: Reference, name: str) -> np.ndarray:
    return np.asarray(of_column(reference, name)[0])


def within_range(reference: Reference, codes: np.ndarray) -> np.ndarray:
    """Return a sample's codes, with numbers beyond the reference's range in the nearest bin that it had rows in."""
    lowest, highest = _ranges(reference)[:, : codes.shape[1]]
    return np.where(codes >= FIRST_ORDERED, np.clip(codes, lowest, highest), codes)


@lru_cache(_TABLES_KEPT)
def _ranges(reference: Reference) -> np.ndarray:
    """Return a line with each column's lowest bin within the range, and one with its highest."""
    ranges = []
    for bins in reference.layout.bins.values():
        open_ended = 1 if bins.ordered else 0  # bins on each side
        ranges.append((FIRST_ORDERED + open_ended, len(bins.labels) - 1 - open_ended))
    return np.array(ranges, np.uint8).T


def _rank_terms(bin_shares: np.ndarray) -> list[np.ndarray]:
    """The rank; how extreme it is, if there are bins enough to tell; and whether the value is missing."""
    scores = np.append(np.zeros(FIRST_ORDERED), normal.bin_scores(bin_shares[FIRST_ORDERED:]))
    terms = [scores]
    if np.count_nonzero(bin_shares) >= LEAST_BINS_FOR_EXTREMES:
        terms.append(np.abs(scores))
    if bin_shares[MISSING] >= LEAST_MISSING_SHARE:
        terms.append(np.eye(len(bin_shares))[MISSING])
    return terms


def _flag_terms(bin_shares: np.ndarray) -> list[np.ndarray]:
    """A flag for each of the commonest categories. Of two, one says it all."""
    count = np.clip((bin_shares >= LEAST_CATEGORY_SHARE).sum(), 1, MOST_CATEGORY_TERMS)
    if np.count_nonzero(bin_shares) == 2:
        count = 1
    return list(np.eye(len(bin_shares))[np.argsort(-bin_shares, kind="stable")[:count]])
