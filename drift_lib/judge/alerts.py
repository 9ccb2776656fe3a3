"""From findings to pages: which alerts are active, since when, and what is news."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from drift_lib.findings import ActiveAlert, Finding
from drift_lib.judge.phases import CALM_WINDOWS
from drift_lib.records import stored
from drift_lib.series import Series, Target

SAME_EVENT = 3  # windows after a page in which a further break is the same fault, still unfolding
WINDOWS_KEPT = 31  # to date an alert's start by. Slow drift in hours has shown for 24 when it pages


class Alarm(NamedTuple):
    """A check that is not back to normal."""

    target: Target
    broke: int = 0  # if it broke in this window: for how many windows it has shown
    slow: bool = False
    showing: bool = True  # false while it only waits to be sure that it is over
    is_new: bool = False  # it is slow drift that has turned critical in this window


@stored
@dataclass
class Alerts:
    windows: list[int] = field(default_factory=list)  # the last few, latest first
    active: list[ActiveAlert] = field(default_factory=list)
    broken: dict[Series, int] = field(default_factory=dict)  # each broken hard rule, and the windows since it last was

    def hard_rules(self, findings: Iterable[Finding]) -> list[Alarm]:
        """Rules page at once, and one that is broken every other window does not flap."""
        statuses = {finding.series: finding.status for finding in findings if finding.status != "ok"}
        broken_now = [series for series, status in statuses.items() if status == "critical"]
        new = set(broken_now) - self.broken.keys()
        calm = {
            series: windows if statuses.get(series) == "insufficient" else windows + 1
            for series, windows in self.broken.items()
        }
        calm |= dict.fromkeys(broken_now, 0)
        self.broken = {series: windows for series, windows in calm.items() if windows < CALM_WINDOWS}
        return [Alarm(series.target, broke=1 if series in new else 0) for series in self.broken]

    def update(self, window: int, alarms: Iterable[Alarm], blind: bool = False) -> list[ActiveAlert]:
        """`blind`: the window says nothing of the targets without an alarm, so their alerts stand."""
        self.windows = [window, *self.windows][:WINDOWS_KEPT]
        known = {alert.target: alert for alert in self.active}
        active = dict(known) if blind else {}
        for alarm in sorted(alarms, key=lambda alarm: (alarm.slow, -alarm.broke)):
            if self._pages(alarm, known.get(alarm.target)):
                shown_for = min(max(alarm.broke, 1), len(self.windows))
                known[alarm.target] = ActiveAlert(alarm.target, self.windows[shown_for - 1], window, alarm.slow)
            if alarm.target in known:
                active[alarm.target] = known[alarm.target]
        self.active = sorted(active.values(), key=lambda alert: (alert.subject, alert.segment or ""))
        return list(self.active)

    def _pages(self, alarm: Alarm, active: ActiveAlert | None) -> bool:
        if active is None:
            return alarm.showing
        if alarm.is_new:  # another metric holds the alert, such as a limit or a lack of labels
            return active.paged not in self.windows[: alarm.broke + SAME_EVENT]
        is_sudden_break = alarm.broke > 0 and not alarm.slow
        return is_sudden_break and (active.slow or active.paged not in self.windows[:SAME_EVENT])
