"""What a validator asks for in a model review: discrimination, the stability of the score, and fairness.

Only windows whose labels are mature count towards a figure that rests on labels.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from drift_lib.dashboard import queries
from drift_lib.dashboard.scope import Scope
from drift_lib.findings import Finding
from drift_lib.series import Layer, Series, Slice
from drift_lib.stats import metrics, parity
from drift_lib.stats.metrics import Estimate
from drift_lib.warehouse.keys import in_slices

_OVERALL = {"performance": ("roc_auc", "gini", "ks"), "prediction": ("psi",)}
_BY_GROUP = {
    "prediction": ("selection_rate",),
    "performance": ("true_positive_rate", "false_positive_rate", "calibration_error"),
}
GROUP_METRICS = (
    "selection_rate",
    "selection_ratio",
    "true_positive_rate",
    "true_positive_gap",
    "false_positive_rate",
    "false_positive_gap",
    "calibration_error",
)


class Overall(NamedTuple):
    """One metric over the windows of the period."""

    series: Series
    unit: str
    usual: float | None
    mean: float
    lowest: float
    highest: float
    windows: int


class GroupRow(NamedTuple):
    name: str
    rows: int
    figures: dict[str, Estimate]  # by metric


@dataclass(frozen=True)
class Validation:
    overall: list[Overall]
    groups: list[GroupRow]


def validation(scope: Scope) -> Validation:
    wholes = in_slices(scope.monitor.whole_slices)
    overall = [
        _overall(findings)
        for layer, names in _OVERALL.items()
        for findings in _final_findings(scope, layer, queries.of_metrics(names), wholes)
    ]
    of_groups = [
        findings
        for layer, names in _BY_GROUP.items()
        for findings in _final_findings(scope, layer, queries.of_metrics(names))
        if findings[0].series.slice.group
    ]
    return Validation(overall, list(_group_rows(of_groups)))


def _final_findings(scope: Scope, layer: Layer, *conditions: object) -> Iterator[list[Finding]]:
    """Those of each series that have a value. A series has another time line for windows that were too small."""
    states = queries.layer_states(scope).get(layer, {})
    by_series: dict[Series, list[Finding]] = defaultdict(list)
    for timeline, history in queries.histories(scope, layer, *conditions).items():
        final = [each for window, each in history.items() if window in states and not states[window].provisional]
        by_series[timeline.series] += [finding for finding in final if finding.value is not None]
    return filter(None, by_series.values())


def _overall(findings: list[Finding]) -> Overall:
    judged = [finding for finding in findings if finding.status != "insufficient"] or findings
    values = [finding.value or 0 for finding in judged]
    last = judged[-1]
    return Overall(last.series, last.unit, last.usual, fmean(values), min(values), max(values), len(values))


def _group_rows(histories: Iterable[list[Finding]]) -> Iterator[GroupRow]:
    """Groups are compared within one model version and one choice of columns."""
    divisions: dict[tuple[object, ...], dict[Slice, dict[str, list[Finding]]]] = defaultdict(dict)
    for findings in histories:
        series = findings[0].series
        division = (series.slice.version, *(value.column for value in series.slice.group))
        divisions[division].setdefault(series.slice, {})[series.metric] = findings

    for _, groups in sorted(divisions.items(), key=lambda division: len(division[0])):
        selected, caught, wronged = (
            _rates([by_metric.get(metric, []) for by_metric in groups.values()])
            for metric in ("selection_rate", "true_positive_rate", "false_positive_rate")
        )
        columns = [
            selected.estimates(),
            parity.ratios_to_highest(selected),
            caught.estimates(),
            parity.gaps_to_best(caught, sign=1),
            wronged.estimates(),
            parity.gaps_to_best(wronged, sign=-1),
            [_calibration(by_metric.get("calibration_error", [])) for by_metric in groups.values()],
        ]
        for group, *figures in zip(groups, *columns, strict=True):
            yield GroupRow(str(group.name), round(figures[0].rows or 0), dict(zip(GROUP_METRICS, figures, strict=True)))


def _rates(by_group: list[list[Finding]]) -> parity.Rates:
    """Of all the windows' rows together."""
    rows = np.array([sum(each.detail.rows or 0 for each in findings) for findings in by_group], float)
    hits = [sum((each.value or 0) * (each.detail.rows or 0) for each in findings) for findings in by_group]
    return parity.rates(np.array(hits, float), rows, rows)


def _calibration(findings: list[Finding]) -> Estimate:
    """Of all the windows' rows together, less what chance adds to it."""
    points = np.array([point for finding in findings for point in finding.detail.curve or ()])
    if not len(points) or points[:, -1].sum() < parity.LEAST_ROWS:
        return Estimate(None, enough=False)
    merged = metrics.merged_calibration_error(points)
    return merged._replace(value=(merged.value or 0) - merged.bias)
