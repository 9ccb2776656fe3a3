"""A set of checks through time: finding its memory, stepping it, and telling which checks are in alarm."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drift_lib.catalog import LAYERS
from drift_lib.findings import Finding
from drift_lib.judge import month_ends, seasons
from drift_lib.judge.alerts import Alarm
from drift_lib.judge.assessment import Assessment, Window
from drift_lib.judge.budget import thresholds
from drift_lib.judge.checks import Checks, Observed
from drift_lib.judge.first_baseline import learn_from_reference
from drift_lib.judge.memory import Memory
from drift_lib.judge.steps import Step
from drift_lib.judge.triage import Triage
from drift_lib.policy.policy import Policy, WindowPolicy
from drift_lib.profile.reference import Reference
from drift_lib.series import Layer
from drift_lib.windows import DAY, HOUR

MEMORIES_KEPT = 12  # of references that are out of use, for when one comes back
IDLE_WINDOWS = 7  # after which the alarm of a segment with too few rows to judge ends. For hours, as many days


class MemoryName(NamedTuple):
    text: str
    early: bool  # see `Memory.early`


class Occasion(NamedTuple):
    """One window, with what is known of it beside its measurements."""

    window: int
    policy: WindowPolicy
    was_harmless: Callable[[int], bool]  # see `Window.was_harmless`


class Judged(NamedTuple):
    findings: list[Finding]
    alarms: list[Alarm]


class Tracker:
    def __init__(self, policy: Policy, layer: Layer, reference: Reference, name: MemoryName, checks: Checks) -> None:
        self.checks = checks
        self._policy = policy
        self._name = name
        self._z = thresholds(policy, layer, checks)
        self._triage = Triage.of(checks, reference, policy)
        self._patience: float = IDLE_WINDOWS * (DAY // HOUR if policy.calendar.unit == "hour" else 1)
        if LAYERS[layer].joins_labels:  # pooled and young windows leave performance unseen for weeks
            self._patience = np.inf

    def step(self, memories: list[Memory], observed: Observed, occasion: Occasion) -> Assessment:
        slot = seasons.slot(self._policy.calendar, occasion.window)
        turn = month_ends.turn_of(self._policy.calendar, occasion.window)
        window = Window(occasion.window, slot, turn, self._excuses(occasion.policy), occasion.was_harmless)
        return Step(self._memory(memories), self.checks, self._triage, self._z, observed, window).take()

    def collect(self, found: list[list[Finding]], assessment: Assessment, policy: WindowPolicy) -> Judged:
        """`found` has each check's findings."""
        for index in np.flatnonzero(self._excuses(policy)):
            found[index] = [_with_detail(each, planned=policy.plan_names) for each in found[index]]
        for index in np.flatnonzero(assessment.harmless):
            found[index] = [_with_detail(each, harmless=True) for each in found[index]]
        alarms = []
        for index in np.flatnonzero((assessment.fault | assessment.slow) & (assessment.idle < self._patience)):
            slow = not assessment.fault[index]
            broke = self._z.slow if slow else int(assessment.paged[index])
            is_new = slow and bool(assessment.turned_slow[index])
            showing = any(each.status == "critical" for each in found[index])
            alarms.append(Alarm(self.checks.keys[index].series.target, broke, slow, showing, is_new))
        return Judged([finding for some in found for finding in some], alarms)

    def _excuses(self, policy: WindowPolicy) -> np.ndarray:
        if not policy.plans:
            return np.zeros(len(self.checks.keys), int)
        return np.array([policy.of(key.series).excuse for key in self.checks.keys])

    def _memory(self, memories: list[Memory]) -> Memory:
        """Return the memory of these checks, and put it first among `memories`."""
        kin = [memory for memory in memories if memory.early == self._name.early]
        for memory in kin:
            if self._is_own(memory):
                memories.insert(0, memories.pop(memories.index(memory)))
                return memory
            if not set(memory.keys).isdisjoint(self.checks.keys):  # it knows later things of some of them
                break
        memory = self._new_memory(kin)
        others = [other for other in kin if other.name != memory.name]
        # Early windows come first in the fold, so their memories are of no use once a later one is made.
        later = [other for other in memories if memory.early and not other.early]
        memories[:] = [memory, *others, *later][:MEMORIES_KEPT]
        return memory

    def _is_own(self, memory: Memory) -> bool:
        has_same_lag = len(memory.baseline.waiting) == self._policy.persistence.of - 1
        has_same_season = bool(len(memory.last_year.levels)) == self._policy.has_yearly_season
        return memory.name == self._name.text and has_same_lag and has_same_season and memory.keys == self.checks.keys

    def _new_memory(self, kin: list[Memory]) -> Memory:
        """Each check takes over the latest that any memory knows of its key, or else starts from the reference."""
        checks = self.checks
        calendar = self._policy.calendar
        slots = seasons.slot_count(calendar)
        lag = self._policy.persistence.of - 1
        memory = Memory.blank(*self._name, checks, slots, lag, self._policy.has_yearly_season)
        unknown = np.ones(len(checks.keys), bool)
        for other in kin:
            unknown = memory.inherit(other, unknown)
        for history in checks.history(unknown) if unknown.any() else ():
            learn_from_reference(memory, checks, history, calendar)
        return memory


def _with_detail(finding: Finding, **fields: str | bool) -> Finding:
    return finding._replace(detail=replace(finding.detail, **fields))  # type: ignore[arg-type]
