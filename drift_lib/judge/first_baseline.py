"""The judge's first baseline, from the reference's own windows. References contain storms, so it is robust.

Unless a comment says otherwise, each array has a line for each window and a column for each cell.
"""

from typing import NamedTuple

import numpy as np

from drift_lib.judge import month_ends, seasons
from drift_lib.judge.baseline import CLIP, LEVEL_GAIN, MOST_VISITS, QUICK_GAIN, movement_with_prior
from drift_lib.judge.checks import Checks, PastCells
from drift_lib.judge.memory import Memory
from drift_lib.judge.month_ends import MonthEnds
from drift_lib.windows import Calendar

STORM = 8.0  # robust standard deviations, past which a window is no part of normal life
LEAST_WINDOWS = 2  # of a cell, to learn anything from
LEAST_IN_COARSE_GROUP = 2  # windows in each group of slots, for that grouping to give the medians
LEAST_IN_FINE_GROUP = 4
# The spread is this quantile of the absolute misses, over a little less than it is in a standard normal (1.04).
SPREAD_LEVEL = 0.7
SPREAD_QUANTILE = 0.95
WARM_UP_WINDOWS = 14
REWEIGHTINGS = 3
AUTOCORRELATION_PRIOR_WINDOWS = 10  # at 0


class _Tamed(NamedTuple):
    values: np.ndarray  # drawn in to within CLIP of their slot's median
    weights: np.ndarray  # one over the variance, and 0 for storms and gaps


class _Followed(NamedTuple):
    before: np.ndarray  # the level that each window would have been judged against
    level: np.ndarray  # by cell, at the end
    quick: np.ndarray


def learn_from_reference(memory: Memory, checks: Checks, history: PastCells, calendar: Calendar) -> None:
    is_telling = history.observed.variance <= np.asarray(checks.rule.most_noise)[history.cells] ** 2
    telling = np.where(is_telling, history.observed.value, np.nan)
    has_enough = (~np.isnan(telling)).sum(0) >= LEAST_WINDOWS
    if not has_enough.any():
        return
    cells = history.cells[has_enough]
    values = telling[:, has_enough]
    slots = np.array([seasons.slot(calendar, window) for window in history.windows.tolist()])
    groupings = seasons.groupings(calendar)

    tamed = _tamed(values, history.observed.variance[:, has_enough], slots, groupings)
    is_kept = tamed.weights > 0
    count = is_kept.sum(0)
    sampling = np.where(is_kept, history.observed.variance[:, has_enough], 1)

    season, held_out_offsets = seasons.pattern(tamed.values, tamed.weights, slots, groupings)
    centre = season.mean(0)
    season -= centre
    offsets = np.where(is_kept, held_out_offsets - centre, np.nan)
    anchor = np.average(tamed.values - season[slots], axis=0, weights=tamed.weights)
    about_anchor = _movement(values - offsets - anchor, sampling) * count / np.maximum(count - 1, 1)

    baseline = memory.baseline
    followed = _followed(tamed.values - offsets, anchor, lag=len(baseline.waiting))
    misses = values - offsets - followed.before
    moved = _movement(misses, sampling)

    baseline.anchor[cells] = anchor
    baseline.anchor_movement[cells] = movement_with_prior(about_anchor, count, np.asarray(checks.rule.prior)[cells])
    baseline.movement[cells] = moved
    baseline.autocorrelation[cells] = _autocorrelation(misses / np.sqrt(sampling + np.maximum(moved, 0)), count)
    baseline.count[cells] = count
    baseline.season[:, cells] = season
    is_in_slot = slots == np.arange(len(season))[:, None]
    baseline.visits[:, cells] = np.minimum(is_in_slot @ is_kept.astype(float), MOST_VISITS)
    # An early fold starts over from the reference's beginning, where its last levels say nothing.
    baseline.level[cells] = anchor if memory.early else followed.level
    baseline.quick[cells] = anchor if memory.early else followed.quick
    baseline.unsettled[cells] = baseline.anchor_movement[cells] if memory.early else 0
    levels = values - season[slots]
    _note_year(memory, history.windows, levels, cells)
    turns = [month_ends.turn_of(calendar, window) for window in history.windows.tolist()]
    spreads = np.sqrt(history.observed.variance[:, has_enough] + np.maximum(moved, 0))
    _note_month_ends(memory.month_ends, turns, levels - followed.before, spreads, cells)


