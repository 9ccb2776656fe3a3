"""One budget of false alarms, shared over a monitor's layers, checks and cells, and the z that each part allows."""

from math import comb
from typing import NamedTuple

import numpy as np

from drift_lib.catalog import LAYERS
from drift_lib.judge.checks import Checks
from drift_lib.policy.policy import Policy
from drift_lib.series import Layer
from drift_lib.stats import normal

WARNINGS_PER_PAGE = 40


class Thresholds(NamedTuple):
    needed: int  # windows past `lasting`,
    of: int  # among the last so many
    slow: int  # windows for slow drift to count as large, and as over
    coarse: bool  # windows are so long that the recent level cannot follow a season
    lasting: np.ndarray
    single: np.ndarray  # for one window to be as unlikely as that
    warning: np.ndarray


def thresholds(policy: Policy, layer: Layer, checks: Checks) -> Thresholds:
    needed, of = policy.persistence
    unit = policy.calendar.unit
    share = LAYERS[layer].budget / sum(spec.budget for spec in LAYERS.values() if spec.name in (layer, *policy.layers))
    per_window = policy.budget / (365 * 24 if unit == "hour" else 365)
    weight = np.asarray(checks.rule.weight)
    chance = per_window * share * weight / weight.sum() / np.where(checks.rule.direction == 0, 2, 1)
    # A page needs this window and `needed` - 1 of those before it, all on one side.
    each = (chance / comb(of - 1, needed - 1)) ** (1 / needed)
    slow = max({"hour": 24, "day": 5}.get(unit, 0), needed)
    bands = map(normal.upper, (each, chance, chance * WARNINGS_PER_PAGE))
    return Thresholds(needed, of, slow, unit not in ("hour", "day"), *bands)
