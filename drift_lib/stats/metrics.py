"""Performance metrics on weighted rows, each with its standard error. The values equal scikit-learn's."""

from typing import NamedTuple

import numpy as np

from drift_lib.records import stored
from drift_lib.stats import ranking
from drift_lib.stats.calibration import odds_ratio, with_odds_times

CALIBRATION_BINS = 10  # The calibration curve has a point for each decile of the scores.
LEAST_DECISIONS = 10  # flagged rows for a precision to be judged, and positives for a recall
_MIN_VARIANCE = 1e-12  # Scores of exactly 0 and 1 have no variance, and the standard error divides by it.
_CURVE_DIGITS = 6
_ONLY_BINARY = ("gini", "ks")
_MACRO_AVERAGED = ("roc_auc", "precision", "recall", "f1")


@stored
class Estimate(NamedTuple):
    value: float | None  # None if the metric is undefined for these rows
    error: float | None = None  # the standard error
    enough: bool = True  # false if it rests on only a few of the rows, and those are too few to judge by
    bias: float = 0  # how far sampling alone moves it on average, in this many rows
    rows: float | None = None  # that it rests on, if that is to be stored beside it
    curve: list[list[float]] | None = None  # of a calibration error. See `calibration_curve`


UNDEFINED = Estimate(None)


def effective_rows(weights: np.ndarray) -> float:
    """Return the effective sample size of weighted rows, sum(w)^2 / sum(w^2) (Kish 1965)."""
    if not weights.any():
        return 0.0
    return float(weights.sum() ** 2 / (weights @ weights))


def mean(values: np.ndarray, weights: np.ndarray) -> Estimate:
    """Return the weighted mean, sum(w * x) / sum(w)."""
    return ratio(values, np.ones(len(weights)), weights)


def ratio(numerators: np.ndarray, denominators: np.ndarray, weights: np.ndarray) -> Estimate:
    """Return R = sum(w * y) / sum(w * x), for numerators y and denominators x.

    By the delta method, its standard error is sqrt(sum((w * (y - R * x))^2)) / sum(w * x).
    """
    total = float(weights @ denominators)
    if total <= 0:
        return UNDEFINED
    value = float(weights @ numerators) / total
    error = float(np.linalg.norm(weights * (numerators - value * denominators))) / total
    return Estimate(value, error)


def share(hits: np.ndarray, among: np.ndarray, weights: np.ndarray) -> Estimate:
    """Return the share of hits among some of the rows. If it is 0 or 1, its error is that of one row in them."""
    value, error, *_ = ratio(hits, among, weights)
    if value is None or error is None:
        return UNDEFINED
    rows = effective_rows(weights * among)
    return Estimate(value, error if 0 < value < 1 else 1 / rows, enough=rows >= LEAST_DECISIONS)


def rows_of_share(value: np.ndarray | float, error: np.ndarray | float) -> np.ndarray:
    """Return how many rows a result of `share` rests on, going by its error."""
    spread = value * (1 - value)
    return np.where(spread > 0, spread / error**2, 1 / error)


def are_probabilities(scores: np.ndarray) -> bool:
    return bool(len(scores) and scores.min() >= 0 and scores.max() <= 1)


def auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> dict[str, Estimate]:
    """Return the ROC AUC, the average precision, Gini (2 * AUC - 1) and KS. They need both classes."""
    if positive.all() or not positive.any():
        return {"roc_auc": UNDEFINED, "average_precision": UNDEFINED}
    ranked = ranking.rank(scores, positive, weights)
    positives = effective_rows(weights[positive])
    negatives = effective_rows(weights[~positive])
    precision = ranking.average_precision(ranked)
    # This is the binomial interval of Boyd, Eng and Page (2013).
    precision_error = float(np.sqrt(max(precision * (1 - precision), 0) / positives))
    area = ranking.roc_auc(ranked)
    area_error = ranking.roc_auc_error(ranked, positives, negatives)
    return {
        "roc_auc": Estimate(area, area_error),
        "average_precision": Estimate(precision, precision_error),
        "gini": Estimate(2 * area - 1, 2 * area_error),
        "ks": Estimate(*ranking.kolmogorov_smirnov(ranked, positives, negatives)),
    }


