"""Finding a model's score and label in tables whose names say little."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from drift_lib.config import load
from drift_lib.setup.agreement import auc
from drift_lib.setup.columns import sample_columns
from drift_lib.setup.model import choose_model
from drift_lib.sources import open_source
from tests.setup.test_init import _in_own_folder, proposed, run  # noqa: F401 (a fixture)
from tests.worlds import logistic

ROWS = 4000
RANDOM = np.random.default_rng(0)
INPUTS = pd.DataFrame(
    {
        "ts": pd.Timestamp("2025-01-06") + pd.to_timedelta(np.arange(ROWS) * 10, "min"),
        "income": RANDOM.normal(size=ROWS),
        "humidity": RANDOM.random(ROWS),
        "is_new": RANDOM.integers(0, 2, ROWS),
    }
)
LOG_ODDS = (-1 + 1.2 * INPUTS.income + 1.5 * INPUTS.is_new).to_numpy()  # the score is nearly calibrated for `is_new`
CHANCE = logistic(LOG_ODDS)
OUTCOME = (RANDOM.random(ROWS) < CHANCE).astype(int)
RARE_CHANCE = logistic(LOG_ODDS - 2.5)
RARE_OUTCOME = (RANDOM.random(ROWS) < RARE_CHANCE).astype(int)
BALANCED = logistic(LOG_ODDS - 2.5 - np.log(RARE_OUTCOME.mean() / (1 - RARE_OUTCOME.mean())))
AMOUNT = 50 + 10 * LOG_ODDS
NOISE = np.random.default_rng(1).normal(size=ROWS)
NOISY_AMOUNT = AMOUNT + RANDOM.normal(0, 8, ROWS)
SHARES = RANDOM.dirichlet([1, 1, 1], ROWS)
CLASSES = np.array(["Low", "Very High", "mid"])
CLASS = (RANDOM.random((ROWS, 1)) > SHARES.cumsum(axis=1)).sum(axis=1)


def binary(score, **more):
    return {"task": "binary", "score": score, **more}


@pytest.mark.parametrize(
    ("columns", "model", "labels"),
    [
        ({"Prediction": (CHANCE > 0.5) * 1, "Actual": OUTCOME}, binary("Prediction"), {"column": "Actual"}),
        ({"Prediction": CHANCE > 0.5, "Actual": OUTCOME > 0}, {}, {"column": "Actual"}),
        ({"prob1": CHANCE, "z": OUTCOME, "later": OUTCOME + NOISE}, binary("prob1"), {"column": "z"}),
        ({"prob0": 1 - CHANCE, "prob1": CHANCE, "bad": OUTCOME}, binary("prob1"), {"column": "bad"}),
        ({"m7": CHANCE, "sent": CHANCE >= 0.3, "z": OUTCOME}, binary("m7", threshold=0.3), {"column": "z"}),
        ({"m7": CHANCE, "z": np.where(OUTCOME, "late", "fine")}, binary("m7"), {"column": "z", "positive": "late"}),
        ({"m7": CHANCE, "z": np.where(OUTCOME, "Y", "N")}, binary("m7"), {"column": "z"}),
        ({"score": 1 - CHANCE, "y": OUTCOME}, binary("score"), {"column": "y", "positive": "0"}),
        ({"risk": BALANCED, "z": RARE_OUTCOME}, binary("risk"), {"column": "z"}),
        ({"lapse_score": CHANCE**4, "lapse": OUTCOME}, binary("lapse_score"), {"column": "lapse"}),
        ({"y_hat": AMOUNT, "z": NOISY_AMOUNT}, {"task": "regression", "prediction": "y_hat"}, {"column": "z"}),
        ({"m7": AMOUNT, "target": NOISY_AMOUNT}, {"task": "regression", "prediction": "m7"}, {"column": "target"}),
        ({"score": CHANCE}, binary("score"), {}),
        ({"target": OUTCOME}, {}, {"column": "target"}),
        ({}, {}, {}),
    ],
)
def test_the_score_and_the_label_are_found_and_are_no_features(columns, model, labels):
    found = proposed(INPUTS.assign(**columns))
    assert (found.model, found.labels) == (model, labels)
    assert set(found.features) - {"later"} == {"income", "humidity", "is_new"}


@pytest.mark.parametrize(
    "names", [["P(low)", "P(very high)", "P(mid)"], ["lowProb", "veryHighProb", "midProb"], CLASSES]
)
def test_classes_are_spelled_as_the_label_spells_them(names):
    rows = INPUTS.assign(**dict(zip(names, SHARES.T, strict=True)), pick=CLASSES[SHARES.argmax(1)], band=CLASSES[CLASS])
    choice = choose_model(sample_columns(open_source(rows)), lambda question: question.guess, None, False)
    assert (choice.model["scores"], choice.labels) == (dict(zip(CLASSES, names, strict=True)), {"column": "band"})


def test_a_column_that_may_be_the_label_is_named_and_is_no_feature():
    found = proposed(INPUTS.assign(score=CHANCE**1.25, z=OUTCOME, later=OUTCOME + 0.7 * NOISE))
    assert (found.labels, found.left_out) == ({}, {"may be the label": ["z"]}) and "'z'" in found.notes[-1]


def test_auc_counts_ties_as_scikit_learn_does():
    assert auc(CHANCE.round(1), OUTCOME) == pytest.approx(roc_auc_score(OUTCOME, CHANCE.round(1)))


def test_options_name_the_columns_and_the_output_says_what_will_not_run():
    rows = INPUTS.assign(points=(LOG_ODDS * 100).round(), z=OUTCOME, ref=RANDOM.permutation(ROWS), score=CHANCE**4)
    rows.to_parquet("a.parquet")
    printed = run("a.parquet", "--yes").stdout
    assert "performance layer will not run: no column is known to be the label" in printed and "with 'z'" in printed

    printed = run("a.parquet", "--yes", "--out", "b.yaml", "--score", "points", "--label", "z", "--id", "ref").stdout
    config = load("b.yaml")
    assert (config.model.score, config.labels.column, config.id) == ("points", "z", ("ref",))
    assert np.mean(rows.points >= config.model.threshold) == pytest.approx(OUTCOME.mean(), abs=0.01)
    assert "will not run" not in printed

    printed = run("a.parquet", "--yes", "--out", "c.yaml", "--score", "none").stdout
    assert "prediction layer will not run" in printed and load("c.yaml").model is None


def test_personal_identifiers_are_no_features():
    customer = RANDOM.integers(0, 300, ROWS)
    personal = {
        "contact": [f"user{number}@example.com" for number in customer],
        "reach_at": [f"+1 202 555 {number:04}" for number in customer],
        "caller": 2_025_550_000 + customer,
        "account_number": 71_000_000 + 37 * customer,
    }
    found = proposed(INPUTS.assign(**personal, phone=np.where(customer % 2, "android", "ios")))
    assert found.left_out == {"personal identifiers": list(personal)} and "phone" in found.features
