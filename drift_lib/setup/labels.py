"""Guessing from names and values which column holds the true outcome."""

from typing import NamedTuple

import numpy as np

from drift_lib.setup.agreement import agreement, auc
from drift_lib.setup.columns import ColumnSample
from drift_lib.setup.outputs import is_made_from
from drift_lib.setup.role_names import DOUBTFUL_LABEL, EVENT_FLAG, LABEL, PREDICTION, SCORE
from drift_lib.setup.targets import is_target, may_be_target
from drift_lib.stats.skill import rank_correlation

Outputs = dict[str, ColumnSample]  # by class if there are several, and empty if no output of a model is known

_RELATED_AUC = 0.6  # from here on, a score and a flag are related beyond doubt, though not how
_RELATED_CORRELATION = 0.3  # likewise for a prediction and an amount
_KNOWN_CLASS_SHARE = 0.9  # of the labels of a multiclass model. A few may be of classes that it has no score for
_MAX_CLASSES = 1000  # with more, a column is an id or free text


class _LabelRank(NamedTuple):
    """How likely a column is to be the label. The greater rank wins, field by field."""

    is_named_as_label: bool
    is_named_in_output: bool  # as `churn` is in `churn_probability`
    is_target: bool
    has_likely_name: bool
    skill: float

    @property
    def is_likely(self) -> bool:
        return self.is_named_as_label or self.is_named_in_output or self.is_target or self.has_likely_name


def likely_labels(columns: list[ColumnSample], outputs: Outputs) -> list[ColumnSample]:
    """Best first."""
    ranks = {column: _rank(column, outputs, columns) for column in columns if _may_be_label(column, outputs)}
    likely = [column for column, rank in ranks.items() if rank.is_likely]
    return sorted(likely, key=lambda column: ranks[column], reverse=True)


def related_flags(columns: list[ColumnSample], outputs: Outputs) -> list[ColumnSample]:
    """The flags that go with a binary model's score, closest first. Each is its label, or one of its inputs."""
    if len(outputs) != 1:
        return []
    (score,) = outputs.values()
    flags = [column for column in columns if column.is_flag and _may_be_label(column, outputs)]
    closeness = {flag: auc(score.numbers, flag.where(positive_class(flag, score))) for flag in flags}
    return sorted((flag for flag in flags if closeness[flag] >= _RELATED_AUC), key=lambda flag: -closeness[flag])


def possible_labels(columns: list[ColumnSample], outputs: Outputs) -> list[ColumnSample]:
    """Those of the related flags that are more like a label than like an input, though the values do not prove it."""
    return [flag for flag in related_flags(columns, outputs) if may_be_target(flag, *paired(flag, outputs), columns)]


def positive_class(label: ColumnSample, score: ColumnSample) -> str:
    """The class that the score is the chance of. If the score does not tell, it is the one that is usually meant."""
    usual = label.usual_positive
    if label.is_flag and auc(score.numbers, label.where(usual)) <= 1 - _RELATED_AUC:
        return next(value for value in label.value_counts if value != usual)
    return usual


def _may_be_label(column: ColumnSample, outputs: Outputs) -> bool:
    if column.name_matches(PREDICTION) or column.distinct_count < 2 or not _suits(column, outputs) or column.is_time:
        return False
    return not is_made_from(column, outputs)


def _suits(label: ColumnSample, outputs: Outputs) -> bool:
    if len(outputs) > 1:
        is_named = label.name_matches(LABEL) and label.distinct_count <= _MAX_CLASSES
        return is_named or known_class_share(label, outputs) >= _KNOWN_CLASS_SHARE
    if not outputs or label.is_flag:
        return True
    (output,) = outputs.values()
    is_binary_score = output.is_flag or (output.is_probability and output.name_matches(SCORE))
    return label.is_numeric and not is_binary_score


def known_class_share(label: ColumnSample, outputs: Outputs) -> float:
    return sum(label.value_counts.get(name, 0) for name in outputs) / max(label.non_null_count, 1)


def _rank(column: ColumnSample, outputs: Outputs, others: list[ColumnSample]) -> _LabelRank:
    output, outcome = paired(column, outputs)
    found = agreement(output, outcome)
    is_related = _is_related(output, outcome)
    is_event_flag = column.is_flag and column.name_matches(EVENT_FLAG)
    return _LabelRank(
        is_named_as_label=column.name_matches(LABEL),
        is_named_in_output=is_related and any(_names_outcome(each, column) for each in outputs.values()),
        is_target=found.is_calibrated
        if len(outputs) > 1
        else is_related and is_target(column, output, outcome, others),
        has_likely_name=is_event_flag or (is_related and column.name_matches(DOUBTFUL_LABEL)),
        skill=found.skill,
    )


def paired(column: ColumnSample, outputs: Outputs) -> tuple[np.ndarray, np.ndarray]:
    """The model's outputs, and what they should predict if this column is the label."""
    if not outputs:
        return np.empty(0), np.empty(0)
    if len(outputs) > 1:
        scores = [score.numbers for score in outputs.values()]
        return np.concatenate(scores), np.concatenate([column.where(name) for name in outputs])
    (output,) = outputs.values()
    return output.numbers, column.where(positive_class(column, output)) if column.is_flag else column.numbers


def _is_related(output: np.ndarray, outcome: np.ndarray) -> bool:
    has_both = np.isfinite(output) & np.isfinite(outcome)
    output, outcome = output[has_both], outcome[has_both]
    if not len(output) or not output.var() or not outcome.var():
        return False
    if np.isin(outcome, (0, 1)).all():
        return auc(output, outcome) >= _RELATED_AUC
    return rank_correlation(output, outcome) >= _RELATED_CORRELATION


def _names_outcome(output: ColumnSample, column: ColumnSample) -> bool:
    words = set(column.words) - {"is", "has", "was", "flag"}
    is_named_as_output = output.name_matches(SCORE) or output.name_matches(PREDICTION)
    return is_named_as_output and bool(words) and words < set(output.words)
