"""The judge's first memory, from the reference's own windows. References contain storms, so it is robust."""

import numpy as np

from drift_lib.judge import seasons
from drift_lib.judge.checks import Checks, PastCells
from drift_lib.judge.memory import CLIP, LEVEL_GAIN, QUICK_GAIN, Memory, movement, note_year
from drift_lib.windows import Calendar

STORM = 8.0  # robust standard deviations past which a window is no part of normal life


def calibrate(memory: Memory, checks: Checks, history: PastCells, calendar: Calendar) -> None:
    enough = (~np.isnan(history.observed.value)).sum(0) >= 2
    if not enough.any():
        return
    where, cells = history.cells[enough], memory.cells
    values, variances = history.observed.value[:, enough], history.observed.variance[:, enough]
    slots = np.array([seasons.slot(calendar, window) for window in history.windows.tolist()])
    groups = seasons.groupings(calendar)
    prior = np.asarray(checks.rule.prior)[where]

    tame, weights = _tamed(values, variances, slots, groups)
    kept = weights > 0
    count, variances = kept.sum(0), np.where(kept, variances, 1)
    table, offsets = seasons.pattern(tame, weights, slots, groups)
    table -= (centre := table.mean(0))
    levels = np.where(kept, values - offsets + centre, np.nan)
    anchor = ((tame - table[slots]) * weights).sum(0) / weights.sum(0)
    about_anchor = _movement(levels - anchor, variances) * count / np.maximum(count - 1, 1)

    misses, level, quick = _replay(np.where(kept, tame - offsets + centre, np.nan), levels, anchor, len(cells.waiting))
    moved = _movement(misses, variances)
    surprises = np.nan_to_num(np.clip(misses / np.sqrt(variances + np.maximum(moved, 0)), -CLIP, CLIP))

    cells.level[where], cells.quick[where], cells.anchor[where] = level, quick, anchor
    cells.anchor_movement[where] = movement(about_anchor, count, prior)
    cells.movement[where], cells.count[where], cells.unsettled[where] = moved, count, 0
    cells.autocorrelation[where] = (surprises[1:] * surprises[:-1]).sum(0) / (
        np.maximum((surprises**2).sum(0), count) + 10
    )
    if memory.early:  # the fold starts over from the reference's beginning, where its last levels say nothing
        cells.level[where], cells.quick[where], cells.unsettled[where] = anchor, anchor, cells.anchor_movement[where]
    cells.season[:, where] = table
    cells.visits[:, where] = np.minimum((slots == np.arange(len(table))[:, None]) @ kept.astype(float), 255)
    if len(cells.year):
        latest, memory.week = memory.week, 0
        for window, line in zip(history.windows.tolist(), values - table[slots], strict=True):
            note_year(memory, window, line, where)
        memory.week = max(memory.week, latest)


def _tamed(
    values: np.ndarray, variances: np.ndarray, slots: np.ndarray, groups: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Values drawn in to within CLIP of their slot's median, and weights, which are 0 for storms and gaps."""
    member = np.zeros(len(slots), int)
    for group in groups:  # the finest grouping in which a storm cannot be the median
        sizes = np.bincount(group[slots])
        member = group[slots] if sizes[sizes > 0].min() >= (4 if member.any() else 2) else member
    middle = np.empty_like(values)
    for number in np.unique(member):
        middle[member == number] = _quantile(values[member == number], 0.5)
    misses = values - middle
    moved = np.maximum((_quantile(np.abs(misses), 0.7) / 0.95) ** 2 - _quantile(variances + 0 * values, 0.5), 0)
    spread = np.sqrt(variances + moved)
    kept = np.abs(misses) <= np.maximum(STORM * spread, _quantile(np.abs(misses), 0.7))
    tame = middle + np.clip(misses, -CLIP * spread, CLIP * spread)
    return np.where(kept, tame, 0), np.where(kept, spread**-2.0, 0)


def _replay(
    tame: np.ndarray, levels: np.ndarray, anchor: np.ndarray, lag: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far each window lay from the level that the judge would have had for it, and the last levels."""
    level, quick = anchor.copy(), anchor.copy()
    for line in tame[:14][::-1]:  # backwards, so that a trend does not make the first windows look far off
        level += LEVEL_GAIN / 2 * np.nan_to_num(line - level)
    before = np.empty_like(tame)
    for index, line in enumerate(tame):
        before[index] = level
        level += LEVEL_GAIN * np.where(line == line, line - level, 0)
        quick += QUICK_GAIN * np.where(line == line, line - quick, 0)
    return levels - before[np.maximum(np.arange(len(tame)) - lag, 0)], level, quick


def _movement(misses: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The variance of misses beyond their sampling noise, with each clipped as it would be in teaching."""
    kept = ~np.isnan(misses)
    squares = np.where(kept, misses, 0) ** 2
    moved = squares.sum(0) / np.maximum(kept.sum(0), 1)
    for _ in range(3):
        total = variances + np.maximum(moved, 0)
        weights = kept / total**2
        moved = (weights * (np.minimum(squares, CLIP**2 * total) - variances)).sum(0) / weights.sum(0)
    return np.asarray(moved)


def _quantile(values: np.ndarray, level: float) -> np.ndarray:
    """Down each column, past its NaNs. `nanquantile` would loop over the columns in Python."""
    ordered = np.sort(values, axis=0)
    index = np.maximum((~np.isnan(values)).sum(0) - 1, 0) * level
    columns = np.arange(values.shape[1])
    return (ordered[np.floor(index).astype(int), columns] + ordered[np.ceil(index).astype(int), columns]) / 2
