"""From findings to pages: which subjects are in trouble, since when, and what is news."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from drift_lib.judge.faults import CALM_WINDOWS
from drift_lib.model import Finding, Trouble
from drift_lib.packing import stored

SAME_EVENT = 3  # windows after a page in which a further break is the same fault, still unfolding


class Alarm(NamedTuple):
    """A check that is not back to normal."""

    subject: str
    segment: str | None
    broke: int = 0  # if it broke in this window: for how many windows it has shown
    slow: bool = False
    showing: bool = True  # false while it only waits to be sure that it is over


@stored
@dataclass
class Troubles:
    windows: list[int] = field(default_factory=list)  # the last few, latest first
    open: list[Any] = field(default_factory=list)  # of Trouble
    broken: list[Any] = field(default_factory=list)  # each broken hard rule, and the windows since it last was

    def hard_rules(self, findings: Iterable[Finding]) -> list[Alarm]:
        """Rules page at once, and one that is broken every other window does not flap."""
        statuses = {(f.subject, f.segment, f.metric): f.status for f in findings if f.status != "ok"}
        calm = {tuple(rule): count + (statuses.get(tuple(rule)) != "insufficient") for *rule, count in self.broken}
        new = {rule for rule, status in statuses.items() if status == "critical" and rule not in calm}
        calm |= {rule: 0 for rule, status in statuses.items() if status == "critical"}
        self.broken = [[*rule, count] for rule, count in calm.items() if count < CALM_WINDOWS]
        return [
            Alarm(subject, segment, (subject, segment, metric) in new) for subject, segment, metric, _ in self.broken
        ]

    def update(self, window: int, alarms: Iterable[Alarm], blind: bool = False) -> list[Trouble]:
        """`blind`: the window says nothing of the subjects without an alarm, so their troubles stand."""
        self.windows = [window, *self.windows[:30]]
        before = {(each[0], each[1]): Trouble(*each) for each in self.open}
        after = dict(before) if blind else {}
        for subject, segment, broke, slow, showing in sorted(alarms, key=lambda alarm: (alarm.slow, -alarm.broke)):
            old = before.get((subject, segment))
            if old is None and not showing:
                continue
            if old is None or (broke and not slow and (old.slow or old.paged not in self.windows[:SAME_EVENT])):
                since = self.windows[min(max(broke, 1), len(self.windows)) - 1]
                old = before[subject, segment] = Trouble(subject, segment, since, window, slow)
            after[subject, segment] = old
        self.open = sorted(after.values(), key=lambda trouble: (trouble.subject, trouble.segment or ""))
        return list(self.open)
