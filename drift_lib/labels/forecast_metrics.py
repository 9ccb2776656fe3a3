"""The metrics that rows should show, given a forecast for each. The errors are those of the labels that are to come."""

import numpy as np

from drift_lib.stats import calibration, metrics
from drift_lib.stats.metrics import Estimate
from drift_lib.stats.predictions import predicted_classes
from drift_lib.tasks.outcomes import Outcomes


def of_classifier(rows: Outcomes, chances: np.ndarray) -> dict[str, Estimate]:
    """`chances` has a column for each of the model's outputs."""
    has_one_score = chances.shape[1] == 1
    if not has_one_score:
        chances = chances / chances.sum(1, keepdims=True)
    predicted = predicted_classes(rows.scores, rows.threshold)
    aucs = [Estimate(*calibration.expected_auc(*pair)) for pair in zip(rows.scores.T, chances.T, strict=True)]
    # The chance that each row's prediction is right.
    right = np.where(predicted, chances, 1 - chances)[:, 0] if has_one_score else chances[predicted]
    estimates = {
        "roc_auc": metrics.macro(aucs),
        "accuracy": Estimate(float(right.mean()), float(np.sqrt(right @ (1 - right))) / len(right)),
    }
    return estimates | _decisions(predicted[:, 0], chances[:, 0]) if has_one_score else estimates


def of_regression(sizes: np.ndarray, rmse_factor: float) -> dict[str, Estimate]:
    """`sizes` are the expected absolute errors. A row's squared error is expected to be (rmse_factor * size)^2."""
    mae = float(sizes.mean())
    squares = sizes**2
    rmse = rmse_factor * float(np.sqrt(squares.mean()))
    scatter = np.sqrt(max(rmse_factor**2 - 1, 0))  # of an absolute error, over its expected size
    # By the delta method, a square scatters about twice as much as its root, and the root of their mean half of that.
    return {
        "mae": Estimate(mae, float(scatter * np.linalg.norm(sizes)) / len(sizes)),
        "rmse": Estimate(rmse, float(rmse * scatter * rmse_factor * np.linalg.norm(squares) / squares.sum())),
    }


def _decisions(predicted: np.ndarray, chances: np.ndarray) -> dict[str, Estimate]:
    """Each row counts twice, as a positive and as a negative, weighted by its chance of being so."""
    weights = np.concatenate([chances, 1 - chances])
    positive = np.repeat([1.0, 0.0], len(chances))
    flagged = np.tile(predicted, 2).astype(float)
    denominators = {
        "label_rate": len(chances),
        "precision": weights @ flagged,
        "recall": weights @ positive,
        "f1": weights @ (flagged + positive - flagged * positive),
    }
    estimates = {}
    for name, (value, *_) in metrics.decisions(flagged, positive, weights).items():
        error = None if value is None else float(np.sqrt(max(value * (1 - value), 0) / denominators[name]))
        estimates[name] = Estimate(value, error)
    return estimates
