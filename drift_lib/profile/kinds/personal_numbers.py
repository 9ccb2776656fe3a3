"""Phone, card and account numbers that are stored as numbers. A bin's edge is one of the values, so it must go."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from drift_lib.profile.bins import Bins, Declaration, Unsuitable, numbered_labels
from drift_lib.profile.kinds.categories import CategoryBins
from drift_lib.profile.kinds.number_edges import choose_edges
from drift_lib.profile.kinds.numbers import NumberBins, RedactedNumberBins
from drift_lib.profile.survey import Survey, Tally
from drift_lib.records import stored

LEAST_DROPPED_DIGITS = 3
MOST_STEPS = 1000  # between the least number and the greatest, which is still ten for each percentile
_LEAST_BLURRED = 1e8  # A smaller number is no phone number, and its last digits may matter.


@stored
@dataclass(frozen=True, eq=False)
class RoughNumberBins(RedactedNumberBins):
    """Its edges were rounded by `refitted` or `blurred`, so that they can be kept."""

    def without_values(self, key: str) -> Self:
        return self


@stored
@dataclass(frozen=True, eq=False)
class ForgottenNumberBins(RoughNumberBins):
    """Its edges were taken away. Past windows can still be shown, but it must be fitted again to count any rows."""


def refitted(name: str, bins: Bins, survey: Survey) -> Bins:
    """Take numbers that repeat as categories, which can be hashed. Measure any others by their leading digits."""
    if not isinstance(bins, NumberBins):
        return bins
    if not survey.cells.dropped_bits:
        with suppress(Unsuitable):
            return CategoryBins.fit(name, survey, Declaration())
    edges, coarse, labels = choose_edges(_rounded(survey.cells), None)
    return RoughNumberBins(edges, coarse, numbered_labels(len(labels)))


def blurred(bins: Bins, cells: Tally) -> Bins:
    """For numbers that may yet be amounts. They keep their bins, whose edges lose the last digits where there is room.

    An edge moves away from the nearest number, by less than a quarter of the gap that it lies in.
    """
    if not isinstance(bins, NumberBins):
        return bins
    step = 10**LEAST_DROPPED_DIGITS
    edges = bins.edges
    position = np.searchsorted(cells.low, edges)
    to_lower = edges - np.append(-np.inf, cells.high)[position]
    to_higher = np.append(cells.low, np.inf)[position] - edges
    rounded = np.where(to_higher < to_lower, np.floor(edges / step), np.ceil(edges / step)) * step
    inner_gaps = cells.low[1:] - cells.high[:-1]
    gaps = np.pad(inner_gaps, 1, "edge")[position] if inner_gaps.size else 0
    has_room = (np.abs(rounded - edges) < gaps / 4) & (np.abs(edges) >= _LEAST_BLURRED)
    return RoughNumberBins(np.where(has_room, rounded, edges), bins.coarse, numbered_labels(len(bins.labels)))


def without_exact_edges(bins: Bins) -> Bins:
    """For a column that was fitted before it was taken for personal."""
    if not isinstance(bins, NumberBins) or isinstance(bins, RoughNumberBins):
        return bins
    return ForgottenNumberBins(np.arange(len(bins.edges), dtype=float), bins.coarse, numbered_labels(len(bins.labels)))


def _rounded(cells: Tally) -> Tally:
    width = max(cells.high[-1] - cells.low[0], 1)
    step = 10 ** max(np.ceil(np.log10(width / MOST_STEPS)), LEAST_DROPPED_DIGITS)
    rounded = Tally.of(cells.low // step * step, cells.counts)
    highs = np.append(rounded.low[:-1], cells.high[-1] // step * step) + step - 1
    return replace(rounded, high=highs)
