"""Where a window falls in the week, and the pattern that this gives a cell."""

from typing import NamedTuple

import numpy as np

from drift_lib.windows import Calendar

DAYS = 7
WORKDAYS = 5
HOURS = 24
NOISE_MARGIN = 1.3  # on the part of a pattern that noise accounts for, so that one which is all noise is dropped
LEAST_FREEDOM = 3  # windows beyond one in each group, for the noise to be known
_TINY = 1e-30
_ROUNDING = 1e-9


class Pattern(NamedTuple):
    """Each array has a column for each cell."""

    by_slot: np.ndarray  # each slot's offset
    held_out: np.ndarray  # each window's offset, as the other windows alone would give it


def groupings(calendar: Calendar) -> list[np.ndarray]:
    """Ways to group the slots of a week, from coarse to fine. The last gives each slot its own group."""
    if calendar.unit in ("week", "month"):
        return [np.zeros(1, int)]
    if calendar.unit == "hour":
        slots = np.arange(DAYS * HOURS)
        is_weekend = slots >= WORKDAYS * HOURS
        return [slots % HOURS, slots % HOURS + HOURS * is_weekend, slots]
    return [np.arange(DAYS) // WORKDAYS, np.arange(DAYS)]


def slot(calendar: Calendar, window: int) -> int:
    if calendar.unit in ("week", "month"):
        return 0
    local = calendar.local(window)
    return local.weekday() * HOURS + local.hour if calendar.unit == "hour" else local.weekday()


def slot_count(calendar: Calendar) -> int:
    return len(groupings(calendar)[-1])


def pattern(values: np.ndarray, weights: np.ndarray, slots: np.ndarray, groupings: list[np.ndarray]) -> Pattern:
    """`values` and `weights` have a line for each window, and `slots` has its slot.

    Each grouping explains what the one before left, shrunk by how much of its spread noise accounts for (as in the
    James-Stein estimator). So a cell with no weekly pattern pays nothing for the search.
    """
    by_slot = np.zeros((len(groupings[-1]), values.shape[1]))
    held_out = np.zeros_like(values)
    unexplained = values - (values * weights).sum(0) / np.maximum(weights.sum(0), _TINY)
    groups_before = np.ones(values.shape[1], int)
    for grouping in groupings if len(by_slot) > 1 else ():
        group_of_window = grouping[slots]
        membership = (group_of_window == np.arange(grouping.max() + 1)[:, None]).astype(float)
        group_weights = membership @ weights
        group_sums = membership @ (weights * unexplained)
        means = group_sums / np.maximum(group_weights, _TINY)

        groups = (group_weights > 0).sum(0)
        freedom = (weights > 0).sum(0) - groups
        within = (weights * (unexplained - means[group_of_window]) ** 2).sum(0) / np.maximum(freedom, 1)
        between = (group_sums * means).sum(0) / np.maximum(groups - groups_before, 1)
        trust = np.maximum(1 - NOISE_MARGIN * within / np.maximum(between, _TINY), 0)
        trust = np.where(freedom >= LEAST_FREEDOM, trust, 0)

        other_weights = group_weights[group_of_window] - weights
        other_means = (group_sums[group_of_window] - weights * unexplained) / np.maximum(other_weights, _TINY)
        held_out += trust * np.where(other_weights > _ROUNDING * weights, other_means, 0)
        by_slot += trust * means[grouping]
        unexplained = unexplained - trust * means[group_of_window]
        groups_before = groups
    return Pattern(by_slot, held_out)
