"""One window through the judge: the baseline gives a miss, the band and persistence a break, and that a phase."""

from typing import NamedTuple

import numpy as np

from drift_lib.catalog.judging import NEVER, Excuse
from drift_lib.judge.assessment import Against, Assessment, Window
from drift_lib.judge.band import Bands, recent_bands
from drift_lib.judge.baseline import TRUSTED, Lesson
from drift_lib.judge.budget import Thresholds
from drift_lib.judge.checks import Checks, Observed, share_of
from drift_lib.judge.memory import Memory
from drift_lib.judge.phases import Signals
from drift_lib.judge.slow_drift import Distance
from drift_lib.judge.triage import Triage

BACK_WITHIN_DEVIATIONS = 3  # of the reference, for a window to be back at it
LEAST_SLOW_DEVIATIONS = 0.75  # In a noisy series, less than this is not worth adding up.
MOST_SLOW_AUTOCORRELATION = 0.5


class _Breaks(NamedTuple):
    """A window against the bands around the recent level."""

    bands: Bands
    miss: np.ndarray  # by cell, as are the next two
    warning: np.ndarray
    breaking: np.ndarray  # the band that breaks, given the last windows
    shown_for: np.ndarray  # by check: for how many windows a change has shown if it broke, and otherwise 0


class _Sudden(NamedTuple):
    against: Against
    paged: np.ndarray  # as in `Assessment`
    harmless: np.ndarray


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
        self._may_page = checks.most(np.isfinite(self._paging_floor))

    def take(self) -> Assessment:
        memory = self._memory
        is_seen = self._checks.most(self._is_present)
        memory.idle = np.where(is_seen, 0, memory.idle + is_seen.any())
        memory.baseline.move_to(self._is_usable & np.isnan(memory.baseline.level), self._level)

        breaks = self._find_breaks()
        sudden = self._against_recent(breaks)
        self._learn(breaks, sudden.against.expected)
        slow_is_harmless = self._end_slow_drift(sudden.harmless)
        return Assessment(
            sudden.against,
            self._against_reference(),
            seen=is_seen,
            fault=memory.phases.is_fault,
            slow=memory.slow_drift.is_critical,
            turned_slow=(memory.slow_drift.age == 1) & self._is_judged,
            paged=sudden.paged,
            harmless=sudden.harmless | slow_is_harmless,
            history=self._checks.most(memory.baseline.count),
            idle=memory.idle,
        )

    def _find_breaks(self) -> _Breaks:
        checks = self._checks
        baseline = self._memory.baseline
        changes = self._memory.changes
        least = checks.rule.least + changes.least_further_change(checks)
        bands = recent_bands(baseline, checks, self._z, self._sampling, self._window.slot, least)
        miss = self._beyond(baseline.level, bands.ahead, changes.pre_fault_level, changes.previous, *self._seasonal())
        share_moved = np.abs(share_of(self._observed.value) - share_of(self._observed.value - miss))
        miss = np.where(share_moved < checks.rule.least_share, 0, miss)
        lasted = self._memory.streaks.add(checks, self._z.persistence, bands, miss, self._is_usable)
        breaking, warning = self._excused(lasted.band, bands.warning)
        miss = self._unless_back_at_reference(miss, warning)
        shown_for = checks.most(np.where(np.abs(miss) >= breaking, lasted.windows, 0))
        return _Breaks(bands, miss, warning, breaking, shown_for)

    def _against_recent(self, breaks: _Breaks) -> _Sudden:
        checks = self._checks
        owner = checks.owner
        baseline = self._memory.baseline
        changes = self._memory.changes
        phases = self._memory.phases

        # While a change shows, the window is set against the level before it.
        shows = phases.is_open & self._is_judged & changes.still_show(checks, self._level, breaks.bands.usual)
        expected = np.where(shows[owner], changes.pre_fault_level, baseline.level)
        miss = np.where(shows[owner], self._level - expected, breaks.miss)
        breaking = np.where(shows[owner], np.minimum(breaks.breaking, changes.band_to_show(miss)), breaks.breaking)
        paging = np.maximum(breaking, self._paging_floor)

        broke = breaks.shown_for > 0
        gone = phases.is_open & self._is_judged & ~shows & ~broke
        changes.follow(baseline, self._level, gone[owner], was_calm=(phases.calm > 0)[owner], shows=shows[owner])
        has_grown = checks.most((np.asarray(checks.rule.may_grow) > 0) & (miss > 0))
        harmless = self._harmless(phases.is_fault & (self._triage.is_change | has_grown), phases.age + self._z.needed)
        moved = phases.advance(Signals(self._is_judged, broke, shows, checks.most(np.abs(miss) >= paging), harmless))
        changes.close(moved.ended[owner])

        critical = np.select([phases.is_fault[owner], moved.found_harmless[owner]], [breaking, NEVER], paging)
        warning = np.minimum(breaks.warning, breaking)
        return _Sudden(
            Against(expected + self._offset, miss, breaks.bands.spread, warning, critical, critical),
            paged=np.where(moved.paged, np.maximum(breaks.shown_for, 1), 0),
            harmless=moved.found_harmless,
        )

    def _against_reference(self) -> Against:
        checks = self._checks
        baseline = self._memory.baseline
        phases = self._memory.phases
        miss = self._distance_from_reference()
        warning = np.maximum(self._z.warning * self._anchor_spread, checks.rule.small)
        large = self._large_drift(warning)

        autocorrelation = np.clip(baseline.autocorrelation, 0, MOST_SLOW_AUTOCORRELATION)
        distance = Distance(np.abs(miss), self._anchor_spread**2 * (1 + autocorrelation) / (1 - autocorrelation))
        critical = self._memory.slow_drift.add(checks, distance, large, self._z.slow_drift, self._is_judged)
        fault_shows = phases.is_fault & (phases.calm == 0)
        critical = np.where(fault_shows[checks.owner], np.minimum(critical, warning), critical)

        is_excused = (self._window.excuses != Excuse.NONE)[checks.owner]
        bands = (np.minimum(warning, critical), critical, np.minimum(np.maximum(large, warning), critical))
        unless_excused = [np.where(is_excused, NEVER, band) for band in bands]
        return Against(baseline.anchor + self._offset, miss, self._anchor_spread, *unless_excused)

    def _distance_from_reference(self) -> np.ndarray:
        anchor = self._memory.baseline.anchor
        return self._beyond(anchor, *self._season.levels, *(anchor + step for step in self._month_end_steps))

    def _large_drift(self, warning: np.ndarray) -> np.ndarray:
        """The distance from the reference that pages if it lasts."""
        checks = self._checks
        large = np.maximum(checks.rule.large, LEAST_SLOW_DEVIATIONS * self._anchor_spread)
        # While history is short, a step is learned as if it were a weekday's pattern, and never shows as sudden. So
        # then any drift that lasts must page.
        may_hide_step = (self._memory.baseline.count < TRUSTED) & self._triage.is_change[checks.owner]
        may_begin = self._may_page & ~self._memory.slow_drift.is_harmless & ~self._memory.phases.is_fault
        return np.where(may_begin[checks.owner], np.where(may_hide_step, warning, large), NEVER)

    def _end_slow_drift(self, step_is_harmless: np.ndarray) -> np.ndarray:
        """End that which labels vouch for, or which can no longer page. Returns the checks of the first sort."""
        checks = self._checks
        slow_drift = self._memory.slow_drift
        harmless = self._harmless(slow_drift.is_critical & self._triage.is_change, slow_drift.age + self._z.slow)
        is_back = self._is_judged & ~checks.most(np.abs(self._distance_from_reference()) >= checks.rule.least)
        slow_drift.is_harmless = (slow_drift.is_harmless & ~is_back) | harmless | step_is_harmless
        slow_drift.end(slow_drift.is_harmless | ~self._may_page)
        return harmless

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
        overwhelming = np.maximum(breaking, self._checks.rule.huge_in_an_event)
        breaking = np.select([excuses == Excuse.FULL, excuses == Excuse.UNLESS_HUGE], [NEVER, overwhelming], breaking)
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
        self._memory.streaks.clear(is_back)
        return np.where(is_back, 0, miss)

    def _learn(self, breaks: _Breaks, expected: np.ndarray) -> None:
        """The level of a check that broke jumps. The others learn in the usual way, but not from a month end's peak."""
        memory = self._memory
        baseline = memory.baseline
        broke = (breaks.shown_for > 0)[self._checks.owner]
        if broke.any():
            memory.changes.jump(baseline, broke, self._level, breaks.miss, breaks.bands)
            memory.streaks.clear(broke)

        is_telling = self._is_usable & (self._sampling <= self._checks.rule.most_noise**2)
        teaches = is_telling & ~broke
        for step in self._month_end_steps:
            teaches &= step == 0
        value = self._observed.value
        slots = np.full(len(value), self._window.slot)
        lesson = Lesson(value, self._sampling, slots, self._level - baseline.level, np.sqrt(breaks.bands.usual))
        memory.changes.shift(baseline.learn(lesson, teaches))

        memory.last_year.note(self._window.start, np.where(is_telling, self._level, np.nan))
        if self._window.turn is not None:
            peaks = np.where(is_telling, value - expected, 0)
            memory.month_ends.note(self._window.turn, peaks, breaks.bands.spread)

    def _harmless(self, is_critical_change: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Labels can vouch for a change in the data, and not for broken data or for the model's own figures."""
        harmless = np.zeros(len(is_critical_change), bool)
        for index in np.flatnonzero(is_critical_change & self._is_judged):
            harmless[index] = self._window.was_harmless(int(windows[index]))
        return harmless