def _note_month_ends(
    peaks: MonthEnds, turns: list[int | None], misses: np.ndarray, spreads: np.ndarray, cells: np.ndarray
) -> None:
    latest = peaks.turn  # other cells may be further on
    peaks.turn = 0
    for turn, miss, spread in zip(turns, misses, spreads, strict=True):
        if turn is not None:
            peaks.note(turn, miss, spread, cells)
    peaks.turn = max(peaks.turn, latest)


def _note_year(memory: Memory, windows: np.ndarray, levels: np.ndarray, cells: np.ndarray) -> None:
    last_year = memory.last_year
    latest = last_year.week  # other cells may be further on
    last_year.week = 0
    for window, line in zip(windows.tolist(), levels, strict=True):
        last_year.note(window, line, cells)
    last_year.week = max(last_year.week, latest)


def _tamed(values: np.ndarray, sampling: np.ndarray, slots: np.ndarray, groupings: list[np.ndarray]) -> _Tamed:
    groups = _finest_groups(slots, groupings)
    medians = np.empty_like(values)
    for group in np.unique(groups):
        medians[groups == group] = _quantile(values[groups == group], 0.5)
    misses = values - medians
    typical_miss = _quantile(np.abs(misses), SPREAD_LEVEL)
    typical_sampling = _quantile(np.where(np.isnan(values), np.nan, sampling), 0.5)
    moved = np.maximum((typical_miss / SPREAD_QUANTILE) ** 2 - typical_sampling, 0)
    spread = np.sqrt(sampling + moved)
    is_kept = np.abs(misses) <= np.maximum(STORM * spread, typical_miss)
    drawn_in = medians + np.clip(misses, -CLIP * spread, CLIP * spread)
    return _Tamed(np.where(is_kept, drawn_in, 0), np.where(is_kept, spread**-2.0, 0))


def _finest_groups(slots: np.ndarray, groupings: list[np.ndarray]) -> np.ndarray:
    """Each window's group, in the finest grouping in which a storm cannot be a group's median."""
    groups = np.zeros(len(slots), int)
    for grouping in groupings:
        sizes = np.bincount(grouping[slots])
        least = LEAST_IN_FINE_GROUP if groups.any() else LEAST_IN_COARSE_GROUP
        if sizes[sizes > 0].min() >= least:
            groups = grouping[slots]
    return groups


def _followed(levels: np.ndarray, anchor: np.ndarray, lag: int) -> _Followed:
    """Run the two moving averages over the reference's windows. A NaN leaves them where they are."""
    level = anchor.copy()
    quick = anchor.copy()
    for line in levels[:WARM_UP_WINDOWS][::-1]:  # backwards, so that a trend does not put the first windows far off
        level += LEVEL_GAIN / 2 * np.nan_to_num(line - level)
    before = np.empty_like(levels)
    for index, line in enumerate(levels):
        before[index] = level
        is_gap = np.isnan(line)
        level += LEVEL_GAIN * np.where(is_gap, 0, line - level)
        quick += QUICK_GAIN * np.where(is_gap, 0, line - quick)
    return _Followed(before[np.maximum(np.arange(len(levels)) - lag, 0)], level, quick)


def _movement(misses: np.ndarray, sampling: np.ndarray) -> np.ndarray:
    """The variance of the misses beyond their sampling noise, with each clipped as it would be in teaching."""
    is_kept = ~np.isnan(misses)
    squares = np.where(is_kept, misses, 0) ** 2
    moved = squares.sum(0) / np.maximum(is_kept.sum(0), 1)
    for _ in range(REWEIGHTINGS):
        total = sampling + np.maximum(moved, 0)
        moved = np.average(np.minimum(squares, CLIP**2 * total) - sampling, axis=0, weights=is_kept / total**2)
    return np.asarray(moved)


def _autocorrelation(surprises: np.ndarray, count: np.ndarray) -> np.ndarray:
    clipped = np.nan_to_num(np.clip(surprises, -CLIP, CLIP))
    squares = np.maximum((clipped**2).sum(0), count)
    return np.asarray((clipped[1:] * clipped[:-1]).sum(0) / (squares + AUTOCORRELATION_PRIOR_WINDOWS))


def _quantile(values: np.ndarray, level: float) -> np.ndarray:
    """Down each column, past its NaNs. `nanquantile` would loop over the columns in Python."""
    ordered = np.sort(values, axis=0)
    index = np.maximum((~np.isnan(values)).sum(0) - 1, 0) * level
    columns = np.arange(values.shape[1])
    return np.asarray(
        (ordered[np.floor(index).astype(int), columns] + ordered[np.ceil(index).astype(int), columns]) / 2
    )
