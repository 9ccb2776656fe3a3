"""How a metric's record tells the judge to weigh it."""

from enum import Enum, IntEnum, auto
from math import inf
from typing import NamedTuple

NEVER = inf  # an effect size that no change reaches


class Scale(IntEnum):
    """The scale on which a metric is tracked. Each makes sampling noise about the same at every level."""

    SHARE = 0  # a share of rows, as Cohen's h: 0.1 is 50% to 55%, or 2% to 3.6%
    COUNT = 1  # a number of rows, about as its logarithm
    PLAIN = 2  # a number from 0 to 1 as it is. Needs `error`
    FROM_USUAL = 3  # a number from 0 to 1, less the reference's value. Needs `error` and `usual`
    RATE = 4  # a share, by its relative change from the reference's: 1% to 3% is large. Needs `usual`
    RATIO = 5  # a positive number, as the logarithm of its ratio to the reference's. Needs `error` and `usual`
    SIGNED = 6  # any number, less the reference's value, and over its `scale` if it has one. Needs `error` and `usual`
    HIT_RATE = 7  # as FROM_USUAL, for a share of some of the rows, such as recall


class Aspect(Enum):
    """What of the model's health a metric tells."""

    SKILL = auto()  # how well it ranks or predicts. Only training brings that back
    CALIBRATION = auto()  # whether its outputs can be taken at their word
    DECISIONS = auto()  # what comes of them at the threshold
    FAIRNESS = auto()


class Excuse(IntEnum):
    """What a holiday or a planned event does to a series that it covers."""

    NONE = 0  # nothing: no event explains a rise in nulls
    UNLESS_HUGE = 1  # the window is not learned from, and pages only for an overwhelming change
    FULL = 2  # the window is not learned from, and never pages


class Paging(Enum):
    """When a change that is past its band pages. Otherwise it only warns."""

    ALWAYS = auto()  # rows are lost or repeated, or the model is hurt
    IF_IT_REACHES_THE_MODEL = auto()  # a column is broken, and the scores depend on it enough
    IF_A_FEATURE_REACHES_THE_MODEL = auto()  # The same, for what a model's scores show by their nature.
    IF_STEADY = auto()  # something has stepped that hardly moves on normal days. Labels that show no harm end it
    NEVER = auto()


class BandRule(NamedTuple):
    """How large a change must be to matter, however sure it is. Sizes are on the metric's scale."""

    least: float = 0.1  # for a sudden change to count
    least_share: float = 0  # of a bin: the share of the rows that must move as well
    huge: float = 0.9  # for it to page at once
    huge_in_a_day: float = 0  # if it is set, it takes the place of `huge` in days and hours that are not pooled
    huge_in_an_event: float = 0  # if it is more than `huge`, a planned event excuses all up to it
    sure: float = 3.0  # and how many times the band of one window it must pass as well
    small: float = 0.32  # for slow drift to warn: a PSI of 0.1
    large: float = NEVER  # and to page
    steady: float = 0.12  # the most movement between windows that something has if it never steps
    prior: float = 0.08  # the movement between windows to assume until history tells
    doubt: float = 0.16  # and how far a weekday that has never been seen may lie from the others
    most_noise: float = NEVER  # A window whose sampling error is larger, as from one wild label, teaches nothing.
    direction: int = 0  # 1: only a rise counts; -1: only a fall
    weight: float = 1.0  # its part of the layer's budget of false alarms
    yearly: bool = True  # whether last year's season can excuse it
    may_grow: bool = False  # a rise may be the world's doing, so labels that show no harm end it


class Judging(NamedTuple):
    scale: Scale
    rule: BandRule
    tasks: tuple[str, ...] | None = None  # the only model tasks for which it is judged
    chance: float | None = None  # of a skill: its value for a model that guesses. `large` then follows the skill
    large_loss: float = 0.15  # as this share of the skill above chance. A smaller loss that comes slowly only warns
    relative_to: str | None = None  # the metric whose value in the reference is the unit of the rule's sizes
