"""What the judge has learned of some checks, and how it learns from one more window."""

from dataclasses import dataclass, fields

import numpy as np

from drift_lib.judge import seasons
from drift_lib.judge.checks import CheckKey, Checks
from drift_lib.records import stored

LEVEL_GAIN, QUICK_GAIN = 0.15, 0.45
REMEMBERED = 80  # windows, for a cell's movement
TRUSTED = 28  # windows after which nothing is assumed any more
CLIP = 3.0  # standard deviations: no window teaches more than this


@stored
@dataclass(eq=False)
class Cells:
    """Arrays with the cells along their last axis. Levels have the weekly pattern taken out."""

    level: np.ndarray  # of the recent windows
    quick: np.ndarray  # of the last few; its gap to `level` shows a trend
    anchor: np.ndarray  # of the reference
    anchor_movement: np.ndarray  # the variance about it, less sampling
    movement: np.ndarray  # the variance about `level`, less sampling
    autocorrelation: np.ndarray  # how much of one window's surprise the next one shares
    mean_residual: np.ndarray  # the running mean of misses, which shows a trend too slow for `quick`
    surprise: np.ndarray  # the last one, in standard deviations
    count: np.ndarray  # windows learned from
    season: np.ndarray  # a line for each slot of the week
    centre: np.ndarray  # their mean
    visits: np.ndarray
    year: np.ndarray  # a line for each of the last weeks, if the monitor is seasonal
    waiting: np.ndarray  # value, variance, slot, miss and spread of windows that may yet prove to begin a fault
    rises: np.ndarray  # a bit for each of the last windows that was past the band
    falls: np.ndarray
    unsettled: np.ndarray  # variance of a level that has just jumped
    pre_fault_level: np.ndarray  # during a fault: the level before it,
    previous: np.ndarray  # the level before the last jump,
    signature: np.ndarray  # and how its first and its latest jump differ from the level before it


@stored
@dataclass(eq=False)
class Counters:
    """Arrays by check."""

    fault: np.ndarray
    calm: np.ndarray  # windows in a row without the fault
    slow: np.ndarray  # slow drift has become large
    pressure: np.ndarray  # windows that speak for changing `slow`
    peak: np.ndarray  # the size of the last change that was past the band
    idle: np.ndarray  # windows in a row with too little to see, while others had enough


@stored
@dataclass(eq=False)
class Memory:
    name: str
    keys: list[CheckKey]
    sizes: np.ndarray
    cells: Cells
    counters: Counters
    week: int = 0  # the latest in `cells.year`
    early: bool = False

    @staticmethod
    def blank(name: str, checks: Checks, slots: int, lag: int, yearly: bool) -> "Memory":
        size = len(checks.owner)
        lines = {"season": (slots,), "visits": (slots,), "waiting": (lag, 5), "signature": (2,)}
        lines["year"] = (seasons.WEEKS_KEPT * yearly,)
        arrays = {field.name: np.zeros((*lines.get(field.name, ()), size)) for field in fields(Cells)}
        for unknown in ("year", "waiting", "pre_fault_level", "previous"):
            arrays[unknown][...] = np.nan
        arrays |= {key: checks.start.copy() for key in ("level", "quick", "anchor")}
        arrays |= {key: arrays[key].astype(np.uint8) for key in ("rises", "falls", "visits")}
        arrays["unsettled"] = np.nan_to_num(checks.start_variance)
        arrays["anchor_movement"] = checks.rule.prior**2 + arrays["unsettled"]
        counters = Counters(*(np.zeros(len(checks.keys), kind) for kind in (bool, int, bool, int, float, int)))
        return Memory(name, list(checks.keys), checks.sizes, Cells(**arrays), counters)

    def inherit(self, other: "Memory", wanted: np.ndarray) -> np.ndarray:
        """Take over what `other` knows of the wanted checks, and tell which are still wanted."""
        known = {key: index for index, key in enumerate(other.keys)}
        mine = np.array([index for index in np.flatnonzero(wanted) if self.keys[index] in known], int)
        theirs = np.array([known[self.keys[index]] for index in mine], int)
        target, source = _cells_of(self.sizes, mine), _cells_of(other.sizes, theirs)
        for holder, to, start in (("cells", target, source), ("counters", mine, theirs)):
            for field in fields(getattr(self, holder)):
                new, old = (getattr(getattr(memory, holder), field.name) for memory in (self, other))
                if new.shape[:-1] == old.shape[:-1]:  # else a setting has changed what it holds
                    new[..., to] = old[..., start]
        self.week = max(self.week, other.week)
        return wanted & ~np.isin(np.arange(len(wanted)), mine)


