"""The metrics of a group of outcomes, for each kind of model."""

from collections.abc import Iterator, Sequence

import numpy as np

from drift_lib.config import MonitorConfig
from drift_lib.labels.outcomes import Outcomes
from drift_lib.profile.layout import segment_name
from drift_lib.stats import calibration, metrics
from drift_lib.stats.metrics import Metric
from drift_lib.stats.predictions import predicted_classes

Scores = dict[tuple[str | None, str], Metric]  # by segment and metric


def groups(outcomes: Outcomes, segments: dict[str, list[str]]) -> Iterator[tuple[str | None, Outcomes]]:
    """The whole, and each segment that has rows."""
    yield None, outcomes
    for line, (column, names) in enumerate(segments.items()):
        member = outcomes.segments[:, line]
        for place in np.unique(member[member >= 0]):
            yield segment_name(column, names[place]), outcomes[np.flatnonzero(member == place)]


def score(config: MonitorConfig, segment: str | None, rows: Outcomes) -> Scores:
    """`rows` all have labels. A multiclass model's classes come as segments of the whole."""
    assert config.model and config.labels
    if config.model.task == "regression":
        found = metrics.regression(rows.scores[:, 0], rows.label, rows.weight)
    elif config.model.task == "multiclass":
        found, each = metrics.multiclass(rows.scores, rows.label, rows.weight)
        if segment is None:
            classes = [segment_name(config.labels.column, name) for name in config.model.scores]
            by_class: Scores = {
                (name, key): m for name, some in zip(classes, each, strict=True) for key, m in some.items()
            }
            return by_class | {(None, key): metric for key, metric in found.items()}
    else:
        predicted, positive = predicted_classes(rows.scores, rows.threshold)[:, 0], rows.label == 1
        found = metrics.binary(rows.scores[:, 0], predicted, positive, rows.weight)
        if config.model.business:
            cell = np.select([predicted & positive, predicted, ~positive], [0, 1, 2], 3)
            found["business_value_per_row"] = metrics.mean(rows.worth[np.arange(len(rows)), cell], rows.weight)
    return {(segment, key): metric for key, metric in found.items()}


def evidence(config: MonitorConfig, rows: Outcomes) -> float:
    """How much labelled rows can tell: the size of the smaller class, or for other models a part of their number."""
    assert config.model
    if config.model.task != "binary":
        return metrics.effective_rows(rows.weight) / 3
    return min(metrics.effective_rows(rows.weight[side]) for side in (rows.label == 1, rows.label == 0))


def estimate(rows: Outcomes, calibrations: Sequence[Sequence[Sequence[float]]]) -> dict[str, Metric]:
    """What labels should show if the scores still mean what they did. Errors are those of the labels to come."""
    chances = np.column_stack([calibration.calibrated(*pair) for pair in zip(rows.scores.T, calibrations, strict=True)])
    if chances.shape[1] > 1:
        chances /= chances.sum(1, keepdims=True)
    predicted = predicted_classes(rows.scores, rows.threshold)
    aucs = [Metric(*calibration.expected_auc(*pair)) for pair in zip(rows.scores.T, chances.T, strict=True)]
    right = np.where(predicted[:, 0], chances[:, 0], 1 - chances[:, 0]) if len(aucs) == 1 else chances[predicted]
    found = {"roc_auc": metrics.macro(aucs)}
    found["accuracy"] = Metric(float(right.mean()), float(np.sqrt(right @ (1 - right))) / len(right))
    if len(aucs) == 1:
        # Each row counts twice, as a positive and as a negative, by its chance of being so.
        weights, both = np.concatenate([chances[:, 0], 1 - chances[:, 0]]), np.repeat([1.0, 0.0], len(rows))
        hits, flagged = both * np.tile(predicted[:, 0], 2), np.tile(predicted[:, 0], 2).astype(float)
        bases = {"label_rate": len(rows), "precision": weights @ flagged, "recall": weights @ both}
        bases["f1"] = weights @ (flagged + both - hits)
        for name, (value, _) in metrics.decisions(flagged, both, weights).items():
            found[name] = Metric(value, None if value is None else float(np.sqrt(value * (1 - value) / bases[name])))
    return found
