"""Whether a model's output predicts an outcome at all, and whether a flag is only a cut of the output."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np

_MIN_ROWS = 50  # that differ from the commonest outcome. With fewer, a fair model is not told from a useless one
_LEAST_Z = 2.5  # noise reaches this in about one case of 160
_MIN_ROWS_OF_CUT = 10  # on each side
_MAX_COARSE_VALUES = 10  # an output with no more values was not rounded, so a tie at the cut is no accident


class Skill(IntEnum):
    """In rising order."""

    CHANCE = 0  # or worse
    UNKNOWN = 1  # too few rows tell
    PREDICTS = 2


def skill(output: np.ndarray, outcome: np.ndarray) -> Skill:
    """Test whether the outcome rises with the output, by their rank correlation.

    For an outcome of 0 and 1, this is the Mann-Whitney test of an AUC above 0.5.
    """
    output, outcome = where_both(output, outcome)
    if not len(output):
        return Skill.UNKNOWN
    if rank_correlation(output, outcome) * np.sqrt(len(output) - 1) >= _LEAST_Z:
        return Skill.PREDICTS
    _, counts = np.unique(outcome, return_counts=True)
    return Skill.CHANCE if len(outcome) - counts.max() >= _MIN_ROWS else Skill.UNKNOWN


def skill_of_classes(scores_and_flags: Iterable[tuple[np.ndarray, np.ndarray]]) -> Skill:
    """A model predicts if it does so for any class. A class with too few rows does not count."""
    known = {skill(score, flag) for score, flag in scores_and_flags} - {Skill.UNKNOWN}
    return max(known, default=Skill.UNKNOWN)


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's, or 0 if either is constant."""
    first, second = _centred_ranks(first), _centred_ranks(second)
    scale = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / scale) if scale else 0.0


def threshold_of(output: np.ndarray, flag: np.ndarray) -> float | None:
    """The roundest threshold at and above which rows are flagged, if the flag is no more than such a decision."""
    flagged, others = by_flag(output, flag)
    if min(len(flagged), len(others)) < _MIN_ROWS_OF_CUT or flagged.min() < others.max():
        return None
    lowest, highest = float(others.max()), float(flagged.min())
    if lowest == highest and len(np.unique(output)) <= _MAX_COARSE_VALUES:
        return None
    if lowest <= 0.5 <= highest:
        return 0.5
    middle = (lowest + highest) / 2
    rounded = (round(middle, digits) for digits in range(np.finfo(float).precision))
    return next((each for each in rounded if lowest < each <= highest), highest)


def is_cut(output: np.ndarray, flag: np.ndarray) -> bool:
    """Whether the flag only tells on which side of some threshold the output is."""
    return any(threshold_of(output, side) is not None for side in (flag, 1 - flag))


def where_both(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    has_both = np.isfinite(first) & np.isfinite(second)
    return first[has_both], second[has_both]


def by_flag(output: np.ndarray, flag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The outputs of the flagged rows, and those of the others."""
    output, flag = where_both(output, flag)
    return output[flag == 1], output[flag == 0]


def _centred_ranks(numbers: np.ndarray) -> np.ndarray:
    """Ties share the mean of their ranks."""
    _, indexes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[indexes] - len(numbers) / 2)
