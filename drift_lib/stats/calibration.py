"""Calibration turns a model's scores into probabilities, from which performance is estimated before labels arrive."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drift_lib.stats import ranking

_PROBABILITY_MARGIN = 1e-6  # Probabilities are kept this far from 0 and 1, where the log-odds are infinite.

# Newton's method overshoots where the logistic curve is flat, so its steps are capped. Steps are in log-odds.
_INTERCEPT_ITERATIONS = 30
_INTERCEPT_MAX_STEP = 2
_INTERCEPT_TOLERANCE = 1e-6
_SPLINE_ITERATIONS = 25
_SPLINE_MAX_STEP = 3

_KNOT_QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)  # The spline may bend at these quantiles of the scores.
_GROUPS_PER_LOGIT = 50  # Rows with nearly equal scores are grouped, so a fit costs the same for any number of rows.
_RIGID = 1e6  # A ridge penalty this large holds its coefficients at about 0.
# These are the candidate penalties, as (on the intercept and slope, on the bends). The first leaves the scores as they
# are, the second allows a straight line in log-odds, and the others allow more and more bending.
_PENALTIES = ((_RIGID, _RIGID), (1, _RIGID), (1, 100), (1, 10), (1, 1))


class _Groups(NamedTuple):
    """Rows grouped by score. Each array has one entry for each group."""

    logits: np.ndarray  # the weighted mean of the rows' log-odds
    weights: np.ndarray
    positive_weights: np.ndarray


class _SplineFit(NamedTuple):
    coefficients: np.ndarray
    half_aic: float


def logit(chances: np.ndarray | float) -> np.ndarray:
    """Return the log-odds ln(p / (1 - p)) of each probability p."""
    chances = np.clip(chances, _PROBABILITY_MARGIN, 1 - _PROBABILITY_MARGIN)
    return np.log(chances / (1 - chances))


def logistic(log_odds: np.ndarray | float) -> np.ndarray:
    """Return the probability 1 / (1 + exp(-x)). It is computed as (1 + tanh(x / 2)) / 2, which cannot overflow."""
    return (1 + np.tanh(np.asarray(log_odds) / 2)) / 2


def with_odds_times(scores: np.ndarray, factor: float) -> np.ndarray:
    """Return the probabilities whose odds are `factor` times those of the scores."""
    return factor * scores / (factor * scores + 1 - scores)


def odds_ratio(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float | None:
    """Return the factor on every score's odds that makes the mean score equal to the share of positives.

    The factor is exp(b), where the intercept b solves sum(w * logistic(logit(score) + b)) = sum(w * positive).
    It is 1 for a calibrated model, and None if the rows are all of one class.
    """
    if positive.all() or not positive.any():
        return None
    odds = np.exp(logit(scores))
    positive_weight = weights @ positive
    intercept = 0.0
    for _ in range(_INTERCEPT_ITERATIONS):
        probabilities = odds / (odds + np.exp(-intercept))
        gradient = positive_weight - weights @ probabilities
        information = weights @ (probabilities * (1 - probabilities))
        step = np.clip(gradient / information, -_INTERCEPT_MAX_STEP, _INTERCEPT_MAX_STEP)
        intercept += step
        if abs(step) < _INTERCEPT_TOLERANCE:
            break
    return float(np.exp(intercept))


def fit_calibration(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> list[list[float]]:
    """Fit a calibration curve, and return its knots and its values at them, both in log-odds.

    The model is a logistic regression on a linear spline of x = logit(score):

        logit(P(positive)) = x + a + b * x + sum over knots k of c_k * |x - k| / 2

    A ridge penalty, chosen by AIC, pulls a, b and c towards 0, so the curve bends only where the labels call for it.
    Unlike isotonic regression, the curve has no steps, and it extends past the scores that it was fitted on. That
    matters because drift moves scores outside that range.
    """
    logits = logit(scores)
    inner_knots = np.unique(np.quantile(logits, _KNOT_QUANTILES))
    groups = _group_by_score(logits, positive, weights)
    design = _spline_basis(groups.logits, inner_knots)

    fits = []
    for line_penalty, bend_penalty in _PENALTIES:
        penalty = np.diag([line_penalty] * 2 + [bend_penalty] * len(inner_knots))
        fits.append(_fit_spline(groups, design, penalty))
    best = min(fits, key=lambda fit: fit.half_aic)

    knots = np.unique([float(logit(0)), *inner_knots, float(logit(1))])
    calibrated_logits = knots + _spline_basis(knots, inner_knots) @ best.coefficients
    return [knots.tolist(), calibrated_logits.tolist()]


def _group_by_score(logits: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> _Groups:
    # The weights are scaled to sum to the effective sample size, so that AIC does not depend on their unit.
    effective_rows = weights.sum() ** 2 / (weights @ weights)
    weights = weights / weights.mean() * (effective_rows / len(weights))

    _, group_of_row = np.unique(np.round(logits * _GROUPS_PER_LOGIT), return_inverse=True)
    group_weights = np.bincount(group_of_row, weights)
    return _Groups(
        logits=np.bincount(group_of_row, weights * logits) / group_weights,
        weights=group_weights,
        positive_weights=np.bincount(group_of_row, weights * positive),
    )


def _spline_basis(logits: np.ndarray, inner_knots: np.ndarray) -> np.ndarray:
    """Return the design matrix, whose columns are 1, x, and |x - k| / 2 for each knot k."""
    bends = [np.abs(logits - knot) / 2 for knot in inner_knots]
    return np.column_stack([np.ones(len(logits)), logits, *bends])


def _fit_spline(groups: _Groups, design: np.ndarray, penalty: np.ndarray) -> _SplineFit:
    """Maximize the penalized log-likelihood by Newton's method.

    AIC / 2 is the negative log-likelihood plus the effective degrees of freedom, trace((I + penalty)^-1 I), where I is
    the information matrix.
    """
    coefficients = np.zeros(design.shape[1])
    for _ in range(_SPLINE_ITERATIONS):
        probabilities = logistic(groups.logits + design @ coefficients)
        variances = groups.weights * probabilities * (1 - probabilities)
        information = design.T @ (design * variances[:, None])
        residuals = groups.positive_weights - groups.weights * probabilities
        gradient = design.T @ residuals - penalty @ coefficients
        step = np.linalg.solve(information + penalty, gradient)
        largest_change = np.abs(design @ step).max()
        coefficients += step / max(1, largest_change / _SPLINE_MAX_STEP)

    fitted_logits = groups.logits + design @ coefficients
    loss = groups.weights @ np.logaddexp(0, fitted_logits) - groups.positive_weights @ fitted_logits
    degrees_of_freedom = np.trace(np.linalg.solve(information + penalty, information))
    return _SplineFit(coefficients, half_aic=loss + degrees_of_freedom)


def calibrated_log_odds(scores: np.ndarray, calibration: Sequence[Sequence[float]]) -> np.ndarray:
    """Turn scores into the log-odds of true probabilities, with a curve from `fit_calibration`."""
    knots, calibrated_logits = calibration
    return np.asarray(np.interp(logit(scores), knots, calibrated_logits))


def expected_auc(scores: np.ndarray, chances: np.ndarray) -> tuple[float, float]:
    """Estimate the ROC AUC without labels, given each row's probability p of being positive.

    Each row counts twice: as a positive of weight p, and as a negative of weight 1 - p. The second result is the
    standard error of the AUC that the labels will give when they arrive.
    """
    positive = np.repeat([True, False], len(scores))
    weights = np.concatenate([chances, 1 - chances])
    ranked = ranking.rank(np.tile(scores, 2), positive, weights)
    error = ranking.roc_auc_error(ranked, ranked.positive.sum(), ranked.negative.sum())
    return ranking.roc_auc(ranked), error
