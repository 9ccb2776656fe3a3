"""The fold over one layer's windows. It reads profiles and measurements, never incidents, and never a later window."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from drift_lib.config import MonitorConfig
from drift_lib.judge.distribution_judge import DistributionJudge
from drift_lib.judge.memory import Memory
from drift_lib.judge.overrides import Overrides
from drift_lib.judge.planned import Plan, Planned
from drift_lib.judge.scalar_findings import as_finding
from drift_lib.judge.scalar_judge import ScalarJudge
from drift_lib.judge.tracker import Judged
from drift_lib.judge.troubles import Alarm, Troubles
from drift_lib.model import ALL, COLUMN_UNITS, Finding, Layer, Measured, Measurement, Verdict, without_values, worst
from drift_lib.packing import stored
from drift_lib.profile.profile import WindowProfile
from drift_lib.profile.reference import Reference

FAILURES_TO_PAGE = 2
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
        self._references, self._label_history, self._planned = references, label_history, Planned(config)
        self._judges = lru_cache(maxsize=16)(self._judges_of)

    def judge(self, measured: Measured, profile: WindowProfile | None) -> Verdict:
        """The next window in time. Only the layers that judge distributions need its profile."""
        window, state = measured.window, self.state
        if measured.error is not None:
            state.failures += 1
            failed = Finding(ALL, None, None, "layer_failed", "flag", 1, "error", 0, detail={"note": measured.error})
            alarms = [Alarm(ALL, None)] if state.failures >= FAILURES_TO_PAGE else []
            return Verdict(window, self.layer, "error", [failed], state.troubles.update(window, alarms, blind=True))
        state.failures = 0

        plans, measured = self._planned.at(window), _redacted(measured, self.config.redact)
        weighed = list(self._weigh(measured, profile, plans))
        findings, alarms = [f for each in weighed for f in each.findings], [a for each in weighed for a in each.alarms]
        parts = [(self._references(version), some) for version, some in measured.parts.items()]
        facts = [as_finding(each, reference) for reference, some in parts for each in some if each.rows is None]
        findings, facts, alarms = state.overrides.apply(self.config, self.layer, plans, findings, facts, alarms)
        alarms += state.troubles.hard_rules(facts)

        wholes = {reference.segment(None) for reference, _ in parts}
        whole = any(each.status != "insufficient" and each.segment in wholes for each in findings)
        blind = not whole and not (self.layer == "performance" and facts)
        # The schema layer's ok says nothing of drift, unless the monitor asks for no more.
        counts = whole and (self.layer != "schema" or self.config.active_layers == ("schema",))
        status = worst(*{each.status for each in findings + facts} - {"ok"}, "ok" if counts else "insufficient")
        return Verdict(window, self.layer, status, findings + facts, state.troubles.update(window, alarms, blind))

    def _weigh(self, measured: Measured, profile: WindowProfile | None, plans: list[Plan]) -> Iterator[Judged]:
        window, memories = measured.window, self.state.memories
        parts = dict(zip(profile.versions, profile.parts, strict=True)) if profile and not profile.late else {}
        if any(part.rows for part in parts.values()):  # a model version that is out of use is in no trouble
            parts = {version: part for version, part in parts.items() if part.rows}
        for version in sorted(measured.parts):
            span = self._references(version).span
            scalars, distributions = self._judges(version, span is not None and window < span.end)
            yield scalars.judge(memories, window, [m for m in measured.parts[version] if m.rows is not None], plans)
            if distributions and version in parts:
                yield distributions.judge(memories, window, parts[version], plans)

    def _judges_of(self, version: int, early: bool) -> tuple[ScalarJudge, DistributionJudge | None]:
        config, layer, reference = self.config, self.layer, self._references(version)
        labels = self._label_history(reference) if layer == "performance" else ("", reference.history.get(layer, []))
        outputs = reference.layout.outputs
        names = {"univariate": reference.layout.features, "prediction": outputs and outputs.columns}.get(layer)
        distributions = DistributionJudge(config, layer, reference, names, early) if names else None
        return ScalarJudge(config, layer, reference, *labels, early), distributions


def _redacted(measured: Measured, names: tuple[str, ...]) -> Measured:
    """A window may have been measured before a column was redacted."""

    def veiled(some: list[Measurement]) -> list[Measurement]:
        kept = [each for each in some if each.subject not in names or each.unit != COLUMN_UNITS]
        return [each._replace(detail=without_values(each.detail)) if each.subject in names else each for each in kept]

    return replace(measured, parts={key: veiled(some) for key, some in measured.parts.items()}) if names else measured
