"""What a classifier's scores say. `scores` has one column for a binary model, and else one for each class."""

import numpy as np


def predicted_classes(scores: np.ndarray, threshold: np.ndarray | float) -> np.ndarray:
    """For each row and column, whether that column's class is the one predicted."""
    if scores.shape[1] == 1:
        return (scores[:, 0] >= threshold)[:, None]
    return scores.argmax(1)[:, None] == np.arange(scores.shape[1])


def entropy(scores: np.ndarray) -> np.ndarray:
    """Each row's uncertainty in bits: minus the sum of p log p over the classes.

    >>> entropy(np.array([[0.5]])).tolist()
    [1.0]
    """
    scores = np.clip(scores, 1e-15, 1 - 1e-15)
    if scores.shape[1] == 1:
        scores = np.hstack([scores, 1 - scores])
    return -(scores * np.log2(scores)).sum(1)
