"""Proposing a window and a reference range that suit how the rows are spread over time."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from drift_lib.errors import UserError
from drift_lib.model import MIN_ROWS, Span
from drift_lib.setup.columns import Progress
from drift_lib.sources import UNDATED, Source
from drift_lib.sources.base import MICROS_PER_SECOND
from drift_lib.windows import DAY, MINUTE, WEEK, Calendar, Unit, now

_SLOT = 15 * MINUTE  # rows are counted in slots of this length, because every time zone's windows begin on one
_ENOUGH_ROWS = 100  # in a usual window; with fewer, only large drift can be seen
_ENOUGH_WINDOWS = 8  # to leave some for the reference and some to be judged
_FEW_WINDOWS = 4  # still better than more windows in which the domain classifier cannot run
_THIN_WINDOW_SHARE = 0.25  # of the windows, at most, may have too few rows to be judged at all
_REFERENCE_WINDOWS = {"hour": 14 * 24, "day": 12 * 7, "week": 26, "month": 12, "snapshot": 12}
_WINDOWS_PER_CYCLE = {"hour": 24, "day": 7}  # a reference of whole days or weeks weighs each part of the cycle alike

_STRAY_SHARE = 0.001  # this share of the rows at each end may have wrong dates, such as 1970-01-01
_STRAY_DISTANCE = WEEK  # but only rows this far from the rest are taken to have them
_DAILY_GAP = 0.9 * DAY  # a daily job does not start at exactly the same time every day
_LONGER_THAN_DAILY_GAP = 1.5 * DAY
_FILLED_SHARE = 0.5  # a window with fewer than this share of the usual rows is thin, or was cut short
_WINDOWS_TO_STAY_FILLED = 28  # so that one busy day in a trickle is not taken for the start
_MAX_THIN_START = 0.75  # the share of the windows that may be skipped as a thin start


class LabelRange(NamedTuple):
    """An inclusive range of dates or times, as a monitor file and the command line write them."""

    first: str
    last: str


class _SeasonalReference(NamedTuple):
    """In windows."""

    year: int
    windows: int  # a little more, since a season is known by how it differs from the fortnight before
    least_left: int  # to be judged


_SEASONAL_REFERENCES = {
    "day": _SeasonalReference(year=52 * 7, windows=55 * 7, least_left=14),
    "week": _SeasonalReference(year=52, windows=55, least_left=4),
}


class Schedule(NamedTuple):
    window: Unit
    usual_rows: int  # the median over the windows
    reference: LabelRange
    after_reference: LabelRange | None


def rows_over_time(source: Source, progress: Progress) -> Counter[int]:
    """Count the rows in each quarter of an hour, by its start in seconds since 1970."""
    rows_by_slot: Counter[int] = Counter()
    for batch in source.batches([]):
        times = batch.times[batch.times != UNDATED]
        slot_numbers, rows = np.unique(times // (_SLOT * MICROS_PER_SECOND), return_counts=True)
        slots = slot_numbers * _SLOT
        rows_by_slot.update(dict(zip(slots.tolist(), rows.tolist(), strict=True)))
        progress(len(batch.times))
    return rows_by_slot


def propose_schedule(rows_by_slot: Counter[int], timezone: str, distinct_timestamps: int) -> Schedule:
    """`rows_by_slot` comes from `rows_over_time`. `distinct_timestamps` is counted in a sample of the rows."""
    present = now()
    past = {slot: rows_by_slot[slot] for slot in sorted(rows_by_slot) if slot < present}
    if not past:
        raise UserError("No timestamp is readable and in the past. Name another column, or give its `time_format`.")
    has_one_timestamp_per_slot = distinct_timestamps <= len(rows_by_slot)
    if has_one_timestamp_per_slot and _are_snapshots(past, timezone):
        return _split_at_reference(past, Calendar("snapshot", timezone))

    span = _span_without_strays(past)
    units = _possible_units(past, span)
    rows_by_unit = {unit: _rows_by_window(rows_by_slot, Calendar(unit, timezone), span) for unit in units}
    unit = _choose_unit(rows_by_unit)
    return _split_at_reference(rows_by_unit[unit], Calendar(unit, timezone))


def _are_snapshots(rows_by_slot: dict[int, int], timezone: str) -> bool:
    """Snapshots have many rows at each of a few times."""
    if len(rows_by_slot) < 2 or np.median(list(rows_by_slot.values())) < _ENOUGH_ROWS:
        return False
    usual_gap = np.median(np.diff(list(rows_by_slot)))
    if usual_gap > _LONGER_THAN_DAILY_GAP:
        return True
    # Rows at every midnight are more likely a stream whose timestamps are only dates.
    days = Calendar("day", timezone)
    is_never_midnight = all(days.floor(slot) != slot for slot in rows_by_slot)
    return is_never_midnight and bool(usual_gap > _DAILY_GAP)


def _span_without_strays(rows_by_slot: dict[int, int]) -> Span:
    slots = np.array(list(rows_by_slot))
    rows = np.array(list(rows_by_slot.values()))
    cumulative_share = np.cumsum(rows) / rows.sum()
    bulk_start, bulk_end = slots[np.searchsorted(cumulative_share, [_STRAY_SHARE, 1 - _STRAY_SHARE])]
    near_bulk = slots[(slots > bulk_start - _STRAY_DISTANCE) & (slots < bulk_end + _STRAY_DISTANCE)]
    return Span(int(near_bulk[0]), int(near_bulk[-1]) + 1)


def _possible_units(rows_by_slot: dict[int, int], span: Span) -> list[Unit]:
    """List the units from the shortest on. Hours are offered only for data that is too short for days."""
    is_too_short_for_days = span.end - span.start <= _ENOUGH_WINDOWS * DAY
    has_times_of_day = (np.diff(list(rows_by_slot)) < DAY // 2).any()
    if is_too_short_for_days and has_times_of_day:
        return ["hour", "day", "week", "month"]
    return ["day", "week", "month"]


def _choose_unit(rows_by_unit: dict[Unit, dict[int, int]]) -> Unit:
    """Choose a unit whose windows can be judged. Each wish gives way to the next if no unit meets it."""
    for least_windows in (_ENOUGH_WINDOWS, _FEW_WINDOWS):
        for unit, windows in rows_by_unit.items():
            if len(windows) >= least_windows and _usual_rows(windows) >= _ENOUGH_ROWS:
                return unit
    seldom_thin = [
        unit
        for unit, windows in rows_by_unit.items()
        if np.quantile(list(windows.values()), _THIN_WINDOW_SHARE) >= MIN_ROWS
    ]
    if with_enough_windows := [unit for unit in seldom_thin if len(rows_by_unit[unit]) >= _ENOUGH_WINDOWS]:
        return with_enough_windows[-1]
    usually_filled = [unit for unit, windows in rows_by_unit.items() if _usual_rows(windows) >= MIN_ROWS]
    with_several_windows = [unit for unit in seldom_thin if len(rows_by_unit[unit]) > 1]
    return (with_several_windows or usually_filled or list(rows_by_unit)[-1:])[0]


def require_enough_rows(schedule: Schedule) -> None:
    if schedule.usual_rows < MIN_ROWS:
        raise UserError(
            f"Even a {schedule.window} usually has only {schedule.usual_rows} of the {MIN_ROWS} rows that a window"
            " needs to be judged. Give more data, or compare two periods with `drift compare`."
        )


def _rows_by_window(rows_by_slot: Counter[int], calendar: Calendar, span: Span) -> dict[int, int]:
    """Count the rows in each window, from the first that is well filled."""
    windows = calendar.windows(span)
    edges = [*windows, calendar.end(windows[-1])]
    # NumPy's last bin includes its right edge, so each slot is moved half a second off the edges.
    slots = np.array(list(rows_by_slot)) + 0.5
    histogram, _ = np.histogram(slots, edges, weights=list(rows_by_slot.values()))
    rows = histogram.astype(int)
    start = _first_filled_window(rows)
    return dict(zip(windows[start:], rows[start:].tolist(), strict=True))


def _first_filled_window(rows: np.ndarray) -> int:
    """Return the index at which the data is in full flow. It often begins with a trickle, or with half a window."""
    enough = _FILLED_SHARE * np.median(rows[rows > 0])
    last_possible = int(len(rows) * _MAX_THIN_START)
    for index in range(last_possible + 1):
        stays_filled = np.median(rows[index : index + _WINDOWS_TO_STAY_FILLED]) >= enough
        if rows[index] >= enough and stays_filled:
            return index
    return 0


def _usual_rows(rows_by_window: dict[int, int]) -> int:
    return int(np.median(list(rows_by_window.values())))


def _split_at_reference(rows_by_window: dict[int, int], calendar: Calendar) -> Schedule:
    """Make the first of the complete windows the reference, and leave at least half of them to be judged.

    With over a year of data, the reference is a year long, so that the judge knows the seasons from its first day.
    """
    usual_rows = _usual_rows(rows_by_window)
    windows = [window for window in rows_by_window if calendar.end(window) <= now()]
    if len(windows) > 1 and rows_by_window[windows[-1]] < _FILLED_SHARE * usual_rows:
        windows.pop()  # the export ended within it
    if not windows:
        raise UserError(f"The data does not yet cover one whole {calendar.unit}, so it has no reference to offer.")

    reference_length = max(1, min(_REFERENCE_WINDOWS[calendar.unit], len(windows) // 2))
    if seasonal := _SEASONAL_REFERENCES.get(calendar.unit):
        longest = min(seasonal.windows, len(windows) - seasonal.least_left)
        reference_length = longest if longest >= seasonal.year else reference_length
    cycle = _WINDOWS_PER_CYCLE.get(calendar.unit, 1)
    if reference_length >= cycle:
        reference_length -= reference_length % cycle
    reference = _label_range(windows[:reference_length], calendar)
    later_windows = windows[reference_length:]
    after_reference = _label_range(later_windows, calendar) if later_windows else None
    return Schedule(calendar.unit, usual_rows, reference, after_reference)


def _label_range(windows: list[int], calendar: Calendar) -> LabelRange:
    if calendar.unit == "snapshot":  # their times are known here only to a quarter of an hour, so dates are given
        return LabelRange(str(calendar.local(windows[0]).date()), str(calendar.local(windows[-1]).date()))
    last_second = calendar.end(windows[-1]) - 1
    return LabelRange(calendar.label(windows[0]), calendar.label(last_second))
