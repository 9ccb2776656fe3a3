"""Judging a layer's weighed measurements against one reference, window after window."""

import json
from collections.abc import Iterable
from functools import cache
from typing import Any

from drift_lib.config import MonitorConfig
from drift_lib.judge.memory import Memory
from drift_lib.judge.planned import Plan
from drift_lib.judge.scalar_findings import findings
from drift_lib.judge.scalars import Scalars
from drift_lib.judge.tracker import Judged, Name, Tracker
from drift_lib.judge.tracking import PLANNED
from drift_lib.model import ALL, ROW_COUNT, Finding, Layer, Measurement
from drift_lib.profile.reference import Reference
from drift_lib.windows import SECONDS


class ScalarJudge:
    """`labels` is the key of the labels that performance is compared with, and `history` the reference's windows."""

    def __init__(
        self, config: MonitorConfig, layer: Layer, reference: Reference, labels: str, history: list[Any], early: bool
    ) -> None:
        self._config, self._layer, self._reference, self._labels = config, layer, reference, labels
        self._history, self._name = history, Name(f"{reference.version} scalars {labels}", early)
        self._prepared: tuple[Scalars, Tracker] | None = None
        self._key = cache(self._key_of)

    def judge(self, memories: list[Memory], window: int, measurements: list[Measurement], plans: list[Plan]) -> Judged:
        found = self._keyed(measurements, window)
        if self._prepared is None or not found.keys() <= set(self._prepared[0].keys):
            known = next((each.keys for each in memories if (each.name, each.early) == self._name), [])
            if not found and not known:
                return Judged([], [])
            self._prepared = self._prepare(found, known)
        plan, tracker = self._prepared
        planned = [
            _excused(plans, name, kind.planned) for name, kind in zip(plan.names, plan.kinds, strict=True) if plans
        ]
        observed = plan.observe(found)
        reading = tracker.step(memories, observed, window, planned)
        baseline = "reference" if self._layer in ("multivariate", "performance") else "recent"
        results = findings(plan, found, observed.value, reading, baseline, self._reference)
        if self._layer == "schema" and (length := self._length(window)) != 1:
            results = [
                [_times(each, length) if each.metric == ROW_COUNT else each for each in some] for some in results
            ]
        return tracker.collect(results, reading, planned, plans)

    def _prepare(self, found: dict[str, Measurement], known: list[str]) -> tuple[Scalars, Tracker]:
        """Checks are added as their measurements first appear."""
        past = [(start, self._keyed((Measurement(*each) for each in some), start)) for start, some in self._history]
        keys = sorted({*known, *found, *(key for _, some in past for key in some)})
        plan = Scalars(self._layer, {key: tuple(json.loads(key)[2:]) for key in keys}, past)
        subjects = [(subject, self._reference.segment(segment)) for subject, segment, _ in plan.names]
        return plan, Tracker(self._config, self._layer, self._name, plan.checks(found), subjects)

    def _keyed(self, measurements: Iterable[Measurement], window: int) -> dict[str, Measurement]:
        return {
            self._key(*m[:3]): m._replace(value=(m.value or 0) / self._length(window)) if m.metric == ROW_COUNT else m
            for m in measurements
        }

    def _key_of(self, subject: str, segment: str | None, metric: str) -> str:
        """It begins with the key of the fit that the measurement depends on."""
        keys = self._reference.keys
        fitted = self._labels or keys.get(ALL if metric == "twin_row_share" else subject) or keys[ROW_COUNT]
        if metric == "predicted_rate" and (outputs := self._reference.layout.outputs):
            fitted += f" at {outputs.threshold}"
        return json.dumps([fitted, self._reference.model_version, subject, segment, metric])

    def _length(self, window: int) -> float:
        """A window's length over the usual one, so that February is not short of rows."""
        calendar = self._config.calendar
        return (calendar.end(window) - window) / SECONDS[calendar.unit]


def _times(finding: Finding, factor: float) -> Finding:
    names = ("value", "usual", "warning_at", "critical_at", "usual_low", "usual_high")
    scaled: dict[str, Any] = {n: round(x * factor, 6) for n in names if (x := getattr(finding, n)) is not None}
    return finding._replace(**scaled)


def _excused(plans: list[Plan], name: tuple[str, str | None, str], excusable: int) -> int:
    covering = [plan for plan in plans if plan.covers(name[0])]
    if name[2] == ROW_COUNT and any(plan.closed for plan in covering):
        return PLANNED
    return excusable if covering else 0
