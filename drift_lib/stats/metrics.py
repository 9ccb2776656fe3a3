"""A model's metrics on weighted rows, each with its standard error. They equal scikit-learn's."""

from typing import NamedTuple

import numpy as np

from drift_lib.stats import ranking
from drift_lib.stats.calibration import odds_ratio

CALIBRATION_BINS = 10


class Metric(NamedTuple):
    value: float | None  # None where the rows cannot give it
    error: float | None = None


UNDEFINED = Metric(None)


def effective_rows(weights: np.ndarray) -> float:
    """How many unweighted rows would tell as much (Kish 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def mean(values: np.ndarray, weights: np.ndarray) -> Metric:
    return ratio(values, np.ones(len(weights)), weights)


def ratio(above: np.ndarray, below: np.ndarray, weights: np.ndarray) -> Metric:
    """A weighted sum over another, with its error by the delta method."""
    total = float(weights @ below)
    if total <= 0:
        return UNDEFINED
    value = float(weights @ above) / total
    return Metric(value, float(np.linalg.norm(weights * (above - value * below))) / total)


def auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> dict[str, Metric]:
    if positive.all() or not positive.any():
        return {"roc_auc": UNDEFINED, "average_precision": UNDEFINED}
    ranked = ranking.rank(scores, positive, weights)
    positives = effective_rows(weights[positive])
    error = ranking.roc_auc_error(ranked, positives, effective_rows(weights[~positive]))
    precision = ranking.average_precision(ranked)
    return {
        "roc_auc": Metric(ranking.roc_auc(ranked), error),
        # The binomial interval of Boyd, Eng and Page (2013).
        "average_precision": Metric(precision, float(np.sqrt(max(precision * (1 - precision), 0) / positives))),
    }


def decisions(predicted: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> dict[str, Metric]:
    """`positive` may also be each row's chance of being so, which gives expected values."""
    predicted, positive = predicted.astype(float), positive.astype(float)
    hits = predicted * positive
    return {
        "label_rate": mean(positive, weights),
        "precision": ratio(hits, predicted, weights),
        "recall": ratio(hits, positive, weights),
        "f1": ratio(2 * hits, predicted + positive, weights),
    }


def binary(scores: np.ndarray, predicted: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> dict[str, Metric]:
    found = auc(scores, positive, weights) | decisions(predicted, positive, weights)
    found["accuracy"] = mean(predicted == positive, weights)
    if len(scores) and scores.min() >= 0 and scores.max() <= 1:  # the rest are only defined for probabilities
        found["log_loss"] = _log_loss(np.where(positive, scores, 1 - scores), weights)
        found["brier_score"] = mean((scores - positive) ** 2, weights)
        found["calibration_error"] = calibration_error(scores, positive, weights)
        found["odds_ratio"] = _odds(scores, positive, weights)
    return found


def _odds(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Metric:
    """The error is that of a logistic regression's intercept."""
    if not (factor := odds_ratio(scores, positive, weights)):
        return UNDEFINED
    fitted = factor * scores / (factor * scores + 1 - scores)
    variances = np.maximum(fitted * (1 - fitted), 1e-12)
    return Metric(factor, factor * float(np.sqrt(weights**2 @ variances) / (weights @ variances)))


def multiclass(
    scores: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> tuple[dict[str, Metric], list[dict[str, Metric]]]:
    """The overall metrics, and those of each class against the rest. Macro averages skip classes with no rows."""
    predicted = scores.argmax(1)
    each = [
        auc(scores[:, place], classes == place, weights) | decisions(predicted == place, classes == place, weights)
        for place in range(scores.shape[1])
    ]
    present = [found for place, found in enumerate(each) if (classes == place).any()]
    truth = classes[:, None] == np.arange(scores.shape[1])
    overall = {name: macro([found[name] for found in present]) for name in ("roc_auc", "precision", "recall", "f1")}
    return overall | {
        "accuracy": mean(predicted == classes, weights),
        "log_loss": _log_loss((scores * truth).sum(1), weights),
        "brier_score": mean(((scores - truth) ** 2).sum(1), weights),
        "calibration_error": calibration_error(scores.max(1), predicted == classes, weights),
    }, each


def macro(metrics: list[Metric]) -> Metric:
    """A class that is never predicted has a precision of 0, as in scikit-learn."""
    if all(metric.value is None for metric in metrics):
        return UNDEFINED
    values, errors = (np.array([number or 0 for number in numbers]) for numbers in zip(*metrics, strict=True))
    return Metric(float(values.mean()), float(np.linalg.norm(errors)) / len(metrics))


def regression(predictions: np.ndarray, actual: np.ndarray, weights: np.ndarray) -> dict[str, Metric]:
    misses = predictions - actual
    square, error = mean(misses**2, weights)
    root = None if square is None else float(np.sqrt(square))
    return {
        "mae": mean(np.abs(misses), weights),
        "rmse": Metric(root, error / (2 * root) if root and error else None),
        "wape": ratio(np.abs(misses), np.abs(actual), weights),
        "bias": mean(misses, weights),
    }


def calibration_curve(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean score, the share of positives and the weight in each decile of the scores."""
    edges = np.quantile(scores, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS)
    place = np.searchsorted(edges, scores)
    total, scored, found = (np.bincount(place, weights * part) for part in (1, scores, positive))
    used = total > 0
    return np.column_stack([scored[used] / total[used], found[used] / total[used], total[used]])


def calibration_error(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Metric:
    """The mean gap between score and share of positives along the calibration curve."""
    if not len(scores):
        return UNDEFINED
    scored, found, total = calibration_curve(scores, positive, weights).T
    return Metric(float(np.average(np.abs(scored - found), weights=total)), mean(scores - positive, weights).error)


def _log_loss(chance_of_truth: np.ndarray, weights: np.ndarray) -> Metric:
    tiny = np.finfo(float).eps
    return mean(-np.log(np.clip(chance_of_truth, tiny, 1 - tiny)), weights)
