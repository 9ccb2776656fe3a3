"""Windows with too few labels are judged in pools. Pools follow the calendar, so they never depend on run order."""

from datetime import date

from drift_lib.labels.baseline import LabelBaseline
from drift_lib.labels.scoring import Scoring
from drift_lib.series import Slice
from drift_lib.windows import DAY, SECONDS, Calendar

ENOUGH_EVIDENCE = 25  # in a usual pool, so that a thin one still has the 10 that judging needs
FOUR_WEEKS = "four weeks"  # unlike months, these hold each weekday equally often
_POOL_UNITS = {"hour": ["day", "week"], "day": ["week", FOUR_WEEKS], "week": [FOUR_WEEKS]}  # the shortest first
_STRETCH_DAYS = {"hour": 28, "day": 28, "week": 84}  # within which thin windows are gathered. Pools fit into them
_SECONDS = SECONDS | {FOUR_WEEKS: 28 * DAY}


def pools(scoring: Scoring, baseline: LabelBaseline) -> dict[Slice, str]:
    """The unit that each slice is pooled to, for those that are."""
    window = SECONDS[scoring.config.window]
    if chosen := scoring.labels.window:
        return dict.fromkeys([scoring.whole, *baseline.evidence], chosen) if SECONDS[chosen] > window else {}
    units = _POOL_UNITS.get(scoring.config.window, [])
    pooled = {}
    for group, evidence in baseline.evidence.items():
        if units and evidence < ENOUGH_EVIDENCE:
            long_enough = [unit for unit in units if evidence * _SECONDS[unit] / window >= ENOUGH_EVIDENCE]
            pooled[group] = long_enough[0] if long_enough else units[-1]
    return pooled


def pool_start(unit: str, timezone: str, moment: int) -> int:
    if unit != FOUR_WEEKS:
        return Calendar(unit, timezone).floor(moment)  # type: ignore[arg-type]
    return _start_of_weeks(_SECONDS[unit] // DAY, timezone, moment)


def stretch_start(calendar: Calendar, moment: int) -> int | None:
    """The start of the stretch in which thin windows are gathered. None if the windows are too long for that."""
    length = _STRETCH_DAYS.get(calendar.unit)
    return length and _start_of_weeks(length, calendar.timezone, moment)


def gathers(scoring: Scoring) -> bool:
    return scoring.config.window in _STRETCH_DAYS and not scoring.labels.window


def _start_of_weeks(length: int, timezone: str, moment: int) -> int:
    """`length` is in days."""
    days = Calendar("day", timezone)
    day = days.local(moment).toordinal()
    return days.midnight(date.fromordinal(day - (day - 1) % length))  # day 1 was a Monday
