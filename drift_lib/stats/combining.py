"""One figure from the same metric in several windows."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple


class Observation(NamedTuple):
    value: float
    usual: float
    error: float  # the standard error of `value`


class Combined(NamedTuple):
    value: float
    usual: float
    error: float
    windows: int  # that it rests on


def mean(windows: Sequence[Observation]) -> Combined:
    values, usuals, errors = zip(*windows, strict=True)
    return Combined(fmean(values), fmean(usuals), math.hypot(*errors) / len(windows), len(windows))


def ratio(windows: Sequence[Observation]) -> Combined:
    """The geometric mean, in which each window counts by the inverse variance of its logarithm.

    A change may have begun within the first window. So that one is left out once the others tell half as much, and
    until then the figure counts as resting on one window.
    """
    usable = [window for window in windows if all(window)]
    if not usable:
        return Combined(0, 0, 0, 0)
    weights = [(window.value / window.error) ** 2 for window in usable]
    later_suffice = sum(weights[1:]) >= weights[0] / 2
    taken = slice(1 if later_suffice else 0, None)
    value = math.exp(fmean([math.log(window.value) for window in usable[taken]], weights[taken]))
    usual = math.exp(fmean([math.log(window.usual) for window in usable[taken]], weights[taken]))
    return Combined(value, usual, value / math.sqrt(sum(weights[taken])), len(usable) if later_suffice else 1)
