"""The model's performance on the labels that have come, and an estimate of it from the scores alone."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from drift_lib.config import MonitorConfig
from drift_lib.labels import pooling, scoring
from drift_lib.labels.baseline import COVERAGE, SCATTER, LabelBaseline, unusable
from drift_lib.labels.join import Joined
from drift_lib.labels.outcomes import Outcomes
from drift_lib.model import COLUMN_UNITS, MIN_ROWS, MODEL, Measurement, Status
from drift_lib.profile.layout import segment_name
from drift_lib.stats import metrics

LEAST_EVIDENCE = 10
POOLED, ESTIMATED = "pooled_", "estimated_"  # what such metrics' names begin with
JUDGED = {
    "binary": ("roc_auc", "label_rate"),
    "multiclass": ("roc_auc", "accuracy", "label_rate"),
    "regression": ("mae",),
}
UNITS = {"roc_auc": "auc", "log_loss": "nats", "brier_score": "score", "odds_ratio": "ratio", "wape": "ratio"}
UNITS |= dict.fromkeys(("mae", "rmse", "bias"), COLUMN_UNITS)


@dataclass
class Performance:
    """Measures the rows of one reference, window after window in order."""

    config: MonitorConfig
    baseline: LabelBaseline
    segments: dict[str, list[str]]
    as_of: int
    _waiting: dict[str | None, list[Outcomes]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        assert self.config.labels and self.config.model
        self.labels, self.model = self.config.labels, self.config.model
        self.pools = pooling.pools(self.config, self.baseline)

    def age(self, window: int) -> float:
        return min(self.as_of - self.config.calendar.end(window), self.labels.matures_in)

    def measure(
        self, window: int, rows: Outcomes | None, versions: list[str | None] | None = None
    ) -> list[Measurement]:
        """`versions` asks for the figures of each model version too."""
        found: list[Measurement] = []
        if rows is not None and len(rows):
            known = rows.labelled(self.labels.missing_means)
            found += [self._coverage(window, rows), *self._estimates(rows)]
            for segment, group in scoring.groups(known, self.segments):
                if segment in self.pools:
                    self._waiting[segment].append(group)
                found += self._metrics(segment, group, judged=segment not in self.pools)
            for place, version in enumerate(versions or ()):
                segment = segment_name(str(self.model.version), str(version))
                if version and self.model.version not in self.segments and (rows.segments[:, -1] == place).any():
                    found += self._metrics(segment, known[known.segments[:, -1] == place], judged=False)
        # If the reference was like this too, it is the settings that are wrong, and no verdict would ever say so.
        if self.baseline.unusable and self.baseline.final and (problem := unusable(self.config, rows)):
            note = {"note": f"Here and in the reference, {problem}"}
            found.append(Measurement(MODEL, None, "labels_unusable", "flag", 1, "warning", detail=note))
        return found + self._full_pools(window)

    def unobserved(self, rows: float) -> list[Measurement]:
        """For a window of which none of this many rows can get a label."""
        if not self.labels.conditions or rows * self.baseline.observable < MIN_ROWS:
            return []
        note = {
            "note": f"No row can get a label any more. Have the values of {', '.join(self.labels.conditions)} changed?"
        }
        return [Measurement(MODEL, None, COVERAGE, "share", 0, "critical", detail=note)]

    def _full_pools(self, window: int) -> list[Measurement]:
        found, zone, end = [], self.config.timezone, self.config.calendar.end(window)
        for segment, unit in self.pools.items():
            start = pooling.pool_start(unit, zone, window)
            if start != pooling.pool_start(unit, zone, end):
                parts = [part for part in self._waiting.pop(segment, []) if len(part) and part.window[0] >= start]
                for each in self._metrics(segment, Outcomes.joined(parts), judged=True) if parts else ():
                    detail = (each.detail or {}) | {"pooled_from": start, "windows": len(parts)}
                    found.append(each._replace(metric=POOLED + each.metric, detail=detail))
        return found

    def _metrics(self, segment: str | None, rows: Outcomes, judged: bool) -> list[Measurement]:
        if not len(rows):
            first = JUDGED[self.model.task][0]
            return [Measurement(MODEL, segment, first, UNITS[first], None, "insufficient")]
        windows, sizes = np.unique(rows.window, return_counts=True)
        ages = [self.age(window) for window in windows.tolist()]
        young = ages[-1] < self.labels.matures_in

        def usual(name: str | None, metric: str) -> float | None:
            each = [self.baseline.usual(name, metric, age) for age in ages]
            return None if None in each else float(np.array(each, float) @ sizes / sizes.sum())

        # The judge learns how mature windows scatter. Young ones may scatter more, when labels come in clumps.
        scatter = (usual(None, SCATTER) or 1) if young else 1
        count, evidence = metrics.effective_rows(rows.weight) / scatter, scoring.evidence(self.config, rows)
        found = []
        for (name, metric), (value, error) in scoring.score(self.config, segment, rows).items():
            was, detail, enough = usual(name, metric), None, evidence
            if metric == "label_rate" and was is not None:  # a class that has vanished is evidence too
                enough = max(count * min(was, 1 - was), evidence if name == segment else 0)
            weighed = judged and metric in JUDGED[self.model.task] and (name == segment or metric == "label_rate")
            fair = value is not None and enough >= LEAST_EVIDENCE and not (young and was is None)
            if metric == "mae" and value and (error or 0) > value / 2:  # as it is when three rows or fewer make it
                fair, detail = False, {"note": "A few wild rows make nearly all of the error."}
            if weighed and fair:
                error = error and error * scatter**0.5
            if metric == "calibration_error" and name is None and self.model.task == "binary":
                curve = metrics.calibration_curve(rows.scores[:, 0], rows.label == 1, rows.weight)
                detail = {"curve": curve.round(6).tolist()}
            status: Status = (
                "ok" if fair or (value is not None and metric not in JUDGED[self.model.task]) else "insufficient"
            )
            unit = (
                self.model.business.unit if self.model.business and "business" in metric else UNITS.get(metric, "share")
            )
            weight = count if weighed and fair else None
            found.append(Measurement(MODEL, name, metric, unit, value, status, weight, error, was, detail))
            if metric == "business_value_per_row":
                found += _business(found[-1], float(rows.weight.sum()))
        return found

    def _coverage(self, window: int, rows: Outcomes) -> Measurement:
        # Labels may all come at one age, so none is due between two of the baseline's ages.
        reached = self.age(window)
        age = max((each for each in self.baseline.ages if each <= reached), default=reached)
        count, low = int((~np.isnan(rows.label)).sum()), self.baseline.usual(None, COVERAGE, age)
        due = (low or 0) * len(rows)
        status: Status = "insufficient" if due < MIN_ROWS else "critical" if count < due / 3 else "ok"
        detail = {"labels": count} | ({"note": "Labels have stopped arriving."} if status == "critical" else {})
        return Measurement(MODEL, None, COVERAGE, "share", count / len(rows), status, usual=low, detail=detail)

    def _estimates(self, rows: Outcomes) -> list[Measurement]:
        if not self.baseline.calibrations or len(rows) < MIN_ROWS:
            return []
        return [
            Measurement(MODEL, None, ESTIMATED + name, UNITS.get(name, "share"), value, error=error)._replace(
                usual=self.baseline.usual(None, name, self.labels.matures_in)
            )
            for name, (value, error) in scoring.estimate(rows, self.baseline.calibrations).items()
            if value is not None
        ]


def label_notes(config: MonitorConfig, window: Joined) -> list[Measurement]:
    """What the join met: corrections, labels for no row, and classes that the model does not have."""
    assert config.labels
    counts = {"corrected_labels": window.corrected, "unmatched_labels": window.unmatched}
    found = [Measurement(MODEL, None, name, "rows", count) for name, count in counts.items() if count]
    if window.strange:
        named = {} if config.labels.column in config.redact else {"values": dict(window.strange.most_common(10))}
        status: Status = "warning" if window.strange.total() > len(window.outcomes) / 200 else "ok"
        detail = {"note": "Some labels are none of the model's classes.", **named}
        found.append(Measurement(MODEL, None, "unknown_labels", "rows", window.strange.total(), status, detail=detail))
    return found


def _business(per_row: Measurement, rows: float) -> list[Measurement]:
    """The window's total, and how far that is from what as many rows gave in the reference."""
    total = per_row._replace(
        metric="business_value", value=(per_row.value or 0) * rows, error=(per_row.error or 0) * rows, usual=None
    )
    if per_row.usual is None:
        return [total]
    usual = per_row.usual * rows
    return [total._replace(usual=usual), total._replace(metric="business_gain", value=(total.value or 0) - usual)]
