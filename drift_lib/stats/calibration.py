"""From scores to chances, and the performance that those chances imply before any label has come."""

from collections.abc import Sequence

import numpy as np

from drift_lib.stats import ranking


def logit(chances: np.ndarray | float) -> np.ndarray:
    chances = np.clip(chances, 1e-6, 1 - 1e-6)
    return np.log(chances / (1 - chances))


def logistic(odds: np.ndarray | float) -> np.ndarray:
    return (1 + np.tanh(np.asarray(odds) / 2)) / 2


def odds_ratio(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float | None:
    """The factor on every score's odds that makes their mean the share of positives: 1 for a calibrated model."""
    if positive.all() or not positive.any():
        return None
    odds, found, shift = np.exp(logit(scores)), weights @ positive, 0.0
    for _ in range(30):
        chances = odds / (odds + np.exp(-shift))
        step = np.clip((found - weights @ chances) / (weights @ (chances * (1 - chances))), -2, 2)
        shift += step
        if abs(step) < 1e-6:
            break
    return float(np.exp(shift))


def fit_calibration(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> list[list[float]]:
    """Knots and values of a line in log odds that bends only as far as the labels insist.

    It is a logistic regression on a linear spline. Unlike an isotonic fit it has no steps, and it goes on past the
    scores that the reference had, which is where a shift takes them. The penalty on bends is chosen by AIC.
    """
    x = logit(scores)
    inner = np.unique(np.quantile(x, [0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98]))
    knots = np.unique([float(logit(0)), *inner, float(logit(1))])
    # Rows of nearly one score are taken together, so that the cost does not grow with their number.
    cell = np.unique(np.round(x * 50), return_inverse=True)[1]
    weights = weights / weights.mean() * (weights.sum() ** 2 / (weights @ weights) / len(weights))
    total, found, summed = (np.bincount(cell, weights * part) for part in (1, positive, x))
    middle = summed / total

    def basis(points: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(points)), points, *(np.abs(points - knot) / 2 for knot in inner)])

    design, fits = basis(middle), []
    for line, bends in ((1e6, 1e6), (1, 1e6), (1, 100), (1, 10), (1, 1)):
        penalty, change = np.diag([line, line, *[bends] * len(inner)]), np.zeros(design.shape[1])
        for _ in range(25):
            chances = logistic(middle + design @ change)
            curvature = design.T @ (design * (total * chances * (1 - chances))[:, None])
            step = np.linalg.solve(curvature + penalty, design.T @ (found - total * chances) - penalty @ change)
            change += step / max(1, np.abs(design @ step).max() / 3)
        odds = middle + design @ change
        freedom = np.trace(np.linalg.solve(curvature + penalty, curvature))
        fits.append((total @ np.logaddexp(0, odds) - found @ odds + freedom, change))
    best = min(fits, key=lambda fit: fit[0])[1]
    return [knots.tolist(), (knots + basis(knots) @ best).tolist()]


def calibrated(scores: np.ndarray, calibration: Sequence[Sequence[float]]) -> np.ndarray:
    return logistic(np.interp(logit(scores), calibration[0], calibration[1]))


def expected_auc(scores: np.ndarray, chances: np.ndarray) -> tuple[float, float]:
    """The AUC if each row is positive by its chance, and the standard error of the one that labels will give."""
    both = np.repeat([True, False], len(scores))
    ranked = ranking.rank(np.tile(scores, 2), both, np.concatenate([chances, 1 - chances]))
    positives, negatives = ranked.positive.sum(), ranked.negative.sum()
    return ranking.roc_auc(ranked), ranking.roc_auc_error(ranked, positives, negatives)
