"""Where a window falls in the week, and the pattern that this gives a cell."""

import numpy as np

from drift_lib.windows import Calendar


def groupings(calendar: Calendar) -> list[np.ndarray]:
    """Ways to group the slots of a week, from coarse to fine. The last gives each slot its own group."""
    if calendar.unit in ("week", "month"):
        return [np.zeros(1, int)]
    if calendar.unit == "hour":
        slots = np.arange(7 * 24)
        return [slots % 24, slots % 24 + 24 * (slots >= 5 * 24), slots]
    return [np.arange(7) // 5, np.arange(7)]


def slot(calendar: Calendar, window: int) -> int:
    if calendar.unit in ("week", "month"):
        return 0
    local = calendar.local(window)
    return local.weekday() * 24 + local.hour if calendar.unit == "hour" else local.weekday()


def slot_count(calendar: Calendar) -> int:
    return len(groupings(calendar)[-1])


def pattern(
    values: np.ndarray, weights: np.ndarray, slots: np.ndarray, groups: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Each slot's offset for each cell; and each window's offset as the other windows alone would give it.

    Each grouping explains what the one before left, shrunk by how much of its spread noise accounts for
    (as in the James-Stein estimator), so that a cell with no weekly pattern pays nothing for the search.
    """
    table = np.zeros((len(groups[-1]), values.shape[1]))
    rest = values - _mean(values, weights)
    fitted, held_out, before = np.zeros_like(values), np.zeros_like(values), 1
    for group in groups if len(table) > 1 else ():
        member = group[slots]
        belongs = (member == np.arange(group.max() + 1)[:, None]).astype(float)
        total, summed = belongs @ weights, belongs @ (weights * (rest - fitted))
        means = summed / np.maximum(total, 1e-30)
        used = (total > 0).sum(0)
        freedom = (weights > 0).sum(0) - used
        noise = (weights * (rest - fitted - means[member]) ** 2).sum(0) / np.maximum(freedom, 1)
        signal = (summed * means).sum(0) / np.maximum(used - before, 1)
        trust = np.where(freedom >= 3, np.maximum(1 - 1.3 * noise / np.maximum(signal, 1e-30), 0), 0)
        others = total[member] - weights
        without = (summed[member] - weights * (rest - fitted)) / np.maximum(others, 1e-30) * (others > 1e-9 * weights)
        held_out += trust * without
        fitted += trust * means[member]
        table += trust * means[group]
        before = used
    return table, held_out


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (values * weights).sum(0) / np.maximum(weights.sum(0), 1e-30)
