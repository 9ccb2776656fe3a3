"""Windows with too few labels are judged in pools. Pools follow the calendar, so they never depend on run order."""

from datetime import date

from drift_lib.config import MonitorConfig
from drift_lib.labels.baseline import LabelBaseline
from drift_lib.windows import DAY, SECONDS, Calendar

ENOUGH = 25  # of `scoring.evidence` in a usual pool
FOUR_WEEKS = "four weeks"
_LADDERS = {"hour": ["day", "week"], "day": ["week", FOUR_WEEKS], "week": [FOUR_WEEKS]}
_SECONDS = SECONDS | {FOUR_WEEKS: 28 * DAY}


def pools(config: MonitorConfig, baseline: LabelBaseline) -> dict[str | None, str]:
    """The unit that each segment is pooled to, for those that are."""
    assert config.labels
    own, by_hand = SECONDS[config.window], config.labels.window
    if by_hand:
        names = [None, *(name for name, _ in baseline.evidence)]
        return dict.fromkeys(names, by_hand) if SECONDS[by_hand] > own else {}
    ladder = _LADDERS.get(config.window, [])
    return {
        name: next((unit for unit in ladder if each * _SECONDS[unit] / own >= ENOUGH), ladder[-1])
        for name, each in baseline.evidence
        if ladder and each < ENOUGH
    }


def pool_start(unit: str, timezone: str, moment: int) -> int:
    if unit != FOUR_WEEKS:
        return Calendar(unit, timezone).floor(moment)  # type: ignore[arg-type]
    days = Calendar("day", timezone)
    day = days.local(moment).toordinal()
    return days.midnight(date.fromordinal(day - (day - 1) % 28))  # day 1 was a Monday
