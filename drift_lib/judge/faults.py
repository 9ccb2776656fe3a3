"""A fault from its first window to its last.

When one opens, the level jumps to it and the pre-fault level is kept. So a fault stays critical for as long as the
window is away from that in its direction, a second fault shows against the new level, and going back is no news.
"""

import numpy as np

from drift_lib.judge.checks import Checks
from drift_lib.judge.memory import Memory

CALM_WINDOWS = 3  # without a fault, before it is over
STILL_THERE = 0.5  # of a fault's size


def comes_back(memory: Memory, checks: Checks, level: np.ndarray, spread: np.ndarray, odd: np.ndarray) -> np.ndarray:
    """Which odd checks only end a slow drift, by landing on the reference. Their levels go there with no fault."""
    cells, small = memory.cells, checks.rule.small
    drifted = checks.most(np.abs(cells.level - cells.anchor) >= small) & ~memory.counters.fault
    back = odd & drifted & ~checks.most(np.abs(level - cells.anchor) >= np.clip(3 * spread, checks.rule.least, small))
    inside = back[checks.owner]
    cells.level[inside] = cells.quick[inside] = cells.anchor[inside]
    cells.waiting[..., inside] = np.nan
    cells.mean_residual[inside] = cells.rises[inside] = cells.falls[inside] = 0
    return np.asarray(back)


def goes_on(memory: Memory, checks: Checks, miss: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Which changes only take an open fault somewhat further the same way."""
    away = np.nan_to_num(memory.cells.level - memory.cells.pre_fault_level)
    shared, before, now = (checks.total(a * b / usual) for a, b in ((away, miss), (away, away), (miss, miss)))
    is_same_way = shared > 0.5 * np.sqrt(before * now)
    is_modest = (now < 2 * before) & ~checks.most(np.abs(miss) >= checks.rule.further)
    return np.asarray(memory.counters.fault & is_same_way & is_modest)


def follow(
    memory: Memory, checks: Checks, level: np.ndarray, usual: np.ndarray, judged: np.ndarray, broke: np.ndarray
) -> np.ndarray:
    """Which open faults still show. The levels of the others go back, and after a calm spell they close."""
    cells, counters = memory.cells, memory.counters
    away = np.nan_to_num(level - cells.pre_fault_level)
    shown = [checks.total(away * s / usual) / np.maximum(checks.total(s**2 / usual), 1e-30) for s in cells.signature]
    lasts = counters.fault & judged & (np.maximum(*shown) >= STILL_THERE)
    gone = counters.fault & judged & ~lasts & ~broke
    back = lasts & (counters.calm > 0)
    turned = ((gone & (counters.calm == 0)) | back)[checks.owner]
    other = np.where(gone[checks.owner], cells.pre_fault_level, cells.previous)
    # A fault may fade over several windows, and none of them must be left as the normal level.
    nearer = (gone | back)[checks.owner] & (np.abs(level - other) < np.abs(level - cells.level))
    nearer |= gone[checks.owner] & cells.signature.any(0)
    cells.previous = np.where(turned, cells.level, cells.previous)
    cells.level[nearer] = cells.quick[nearer] = other[nearer]
    cells.waiting[..., turned | nearer] = np.nan
    counters.calm = np.where(lasts, 0, counters.calm + gone)
    _close(memory, checks, counters.calm >= CALM_WINDOWS)
    return np.asarray(lasts)


def _close(memory: Memory, checks: Checks, over: np.ndarray) -> None:
    cells, inside = memory.cells, over[checks.owner]
    memory.counters.fault[over], memory.counters.calm[over] = False, 0
    cells.pre_fault_level[inside], cells.previous[inside], cells.signature[:, inside] = np.nan, np.nan, 0


def jump(
    memory: Memory,
    checks: Checks,
    broke: np.ndarray,
    level: np.ndarray,
    miss: np.ndarray,
    band: np.ndarray,
    usual: np.ndarray,
) -> None:
    """Open a fault, and move the level to it, so that a further change shows as clearly as the first."""
    cells, counters = memory.cells, memory.counters
    inside, opening = broke[checks.owner], (broke & ~counters.fault)[checks.owner]
    cells.pre_fault_level = np.where(opening, cells.level, cells.pre_fault_level)
    cells.previous = np.where(inside, cells.level, cells.previous)
    change = np.nan_to_num(level - cells.level)
    mark = np.where(np.abs(miss) >= 0.7 * band, np.nan_to_num(level - cells.pre_fault_level), 0)
    cells.signature[0, opening], cells.signature[1, inside] = mark[opening], mark[inside]
    jumped = inside & (change**2 > 2.25 * usual)
    cells.level[jumped] = cells.quick[jumped] = level[jumped]
    cells.unsettled[jumped] = (0.5 * usual + (0.1 * change) ** 2)[jumped]
    cells.waiting[..., inside], cells.rises[inside], cells.falls[inside] = np.nan, 0, 0
    counters.fault |= broke
    counters.calm[broke] = 0
