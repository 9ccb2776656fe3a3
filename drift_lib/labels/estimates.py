"""What a classifier's labels should show if its scores still mean what they did in the reference."""

from collections.abc import Sequence

import numpy as np

from drift_lib.stats import calibration, metrics
from drift_lib.stats.metrics import Estimate
from drift_lib.stats.predictions import predicted_classes
from drift_lib.tasks.outcomes import Outcomes


def estimate(rows: Outcomes, calibrations: Sequence[Sequence[Sequence[float]]]) -> dict[str, Estimate]:
    """`calibrations` has one for each output. The errors are those of the labels that are to come."""
    chances = np.column_stack([calibration.calibrated(*pair) for pair in zip(rows.scores.T, calibrations, strict=True)])
    has_one_score = chances.shape[1] == 1
    if not has_one_score:
        chances /= chances.sum(1, keepdims=True)
    predicted = predicted_classes(rows.scores, rows.threshold)
    aucs = [Estimate(*calibration.expected_auc(*pair)) for pair in zip(rows.scores.T, chances.T, strict=True)]
    # The chance that each row's prediction is right.
    right = np.where(predicted, chances, 1 - chances)[:, 0] if has_one_score else chances[predicted]
    estimates = {
        "roc_auc": metrics.macro(aucs),
        "accuracy": Estimate(float(right.mean()), float(np.sqrt(right @ (1 - right))) / len(right)),
    }
    return estimates | _decisions(predicted[:, 0], chances[:, 0]) if has_one_score else estimates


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
    for name, (value, _) in metrics.decisions(flagged, positive, weights).items():
        error = None if value is None else float(np.sqrt(value * (1 - value) / denominators[name]))
        estimates[name] = Estimate(value, error)
    return estimates
