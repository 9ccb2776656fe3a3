"""A set of checks through time: finding its memory, stepping it, and telling which checks are in alarm."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drift_lib.catalog import LAYERS
from drift_lib.findings import Finding
from drift_lib.judge import seasons
from drift_lib.judge.alerts import Alarm
from drift_lib.judge.budget import thresholds
from drift_lib.judge.calibration import calibrate
from drift_lib.judge.checks import Checks, Observed
from drift_lib.judge.memory import Memory
from drift_lib.judge.tracking import Assessment, step
from drift_lib.policy.policy import Policy, WindowPolicy
from drift_lib.series import Layer

MEMORIES_KEPT = 12  # of references that are out of use, for when one comes back
IDLE_WINDOWS = 7  # after which the alarm of a segment with too few rows to judge ends; for hours, days


class MemoryName(NamedTuple):
    text: str
    early: bool  # for windows within the reference or before it, which must not teach a second time


class Judged(NamedTuple):
    findings: list[Finding]
    alarms: list[Alarm]


class Tracker:
    def __init__(self, policy: Policy, layer: Layer, name: MemoryName, checks: Checks) -> None:
        self.policy = policy
        self.name = name
        self.checks = checks
        self._z = thresholds(policy, layer, checks)
        self._patience: float = IDLE_WINDOWS * (24 if policy.calendar.unit == "hour" else 1)
        if LAYERS[layer].joins_labels:  # pooled and young windows leave performance unseen for weeks
            self._patience = np.inf

    def step(self, memories: list[Memory], observed: Observed, window: int, policy: WindowPolicy) -> Assessment:
        slot = seasons.slot(self.policy.calendar, window)
        return step(self._memory(memories), self.checks, self._z, observed, window, slot, self._excuses(policy))

    def collect(self, found: list[list[Finding]], assessment: Assessment, policy: WindowPolicy) -> Judged:
        """`found` has each check's findings."""
        for index in np.flatnonzero(self._excuses(policy)):
            found[index] = [
                each._replace(detail=replace(each.detail, planned=policy.plan_names)) for each in found[index]
            ]
        alarms = []
        for index in np.flatnonzero((assessment.fault | assessment.slow) & (assessment.idle < self._patience)):
            slow = not assessment.fault[index]
            broke = self._z.slow if slow else int(assessment.broke[index])
            showing = any(each.status == "critical" for each in found[index])
            alarms.append(Alarm(self.checks.keys[index].series.target, broke, slow, showing))
        return Judged([finding for some in found for finding in some], alarms)

    def _excuses(self, policy: WindowPolicy) -> np.ndarray:
        if not policy.plans:
            return np.zeros(len(self.checks.keys), int)
        return np.array([policy.of(key.series).excuse for key in self.checks.keys])

    def _memory(self, memories: list[Memory]) -> Memory:
        """After a change of reference, each check takes over the latest that any memory knows of its key."""
        checks = self.checks
        calendar = self.policy.calendar
        lag = self.policy.persistence.of - 1
        yearly = self.policy.has_yearly_season
        kin = [memory for memory in memories if memory.early == self.name.early]
        for memory in kin:
            settings = (len(memory.cells.waiting), bool(len(memory.cells.year)))
            if (memory.name, memory.keys, settings) == (self.name.text, checks.keys, (lag, yearly)):
                memories.insert(0, memories.pop(memories.index(memory)))
                return memory
            if not set(memory.keys).isdisjoint(checks.keys):
                break
        memory = Memory.blank(self.name.text, checks, len(seasons.groupings(calendar)[-1]), lag, yearly)
        memory.early, wanted = self.name.early, np.ones(len(checks.keys), bool)
        for other in kin:
            wanted = memory.inherit(other, wanted)
        for history in checks.history(wanted) if wanted.any() else ():
            calibrate(memory, checks, history, calendar)
        # Early windows come first in the fold, so their memories are of no use once a later one is made.
        others = [other for other in kin if other.name != memory.name]
        memories[:] = [memory, *others, *(other for other in memories if memory.early and not other.early)][
            :MEMORIES_KEPT
        ]
        return memory
