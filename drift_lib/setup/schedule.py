"""A window and a reference range that suit how the rows are spread over time."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from drift_lib.errors import UserError
from drift_lib.model import Span
from drift_lib.setup.columns import Progress
from drift_lib.sources import UNDATED, Source
from drift_lib.windows import DAY, Calendar, Unit, now

_STEP = 900  # every zone's windows begin on a quarter of an hour
_ENOUGH_ROWS = 100  # in a usual window
_ENOUGH_WINDOWS = 8
_REFERENCE_WINDOWS = {"hour": 14 * 24, "day": 84, "week": 26, "month": 12, "snapshot": 12}
_CYCLE = {"hour": 24, "day": 7}


class Schedule(NamedTuple):
    window: Unit
    rows: int  # in a usual window
    reference: tuple[str, str]
    rest: tuple[str, str] | None  # the windows after the reference


def rows_over_time(source: Source, progress: Progress) -> Counter[int]:
    counts: Counter[int] = Counter()
    for batch in source.batches([]):
        steps, rows = np.unique(batch.times[batch.times != UNDATED] // (_STEP * 10**6), return_counts=True)
        counts.update(dict(zip((steps * _STEP).tolist(), rows.tolist(), strict=True)))
        progress(len(batch.times))
    return counts


def schedule(counts: Counter[int], timezone: str, distinct: int) -> Schedule:
    """`distinct` is how many different timestamps a sample of the rows has."""
    present = now()
    moments = np.array(sorted(moment for moment in counts if moment < present))
    if not len(moments):
        raise UserError("No timestamp is readable and in the past. Name another column, or give its `time_format`.")
    if distinct <= len(counts) and _are_snapshots(moments, counts, Calendar("day", timezone)):
        return _ranges({moment: counts[moment] for moment in moments.tolist()}, Calendar("snapshot", timezone))
    # A few stray dates, such as 1970-01-01, must not stretch the range.
    shares = np.cumsum([counts[moment] for moment in moments.tolist()]) / sum(counts[m] for m in moments.tolist())
    first, last = moments[np.searchsorted(shares, [0.001, 0.999])].tolist()
    first, last = int(moments[moments > first - 7 * DAY][0]), int(moments[moments < last + 7 * DAY][-1])
    units: list[Unit] = ["day", "week", "month"]
    if last - first < _ENOUGH_WINDOWS * DAY and (np.diff(moments) < DAY // 2).any():
        units.insert(0, "hour")
    tables = {unit: _by_window(counts, Calendar(unit, timezone), Span(first, last + 1)) for unit in units}
    possible = [unit for unit in units if len(tables[unit]) >= _ENOUGH_WINDOWS] or units[:1]
    unit = next((unit for unit in possible if _usual(tables[unit]) >= _ENOUGH_ROWS), possible[-1])
    return _ranges(tables[unit], Calendar(unit, timezone))


def _are_snapshots(moments: np.ndarray, counts: Counter[int], days: Calendar) -> bool:
    """Many rows at each of a few times. A date on every day is more likely a stream that has lost its time of day."""
    if len(moments) < 2 or np.median([counts[moment] for moment in moments.tolist()]) < _ENOUGH_ROWS:
        return False
    gap, timed = np.median(np.diff(moments)), all(days.floor(moment) != moment for moment in moments.tolist())
    return bool(gap > 1.5 * DAY or (timed and gap > 0.9 * DAY))


def _by_window(counts: Counter[int], calendar: Calendar, span: Span) -> dict[int, int]:
    """Rows in each window, from the first that is well filled: data often begins with a trickle or half a window."""
    windows = calendar.windows(span)
    edges = [*windows, calendar.end(windows[-1])]
    rows = np.histogram(np.array(list(counts)) + 0.5, edges, weights=list(counts.values()))[0].astype(int)
    half = np.median(rows[rows > 0]) / 2
    filled = (place for place in range(len(rows)) if min(rows[place], np.median(rows[place : place + 28])) >= half)
    start = next((place for place in filled if place <= len(rows) * 0.75), 0)
    return dict(zip(windows[start:], rows[start:].tolist(), strict=True))


def _usual(table: dict[int, int]) -> int:
    return int(np.median(list(table.values())))


def _ranges(table: dict[int, int], calendar: Calendar) -> Schedule:
    windows = [window for window in table if calendar.end(window) <= now()]
    if len(windows) > 1 and table[windows[-1]] < _usual(table) / 2:
        windows.pop()  # the export ended within it
    if not windows:
        raise UserError(f"The data does not yet cover one whole {calendar.unit}, so it has no reference to offer.")
    length = max(1, min(_REFERENCE_WINDOWS[calendar.unit], len(windows) // 2))
    cycle = _CYCLE.get(calendar.unit, 1)
    length = length // cycle * cycle or length

    def written(some: list[int]) -> tuple[str, str]:
        if calendar.unit == "snapshot":  # whose times are known here only to a quarter of an hour
            return str(calendar.local(some[0]).date()), str(calendar.local(some[-1]).date())
        return calendar.label(some[0]), calendar.label(calendar.end(some[-1]) - 1)

    rest = written(windows[length:]) if windows[length:] else None
    return Schedule(calendar.unit, _usual(table), written(windows[:length]), rest)
