"""One step of the fold: a window's cells against the recent level and against the reference."""

from typing import NamedTuple

import numpy as np

from drift_lib.catalog.judging import NEVER, Excuse
from drift_lib.judge import faults, seasons
from drift_lib.judge.bands import Bands, recent_bands
from drift_lib.judge.budget import Thresholds
from drift_lib.judge.checks import Checks, Observed
from drift_lib.judge.memory import TRUSTED, Cells, Memory, note_year, teach

_BITS = np.array([number.bit_count() for number in range(256)])


class Against(NamedTuple):
    """Cells against one baseline. A cell is past a band when the size of its `miss` reaches it."""

    expected: np.ndarray
    miss: np.ndarray
    spread: np.ndarray
    warning: np.ndarray
    critical: np.ndarray
    lasting: np.ndarray | None = None  # the critical band to show while `critical` waits for a change to last


class Assessment(NamedTuple):
    recent: Against
    reference: Against
    seen: np.ndarray  # this and the rest are by check
    fault: np.ndarray
    slow: np.ndarray
    broke: np.ndarray  # in this window: for how many windows the change has shown, else 0
    history: np.ndarray
    idle: np.ndarray


def step(
    memory: Memory, checks: Checks, z: Thresholds, seen: Observed, window: int, slot: int, planned: np.ndarray
) -> Assessment:
    """Judge a window and learn from it. `planned` has each check's `Excuse`."""
    cells, counters, owner = memory.cells, memory.counters, checks.owner
    present = ~np.isnan(seen.value)
    usable = present & (planned == 0)[owner]
    observed, judged = checks.most(present), checks.most(usable)
    counters.idle = np.where(observed, 0, counters.idle + observed.any())
    season = cells.season[slot] - cells.centre
    level, nudged, variance = seen.value - season, seen.nudged - season, np.where(present, seen.variance, 1)
    low, high = np.fmin(level, nudged), np.fmax(level, nudged)
    first = usable & np.isnan(cells.level)
    cells.level[first] = cells.quick[first] = level[first]

    def beyond(*levels: np.ndarray) -> np.ndarray:
        """How far each cell lies outside the span of some levels, on a side that counts."""
        miss = np.fmax(low - np.fmax.reduce(levels), 0) + np.fmin(high - np.fmin.reduce(levels), 0)
        return np.where(miss * checks.rule.direction < 0, 0, miss)

    bands = recent_bands(memory, checks, z, variance, slot)
    last_year, year_steps = _last_year(memory, checks, window)
    seasonal = [*(cells.level + year_steps), *(last_year if z.coarse else ())]
    miss = beyond(cells.level, *bands.ahead, cells.pre_fault_level, cells.previous, *seasonal)
    critical, shown_for = _persistence(memory, checks, z, bands, miss, usable)
    warning = np.minimum(bands.warning, critical)
    if planned.any():
        critical = np.where((planned == Excuse.FULL)[owner], NEVER, critical)
        warning = np.where((planned > 0)[owner], critical, warning)
    anchor_spread = np.sqrt(variance + cells.anchor_movement)
    if (odd := checks.most(usable & (np.abs(miss) >= warning))).any():
        miss = np.where(faults.comes_back(memory, checks, level, anchor_spread, odd)[owner], 0, miss)
    news = checks.most((np.abs(miss) >= critical) * shown_for)
    broke = news > 0

    expected, shown = cells.level.copy(), miss
    if counters.fault.any():
        news = np.where(faults.goes_on(memory, checks, miss, bands.usual), 0, news)
        lasts = faults.follow(memory, checks, level, bands.usual, judged, broke)[owner]
        expected, shown = (
            np.where(lasts, cells.pre_fault_level, cells.level),
            np.where(lasts, level - cells.pre_fault_level, miss),
        )
        held = faults.STILL_THERE * np.where(cells.signature * shown > 0, np.abs(cells.signature), NEVER).min(0)
        critical = np.where(lasts, np.minimum(critical, held), critical)
    if broke.any():
        faults.jump(memory, checks, broke, level, miss, bands.lasting, bands.usual)
    lesson = np.stack([seen.value, variance, np.full(len(owner), slot), level - cells.level, np.sqrt(bands.usual)])
    _queue(cells, usable & ~broke[owner], lesson)
    if len(cells.year):
        note_year(memory, window, np.where(usable, level, np.nan))

    anchor_miss = beyond(cells.anchor, *last_year)
    drifted = _slow_drift(memory, checks, z, anchor_miss, anchor_spread, judged)
    if planned.any():
        drifted = tuple(np.where((planned > 0)[owner], NEVER, band) for band in drifted)
    recent = Against(expected + season, shown, bands.spread, np.minimum(warning, critical), critical)
    reference = Against(cells.anchor + season, anchor_miss, anchor_spread, *drifted)
    history = checks.most(cells.count)
    return Assessment(recent, reference, observed, counters.fault.copy(), counters.slow, news, history, counters.idle)


