"""The fold over one layer's windows. It reads profiles and measurements, never incidents, and never a later window."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from drift_lib.config import MonitorConfig
from drift_lib.judge import distribution_findings, seasons
from drift_lib.judge.budget import Thresholds, persistence, thresholds
from drift_lib.judge.calibration import calibrate
from drift_lib.judge.checks import Checks, Observed
from drift_lib.judge.distributions import Distributions
from drift_lib.judge.memory import Memory
from drift_lib.judge.overrides import Overrides
from drift_lib.judge.planned import Plan, Planned
from drift_lib.judge.scalars import Scalars, as_finding, key_of
from drift_lib.judge.tracking import PLANNED, Reading, step
from drift_lib.judge.troubles import Alarm, Troubles
from drift_lib.model import ALL, MIN_ROWS, ROW_COUNT, Finding, Layer, Measured, Measurement, Verdict, worst
from drift_lib.packing import stored
from drift_lib.profile.profile import Profile, WindowProfile
from drift_lib.profile.reference import Reference
from drift_lib.windows import SECONDS

MEMORIES_KEPT = 12  # of references that are out of use, for when one comes back
FAILURES_TO_PAGE = 2
_EARLY = "early "
IDLE_WINDOWS = 7  # after which a segment that has too few rows to judge is no longer in trouble
LabelHistory = Callable[[Reference], tuple[str, list[Any]]]  # a key for its labels, and its windows' measurements


@stored
@dataclass
class State:
    """Everything that the fold carries from one window to the next."""

    memories: list[Memory] = field(default_factory=list)  # the latest in use first
    troubles: Troubles = field(default_factory=Troubles)
    overrides: Overrides = field(default_factory=Overrides)
    failures: int = 0


class Judge:
    def __init__(
        self,
        config: MonitorConfig,
        layer: Layer,
        references: Callable[[int], Reference],
        label_history: LabelHistory,
        state: State | None = None,
    ) -> None:
        self.config, self.layer, self.state = config, layer, state or State()
        self._references, self._label_history = references, label_history
        self._planned = Planned(config)
        self._plans: dict[str, tuple[Any, Checks, Thresholds]] = {}

    def judge(self, measured: Measured, profile: WindowProfile | None) -> Verdict:
        """The next window in time. Only the layers that judge distributions need its profile."""
        window, state = measured.window, self.state
        if measured.error is not None:
            state.failures += 1
            failed = Finding(ALL, None, None, "layer_failed", "flag", 1, "error", 0, detail={"note": measured.error})
            alarms = [Alarm(ALL, None)] if state.failures >= FAILURES_TO_PAGE else []
            return Verdict(window, self.layer, "error", [failed], state.troubles.update(window, alarms, blind=True))
        state.failures = 0
        plans = self._planned.at(window)
        parts = dict(zip(profile.versions, profile.parts, strict=True)) if profile and not profile.late else {}
        findings, facts, alarms = [], [], []
        for version in sorted({*measured.parts, *parts}):
            reference, measurements = self._references(version), measured.parts.get(version, [])
            facts += [_named(reference, as_finding(each, version)) for each in measurements if each.rows is None]
            for found, raised in (
                self._scalars(reference, window, [each for each in measurements if each.rows is not None], plans),
                self._distributions(reference, window, parts.get(version), plans),
            ):
                findings += found
                alarms += raised
        findings, facts, alarms = state.overrides.apply(self.config, self.layer, plans, findings, facts, alarms)
        alarms += state.troubles.hard_rules(facts)
        whole = any(each.status != "insufficient" and self._is_whole(each) for each in findings)
        blind = not whole and not (self.layer == "performance" and facts)
        # The schema layer's ok says nothing of drift, unless the monitor asks for no more.
        counts = whole and (self.layer != "schema" or self.config.active_layers == ("schema",))
        raised_to = worst(*(each.status for each in findings + facts if each.status != "ok"))
        status = worst(raised_to, "ok" if counts else "insufficient")
        return Verdict(window, self.layer, status, findings + facts, state.troubles.update(window, alarms, blind))

    def _is_whole(self, finding: Finding) -> bool:
        staged = self._references(finding.reference_version).segment(None)
        return finding.segment == staged

    def _distributions(
        self, reference: Reference, window: int, profile: Profile | None, plans: list[Plan]
    ) -> tuple[list[Finding], list[Alarm]]:
        layout = reference.layout
        outputs = [name for name in layout.bins if name not in layout.features] if self.layer == "prediction" else []
        names = layout.features if self.layer == "univariate" else outputs
        if profile is None or not names:
            return [], []
        name = f"{_era(reference, window)} distributions"
        if name not in self._plans:
            plan = Distributions(reference, names)
            self._prepare(name, plan, plan.checks())
        plan, checks, _ = self._plans[name]
        counts = profile.counts(layout, layout.segment_names)[:, plan.taken]
        observed = plan.observe(counts)
        if profile.sample and reference.clumping:
            observed = observed._replace(variance=observed.variance * _clumping(profile, reference))
        subjects = [(plan.names[column], reference.segment(plan.segments[place])) for column, place in plan.pairs]
        planned = [PLANNED * any(each.covers(subject) for each in plans) for subject, _ in subjects] if plans else None
        reading = self._step(name, observed, window, planned)
        found = distribution_findings.findings(plan, checks, reading, counts, self.config.redact)
        return self._collect(name, subjects, found, reading, planned, plans, live=profile.rows >= MIN_ROWS)

    def _scalars(
        self, reference: Reference, window: int, measurements: list[Measurement], plans: list[Plan]
    ) -> tuple[list[Finding], list[Alarm]]:
        labels, history = self._label_history(reference) if self.layer == "performance" else ("", None)
        history = reference.history.get(self.layer, []) if history is None else history
        name = f"{_era(reference, window)} scalars {labels}"
        if not measurements and not any(memory.name == name for memory in self.state.memories):
            return [], []

        def keyed(some: Iterable[Measurement], at: int) -> dict[str, Measurement]:
            return {
                key_of(m, labels or _fitted(reference, m), reference.model_version): self._per_unit(m, at) for m in some
            }

        found = keyed(measurements, window)
        if name not in self._plans or not found.keys() <= set(self._plans[name][0].keys):
            past = [(start, keyed((Measurement(*each) for each in some), start)) for start, some in history]
            known = next((memory.keys for memory in self.state.memories if memory.name == name), [])
            keys = sorted({*known, *found, *(key for _, some in past for key in some)})
            plan = Scalars(self.layer, keys, past)
            self._prepare(name, plan, plan.checks(found))
        plan = self._plans[name][0]
        planned = (
            [_excused(plans, n[0], n[2], kind.planned) for n, kind in zip(plan.names, plan.kinds, strict=True)]
            if plans
            else None
        )
        observed = plan.observe(found)
        reading = self._step(name, observed, window, planned)
        baseline = "reference" if self.layer in ("multivariate", "performance") else "recent"
        results = [
            [self._whole_window(_named(reference, each), window) for each in some]
            for some in plan.findings(found, reading, baseline, reference.version)
        ]
        subjects = [(subject, reference.segment(segment)) for subject, segment, _ in plan.names]
        return self._collect(name, subjects, results, reading, planned, plans, live=None)

    def _length(self, window: int) -> float:
        """A window's length over the usual one, so that February is not short of rows."""
        calendar = self.config.calendar
        return (calendar.end(window) - window) / SECONDS[calendar.unit]

    def _per_unit(self, measured: Measurement, window: int) -> Measurement:
        if measured.metric != ROW_COUNT or measured.value is None:
            return measured
        return measured._replace(value=measured.value / self._length(window))

    def _whole_window(self, finding: Finding, window: int) -> Finding:
        if finding.metric != ROW_COUNT or (length := self._length(window)) == 1:
            return finding
        names = ("value", "usual", "warning_at", "critical_at", "usual_low", "usual_high")
        scaled: dict[str, Any] = {n: round(x * length, 6) for n in names if (x := getattr(finding, n)) is not None}
        return finding._replace(**scaled)

    def _prepare(self, name: str, plan: Any, checks: Checks) -> None:
        self._plans[name] = (plan, checks, thresholds(self.config, self.layer, checks))

    def _memory(self, name: str, checks: Checks) -> Memory:
        """That of these checks. When another reference was in use, each takes the latest that is known of its key."""
        memories, calendar = self.state.memories, self.config.calendar
        lag, yearly = persistence(self.config)[1] - 1, self.config.seasonal == "yearly"
        kin = [memory for memory in memories if memory.early == name.startswith(_EARLY)]
        for memory in kin:
            fits = memory.keys == checks.keys and (len(memory.cells.waiting), bool(len(memory.cells.year))) == (
                lag,
                yearly,
            )
            if memory.name == name and fits:
                memories.insert(0, memories.pop(memories.index(memory)))
                return memory
            if not set(memory.keys).isdisjoint(checks.keys):
                break
        memory = Memory.blank(name, checks, len(seasons.groupings(calendar)[-1]), lag, yearly)
        wanted = np.ones(len(checks.keys), bool)
        memory.early = name.startswith(_EARLY)
        for other in kin:
            wanted = memory.inherit(other, wanted)
        for history in checks.history(wanted) if wanted.any() else ():
            calibrate(memory, checks, history, calendar)
        memories[:] = [memory, *(other for other in memories if other.name != name)][:MEMORIES_KEPT]
        return memory

    def _step(self, name: str, observed: Observed, window: int, planned: Sequence[int] | None) -> Reading:
        _, checks, z = self._plans[name]
        excused = np.zeros(len(checks.keys), int) if planned is None else np.array(planned)
        slot = seasons.slot(self.config.calendar, window)
        return step(self._memory(name, checks), checks, z, observed, window, slot, excused)

    def _collect(
        self,
        name: str,
        subjects: Sequence[tuple[str, str | None]],
        found: list[list[Finding]],
        reading: Reading,
        planned: Sequence[int] | None,
        plans: list[Plan],
        live: bool | None,
    ) -> tuple[list[Finding], list[Alarm]]:
        """`live` tells whether the window had rows enough, where a check that saw none should then raise no alarm."""
        for place in np.flatnonzero(planned or []):
            note = {"planned": ", ".join(dict.fromkeys(plan.name for plan in plans))}
            found[place] = [each._replace(detail=(each.detail or {}) | note) for each in found[place]]
        slow = self._plans[name][2].slow
        alarms = [
            Alarm(*subjects[place], int(reading.broke[place]))
            if reading.fault[place]
            else Alarm(*subjects[place], slow, True)
            for place in np.flatnonzero(reading.fault | reading.slow)
            if live is None or (live and reading.idle[place] < IDLE_WINDOWS)
        ]
        return [finding for some in found for finding in some], alarms


def _era(reference: Reference, window: int) -> str:
    early = reference.span is not None and window < reference.span.end
    return f"{_EARLY * early}{reference.version}"


def _named(reference: Reference, finding: Finding) -> Finding:
    return finding if reference.model_version is None else finding._replace(segment=reference.segment(finding.segment))


def _fitted(reference: Reference, measured: Measurement) -> str:
    """The key of the fit that a measurement depends on."""
    subject = ALL if measured.metric == "twin_row_share" else measured.subject
    return reference.keys.get(subject) or reference.keys.get(ROW_COUNT, "")


def _excused(plans: list[Plan], subject: str, metric: str, excusable: int) -> int:
    covering = [plan for plan in plans if plan.covers(subject)]
    if metric == ROW_COUNT and any(plan.closed for plan in covering):
        return PLANNED
    return excusable if covering else 0


def _clumping(profile: Profile, reference: Reference) -> float:
    assert profile.sample
    return float(np.clip(profile.sample.clumping / reference.clumping, 1, 4))
