import numpy as np
import pytest
from sklearn import metrics as oracle

from drift_lib.stats import calibration, metrics


def values(found):
    return {name: metric.value for name, metric in found.items()}


@pytest.mark.parametrize("seed", range(4))
def test_binary_metrics_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    scores = random.beta(1, 4, 800).round(2)  # with ties, and some at 0
    truth, predicted = random.random(800) < scores + 0.02, scores >= 0.3
    weight = {"sample_weight": random.integers(1, 5, 800) if seed % 2 else np.ones(800)}
    expected = {
        "roc_auc": oracle.roc_auc_score(truth, scores, **weight),
        "average_precision": oracle.average_precision_score(truth, scores, **weight),
        "precision": oracle.precision_score(truth, predicted, **weight),
        "recall": oracle.recall_score(truth, predicted, **weight),
        "f1": oracle.f1_score(truth, predicted, **weight),
        "accuracy": oracle.accuracy_score(truth, predicted, **weight),
        "log_loss": oracle.log_loss(truth, scores, **weight),
        "brier_score": oracle.brier_score_loss(truth, scores, **weight),
    }
    found = values(metrics.binary(scores, predicted, truth, weight["sample_weight"].astype(float)))
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_the_calibration_curve_is_scikit_learns():
    from sklearn.calibration import calibration_curve

    random = np.random.default_rng(0)
    scores = random.random(1000)
    truth = random.random(1000) < scores**2
    scored, found, _ = metrics.calibration_curve(scores, truth, np.ones(1000)).T
    assert np.allclose([found, scored], calibration_curve(truth, scores, n_bins=10, strategy="quantile"))


def test_multiclass_metrics_are_scikit_learns():
    random = np.random.default_rng(0)
    scores = random.dirichlet([1, 2, 3], 900)
    truth = np.array([random.choice(3, p=row) for row in scores])
    found, each = metrics.multiclass(scores, truth, np.ones(900))
    expected = {
        "roc_auc": oracle.roc_auc_score(truth, scores, multi_class="ovr"),
        "accuracy": oracle.accuracy_score(truth, scores.argmax(1)),
        "f1": oracle.f1_score(truth, scores.argmax(1), average="macro"),
        "precision": oracle.precision_score(truth, scores.argmax(1), average="macro"),
        "recall": oracle.recall_score(truth, scores.argmax(1), average="macro"),
        "log_loss": oracle.log_loss(truth, scores),
        "brier_score": oracle.brier_score_loss(truth, scores),
    }
    assert {name: found[name].value for name in expected} == pytest.approx(expected)
    assert [some["recall"].value for some in each] == pytest.approx(
        oracle.recall_score(truth, scores.argmax(1), average=None)
    )


def test_regression_metrics_stay_finite_when_actual_values_are_zero():
    actual, predicted = np.array([0.0, 0, 4, 6]), np.array([1.0, 0, 3, 9])
    assert values(metrics.regression(predicted, actual, np.ones(4))) == pytest.approx(
        {
            "mae": oracle.mean_absolute_error(actual, predicted),
            "rmse": oracle.root_mean_squared_error(actual, predicted),
            "wape": 0.5,
            "bias": 0.75,
        }
    )
    assert metrics.regression(predicted, 0 * actual, np.ones(4))["wape"].value is None


def test_the_interval_of_the_auc_covers_the_truth():
    random, covered = np.random.default_rng(1), 0
    for _ in range(300):
        truth = random.random(600) < 0.2
        value, error, *_ = metrics.auc(random.normal(truth.astype(float)), truth, np.ones(600))["roc_auc"]
        covered += abs(value - 0.760250) <= 1.96 * error
    assert 0.91 <= covered / 300 <= 0.99


def test_the_odds_ratio_recovers_a_prior_shift():
    random = np.random.default_rng(2)
    odds = random.normal(-3, 1, 100_000)
    truth = random.random(len(odds)) < calibration.logistic(odds + np.log(3))
    assert calibration.odds_ratio(calibration.logistic(odds), truth, np.ones(len(odds))) == pytest.approx(3, rel=0.04)


def test_calibration_mends_scores_that_are_too_sure():
    random = np.random.default_rng(3)
    odds = random.normal(-1, 1.2, 50_000)
    scores, chances = calibration.logistic(2 * odds + 0.5), calibration.logistic(odds)
    truth = random.random(len(odds)) < chances
    mended = calibration.logistic(
        calibration.calibrated_log_odds(scores, calibration.fit_calibration(scores, truth, np.ones(len(odds))))
    )
    assert np.abs(mended - chances).mean() < 0.005
    assert calibration.expected_auc(scores, mended)[0] == pytest.approx(oracle.roc_auc_score(truth, scores), abs=0.005)


def test_the_error_of_the_odds_ratio_is_its_scatter_between_samples():
    random = np.random.default_rng(0)
    scores = random.beta(1, 1, 500)
    found = [
        metrics.binary(scores, scores > 0.5, random.random(500) < scores, np.ones(500))["odds_ratio"]
        for _ in range(300)
    ]
    values, errors, *_ = np.array(found).T
    assert errors.mean() == pytest.approx(values.std(), rel=0.15)
