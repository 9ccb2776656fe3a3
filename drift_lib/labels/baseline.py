"""What the reference's labels showed at each age.

Early labels are a biased sample, so a young window is compared with the reference's windows when they were as young.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from drift_lib.config import MonitorConfig
from drift_lib.labels import scoring
from drift_lib.labels.outcomes import Outcomes
from drift_lib.packing import stored
from drift_lib.stats.calibration import fit_calibration
from drift_lib.windows import DAY, HOUR

COVERAGE, SCATTER = "label_coverage", "scatter"  # kept by age beside the metrics


@stored
@dataclass(eq=False)
class LabelBaseline:
    final: bool = True  # all of the reference's windows are mature
    ages: list[float] = field(default_factory=list)  # seconds, rising
    names: list[Any] = field(default_factory=list)  # the segment and metric of each line of `table`
    table: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    evidence: list[Any] = field(default_factory=list)  # each segment, and its `scoring.evidence` in a usual window
    calibrations: list[Any] | None = None  # for each output
    earliest: float = -np.inf  # the least lag of any label
    segments: list[str] = field(default_factory=list)  # the columns that it has figures for
    history: list[Any] = field(default_factory=list)  # each of the reference's windows, and its measurements
    unusable: bool = False  # its labels say nothing of the model
    observable: float = 0.0  # the share of its rows that can get a label

    def usual(self, segment: str | None, metric: str, age: float) -> float | None:
        line = self._lines.get((segment, metric))
        if line is None or not self.ages or not self.ages[0] <= age <= self.ages[-1]:
            return None
        value = float(np.interp(age, self.ages, self.table[line]))
        return None if np.isnan(value) else value

    @cached_property
    def _lines(self) -> dict[tuple[str | None, str], int]:
        return {(segment, metric): line for line, (segment, metric) in enumerate(self.names)}


def learn(
    config: MonitorConfig, rows: Outcomes, age: np.ndarray, segments: dict[str, list[str]], dated: bool
) -> LabelBaseline:
    """`age` is that of each row's window. Each figure comes only from windows that have reached its age."""
    assert config.labels and config.model
    labels, maturity = config.labels, config.labels.matures_in
    ages = [each for each in _ages(config, dated) if each <= age.max()]
    columns: list[dict[tuple[str | None, str], float | None]] = []
    for each in ages:
        then = rows[np.flatnonzero(age >= each)].at_age(each if dated else np.inf)
        known = then.labelled(labels.missing_means)
        scores = [scoring.score(config, *group) for group in scoring.groups(known, segments) if len(group[1])]
        columns.append({name: metric.value for some in scores for name, metric in some.items()})
        columns[-1][None, COVERAGE] = _low_coverage(then)
        columns[-1][None, SCATTER] = _scatter(known) if config.model.task != "regression" else 1
    names = list(dict.fromkeys(name for column in columns for name in column))
    table = np.array([[column.get(name) for column in columns] for name in names], float)
    baseline = LabelBaseline(bool(age.min() >= maturity), ages, names, table, unusable=bool(unusable(config, rows)))

    known = rows.labelled(labels.missing_means)
    windows = len(np.unique(rows.window))
    baseline.evidence = [[name, scoring.evidence(config, g) / windows] for name, g in scoring.groups(known, segments)]
    lags = rows.lag[~np.isnan(rows.label)]
    baseline.earliest = float(lags.min()) if dated and len(lags) else -np.inf
    mature = rows[np.flatnonzero(age >= maturity)].labelled(labels.missing_means)
    chances = config.model.task != "regression" and len(mature) and 0 <= mature.scores.min() <= mature.scores.max() <= 1
    if chances and scoring.evidence(config, mature) >= 10:
        classes = range(mature.scores.shape[1]) if config.model.task == "multiclass" else [1]
        baseline.calibrations = [
            fit_calibration(scores, mature.label == place, mature.weight)
            for scores, place in zip(mature.scores.T, classes, strict=True)
        ]
    return baseline


def unusable(config: MonitorConfig, rows: Outcomes | None) -> str | None:
    """Why these rows say nothing of the model, with the likely cure."""
    assert config.labels and config.model
    if not rows:
        return "no row has a score and can get a label. Check `labels.observed_when` and the model's columns."
    if np.isnan(rows.label).all():
        return "no row has a label. Check that both sides spell the join key alike, and `labels.maturity`."
    classes = np.unique(rows.labelled(config.labels.missing_means).label)
    if config.model.task != "binary" or len(classes) > 1:
        return None
    if classes[0]:
        return "every label is positive. If only those are reported, set `labels.missing_means: 0`."
    return "no label is positive. Check `labels.positive`."


def _ages(config: MonitorConfig, dated: bool) -> list[float]:
    """Every step at first, where labels come fastest, and then ever fewer."""
    assert config.labels
    maturity = config.labels.matures_in
    if not dated or not config.labels.arrived:
        return [maturity]
    step = HOUR if config.window == "hour" or maturity < 2 * DAY else DAY
    steps = np.unique(np.round([*range(6), *np.geomspace(6, max(maturity / step, 6), 14)]))
    return [*(float(count * step) for count in steps if count * step < maturity), maturity]


def _by_window(rows: Outcomes, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    place = np.unique(rows.window, return_inverse=True)[1]
    sizes = np.bincount(place)
    return np.bincount(place, numbers) / np.maximum(sizes, 1), sizes


def _low_coverage(rows: Outcomes) -> float:
    """That of a slow window, since labels that are loaded weekly leave some windows with none for days."""
    return float(np.quantile(_by_window(rows, ~np.isnan(rows.label))[0], 0.05))


def _scatter(rows: Outcomes) -> float:
    """How many times the variance of independent rows the label rate shows between windows."""
    rates, sizes = _by_window(rows, rows.label == 1)
    rate = np.mean(rows.label == 1) if len(rows) else 0
    return max(float(np.mean((rates - rate) ** 2 * sizes) / (rate * (1 - rate))), 1) if 0 < rate < 1 else 1
