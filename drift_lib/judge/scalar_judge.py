"""Judging a layer's single numbers against one reference, window after window."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from drift_lib import catalog
from drift_lib.catalog.metrics import ROW_COUNT
from drift_lib.findings import Finding
from drift_lib.judge.checks import CheckKey
from drift_lib.judge.memory import Memory
from drift_lib.judge.scalar_findings import findings
from drift_lib.judge.scalars import Scalars
from drift_lib.judge.tracker import Judged, MemoryName, Occasion, Tracker
from drift_lib.measurements import History, Measurement
from drift_lib.policy.policy import Policy
from drift_lib.profile.reference import Reference
from drift_lib.series import ALL, VOLUME, Layer, Series
from drift_lib.windows import SECONDS

_IN_ROWS = ("value", "usual", "warning_at", "critical_at", "usual_low", "usual_high")  # of a finding on volume


class ReferenceHistory(NamedTuple):
    """What a layer measured in a reference's own windows."""

    windows: History
    labels: str = ""  # for performance: the key of the labels that it is compared with


class ScalarJudge:
    def __init__(
        self, policy: Policy, layer: Layer, reference: Reference, history: ReferenceHistory, early: bool
    ) -> None:
        self._policy = policy
        self._layer = layer
        self._reference = reference
        self._history = history
        self._name = MemoryName(f"{reference.version} scalars {history.labels}", early)
        self._prepared: tuple[Scalars, Tracker] | None = None
        self._key = cache(self._key_of)

    def judge(self, memories: list[Memory], measurements: list[Measurement], occasion: Occasion) -> Judged:
        window = occasion.window
        found = self._keyed(measurements, window)
        if not found and not any(memory.has_alarm for memory in memories):
            return Judged([], [])
        if self._prepared is None or not found.keys() <= set(self._prepared[0].keys):
            remembered = next((each.keys for each in memories if (each.name, each.early) == self._name), [])
            known = [key for key in remembered if catalog.metric(key.series).judging]
            if not found and not known:
                return Judged([], [])
            self._prepared = self._prepare(found, known)
        plan, tracker = self._prepared
        observed = plan.observe(found)
        assessment = tracker.step(memories, observed, occasion)
        baseline = catalog.LAYERS[self._layer].baseline
        by_check = findings(plan, found, observed.value, assessment, baseline, self._reference.version)
        if (length := self._length(window)) != 1:
            by_check = [[_for_length(finding, length) for finding in some] for some in by_check]
        return tracker.collect(by_check, assessment, occasion.policy)

    def _prepare(self, found: dict[CheckKey, Measurement], known: list[CheckKey]) -> tuple[Scalars, Tracker]:
        """Checks are added as their measurements first appear."""
        past = [(start, self._keyed(some, start)) for start, some in self._history.windows.items()]
        keys = {*known, *found, *(key for _, some in past for key in some)}
        plan = Scalars(sorted(keys, key=lambda key: (key.fit, key.series.to_stored())), past)
        return plan, Tracker(
            self._policy,
            self._layer,
            self._reference,
            self._name,
            plan.checks(found, self._reference.whole, are_brief=self._policy.calendar.unit in ("hour", "day")),
        )

    def _keyed(self, measurements: Iterable[Measurement], window: int) -> dict[CheckKey, Measurement]:
        """Those that have bands. Volume is judged as if the window had the usual length."""
        keyed = {}
        for measurement in measurements:
            if measurement.series.metric == ROW_COUNT:
                measurement = measurement._replace(value=(measurement.value or 0) / self._length(window))
            if measurement.has_bands:
                keyed[self._key(measurement.judged_series)] = measurement
        return keyed

    def _key_of(self, series: Series) -> CheckKey:
        keys = self._reference.keys
        rests_on = catalog.metric(series).rests_on
        fit = self._history.labels or keys.get(ALL if rests_on == "sample" else series.subject) or keys[VOLUME]
        if rests_on == "threshold" and (outputs := self._reference.layout.outputs):
            fit += f" at {outputs.threshold}"
        return CheckKey(fit, series)

    def _length(self, window: int) -> float:
        """A window's length over the usual one, so that February is not short of rows."""
        calendar = self._policy.calendar
        return (calendar.end(window) - window) / SECONDS[calendar.unit]


def _for_length(finding: Finding, length: float) -> Finding:
    if finding.series.metric != ROW_COUNT:
        return finding
    rows: dict[str, Any] = {name: getattr(finding, name) for name in _IN_ROWS}
    return finding._replace(**{name: round(count * length, 6) for name, count in rows.items() if count is not None})
