"""Windows with too few labels are judged in pools. Pools follow the calendar, so they never depend on run order."""

from datetime import date

from drift_lib.labels.baseline import LabelBaseline
from drift_lib.labels.scoring import Scoring
from drift_lib.series import Slice
from drift_lib.windows import DAY, SECONDS, Calendar

ENOUGH_EVIDENCE = 25  # in a usual pool, so that a thin one still has the 10 that judging needs
FOUR_WEEKS = "four weeks"  # unlike months, these hold each weekday equally often
_POOL_UNITS = {"hour": ["day", "week"], "day": ["week", FOUR_WEEKS], "week": [FOUR_WEEKS]}  # the shortest first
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
    days = Calendar("day", timezone)
    day = days.local(moment).toordinal()
    return days.midnight(date.fromordinal(day - (day - 1) % 28))  # day 1 was a Monday