def _persistence(
    memory: Memory, checks: Checks, z: Thresholds, bands: Bands, miss: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The critical band, given the last windows; and for how many windows a change to each side has shown."""
    cells, counters, size = memory.cells, memory.counters, np.abs(miss)
    flagged = usable & (size >= bands.lasting)
    earlier = np.where(miss > 0, cells.rises, cells.falls) & (2 ** (z.of - 1) - 1)
    cells.rises = np.where(usable, cells.rises << 1 | (flagged & (miss > 0)), cells.rises)
    cells.falls = np.where(usable, cells.falls << 1 | (flagged & (miss < 0)), cells.falls)
    # A ripple that happens to come before a large change is not its first window. A warning always is.
    peak = checks.most(flagged * size)
    alike = (peak <= 2 * counters.peak)[checks.owner] | (z.needed == 1)
    warned = checks.most(usable & (size >= bands.warning))
    counters.peak = np.where(warned, NEVER, np.where(peak > 0, peak, counters.peak))
    lasted = usable & alike & (_BITS[earlier] >= z.needed - 1)
    critical = np.where(lasted, np.minimum(bands.lasting, bands.at_once), bands.at_once)
    return critical, np.frexp(earlier * alike * 2.0 + 1)[1]


def _last_year(memory: Memory, checks: Checks, window: int) -> tuple[np.ndarray, np.ndarray]:
    """The levels of the weeks around this time last year, and how far each was from the fortnight before."""
    year = memory.cells.year
    weeks = seasons.week(window) - np.array([54, 53, 52, 51])
    if not len(year) or weeks[-1] > memory.week:
        return year[:0], year[:0]
    kept = (weeks > memory.week - seasons.WEEKS_KEPT) & (weeks <= memory.week)
    levels = np.where(kept[:, None] & (np.asarray(checks.rule.yearly) > 0), year[weeks % len(year)], np.nan)
    return levels[1:], levels[1:] - levels[0]


def _queue(cells: Cells, joining: np.ndarray, lesson: np.ndarray) -> None:
    """A window teaches only once it is too old to turn out to be the start of a fault."""
    line = np.concatenate([lesson[None], cells.waiting])
    cells.waiting = np.where(joining, line[:-1], cells.waiting)
    teach(cells, np.where(joining, line[-1], np.nan))


def _slow_drift(
    memory: Memory, checks: Checks, z: Thresholds, miss: np.ndarray, spread: np.ndarray, judged: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The bands against the reference. Drift that has been large for a while stays so until it is small again."""
    counters, size = memory.counters, np.abs(miss)
    warning = np.maximum(z.warning * spread, checks.rule.small)
    # While history is short, a step is learned as if it were a weekday's pattern, and never shows as sudden. So then
    # any drift that lasts must page.
    is_young = (memory.cells.count < TRUSTED) & (np.asarray(checks.rule.large) < NEVER)
    large = np.where(is_young, warning, np.maximum(warning, checks.rule.large))
    still = np.maximum(0.6 * warning, checks.rule.small)
    speaks = np.where(counters.slow, ~checks.most(size >= still), checks.most(size >= large) & ~counters.fault)
    counters.pressure = np.where(judged, np.maximum(counters.pressure + np.where(speaks, 1, -1), 0), counters.pressure)
    turned = counters.pressure >= z.slow
    counters.slow, counters.pressure[turned] = counters.slow ^ turned, 0
    critical = np.where(counters.slow[checks.owner], still, np.where(counters.fault[checks.owner], large, NEVER))
    return np.minimum(warning, critical), critical, np.minimum(large, critical)
