"""How often the model says yes to each group. It needs no labels, and counts the rows that can never get one too."""

from collections.abc import Iterator

import numpy as np

from drift_lib.details import Detail
from drift_lib.measurements import Measurement
from drift_lib.model import MIN_ROWS
from drift_lib.profile.groups import Division, Groups
from drift_lib.profile.profile import Profile
from drift_lib.profile.reference import Reference
from drift_lib.render.wording import percent
from drift_lib.series import MODEL, Series
from drift_lib.stats import parity
from drift_lib.stats.metrics import Estimate


def measure(reference: Reference, profile: Profile) -> Iterator[Measurement]:
    if profile.selections is None or reference.selections is None:
        return
    for division in reference.layout.groups.divisions():
        rows = division.totals(profile.selections[0])
        usual = _by_metric(division, reference.selections)
        for metric, estimates in _by_metric(division, profile.selections).items():
            for index in np.flatnonzero(rows):
                series = Series("prediction", MODEL, metric, reference.whole._replace(group=division.groups[index]))
                yield _measurement(series, estimates[index], usual[metric][index].value, float(rows[index]))


def ungrouped(reference: Reference, profile: Profile) -> Iterator[Measurement]:
    """For the schema layer: the share of rows that a column puts in no group, for the one where it has risen most."""
    if profile.selections is None or reference.selections is None:
        return
    rows = float(profile.selections[0].sum())
    now = _ungrouped_shares(reference.layout.groups, profile.selections[0])
    usual = _ungrouped_shares(reference.layout.groups, reference.selections[0])
    if rows < MIN_ROWS or not now:
        return
    column = max(now, key=lambda name: now[name] - usual[name])
    note = f"{column} is missing, or has a value that the reference lacks, in {percent(now[column])} of rows."
    series = Series("schema", MODEL, "ungrouped_share", reference.whole)
    detail = Detail(note=note) if now[column] > usual[column] else None
    yield Measurement(series, now[column], rows, usual=usual[column], detail=detail)


def _ungrouped_shares(groups: Groups, rows_by_cell: np.ndarray) -> dict[str, float]:
    shares = {}
    for division in groups.divisions():
        if len(division.groups[0]) == 1:
            grouped = division.totals(rows_by_cell).sum()
            shares[division.groups[0][0].column] = float(1 - grouped / max(rows_by_cell.sum(), 1))
    return shares


def _measurement(series: Series, estimate: Estimate, usual: float | None, rows: float) -> Measurement:
    judged_rows = rows if estimate.enough and usual is not None else None
    detail = Detail(rows=round(estimate.rows)) if estimate.rows else None
    return Measurement(
        series, estimate.value, judged_rows, estimate.error, usual, estimate.enough, detail, bias=estimate.bias
    )


def _by_metric(division: Division, selections: np.ndarray) -> dict[str, list[Estimate]]:
    rows, selected = map(division.totals, selections)
    rates = parity.rates(selected, rows, rows)
    return {"selection_rate": rates.estimates(), "selection_ratio": parity.ratios_to_highest(rates)}
