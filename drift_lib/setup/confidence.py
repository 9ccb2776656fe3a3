"""Recognizing a confidence: the chance of whichever class the model chose, and not of one fixed class.

It is high for a sure no as well as for a sure yes, so it cannot be a binary model's score. If one class is rare, it
goes with the label all the same, and so a test against chance does not find it out.
"""

from typing import NamedTuple

import numpy as np

from drift_lib.setup.agreement import auc
from drift_lib.setup.columns import ColumnSample
from drift_lib.setup.outputs import decision_threshold
from drift_lib.setup.role_names import PREDICTION
from drift_lib.setup.targets import is_target

_LEAST_CONFIDENCE = 0.5  # in the likelier of two classes


class Confidence(NamedTuple):
    column: ColumnSample
    decision: ColumnSample

    @property
    def warning(self) -> str:
        return (
            f"{self.column.name!r} looks like the confidence in {self.decision.name!r}, and not the chance of one"
            " class, so it does not serve as the score. For that, add a column that holds the confidence where the"
            " decision is positive, and 1 less the confidence elsewhere."
        )


def as_confidence(score: ColumnSample, columns: list[ColumnSample]) -> Confidence | None:
    if not score.is_probability or score.is_flag or score.finite_numbers.min() < _LEAST_CONFIDENCE:
        return None
    others = [column for column in columns if column is not score]
    flags = [column for column in others if column.is_flag]
    if any(decision_threshold(score, flag) is not None for flag in flags if flag.name_matches(PREDICTION)):
        return None
    for decision in sorted(flags, key=lambda flag: not flag.name_matches(PREDICTION)):
        if decision.name_matches(PREDICTION) or any(_unfolds(score, decision, flag, others) for flag in flags):
            return Confidence(score, decision)
    return None


def _unfolds(score: ColumnSample, decision: ColumnSample, label: ColumnSample, others: list[ColumnSample]) -> bool:
    """Whether the score becomes the chance of the label once it is turned around where the decision is no."""
    if label is decision or label.value_counts.keys() != decision.value_counts.keys():
        return False
    positive = label.usual_positive
    outcome = label.where(positive)
    chance = np.where(decision.where(positive) == 1, score.numbers, 1 - score.numbers)
    ranks_better = auc(chance, outcome) - 0.5 > abs(auc(score.numbers, outcome) - 0.5)
    return ranks_better and is_target(label, chance, outcome, others)
