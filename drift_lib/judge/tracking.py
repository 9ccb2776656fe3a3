"""One step of the fold: a window's cells against the recent level and against the reference."""

from typing import NamedTuple

import numpy as np

from drift_lib.judge import seasons
from drift_lib.judge.budget import Thresholds
from drift_lib.judge.checks import NEVER, Checks, Observed
from drift_lib.judge.memory import REMEMBERED, TRUSTED, Cells, Memory, movement, note_year, teach

CALM_WINDOWS = 3  # without a fault, before it is over
STILL_THERE = 0.5  # of a fault's size
PLANNED, PLANNED_UNLESS_HUGE = 2, 1
_UNVISITED = np.array([4, 1, 0.4, *[0] * 253])  # priors' worth of doubt about a slot, by its visits
_BITS = np.array([number.bit_count() for number in range(256)])


class Against(NamedTuple):
    """Cells against one baseline. A cell is past a band when the size of its `miss` reaches it."""

    expected: np.ndarray
    miss: np.ndarray
    spread: np.ndarray
    warning: np.ndarray
    critical: np.ndarray
    lasting: np.ndarray | None = None  # the critical band to show while `critical` waits for a change to last


class Reading(NamedTuple):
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
) -> Reading:
    cells, counters, rule, owner = memory.cells, memory.counters, checks.rule, checks.owner
    present = ~np.isnan(seen.value)
    usable = present & (planned == 0)[owner]
    season = cells.season[slot] - cells.centre
    level, nudged = seen.value - season, seen.nudged - season
    low, high = np.fmin(level, nudged), np.fmax(level, nudged)
    first = usable & np.isnan(cells.level)
    cells.level[first] = cells.quick[first] = level[first]
    variance = np.where(present, seen.variance, 1)

    def beyond(*levels: np.ndarray) -> np.ndarray:
        """How far each cell lies outside the span of some levels, on a side that counts."""
        miss = np.fmax(low - np.fmax.reduce(levels), 0) + np.fmin(high - np.fmin.reduce(levels), 0)
        return np.where(miss * rule.direction < 0, 0, miss)

    moved = movement(cells.movement, cells.count, rule.prior)
    doubt = cells.unsettled + (rule.prior**2 * _UNVISITED[cells.visits[slot]] if len(cells.season) > 1 else 0)
    usual = variance + moved + doubt
    # A level that is already on the move cannot break suddenly by moving on.
    gap = np.nan_to_num(cells.quick - cells.level)
    trend = _shrunk(gap, 0.5 * np.sqrt(usual))
    lean = _shrunk(cells.lean, 0.25 * np.sqrt(usual))
    ahead = (cells.level + 2 * trend, cells.level + 2.5 * lean)
    # The further a distribution is from where its weekly pattern was learned, the less that pattern fits its bins.
    far = np.minimum(checks.most(np.nan_to_num(np.abs(cells.level - cells.anchor))), 1)[owner] ** 2
    bent = (
        far * np.maximum((checks.total(season**2) / checks.sizes)[owner], far * season**2) * (checks.sizes > 1)[owner]
    )
    spread, least = np.sqrt(usual + 0.5 * trend**2 + lean**2 + bent), rule.least
    if counters.fault.any():  # only a change that is large beside an open fault is another fault
        least = least + 0.25 * np.minimum(checks.most(np.abs(cells.signature).max(0)), 1)[owner]
    last_year, year_steps = _last_year(memory, checks, window)
    miss = beyond(cells.level, *ahead, cells.home, cells.previous, *(cells.level + year_steps))
    anchor_spread = np.sqrt(variance + cells.anchor_movement)

    # Student's widening, for a spread that is itself an estimate; and more for windows that lean on each other.
    estimated = np.maximum(moved / usual, 0.3) / (4 * (np.minimum(cells.count, REMEMBERED * 2) + 12))
    alone = z.single * (1 + estimated * z.single**2) * spread
    lasting = z.lasting * (1 + estimated * z.needed * z.lasting**2) * spread
    lasting = np.maximum(lasting * np.sqrt(1 + (z.needed - 1) * np.clip(cells.carry, 0, 1)), least)
    trust = np.minimum(cells.count / TRUSTED, 1)
    at_once = np.maximum(trust * rule.sure * alone + (1 - trust) * z.single * anchor_spread, rule.huge)

    flagged = usable & (np.abs(miss) >= lasting)
    earlier = np.where(miss > 0, cells.rises, cells.falls) & (2 ** (z.of - 1) - 1)
    warning = np.maximum(z.warning * (1 + estimated * z.warning**2) * spread, least)
    # A ripple that happens to come before a large change is not its first window.
    peak = checks.most(flagged * np.abs(miss))
    alike = (peak <= 2 * counters.peak)[owner] | (z.needed == 1)
    critical = np.where(usable & alike & (_BITS[earlier] >= z.needed - 1), np.minimum(lasting, at_once), at_once)
    counters.peak = np.where(
        checks.most(usable & (np.abs(miss) >= warning)), NEVER, np.where(peak > 0, peak, counters.peak)
    )
    warning = np.minimum(warning, critical)
    if planned.any():
        critical = np.where((planned == PLANNED)[owner], NEVER, critical)
        warning = np.where((planned > 0)[owner], critical, warning)
    past = np.abs(miss) >= critical
    broke, observed, judged = checks.most(past), checks.most(present), checks.most(usable)
    ago = checks.most(past * np.frexp(earlier * 2.0 + 1)[1]) if broke.any() else np.zeros(len(broke), int)
    cells.rises = np.where(usable, cells.rises << 1 | (flagged & (miss > 0)), cells.rises)
    cells.falls = np.where(usable, cells.falls << 1 | (flagged & (miss < 0)), cells.falls)

    counters.idle = np.where(observed, 0, counters.idle + 1)

    expected, shown = cells.level.copy(), miss
    if counters.fault.any():
        ago = np.where(_goes_on(memory, checks, miss, usual), 0, ago)
        lasts = _follow_faults(memory, checks, level, usual, judged, broke)[owner]
        expected, shown = np.where(lasts, cells.home, expected), np.where(lasts, level - cells.home, miss)
        held = STILL_THERE * np.where(cells.signature * shown > 0, np.abs(cells.signature), NEVER).min(0)
        critical = np.where(lasts, np.minimum(critical, held), critical)
        warning = np.minimum(warning, critical)
    if broke.any():
        _jump(memory, checks, broke, level, miss, lasting, usual)
    _queue(cells, usable & ~broke[owner], np.stack([seen.value, variance, np.full(len(owner), slot)]), np.sqrt(usual))
    if len(cells.year):
        note_year(memory, window, np.where(usable, level, np.nan))

    anchor_miss = beyond(cells.anchor, *last_year)
    drifted = _slow_drift(memory, checks, z, anchor_miss, anchor_spread, judged)
    if planned.any():
        drifted = tuple(np.where((planned > 0)[owner], NEVER, band) for band in drifted)
    return Reading(
        Against(expected + season, shown, spread, warning, critical),
        Against(cells.anchor + season, anchor_miss, anchor_spread, *drifted),
        observed,
        counters.fault.copy(),
        counters.slow.copy(),
        ago,
        checks.most(cells.count),
        counters.idle,
    )


