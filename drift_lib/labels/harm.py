"""Whether labels show that the model has been hurt, over some windows taken together."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from drift_lib import catalog
from drift_lib.facts.statements import Figure
from drift_lib.series import MODEL, Series
from drift_lib.stats import combining

LEAST_RISE = 1.1  # of a regression's error
LEAST_ODDS = 1.25  # a smaller factor on the odds is no reason to recalibrate
SURE = 2.5  # standard errors, for a fall or a rise
SURE_OF_ODDS = 3.5
LEAST_WINDOWS = 3  # for labels to show that there is no harm. One pool is enough
# A metric that the catalog judges is a skill if only a fall counts, and a loss if only a rise does.
SKILL = -1
LOSS = 1

Figures = dict[str, Figure]  # by metric


class Reading(NamedTuple):
    """One metric in one window or pool."""

    series: Series
    value: float
    usual: float
    error: float
    unit: str


def figures(readings: Iterable[Reading]) -> Figures:
    """Pools take the place of single windows, which had too few labels if there are pools at all."""
    by_series = defaultdict(list)
    for reading in readings:
        by_series[reading.series].append(reading)
    combined = {}
    for series in sorted(by_series, key=lambda series: series.variant == "pooled"):
        windows = by_series[series]
        combine = combining.ratio if series.metric == "odds_ratio" else combining.mean
        value, usual, error, count = combine([combining.Observation(*each[1:4]) for each in windows])
        combined[series.metric] = Figure(series.metric, value, usual, error, windows[0].unit, count)
    return combined


def judged(direction: int, task: str, found: Figures) -> list[Figure]:
    """The figures of the model's skills, or of its losses."""
    metrics = [metric for metric in catalog.metrics_of("performance") if metric.is_judged_for(task)]
    names = [metric.name for metric in metrics if metric.judging and metric.judging.rule.direction == direction]
    return [found[name] for name in names if name in found]


def has_fallen(skill: Figure, level: float) -> bool:
    return level - skill.value >= max(least_fall(skill), SURE * skill.error)


def least_fall(skill: Figure) -> float:
    """The same as for slow drift to warn."""
    judging = catalog.metric(Series("performance", MODEL, skill.metric)).judging
    assert judging
    return judging.rule.small


def has_risen(loss: Figure) -> bool:
    return loss.value >= max(LEAST_RISE * loss.usual, loss.usual + SURE * loss.error)


def odds_have_moved(odds: Figure) -> bool:
    if odds.usual <= 0 or odds.value <= 0:
        return False
    return abs(math.log(odds.value / odds.usual)) >= max(math.log(LEAST_ODDS), SURE_OF_ODDS * odds.error / odds.value)


def shows_none(readings: list[Reading], task: str) -> bool:
    """Whether there are labels enough, and they show neither a loss of skill nor scores that are off."""
    found = figures(readings)
    skills = judged(SKILL, task, found)
    losses = judged(LOSS, task, found)
    has_pool = any(reading.series.variant == "pooled" for reading in readings)
    if not any(has_pool or figure.windows >= LEAST_WINDOWS for figure in (*skills, *losses)):
        return False
    is_worse = any(has_fallen(skill, skill.usual) for skill in skills) or any(map(has_risen, losses))
    return not is_worse and not ("odds_ratio" in found and odds_have_moved(found["odds_ratio"]))