def decisions(predicted: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> dict[str, Estimate]:
    """Return the label rate, and the precision, recall and F1 of yes-or-no predictions.

    `positive` may hold each row's probability of being positive in place of its label. The results are then estimates.
    """
    predicted = predicted.astype(float)
    positive = positive.astype(float)
    true_positives = predicted * positive
    return {
        "label_rate": mean(positive, weights),
        "precision": share(true_positives, predicted, weights),
        "recall": share(true_positives, positive, weights),
        "f1": share(2 * true_positives, predicted + positive, weights),
    }


def binary(scores: np.ndarray, predicted: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> dict[str, Estimate]:
    """Return the metrics of a binary classifier. Those that need probabilities are left out for other scores."""
    metrics = auc(scores, positive, weights) | decisions(predicted, positive, weights)
    metrics["accuracy"] = mean(predicted == positive, weights)
    if are_probabilities(scores):
        metrics["log_loss"] = _log_loss(np.where(positive, scores, 1 - scores), weights)
        metrics["brier_score"] = mean((scores - positive) ** 2, weights)
        metrics["calibration_error"] = calibration_error(scores, positive, weights)
        metrics["odds_ratio"] = odds_ratio_with_error(scores, positive, weights)
    return metrics


def odds_ratio_with_error(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Estimate:
    """Return the factor k on the scores' odds that fits the labels.

    ln(k) is the intercept of a logistic regression. Its standard error is sqrt(sum(w^2 * v)) / sum(w * v), where
    v = p * (1 - p) for the fitted probabilities p. By the delta method, the error of k is k times that.
    """
    factor = odds_ratio(scores, positive, weights)
    if not factor:
        return UNDEFINED
    fitted = with_odds_times(scores, factor)
    variances = np.maximum(fitted * (1 - fitted), _MIN_VARIANCE)
    intercept_error = float(np.sqrt(weights**2 @ variances) / (weights @ variances))
    return Estimate(factor, factor * intercept_error)


def multiclass(
    scores: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> tuple[dict[str, Estimate], list[dict[str, Estimate]]]:
    """Return the overall metrics of a multiclass model, and the one-against-rest metrics of each class.

    `scores` has a column for each class, and `classes` has the index of each row's true class. Macro averages leave
    out the classes that have no rows.
    """
    predicted = scores.argmax(1)
    per_class = []
    per_present_class = []
    for index in range(scores.shape[1]):
        in_class = classes == index
        metrics = auc(scores[:, index], in_class, weights) | decisions(predicted == index, in_class, weights)
        per_class.append({name: each for name, each in metrics.items() if name not in _ONLY_BINARY})
        if in_class.any():
            per_present_class.append(metrics)

    is_correct = predicted == classes
    one_hot = (classes[:, None] == np.arange(scores.shape[1])).astype(scores.dtype)
    overall = {name: macro([metrics[name] for metrics in per_present_class]) for name in _MACRO_AVERAGED}
    overall["accuracy"] = mean(is_correct, weights)
    overall["log_loss"] = _log_loss((scores * one_hot).sum(1), weights)
    overall["brier_score"] = mean(((scores - one_hot) ** 2).sum(1), weights)
    overall["calibration_error"] = calibration_error(scores.max(1), is_correct, weights)
    return overall, per_class


def macro(metrics: list[Estimate]) -> Estimate:
    """Return the unweighted mean of a metric over n classes, with the standard error sqrt(sum(error^2)) / n.

    An undefined value counts as 0. So a class that is never predicted has a precision of 0, as in scikit-learn.
    """
    if all(metric.value is None for metric in metrics):
        return UNDEFINED
    values = np.array([metric.value or 0 for metric in metrics])
    errors = np.array([metric.error or 0 for metric in metrics])
    return Estimate(float(values.mean()), float(np.linalg.norm(errors)) / len(metrics))


def regression(predictions: np.ndarray, actual: np.ndarray, weights: np.ndarray) -> dict[str, Estimate]:
    """Return the metrics of a regression. For e = prediction - actual, WAPE is sum(w * |e|) / sum(w * |actual|)."""
    errors = predictions - actual
    return {
        "mae": mean(np.abs(errors), weights),
        "rmse": _square_root(mean(errors**2, weights)),
        "wape": ratio(np.abs(errors), np.abs(actual), weights),
        "bias": mean(errors, weights),
    }


def rank_correlation(predictions: np.ndarray, actual: np.ndarray, weights: np.ndarray) -> Estimate:
    """Return Spearman's correlation r. Its standard error is about (1 - r^2) * sqrt((1 + r^2 / 2) / n).

    That is the error of Bonett and Wright (2000). The result is undefined if either side is constant.
    """
    if len(weights) < 2 or np.ptp(predictions) == 0 or np.ptp(actual) == 0:
        return UNDEFINED
    covariance = np.cov(_midranks(predictions, weights), _midranks(actual, weights), aweights=weights, ddof=0)
    r = float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))
    return Estimate(r, max(1 - r**2, 0) * float(np.sqrt((1 + r**2 / 2) / effective_rows(weights))))


def _midranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    _, level_of_row = np.unique(values, return_inverse=True)
    by_level = np.bincount(level_of_row, weights)
    return np.asarray((np.cumsum(by_level) - by_level / 2)[level_of_row])


def _square_root(metric: Estimate) -> Estimate:
    """Return the square root of a metric. By the delta method, its standard error is error / (2 * root)."""
    if metric.value is None:
        return UNDEFINED
    root = float(np.sqrt(metric.value))
    if not root or not metric.error:
        return Estimate(root)
    return Estimate(root, metric.error / (2 * root))


def calibration_curve(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a row for each non-empty decile of the scores: its mean score, share of positives and total weight."""
    edges = np.quantile(scores, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS)
    return _curve(np.searchsorted(edges, scores), scores, positive, weights)


def _curve(decile_of_row: np.ndarray, scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    totals = np.bincount(decile_of_row, weights)
    has_rows = totals > 0
    totals = totals[has_rows]
    mean_scores = np.bincount(decile_of_row, weights * scores)[has_rows] / totals
    positive_rates = np.bincount(decile_of_row, weights * positive)[has_rows] / totals
    return np.column_stack([mean_scores, positive_rates, totals])


def calibration_error(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Estimate:
    """Return the expected calibration error, the weighted mean over deciles of |mean score - share of positives|.

    The standard error given with it is that of the mean of score - label. A decile's is sqrt(10) times that, and a
    normal miss has a mean size of sqrt(2 / pi) errors. The bias is what such misses add, in squares, to the true ones.
    """
    if not len(scores):
        return UNDEFINED
    return _error_of_curve(calibration_curve(scores, positive, weights), mean(scores - positive, weights).error or 0)


def merged_calibration_error(points: np.ndarray) -> Estimate:
    """Return the calibration error of several windows' rows together, from all the points of their curves.

    The points are put into deciles anew, each as a whole. So the result is nearly that of the rows themselves.
    """
    scores, rates, rows = points[np.argsort(points[:, 0])].T
    deciles = ((np.cumsum(rows) - rows / 2) * CALIBRATION_BINS // rows.sum()).astype(int)
    error = float(np.sqrt(rows @ (scores * (1 - scores))) / rows.sum())
    return _error_of_curve(_curve(deciles, scores, rates, rows), error)


def _error_of_curve(curve: np.ndarray, error: float) -> Estimate:
    mean_scores, positive_rates, totals = curve.T
    value = float(np.average(np.abs(mean_scores - positive_rates), weights=totals))
    by_chance_squared = 2 / np.pi * CALIBRATION_BINS * error**2
    bias = value - float(np.sqrt(max(value**2 - by_chance_squared, 0)))
    return Estimate(value, error, bias=bias, curve=curve.round(_CURVE_DIGITS).tolist())


def _log_loss(true_class_probabilities: np.ndarray, weights: np.ndarray) -> Estimate:
    """Return the mean of -ln(p), where p is the probability that the model gave to each row's true class."""
    epsilon = np.finfo(float).eps  # Without it, one confident mistake would make the loss infinite.
    return mean(-np.log(np.clip(true_class_probabilities, epsilon, 1 - epsilon)), weights)
