"""One window through the judge: the baseline gives a miss, the band and persistence a break, and that a phase."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from drift_lib.catalog.judging import NEVER, Excuse
from drift_lib.judge.band import Bands, recent_bands
from drift_lib.judge.baseline import TRUSTED, Lesson
from drift_lib.judge.budget import Thresholds
from drift_lib.judge.checks import Checks, Observed
from drift_lib.judge.memory import Memory
from drift_lib.judge.phases import Signals
from drift_lib.judge.slow_drift import Distance
from drift_lib.judge.triage import Triage

BACK_WITHIN_DEVIATIONS = 3  # of the reference, for a window to be back at it
LEAST_SLOW_DEVIATIONS = 0.75  # In a noisy series, less than this is not worth adding up.
MOST_SLOW_AUTOCORRELATION = 0.5


class Window(NamedTuple):
    start: int
    slot: int  # in the week
    turn: int | None  # of the month, if it lies in one
    excuses: np.ndarray  # each check's `Excuse`
    was_harmless: Callable[[int], bool]  # whether mature labels show no harm in this many windows up to this one


class Against(NamedTuple):
    """Cells against one baseline. A cell is past a band when the size of its `miss` reaches it."""

    expected: np.ndarray
    miss: np.ndarray
    spread: np.ndarray
    warning: np.ndarray
    critical: np.ndarray
    lasting: np.ndarray  # the critical band to show, while `critical` waits for a change to last


class Assessment(NamedTuple):
    """Apart from the first two, each field has an entry for each check."""

    recent: Against
    reference: Against
    seen: np.ndarray  # it had enough rows
    fault: np.ndarray
    slow: np.ndarray  # its slow drift is critical
    paged: np.ndarray  # if it paged in this window: for how many windows the change has shown. Otherwise 0
    harmless: np.ndarray  # labels have ended its alarm in this window
    history: np.ndarray  # the windows that its bands were learned from
    idle: np.ndarray


class Step:
    """Judges one window and learns from it. It holds what the stages of that share."""

    def __init__(
        self, memory: Memory, checks: Checks, triage: Triage, z: Thresholds, observed: Observed, window: Window
    ) -> None:
        self._memory = memory
        self._checks = checks
        self._triage = triage
        self._z = z
        self._observed = observed
        self._window = window

        self._is_present = ~np.isnan(observed.value)
        self._is_usable = self._is_present & (window.excuses == Excuse.NONE)[checks.owner]
        self._is_judged = checks.most(self._is_usable)
        self._offset = memory.baseline.offset(window.slot)
        self._level = observed.value - self._offset
        self._sampling = np.where(self._is_present, observed.variance, 1)
        self._anchor_spread = np.sqrt(self._sampling + memory.baseline.anchor_movement)
        is_seasonal = np.asarray(checks.rule.yearly) > 0
        self._season = memory.last_year.season(window.start, is_seasonal)
        self._month_end_steps = [step * is_seasonal for step in memory.month_ends.steps(window.turn)]
        self._paging_floor = triage.floor(memory.baseline, checks)

    def take(self) -> Assessment:
        memory = self._memory
        is_seen = self._checks.most(self._is_present)
        memory.idle = np.where(is_seen, 0, memory.idle + is_seen.any())
        memory.baseline.move_to(self._is_usable & np.isnan(memory.baseline.level), self._level)

        recent, paged, sudden_is_harmless = self._against_recent()
        memory.last_year.note(self._window.start, np.where(self._is_usable, self._level, np.nan))
        reference, slow_is_harmless = self._against_reference(sudden_is_harmless)
        return Assessment(
            recent,
            reference,
            seen=is_seen,
            fault=memory.phases.is_fault,
            slow=memory.slow_drift.is_critical,
            paged=paged,
            harmless=sudden_is_harmless | slow_is_harmless,
            history=self._checks.most(memory.baseline.count),
            idle=memory.idle,
        )

    def _against_recent(self) -> tuple[Against, np.ndarray, np.ndarray]:
        """Also returns `Assessment.paged`, and which faults were found harmless."""
        checks = self._checks
        baseline = self._memory.baseline
        changes = self._memory.changes
        phases = self._memory.phases

        least = checks.rule.least + changes.least_further_change(checks)
        bands = recent_bands(baseline, checks, self._z, self._sampling, self._window.slot, least)
        miss = self._beyond(baseline.level, *bands.ahead, changes.pre_fault_level, changes.previous, *self._seasonal())
        lasted = self._memory.streaks.add(checks, self._z.persistence, bands, miss, self._is_usable)
        breaking, warning = self._excused(lasted.band, bands.warning)
        miss = self._unless_back_at_reference(miss, warning)

        shown_for = checks.most(np.where(np.abs(miss) >= breaking, lasted.windows, 0))
        broke = shown_for > 0
        is_news = ~changes.only_go_on(checks, baseline.level, miss, bands.usual)
        shows = phases.is_open & self._is_judged & changes.still_show(checks, self._level, bands.usual)

        # While a change shows, the window is set against the level before it.
        showing = shows[checks.owner]
        expected = np.where(showing, changes.pre_fault_level, baseline.level)
        shown_miss = np.where(showing, self._level - changes.pre_fault_level, miss)
        breaking = np.where(showing, np.minimum(breaking, changes.band_to_show(shown_miss)), breaking)

        if self._window.turn is not None:
            peak = np.where(self._is_usable, self._level - expected, 0)
            self._memory.month_ends.note(self._window.turn, peak, bands.spread)

        matters = checks.most(np.abs(shown_miss) >= np.maximum(breaking, self._paging_floor))
        was_fault = phases.is_fault
        was_calm = phases.calm > 0
        gone = phases.is_open & self._is_judged & ~shows & ~broke
        harmless = self._harmless(was_fault, phases.age + self._z.needed)
        moved = phases.advance(Signals(self._is_judged, broke, shows, matters, harmless))

        changes.follow(baseline, self._level, gone[checks.owner], was_calm[checks.owner], showing)
        changes.close(moved.ended[checks.owner])
        self._learn(broke[checks.owner], miss, bands)

        critical = np.where(phases.is_fault[checks.owner], breaking, np.maximum(breaking, self._paging_floor))
        critical = np.where(moved.found_harmless[checks.owner], NEVER, critical)
        warning = np.minimum(warning, breaking)
        against = Against(expected + self._offset, shown_miss, bands.spread, warning, critical, critical)
        pages = moved.paged & (is_news | ~was_fault)
        return against, np.where(pages, np.maximum(shown_for, 1), 0), moved.found_harmless

    def _against_reference(self, step_is_harmless: np.ndarray) -> tuple[Against, np.ndarray]:
        """Also returns which slow drifts were found harmless."""
        checks = self._checks
        baseline = self._memory.baseline
        slow_drift = self._memory.slow_drift
        at_month_end = [baseline.anchor + step for step in self._month_end_steps]
        miss = self._beyond(baseline.anchor, *self._season.levels, *at_month_end)
        warning = np.maximum(self._z.warning * self._anchor_spread, checks.rule.small)
        large = np.maximum(checks.rule.large, LEAST_SLOW_DEVIATIONS * self._anchor_spread)

        # While history is short, a step is learned as if it were a weekday's pattern, and never shows as sudden. So
        # then any drift that lasts must page.
        may_page = checks.most(np.isfinite(self._paging_floor))
        may_hide_step = (baseline.count < TRUSTED) & self._triage.is_change[checks.owner]
        large = np.where(may_hide_step, warning, large)
        harmless = self._harmless(slow_drift.is_critical, slow_drift.age + self._z.slow)
        is_back = self._is_judged & ~checks.most(np.abs(miss) >= checks.rule.least)
        slow_drift.is_harmless = (slow_drift.is_harmless & ~is_back) | harmless | step_is_harmless
        may_page &= ~slow_drift.is_harmless
        slow_drift.end(~may_page)
        large = np.where((may_page & ~self._memory.phases.is_fault)[checks.owner], large, NEVER)
        autocorrelation = np.clip(baseline.autocorrelation, 0, MOST_SLOW_AUTOCORRELATION)
        distance = Distance(np.abs(miss), self._anchor_spread**2 * (1 + autocorrelation) / (1 - autocorrelation))
        critical = slow_drift.add(checks, distance, large, self._z.slow_drift, self._is_judged)

        phases = self._memory.phases
        critical = np.where(
            (phases.is_fault & (phases.calm == 0))[checks.owner], np.minimum(critical, warning), critical
        )
        is_excused = (self._window.excuses != Excuse.NONE)[checks.owner]
        bands = (np.minimum(warning, critical), critical, np.minimum(np.maximum(large, warning), critical))
        unless_excused = [np.where(is_excused, NEVER, band) for band in bands]
        return Against(baseline.anchor + self._offset, miss, self._anchor_spread, *unless_excused), harmless

    def _beyond(self, *levels: np.ndarray) -> np.ndarray:
        """How far each cell lies outside the span of some levels, on a side that counts."""
        nudged = self._observed.nudged - self._offset
        above = np.fmin(self._level, nudged) - np.fmax.reduce(levels)
        below = np.fmax(self._level, nudged) - np.fmin.reduce(levels)
        miss = np.fmax(above, 0) + np.fmin(below, 0)
        return np.where(miss * self._checks.rule.direction < 0, 0, miss)

    def _seasonal(self) -> list[np.ndarray]:
        """The levels that last year and the last month ends lead one to expect."""
        stepped = [self._memory.baseline.level + step for step in (*self._season.steps, *self._month_end_steps)]
        return [*stepped, *self._season.levels] if self._z.coarse else stepped

    def _excused(self, breaking: np.ndarray, warning: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both bands, as holidays and events widen them."""
        excuses = self._window.excuses[self._checks.owner]
        breaking = np.where(excuses == Excuse.FULL, NEVER, breaking)
        return breaking, np.where(excuses == Excuse.NONE, np.minimum(warning, breaking), breaking)

    def _unless_back_at_reference(self, miss: np.ndarray, warning: np.ndarray) -> np.ndarray:
        """A jump that only ends a drift, by landing on the reference, is no change. The level goes there at once."""
        checks = self._checks
        baseline = self._memory.baseline
        is_odd = checks.most(self._is_usable & (np.abs(miss) >= warning))
        if not is_odd.any():
            return miss
        near = np.clip(BACK_WITHIN_DEVIATIONS * self._anchor_spread, checks.rule.least, checks.rule.small)
        was_away = checks.most(np.abs(baseline.level - baseline.anchor) >= near) & ~self._memory.phases.is_open
        is_near = ~checks.most(np.abs(self._level - baseline.anchor) >= near)
        is_back = (is_odd & was_away & is_near)[checks.owner]
        baseline.move_to(is_back, baseline.anchor)
        baseline.drop_lessons(is_back)
        baseline.mean_residual[is_back] = 0
        self._memory.streaks.clear(is_back)
        return np.where(is_back, 0, miss)

    def _learn(self, broke: np.ndarray, miss: np.ndarray, bands: Bands) -> None:
        """The level of a cell in `broke` jumps. The others learn in the usual way."""
        baseline = self._memory.baseline
        if broke.any():
            self._memory.changes.jump(baseline, broke, self._level, miss, bands)
            self._memory.streaks.clear(broke)
        slot = np.full(len(broke), self._window.slot)
        lesson = Lesson(self._observed.value, self._sampling, slot, self._level - baseline.level, np.sqrt(bands.usual))
        peaks_now = np.any(self._month_end_steps, axis=0) if self._month_end_steps else False
        self._memory.changes.shift(baseline.learn(lesson, self._is_usable & ~broke & ~np.asarray(peaks_now)))

    def _harmless(self, is_critical: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Labels can vouch for a change in the data, and not for broken data or for the model's own figures."""
        harmless = np.zeros(len(is_critical), bool)
        for index in np.flatnonzero(is_critical & self._triage.is_change & self._is_judged):
            harmless[index] = self._window.was_harmless(int(windows[index]))
        return harmless
