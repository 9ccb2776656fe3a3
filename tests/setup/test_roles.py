"""Finding a model's score and label in tables whose names say little."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from drift_lib.config import load
from drift_lib.setup.agreement import auc
from drift_lib.setup.columns import sample_columns
from drift_lib.setup.model import choose_model
from drift_lib.sources import open_source
from drift_lib.stats.skill import Skill, rank_correlation, skill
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
DECISION = (CHANCE > 0.5) * 1
CONFIDENCE = np.maximum(CHANCE, 1 - CHANCE).round(4)
RARE_DECISION = (RARE_CHANCE > 0.5) * 1
UNRELATED = np.random.default_rng(2).random(ROWS)
CHANNEL = np.where(UNRELATED > 0.5, "web", "app")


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


@pytest.mark.parametrize(
    ("columns", "score", "label"),
    [
        ({"Churn": OUTCOME, "prediction_label": DECISION, "prediction_score": CONFIDENCE}, "prediction_label", "Churn"),
        ({"y": RARE_OUTCOME, "pred": RARE_DECISION, "score": np.maximum(RARE_CHANCE, 1 - RARE_CHANCE)}, "pred", "y"),
        ({"Churn": OUTCOME, "Label": DECISION, "Score": CONFIDENCE}, "Label", "Churn"),
        ({"Churn": OUTCOME, "pred": np.where(DECISION, "Yes", "No"), "score": CONFIDENCE}, None, "Churn"),
        ({"z": OUTCOME, "Scored Labels": DECISION, "Scored Probabilities": CHANCE}, "Scored Probabilities", "z"),
        ({"z": OUTCOME, "label": DECISION, "m7": CHANCE}, "m7", "z"),
        ({"credit_score": UNRELATED, "defaulted": OUTCOME, "pd": CHANCE}, "pd", "defaulted"),
        ({"credit_score": UNRELATED, "z": OUTCOME, "pd": CHANCE}, "pd", "z"),
        ({"credit_score": logistic(LOG_ODDS + 3 * NOISE), "defaulted": OUTCOME, "pd": CHANCE}, "pd", "defaulted"),
        ({"target": CHANNEL, "is_fraud": OUTCOME, "score": CHANCE}, "score", "is_fraud"),
        ({"target": CHANNEL, "z": OUTCOME, "m7": CHANCE}, "m7", "z"),
        ({"score": CHANCE**3, "m7": CHANCE, "y": OUTCOME}, "score", "y"),
    ],
)
def test_the_values_must_bear_a_name_out(columns, score, label):
    found = proposed(INPUTS.assign(**columns))
    assert (found.model.get("score"), found.labels) == (score, {"column": label})
    assert set(found.features) - {"credit_score", "target", "m7"} == {"income", "humidity", "is_new"}
    assert not any("than chance" in note for note in found.notes)


@pytest.mark.parametrize(
    ("columns", "label", "words"),
    [
        ({"score": UNRELATED, "y": OUTCOME}, "y", "'y' is predicted no better than chance by 'score'"),
        ({"forecast": NOISE, "y": NOISY_AMOUNT}, "y", "no better than chance"),
        ({"score": CHANCE, "label": DECISION}, None, "'label' follows from 'score' alone"),
        ({"score": CONFIDENCE, "pred": DECISION, "y": OUTCOME}, "y", "'score' looks like the confidence in 'pred'"),
    ],
)
def test_a_doubtful_pair_is_pointed_out(columns, label, words):
    found = proposed(INPUTS.assign(**columns))
    assert found.labels.get("column") == label and any(words in note for note in found.notes)


def test_skill_rests_on_spearmans_correlation_and_on_enough_rows():
    assert rank_correlation(CHANCE.round(1), OUTCOME) == pytest.approx(spearmanr(CHANCE.round(1), OUTCOME)[0])
    assert (skill(UNRELATED, OUTCOME), skill(UNRELATED[:60], OUTCOME[:60])) == (Skill.CHANCE, Skill.UNKNOWN)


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
        "acct": [f"ACC{31_926_800 + number % 5}" for number in customer],
        "cc_num": 630_423_337_311 + 1237 * customer,
        "contact_no": 91_234_500 + customer,
    }
    ordinary = {
        "phone": np.where(customer % 2, "android", "ios"),
        "cell": customer % 50 + 1,
        "disk_used": np.random.default_rng(0).normal(5e9, 5e8, 300).astype(int)[customer],
    }
    found = proposed(INPUTS.assign(**personal, **ordinary))
    assert found.left_out == {"personal identifiers": list(personal)} and set(ordinary) <= set(found.features)
