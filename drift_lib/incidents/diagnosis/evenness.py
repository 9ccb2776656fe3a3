"""Whether the outputs have left the labels in all rows alike. Only then can one correction mend them."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from drift_lib.facts.incident import Evidence
from drift_lib.facts.statements import Figure, OffInSlice, OffInSomeRows
from drift_lib.incidents.context import IncidentContext
from drift_lib.labels import harm
from drift_lib.series import Slice
from drift_lib.warehouse.tables import results, series

_METRICS = (*harm.ODDS_RATIOS, "bias")
LEAST_OF_WINDOWS = 0.25  # must point to one feature. Young ones have too few labels to
MOST_OF_SOUND = 0.5  # of the worst slice's shift, which a sound one stays below even at the end of its interval


class _Shift(NamedTuple):
    rows: Slice
    size: float
    error: float


def off_in_some_rows(context: IncidentContext, whole: Slice, windows: set[int]) -> OffInSomeRows | None:
    """Segments and fairness groups are compared with the others of the same columns."""
    by_columns = defaultdict(list)
    for shift in _shifts(context, whole, windows):
        by_columns[tuple(part.column for part in shift.rows.parts)].append(shift)
    for columns in sorted(by_columns, key=len):
        shifts = by_columns[columns]
        off = max(shifts, key=lambda shift: shift.size - harm.SURE_OF_ODDS * shift.error)
        sound = min(shifts, key=lambda shift: shift.size + harm.SURE * shift.error)
        is_sure = off.size - sound.size >= harm.SURE_OF_ODDS * math.hypot(off.error, sound.error)
        if is_sure and sound.size + harm.SURE * sound.error < MOST_OF_SOUND * off.size:
            return OffInSomeRows(off.rows, sound.rows)
    return None


def off_in_slice(found: list[Evidence]) -> OffInSlice | None:
    """Among the features, as the windows' own labels have shown it."""
    odds = [finding for _, finding in found if finding.series.metric == "odds_ratio"]
    slices = [finding.detail.off_most[0] for finding in odds if finding.detail.off_most]
    if not slices:
        return None
    ((column, windows),) = Counter(each.column for each in slices).most_common(1)
    latest = [each for each in slices if each.column == column][-1]
    return OffInSlice(latest) if windows >= LEAST_OF_WINDOWS * len(odds) else None


def _shifts(context: IncidentContext, whole: Slice, windows: set[int]) -> list[_Shift]:
    has_figure = results.c.value.is_not(None) & results.c.usual.is_not(None) & (results.c.status != "insufficient")
    found = context.findings("performance", min(windows), max(windows), has_figure, series.c.metric.in_(_METRICS))
    by_slice = defaultdict(list)
    for window, finding in found:
        rows = finding.series.slice
        is_within = rows.is_subgroup and rows.version == whole.version
        if is_within and window in windows and finding.series.variant != "estimated":
            by_slice[rows].append(harm.Reading.of(finding))
    return [_shift(rows, figure) for rows, readings in by_slice.items() for figure in harm.figures(readings).values()]


def _shift(rows: Slice, figure: Figure) -> _Shift:
    """Odds are compared by their logarithms, on which a prior shift moves every slice alike."""
    if figure.metric in harm.ODDS_RATIOS:
        return _Shift(rows, abs(math.log(figure.value / figure.usual)), figure.error / figure.value)
    return _Shift(rows, abs(figure.value - figure.usual), figure.error)