def _cells_of(sizes: np.ndarray, checks: np.ndarray) -> np.ndarray:
    own = sizes[checks]
    return np.repeat((np.cumsum(sizes) - sizes)[checks] - (np.cumsum(own) - own), own) + np.arange(own.sum())


def movement(learned: np.ndarray, count: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    """The variance between windows, leaning on the prior while history is short."""
    assumed = 4 * np.maximum(1 - count / TRUSTED, 0)
    return (np.maximum(learned, 0) * count + prior**2 * assumed) / (count + assumed)


def teach(cells: Cells, lesson: np.ndarray) -> None:
    """Learn from a window that has waited long enough. `lesson` is a line of `Cells.waiting`."""
    taught = np.flatnonzero(~np.isnan(lesson[0]))
    where = slice(None) if len(taught) == lesson.shape[1] else taught
    value, variance, slot, first_miss, spread = lesson[:, where]
    index, slots, limit = (slot.astype(int), taught), len(cells.season), CLIP * spread
    count, visits, moved = cells.count[where], cells.visits[index], np.maximum(cells.movement[where], 0)
    slow, quick = cells.level[where].copy(), cells.quick[where].copy()
    level = value - cells.season[index] + cells.centre[where]
    level = np.clip(level, np.minimum(slow, quick) - limit, np.maximum(slow, quick) + limit)

    # The first visit to a slot may be far off, and that is the slot's to learn, not the cell's.
    new = (visits == 0) & (slots > 1) & (count > 0)
    if slots > 1:
        gain = np.where(new, np.clip(1 - (variance + moved) / spread**2, 0.3, 1), 1 / (np.minimum(visits, 14) + 1.3))
        step = gain * (level - (slow + quick) / 2) * (count > 0)
        cells.season[index] += step
        cells.visits[index] = np.minimum(visits, 254) + 1
        for name in (
            "centre",
            "level",
            "quick",
            "pre_fault_level",
            "previous",
        ):  # so that the other slots' expectations stand
            getattr(cells, name)[where] += step / slots
        level -= step * new
    cells.level[where] += np.maximum(LEVEL_GAIN, 1 / (count + 2)) * (level - slow)
    cells.quick[where] += QUICK_GAIN * (level - quick)
    cells.mean_residual[where] += LEVEL_GAIN * (np.clip(level - slow, -limit, limit) - cells.mean_residual[where])
    cells.unsettled[where] *= 0.7

    # Movement is learned from the miss as it was judged, before later windows drew the level towards it.
    miss = np.clip(first_miss, -limit, limit) * ~new
    # A small window's own noise hides the movement, so it tells less of it.
    telling = np.where(count < TRUSTED, 1, np.clip(4 * moved / (moved + variance), 0.25, 1)) * ~new
    cells.movement[where] += (
        telling * (miss**2 - variance - cells.movement[where]) / (np.minimum(count, REMEMBERED) + 1)
    )
    cells.autocorrelation[where] += (miss / spread * cells.surprise[where] - cells.autocorrelation[where]) / REMEMBERED
    cells.surprise[where] = miss / spread
    cells.count[where] += ~new


def note_year(memory: Memory, window: int, levels: np.ndarray, cells: np.ndarray | slice = slice(None)) -> None:
    """Keep a running mean of this week, for the same week next year."""
    year, week = memory.cells.year, seasons.week(window)
    for passed in range(max(memory.week, week - seasons.WEEKS_KEPT) + 1, week + 1):
        year[passed % seasons.WEEKS_KEPT, cells] = np.nan
    memory.week = week
    was = year[week % seasons.WEEKS_KEPT, cells]
    year[week % seasons.WEEKS_KEPT, cells] = np.where(np.isnan(was), levels, was + 0.3 * np.nan_to_num(levels - was))
