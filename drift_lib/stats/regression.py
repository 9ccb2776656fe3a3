"""Many small least-squares fits at once."""

from typing import NamedTuple

import numpy as np

_LEAST_EIGENVALUE = 1e-4  # of the predictors' covariance. A direction with less variance is left out


class LeastSquares(NamedTuple):
    """Each array has the fits on its first axis."""

    weights: np.ndarray  # of the predictors
    weight_variances: np.ndarray  # from sampling. A predictor that hardly varies has an infinite one
    rank: np.ndarray  # the number of independent predictors
    variance: np.ndarray  # of the target
    residual_variance: np.ndarray


def least_squares(predictors: np.ndarray, targets: np.ndarray, used: np.ndarray) -> LeastSquares:
    """Regress each target on its own predictors and a constant, in the rows that are `used`.

    `predictors` has the shape (fits, predictors, rows), and the other two have the shape (fits, rows).
    """
    counts = np.maximum(used.sum(1), 1)
    columns = np.concatenate([predictors, targets[:, None]], axis=1) * used[:, None]
    means = columns.sum(2, dtype=float) / counts[:, None]
    products = (columns @ columns.transpose(0, 2, 1)) / counts[:, None, None]
    covariance = products - means[:, :, None] * means[:, None, :]
    with_target = covariance[:, :-1, -1]
    variance = covariance[:, -1, -1]

    eigenvalues, vectors = np.linalg.eigh(covariance[:, :-1, :-1])
    is_kept = eigenvalues > _LEAST_EIGENVALUE
    inverse_values = is_kept / np.maximum(eigenvalues, _LEAST_EIGENVALUE)
    inverse = (vectors * inverse_values[:, None]) @ vectors.transpose(0, 2, 1)
    weights = (inverse @ with_target[:, :, None])[:, :, 0]
    residual_variance = np.maximum(variance - (weights * with_target).sum(1), 0)

    weight_variances = inverse.diagonal(axis1=1, axis2=2) * (residual_variance / counts)[:, None]
    is_determined = (vectors**2 * is_kept[:, None]).sum(2) > 0.99
    return LeastSquares(
        weights, np.where(is_determined, weight_variances, np.inf), is_kept.sum(1), variance, residual_variance
    )


def chi_square_as_z(statistic: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Return the normal score with the same tail, by the cube root of Wilson and Hilferty (1931)."""
    variance = 2 / (9 * freedom)
    return np.asarray((np.cbrt(statistic / freedom) - (1 - variance)) / np.sqrt(variance))
