"""Verdicts that the user sets in place of the learned ones: fixed bands, and "never page"."""

from dataclasses import dataclass

import numpy as np

from drift_lib.findings import Finding
from drift_lib.judge import persistence
from drift_lib.judge.alerts import Alarm
from drift_lib.judge.phases import CALM_WINDOWS
from drift_lib.judge.tracker import Judged
from drift_lib.model import Status
from drift_lib.policy.policy import Policy, WindowPolicy
from drift_lib.records import stored
from drift_lib.series import Subject, Target

MOSTLY = 0.5  # of the classifier's reliance


@stored
@dataclass
class Breaches:
    """How one target has stood against its fixed critical band."""

    streak: int = 0  # as in `persistence`
    paging: bool = False  # it has paged, and has not been clear for long since


def apply(judged: Judged, breaches: dict[Target, Breaches], policy: WindowPolicy) -> Judged:
    """`breaches` is part of the judge's state, and is brought up to this window."""
    if not policy.monitor.has_overrides:
        return judged
    findings = []
    alarms = []
    excused = {finding.series.target for finding in judged.findings if _rests_on_overridden(finding, policy.monitor)}
    replaced = set(excused)  # the targets whose learned alarms do not count
    for finding in judged.findings:
        target = finding.series.target
        rules = policy.of(finding.series)
        if rules.fixed_bands:
            replaced.add(target)
            finding = _against_fixed_bands(finding, breaches, policy)
            if target in breaches and breaches[target].paging:
                alarms.append(Alarm(target))
        if finding.status == "critical" and (target in excused or not rules.may_page):
            finding = finding._replace(status="warning")
        findings.append(finding)
    alarms += [alarm for alarm in judged.alarms if alarm.target not in replaced]
    return Judged(findings, [alarm for alarm in alarms if policy.monitor.of(alarm.target.subject).may_page])


def _against_fixed_bands(finding: Finding, breaches: dict[Target, Breaches], policy: WindowPolicy) -> Finding:
    """The bands are on the whole window's JSD against the reference. The column's other findings become notes."""
    excuse, _, bands = policy.of(finding.series)
    if bands is None or finding.status == "insufficient" or finding.value is None:
        return finding
    note = finding._replace(status="ok", warning_at=None, critical_at=None, excess=None, history=None)
    if excuse or finding.baseline != "reference" or finding.series.slice.is_subgroup:
        return note

    record = breaches.setdefault(finding.series.target, Breaches())
    is_past = bands.critical is not None and finding.value >= bands.critical
    earlier = np.array(record.streak, np.uint8)
    is_critical = is_past and (record.paging or bool(persistence.would_last(earlier, policy.monitor.persistence)))
    streak = persistence.extended(earlier, is_past)
    record.streak = int(streak)
    record.paging = is_critical or (record.paging and bool(persistence.latest(streak, CALM_WINDOWS)))
    status: Status = "warning" if finding.value >= bands.warning else "ok"
    return note._replace(
        status="critical" if is_critical else status,
        warning_at=bands.warning,
        critical_at=bands.critical,
        excess=finding.value / bands.warning,
    )


def _rests_on_overridden(finding: Finding, policy: Policy) -> bool:
    """Whether it sets features against each other, and mostly those whose paging the user has set."""
    relied_on = finding.detail.relied_on or {}
    if finding.series.layer == "multivariate" and finding.detail.related:
        relied_on = dict.fromkeys([finding.subject, finding.detail.related[0]], MOSTLY)
    return sum(share for name, share in relied_on.items() if policy.of(Subject.of(name)).is_overridden) >= MOSTLY
