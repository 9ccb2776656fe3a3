"""A set of checks through time: finding its memory, stepping it, and telling which checks are in trouble."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drift_lib.config import MonitorConfig
from drift_lib.judge import seasons
from drift_lib.judge.budget import persistence, thresholds
from drift_lib.judge.calibration import calibrate
from drift_lib.judge.checks import Checks, Observed
from drift_lib.judge.memory import Memory
from drift_lib.judge.planned import Plan
from drift_lib.judge.tracking import Reading, step
from drift_lib.judge.troubles import Alarm
from drift_lib.model import Finding, Layer

MEMORIES_KEPT = 12  # of references that are out of use, for when one comes back
IDLE_WINDOWS = 7  # after which a segment with too few rows to judge is no longer in trouble; for hours, days


class Name(NamedTuple):
    """Of a memory."""

    text: str
    early: bool  # for windows within the reference or before it, which must not teach a second time


class Judged(NamedTuple):
    findings: list[Finding]
    alarms: list[Alarm]


class Tracker:
    def __init__(
        self, config: MonitorConfig, layer: Layer, name: Name, checks: Checks, subjects: list[tuple[str, str | None]]
    ) -> None:
        """`subjects` has each check's subject and segment."""
        self.config, self.name, self.checks, self.subjects = config, name, checks, subjects
        self._z = thresholds(config, layer, checks)
        # Pooled and young windows leave performance unseen for weeks.
        self._patience = np.inf if layer == "performance" else IDLE_WINDOWS * (24 if config.window == "hour" else 1)

    def step(self, memories: list[Memory], observed: Observed, window: int, planned: Sequence[int]) -> Reading:
        """`planned` is by check, or empty."""
        excused = np.array(planned) if planned else np.zeros(len(self.subjects), int)
        slot = seasons.slot(self.config.calendar, window)
        return step(self._memory(memories), self.checks, self._z, observed, window, slot, excused)

    def collect(
        self, found: list[list[Finding]], reading: Reading, planned: Sequence[int], plans: list[Plan]
    ) -> Judged:
        """`found` has each check's findings."""
        for place in np.flatnonzero(planned):
            note = {"planned": ", ".join(dict.fromkeys(plan.name for plan in plans))}
            found[place] = [each._replace(detail=(each.detail or {}) | note) for each in found[place]]
        alarms = []
        for place in np.flatnonzero((reading.fault | reading.slow) & (reading.idle < self._patience)):
            slow, showing = not reading.fault[place], any(each.status == "critical" for each in found[place])
            alarms.append(
                Alarm(*self.subjects[place], self._z.slow if slow else int(reading.broke[place]), slow, showing)
            )
        return Judged([finding for some in found for finding in some], alarms)

    def _memory(self, memories: list[Memory]) -> Memory:
        """After a change of reference, each check takes over the latest that any memory knows of its key."""
        config, checks, calendar = self.config, self.checks, self.config.calendar
        lag, yearly = persistence(config)[1] - 1, config.seasonal == "yearly"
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
