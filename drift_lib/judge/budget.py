"""One budget of false alarms, shared over a monitor's layers, checks and cells, and the z that each part allows."""

from math import comb
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from drift_lib.judge.checks import Checks
from drift_lib.model import Layer
from drift_lib.stats import normal

if TYPE_CHECKING:
    from drift_lib.config import MonitorConfig

LAYER_SHARES: dict[Layer, float] = {
    "schema": 0.15,
    "univariate": 0.55,
    "multivariate": 0.05,
    "prediction": 0.1,
    "performance": 0.15,
}
WARNINGS_PER_PAGE = 40


class Thresholds(NamedTuple):
    needed: int  # windows past `lasting`,
    of: int  # among the last so many
    slow: int  # windows for slow drift to count as large, and as over
    coarse: bool  # windows are so long that the recent level cannot follow a season
    lasting: np.ndarray
    single: np.ndarray  # for one window to be as unlikely as that
    warning: np.ndarray


def thresholds(config: "MonitorConfig", layer: Layer, checks: Checks) -> Thresholds:
    needed, of = persistence(config)
    share = LAYER_SHARES[layer] / sum(LAYER_SHARES[each] for each in {layer, *config.active_layers})
    per_window = config.alerts.budget / (365 * 24 if config.window == "hour" else 365)
    weight = np.asarray(checks.rule.weight)
    chance = per_window * share * weight / weight.sum() / np.where(checks.rule.direction == 0, 2, 1)
    # A page needs this window and `needed` - 1 of those before it, all on one side.
    each = (chance / comb(of - 1, needed - 1)) ** (1 / needed)
    slow = max({"hour": 24, "day": 5}.get(config.window, 0), needed)
    bands = map(normal.upper, (each, chance, chance * WARNINGS_PER_PAGE))
    return Thresholds(needed, of, slow, config.window not in ("hour", "day"), *bands)


def persistence(config: "MonitorConfig") -> tuple[int, int]:
    """Snapshots may be weeks apart, so unless the user says otherwise one does not wait for the next."""
    if config.window == "snapshot" and "persistence" not in config.alerts.model_fields_set:
        return 1, 1
    return config.alerts.persistence.windows, config.alerts.persistence.of