def _shrunk(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.maximum(np.abs(values) - noise, 0)


def _last_year(memory: Memory, checks: Checks, window: int) -> tuple[np.ndarray, np.ndarray]:
    """The levels of the weeks around this time last year, and how far each was from the fortnight before."""
    year = memory.cells.year
    weeks = seasons.week(window) - np.array([54, 53, 52, 51])
    if not len(year) or weeks[-1] > memory.week:
        return year[:0], year[:0]
    kept = (weeks > memory.week - seasons.WEEKS_KEPT) & (weeks <= memory.week)
    levels = np.where(kept[:, None] & (np.asarray(checks.rule.yearly) > 0), year[weeks % len(year)], np.nan)
    return levels[1:], levels[1:] - levels[0]


def _goes_on(memory: Memory, checks: Checks, miss: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Which changes only take an open fault somewhat further the same way."""
    away = np.nan_to_num(memory.cells.level - memory.cells.home)
    shared, before, now = (checks.total(a * b / usual) for a, b in ((away, miss), (away, away), (miss, miss)))
    return np.asarray(memory.counters.fault & (shared > 0.5 * np.sqrt(before * now)) & (now < 2 * before))


def _follow_faults(
    memory: Memory, checks: Checks, level: np.ndarray, usual: np.ndarray, judged: np.ndarray, broke: np.ndarray
) -> np.ndarray:
    """Which open faults still show. The levels of the others go home, and after a calm spell they close."""
    cells, counters = memory.cells, memory.counters
    away = np.nan_to_num(level - cells.home)
    shown = [checks.total(away * s / usual) / np.maximum(checks.total(s**2 / usual), 1e-30) for s in cells.signature]
    lasts = counters.fault & judged & (np.maximum(*shown) >= STILL_THERE)
    gone = counters.fault & judged & ~lasts & ~broke
    turned = ((gone & (counters.calm == 0)) | (lasts & (counters.calm > 0)))[checks.owner]
    other = np.where(gone[checks.owner], cells.home, cells.previous)
    nearer = turned & (np.abs(level - other) < np.abs(level - cells.level))
    cells.previous = np.where(turned, cells.level, cells.previous)
    cells.level[nearer] = cells.quick[nearer] = other[nearer]
    cells.waiting[..., turned] = np.nan
    counters.calm = np.where(lasts, 0, counters.calm + gone)
    _close_faults(memory, checks, counters.calm >= CALM_WINDOWS)
    return np.asarray(lasts)


def _close_faults(memory: Memory, checks: Checks, over: np.ndarray) -> None:
    cells, inside = memory.cells, over[checks.owner]
    memory.counters.fault[over], memory.counters.calm[over] = False, 0
    cells.home[inside], cells.previous[inside], cells.signature[:, inside] = np.nan, np.nan, 0


def _jump(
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
    cells.home = np.where(opening, cells.level, cells.home)
    cells.previous = np.where(inside, cells.level, cells.previous)
    change = np.nan_to_num(level - cells.level)
    mark = np.where(np.abs(miss) >= 0.7 * band, np.nan_to_num(level - cells.home), 0)
    cells.signature[0, opening], cells.signature[1, inside] = mark[opening], mark[inside]
    jumped = inside & (change**2 > 2.25 * usual)
    cells.level[jumped] = cells.quick[jumped] = level[jumped]
    cells.unsettled[jumped] = (0.5 * usual + (0.1 * change) ** 2)[jumped]
    cells.waiting[..., inside], cells.rises[inside], cells.falls[inside] = np.nan, 0, 0
    counters.fault |= broke
    counters.calm[broke] = 0


def _queue(cells: Cells, joining: np.ndarray, lesson: np.ndarray, spread: np.ndarray) -> None:
    """A window teaches only once it is too old to turn out to be the start of a fault."""
    line = np.concatenate([lesson[None], cells.waiting])
    cells.waiting = np.where(joining, line[:-1], cells.waiting)
    teach(cells, np.where(joining, line[-1], np.nan), spread)


def _slow_drift(
    memory: Memory, checks: Checks, z: Thresholds, miss: np.ndarray, spread: np.ndarray, judged: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The bands against the reference. Drift that has been large for a while stays so until it is small again."""
    counters, size = memory.counters, np.abs(miss)
    warning = np.maximum(z.warning * spread, checks.rule.small)
    large = np.maximum(warning, checks.rule.large)
    still = np.maximum(0.6 * warning, checks.rule.small)
    speaks = np.where(counters.slow, ~checks.most(size >= still), checks.most(size >= large) & ~counters.fault)
    counters.pressure = np.where(judged, np.maximum(counters.pressure + np.where(speaks, 1, -1), 0), counters.pressure)
    turned = counters.pressure >= z.slow
    counters.slow, counters.pressure[turned] = counters.slow ^ turned, 0
    critical = np.where(counters.slow[checks.owner], still, np.where(counters.fault[checks.owner], large, NEVER))
    return np.minimum(warning, critical), critical, np.minimum(large, critical)
