"""Verdicts that are not learned: the user's fixed bands and "never page", empty windows, and stale snapshots."""

from dataclasses import dataclass, field

from drift_lib.config import MonitorConfig
from drift_lib.config.alerts import FeatureAlerts
from drift_lib.judge.budget import persistence
from drift_lib.judge.planned import Plan
from drift_lib.judge.troubles import Alarm
from drift_lib.model import ROW_COUNT, Finding, Layer, Status
from drift_lib.packing import stored

SURELY_EXPECTED = 10  # rows: a window that should have had at least this many and has none is missing


@stored
@dataclass
class Overrides:
    past_band: dict[str, int] = field(
        default_factory=dict
    )  # a bit for each of the last windows, by feature and segment
    digest: str | None = None  # of the last snapshot

    def apply(
        self,
        config: MonitorConfig,
        layer: Layer,
        plans: list[Plan],
        findings: list[Finding],
        facts: list[Finding],
        alarms: list[Alarm],
    ) -> tuple[list[Finding], list[Finding], list[Alarm]]:
        """`facts` are the findings that the learned bands have no say in. The critical ones page as hard rules."""
        if layer == "schema":
            facts = [self._stale(fact) if fact.metric == "stale_copy" else fact for fact in facts]
            if not any(plan.closed for plan in plans):
                facts += [_missing(each) for each in findings if each.metric == ROW_COUNT and _is_missing(each)]
        for subject, wishes in config.alerts.features.items():
            fixed = bool(wishes.warning or wishes.critical) and layer in ("univariate", "prediction")
            if fixed or not wishes.page:
                alarms = [alarm for alarm in alarms if alarm.subject != subject]
            if fixed:
                planned = any(plan.covers(subject) for plan in plans)
                mine = [self._fixed(config, wishes, each, planned) for each in findings if each.subject == subject]
                findings = [each for each in findings if each.subject != subject] + mine
                if wishes.page:
                    alarms += [Alarm(subject, each.segment) for each in mine if self._holds(each)]
            if not wishes.page:
                findings = [_at_most_warning(each) if each.subject == subject else each for each in findings]
        if layer == "multivariate":
            excused = {each.segment for each in findings if _rests_on_overridden(config, each)}
            findings = [_at_most_warning(each) if each.segment in excused else each for each in findings]
            alarms = [alarm for alarm in alarms if alarm.segment not in excused]
        return findings, facts, alarms

    def _fixed(self, config: MonitorConfig, bands: FeatureAlerts, finding: Finding, planned: bool) -> Finding:
        """The bands are on the whole window's JSD against the reference. The feature's other findings become notes."""
        if finding.status == "insufficient" or finding.value is None:
            return finding
        plain = finding._replace(status="ok", warning_at=None, critical_at=None, excess=None, history=None)
        if planned or finding.baseline != "reference" or (finding.segment and not _is_version(config, finding.segment)):
            return plain
        needed, of = persistence(config)
        key, warning = _key(finding), bands.warning or bands.critical or 1
        past = bool(bands.critical and finding.value >= bands.critical)
        bits = (self.past_band.get(key, 0) & 0xFF) << 1 & 0xFF | past
        critical = past and ((bits & (2**of - 1)).bit_count() >= needed or self._holds(finding))
        # The ninth bit holds a page open until the band has been clear for three windows.
        self.past_band[key] = bits | (0x100 if critical or (self._holds(finding) and bits & 0b111) else 0)
        status: Status = "critical" if critical else "warning" if finding.value >= warning else "ok"
        return plain._replace(
            status=status, warning_at=warning, critical_at=bands.critical, excess=finding.value / warning
        )

    def _holds(self, finding: Finding) -> bool:
        return bool(self.past_band.get(_key(finding), 0) & 0x100)

    def _stale(self, fact: Finding) -> Finding:
        last, self.digest = self.digest, (fact.detail or {})["digest"]
        if last != self.digest:
            return fact._replace(detail=None)
        return fact._replace(value=1, status="critical", detail={"note": "This snapshot is a copy of the last one."})


def _at_most_warning(finding: Finding) -> Finding:
    return finding._replace(status="warning") if finding.status == "critical" else finding


def _rests_on_overridden(config: MonitorConfig, classifier: Finding) -> bool:
    """Whether it tells the rows apart mostly by features of which the user has said when they may page."""
    relied = (classifier.detail or {}).get("relied_on", {})
    overridden = [name for name, w in config.alerts.features.items() if not w.page or w.warning or w.critical]
    return bool(sum(relied.get(name, 0) for name in overridden) >= 0.5)


def _key(finding: Finding) -> str:
    return f"{finding.subject}\n{finding.segment}"


def _is_version(config: MonitorConfig, segment: str) -> bool:
    return segment.startswith(f"{config.version_column}=") and ", " not in segment


def _is_missing(volume: Finding) -> bool:
    """In the first week, a weekday that has never been seen is expected to be like the others."""
    expected = volume.usual if (volume.history or 0) <= 1 else volume.usual_low
    return volume.value == 0 and (not volume.history or (expected or 0) >= SURELY_EXPECTED)


def _missing(volume: Finding) -> Finding:
    note = {"note": "The window has no rows."}
    return Finding(ROW_COUNT, None, None, "no_rows", "flag", 1, "critical", volume.reference_version, detail=note)
