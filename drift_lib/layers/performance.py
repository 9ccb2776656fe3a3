"""The model's performance on the labels that have come, and an estimate of it from the scores alone."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drift_lib import catalog
from drift_lib.catalog.metrics import COVERAGE
from drift_lib.details import NO_DETAIL, Detail
from drift_lib.labels import estimates, pooling, weights
from drift_lib.labels.baseline import LEAST_EVIDENCE, SCATTER, LabelBaseline
from drift_lib.labels.join import JoinedWindow
from drift_lib.labels.scoring import Scoring
from drift_lib.measurements import Measurement
from drift_lib.model import MIN_ROWS, Limit
from drift_lib.series import ColumnValue, Series, Slice
from drift_lib.stats import metrics
from drift_lib.stats.metrics import Estimate
from drift_lib.tasks.outcomes import Outcomes

LEAST_COVERAGE = 1 / 3  # of what a slow window of the reference had at the same age. Below it, labels have stopped
MOST_UNKNOWN_LABELS = 0.005  # as a share of the rows, before they warn
SHOWN_UNKNOWN_LABELS = 10


class _Group(NamedTuple):
    """Labelled rows that are scored together, with what all their metrics need to know of them."""

    slice: Slice
    rows: Outcomes
    judged: bool  # and not only shown
    ages: dict[int, float]  # of each of their windows
    window_sizes: np.ndarray
    is_young: bool  # more labels are still to come
    evidence: float


class Performance:
    """Measures the rows of one reference, window after window in order."""

    def __init__(self, scoring: Scoring, baseline: LabelBaseline, as_of: int) -> None:
        self._scoring = scoring
        self._baseline = baseline
        self._as_of = as_of
        self._calendar = scoring.config.calendar
        self._pools = pooling.pools(scoring, baseline)
        self._waiting: dict[Slice, list[Outcomes]] = defaultdict(list)  # for their pools to fill

    def measure(
        self, window: int, rows: Outcomes | None, versions: list[str | None] | None = None
    ) -> list[Measurement]:
        """`versions` asks for the figures of each model version too."""
        measurements: list[Measurement] = []
        if rows:
            measurements.append(self._coverage(window, rows))
            unweighted = weights.worst_class(self._scoring, rows, self._baseline.unweighted or {})
            if unweighted:
                series = self._scoring.series("unweighted_share")
                limit = Limit(high=unweighted.most)
                measurements.append(Measurement(series, unweighted.now, usual=unweighted.usual, limit=limit))
            if unweighted and unweighted.are_too_many:
                measurements.append(self._no_figure(self._scoring.whole))
            else:
                measurements += self._figures(rows, versions or [])
        # If the reference was like this too, it is the settings that are wrong, and no verdict would ever say so.
        if self._baseline.unusable and self._baseline.final and (problem := self._scoring.problem(rows)):
            detail = Detail(note=f"Here and in the reference, {problem}")
            measurements.append(Measurement(self._scoring.series("labels_unusable"), 1, detail=detail))
        return measurements + self._full_pools(window)

    def unobserved(self, rows: float) -> list[Measurement]:
        """For a window of which none of this many rows can get a label."""
        conditions = self._scoring.labels.conditions
        if not conditions or rows * self._baseline.observable < MIN_ROWS:
            return []
        note = f"No row can get a label any more. Have the values of {', '.join(conditions)} changed?"
        return [Measurement(self._scoring.series(COVERAGE), 0, detail=Detail(note=note), limit=Limit(low=1 / rows))]

    def join_notes(self, window: JoinedWindow) -> list[Measurement]:
        """What the join met: corrections, labels for no row, and classes that the model does not have."""
        series = self._scoring.series
        counts = {"corrected_labels": window.corrected, "unmatched_labels": window.unmatched}
        measurements = [Measurement(series(metric), count) for metric, count in counts.items() if count]
        if window.unknown:
            detail = Detail(
                note="Some labels are none of the model's classes.",
                column=self._scoring.labels.column,
                values=dict(window.unknown.most_common(SHOWN_UNKNOWN_LABELS)),
            ).redacted(self._scoring.redaction)
            limit = Limit(high=MOST_UNKNOWN_LABELS * len(window.outcomes), severity="warning")
            measurements.append(
                Measurement(series("unknown_labels"), window.unknown.total(), detail=detail, limit=limit)
            )
        return measurements

    def _figures(self, rows: Outcomes, versions: list[str | None]) -> list[Measurement]:
        """Also sets aside the rows that are judged in pools."""
        labelled = self._scoring.labelled(rows)
        measurements = self._estimates(rows)
        for group, outcomes in self._scoring.groups(labelled):
            if group in self._pools:
                self._waiting[group].append(outcomes)
            measurements += self._metrics(group, outcomes, judged=group not in self._pools)
        return measurements + self._by_version(rows, labelled, versions)

    def _no_figure(self, rows: Slice) -> Measurement:
        return Measurement(self._scoring.series(self._scoring.model.spec.headline, rows), None, enough=False)

    def _age(self, window: int) -> float:
        return min(self._as_of - self._calendar.end(window), self._scoring.labels.matures_in)

    def _by_version(self, rows: Outcomes, labelled: Outcomes, versions: list[str | None]) -> list[Measurement]:
        column = self._scoring.model.version
        if column is None or column in self._scoring.segments:
            return []
        measurements = []
        for index, version in enumerate(versions):
            if version and (rows.version == index).any():
                group = Slice(ColumnValue(column, version))
                measurements += self._metrics(group, labelled[labelled.version == index], judged=False)
        return measurements

    def _full_pools(self, window: int) -> list[Measurement]:
        """The metrics of the pools that end with this window."""
        zone = self._calendar.timezone
        measurements = []
        for group, unit in self._pools.items():
            start = pooling.pool_start(unit, zone, window)
            if start == pooling.pool_start(unit, zone, self._calendar.end(window)):
                continue
            parts = [part for part in self._waiting.pop(group, []) if len(part) and part.window[0] >= start]
            for measurement in self._metrics(group, Outcomes.concatenated(parts), judged=True) if parts else ():
                detail = replace(measurement.detail or NO_DETAIL, pooled_from=start, windows=len(parts))
                series = measurement.series._replace(variant="pooled")
                measurements.append(measurement._replace(series=series, detail=detail))
        return measurements

    def _metrics(self, rows_slice: Slice, rows: Outcomes, judged: bool) -> list[Measurement]:
        scoring = self._scoring
        if not len(rows):
            return [self._no_figure(rows_slice)]
        windows, sizes = np.unique(rows.window, return_counts=True)
        ages = {window: self._age(window) for window in windows.tolist()}
        is_young = min(ages.values()) < scoring.labels.matures_in
        group = _Group(rows_slice, rows, judged, ages, sizes, is_young, scoring.scorer.evidence(rows))
        # The judge learns how mature windows scatter. Young ones may scatter more, when labels come in clumps.
        scatter = (self._usual(scoring.series(SCATTER), group) or 1) if is_young else 1
        independent_rows = metrics.effective_rows(rows.weight) / scatter

        measurements = []
        for series, estimate in scoring.score(rows_slice, rows).items():
            measurement = self._metric(group, series, estimate, independent_rows, scatter)
            if series.metric == "business_value_per_row" and scoring.model.business:
                measurements += _business(measurement, scoring.model.business.unit, float(rows.weight.sum()))
            else:
                measurements.append(measurement)
        return measurements

    def _metric(self, group: _Group, series: Series, estimate: Estimate, rows: float, scatter: float) -> Measurement:
        """`rows` is how many independent ones the group is worth."""
        scorer = self._scoring.scorer
        usual = self._usual(series, group)
        doubt = scorer.doubt(series.metric, estimate)
        detail = Detail(note=doubt) if doubt else None
        if series.slice == self._scoring.whole:
            detail = detail or scorer.detail(series.metric, group.rows)
        shown = Measurement(series, estimate.value, None, estimate.error, usual, estimate.value is not None, detail)
        if not catalog.metric(series).is_judged_for(self._scoring.model.task):
            return shown

        has_baseline = usual is not None or not group.is_young
        if doubt or not (shown.enough and has_baseline) or _evidence(group, shown, rows) < LEAST_EVIDENCE:
            return shown._replace(enough=False)
        # Of a single class, only its share is judged.
        if group.judged and (series.slice.model_class is None or series.metric == "label_rate"):
            return shown._replace(rows=rows, error=estimate.error and estimate.error * scatter**0.5)
        return shown

    def _usual(self, series: Series, group: _Group) -> float | None:
        """The reference's value at the ages of the group's windows, weighted by their rows."""
        values = [self._baseline.usual(series, age) for age in group.ages.values()]
        if None in values:
            return None
        return float(np.array(values, float) @ group.window_sizes / group.window_sizes.sum())

    def _coverage(self, window: int, rows: Outcomes) -> Measurement:
        # Labels may all come at one age, so none is due between two of the baseline's ages.
        reached = self._age(window)
        age = max((age for age in self._baseline.ages if age <= reached), default=reached)
        series = self._scoring.series(COVERAGE)
        usual = self._baseline.usual(series, age)
        labels = int(rows.has_label.sum())
        return Measurement(
            series,
            labels / len(rows),
            usual=usual,
            enough=(usual or 0) * len(rows) >= MIN_ROWS,
            detail=Detail(labels=labels, rows=len(rows)),
            limit=Limit(low=(usual or 0) * LEAST_COVERAGE),
        )

    def _estimates(self, rows: Outcomes) -> list[Measurement]:
        if not self._baseline.calibrations or len(rows) < MIN_ROWS:
            return []
        measurements = []
        for metric, (value, error) in estimates.estimate(rows, self._baseline.calibrations).items():
            if value is not None:
                usual = self._baseline.usual(self._scoring.series(metric), self._scoring.labels.matures_in)
                measurements.append(
                    Measurement(self._scoring.series(metric, None, "estimated"), value, None, error, usual)
                )
        return measurements


def _evidence(group: _Group, measurement: Measurement, rows: float) -> float:
    """For a label rate, the rows that its rarer side should have had count too: a class may have vanished."""
    series = measurement.series
    if series.metric != "label_rate" or measurement.usual is None:
        return group.evidence
    expected = rows * min(measurement.usual, 1 - measurement.usual)
    return expected if series.slice.model_class else max(expected, group.evidence)


def _business(per_row: Measurement, unit: str, rows: float) -> list[Measurement]:
    """The value of a row, the window's total, and how far that is from what as many rows gave in the reference."""
    per_row = per_row._replace(unit=unit)
    value = (per_row.value or 0) * rows
    usual = None if per_row.usual is None else per_row.usual * rows
    total = per_row._replace(
        series=per_row.series._replace(metric="business_value"),
        value=value,
        error=(per_row.error or 0) * rows,
        usual=usual,
    )
    if usual is None:
        return [per_row, total]
    gain = total._replace(series=total.series._replace(metric="business_gain"), value=value - usual, usual=None)
    return [per_row, total, gain]
