"""One budget of false alarms, shared over a monitor's layers, checks and cells, and the z that each part allows."""

from math import comb
from typing import NamedTuple

import numpy as np

from drift_lib.catalog import LAYERS
from drift_lib.judge.checks import Checks
from drift_lib.judge.slow_drift import Needed
from drift_lib.policy.policy import Persistence, Policy
from drift_lib.series import Layer
from drift_lib.stats import normal
from drift_lib.windows import DAY, HOUR

WARNINGS_PER_PAGE = 16
# The cells of a check move together, and many have a least effect above their band. So the sum of their chances
# overstates the false pages that quiet streams give, by about this factor. benchmarks/trials/budget.py measures it.
OVERSTATEMENT = 5
DAYS_IN_YEAR = 365
SLOW_WINDOWS = {"hour": 24, "day": 5}  # for which slow drift must be large. Longer windows need no more than a break


class Thresholds(NamedTuple):
    persistence: Persistence  # of windows past `lasting`
    slow: int  # windows for slow drift to count as large, and as over
    slow_drift: Needed
    coarse: bool  # windows are so long that the recent level cannot follow a season
    lasting: np.ndarray
    single: np.ndarray  # for one window to be as unlikely as that
    warning: np.ndarray

    @property
    def needed(self) -> int:
        return self.persistence.needed


def thresholds(policy: Policy, layer: Layer, checks: Checks) -> Thresholds:
    needed, of = policy.persistence
    unit = policy.calendar.unit
    share = LAYERS[layer].budget / sum(spec.budget for spec in LAYERS.values() if spec.name in (layer, *policy.layers))
    per_window = OVERSTATEMENT * policy.budget / (DAYS_IN_YEAR * (DAY // HOUR if unit == "hour" else 1))
    weight = np.asarray(checks.rule.weight)
    chance = per_window * share * weight / weight.sum() / np.where(checks.rule.direction == 0, 2, 1)
    # A page needs this window and `needed` - 1 of those before it, all on one side.
    each = (chance / comb(of - 1, needed - 1)) ** (1 / needed)
    slow = max(SLOW_WINDOWS.get(unit, 0), needed)
    is_pooled = np.array([key.series.variant == "pooled" for key in checks.keys])[checks.owner]
    # A CUSUM with the threshold h gives a false alarm at most once in e^h windows.
    slow_drift = Needed(np.where(is_pooled, needed, slow), evidence=-np.log(chance))
    bands = map(normal.upper, (each, chance, chance * WARNINGS_PER_PAGE))
    return Thresholds(policy.persistence, slow, slow_drift, unit not in ("hour", "day"), *bands)
