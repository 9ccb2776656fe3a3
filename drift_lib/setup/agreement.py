"""How a column's values stand to a model's output. This tells a label from a feature, whatever they are called.

A feature can be as closely related to the output as the label is. Two things set the label apart:

- The output is *calibrated* for it: of the rows that score 0.3, about 30% are positive.
- The output is *sufficient* for it: a model has already drawn from its inputs what they tell of the label. An input, on
  the other hand, can be worked out much better from the output and the other inputs than from the output alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drift_lib.stats.skill import by_flag, where_both

_MIN_ROWS = 100  # with fewer, a feature may agree with the output by chance
_MIN_ROWS_OF_CLASS = 10
_CALIBRATION_GROUPS = 5  # of equal size, by the output
_LEAST_SKILL = 0.01  # the share of the variance that the output explains. It is low for rare events even so
# The most that the output may be off in its groups, as a share of how far the groups' outcomes lie from their mean.
# A model that was fitted on earlier rows is seldom off by more, and a feature is seldom so near.
_MOST_RELATIVE_ERROR = 0.5
_OUTPUT_KNOTS = 8  # of the broken line that stands for any smooth function of the output
_MOST_TERMS = 30  # of the other columns. Those that tell the most are used
_GIVEAWAY_CORRELATION = 0.9  # a column that is this close to the outcome was made from it, and is no model's input


class Agreement(NamedTuple):
    skill: float  # 1 less the output's squared error over the outcome's variance: R², or the Brier skill score
    relative_error: float

    @property
    def is_calibrated(self) -> bool:
        return self.skill >= _LEAST_SKILL and self.relative_error <= _MOST_RELATIVE_ERROR


_NO_AGREEMENT = Agreement(-np.inf, np.inf)


def agreement(output: np.ndarray, outcome: np.ndarray) -> Agreement:
    """How well the output serves, as it is, as the expected value of the outcome."""
    output, outcome = where_both(output, outcome)
    if len(output) < _MIN_ROWS or not outcome.var():
        return _NO_AGREEMENT
    skill = float(1 - np.mean((output - outcome) ** 2) / outcome.var())
    if skill < _LEAST_SKILL:  # which spares the sorting for most pairs of columns
        return Agreement(skill, np.inf)
    edges = np.quantile(output, np.linspace(0, 1, _CALIBRATION_GROUPS + 1)[1:-1])
    groups = np.searchsorted(edges, output)
    error = np.abs(np.bincount(groups, outcome - output)).sum()
    spread = np.abs(np.bincount(groups, outcome - outcome.mean())).sum()
    return Agreement(skill, float(error / spread) if spread else np.inf)


def gain_from_others(output: np.ndarray, outcome: np.ndarray, others: Sequence[np.ndarray]) -> float:
    """Of the outcome's variance that the output leaves, the share that the other columns explain: a partial R².

    The linear model is fitted on every other row and scored on the rest, so that many columns gain nothing by chance.
    """
    has_both = np.isfinite(output) & np.isfinite(outcome)
    output, outcome = output[has_both], outcome[has_both]
    if len(output) < _MIN_ROWS or not len(others):
        return 0.0
    knots = np.quantile(output, np.linspace(0, 1, _OUTPUT_KNOTS, endpoint=False))
    of_output = np.column_stack([np.ones(len(output)), *(np.maximum(output - knot, 0) for knot in knots)])
    terms = np.column_stack([term[has_both] for term in others])
    terms = terms[:, np.abs(_correlations(terms, outcome)) < _GIVEAWAY_CORRELATION]

    residuals = _residuals(of_output, outcome)
    closest = np.argsort(-np.abs(_correlations(terms[::2], residuals[::2])), kind="stable")[:_MOST_TERMS]
    with_others = _residuals(np.column_stack([of_output, terms[:, closest]]), outcome)
    error_before = np.mean(residuals[1::2] ** 2)
    return float(1 - np.mean(with_others[1::2] ** 2) / error_before) if error_before else 0.0


def auc(output: np.ndarray, flag: np.ndarray) -> float:
    """The chance that a flagged row has a higher output than another row. It is 0.5 if too few rows tell."""
    flagged, others = by_flag(output, flag)
    if min(len(flagged), len(others)) < _MIN_ROWS_OF_CLASS:
        return 0.5
    others = np.sort(others)
    below_or_tied = np.searchsorted(others, flagged, "left") + np.searchsorted(others, flagged, "right")
    return float(below_or_tied.mean() / (2 * len(others)))


def _residuals(terms: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Those of all rows, from a least squares fit on the even ones."""
    weights, *_ = np.linalg.lstsq(terms[::2], outcome[::2], rcond=None)
    return np.asarray(outcome - terms @ weights)


def _correlations(terms: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Each term's with the outcome, or 0 if either is constant."""
    covariances = (outcome - outcome.mean()) @ terms / len(outcome)
    scales = terms.std(axis=0) * outcome.std()
    return np.asarray(np.divide(covariances, scales, out=np.zeros(len(scales)), where=scales > 0))
