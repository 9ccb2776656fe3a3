"""How far performance estimates are from the truth under covariate shift: python estimates.py [SEED ...]

Four kinds of model each meet 24 windows whose inputs have moved while the link to the label has not.
The same rows go to this product, to NannyML's CBPE, and to "assume no change".
"""

import json
import sys
import tempfile

import numpy as np
import pandas as pd
from processes import FOLDER, peer_python, timed
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB

from drift_lib import Monitor

ROWS, REFERENCE_DAYS, LIVE_DAYS = 3000, 14, 24
METRICS = ["roc_auc", "accuracy"]
MODELS = {
    "logistic": LogisticRegression,
    "balanced logistic": lambda: LogisticRegression(class_weight="balanced"),
    "boosted trees": lambda: HistGradientBoostingClassifier(max_iter=60, random_state=0),
    "naive Bayes": GaussianNB,
}
CBPE = """
import json, nannyml, pandas
rows = pandas.read_parquet("estimates.parquet")
estimator = nannyml.CBPE(y_pred_proba="score", y_pred="predicted", y_true="label", metrics=["roc_auc", "accuracy"],
                         problem_type="classification_binary", timestamp_column_name="ts", chunk_period="D")
found = estimator.fit(rows[~rows.live]).estimate(rows[rows.live].drop(columns="label").reset_index(drop=True))
found = found.filter(period="analysis").to_df()
json.dump({name: found[name, "value"].tolist() for name in ("roc_auc", "accuracy")}, open("estimates.json", "w"))
"""


def draw(random: np.random.Generator, rows: int, centre: np.ndarray, spread: float) -> tuple[np.ndarray, np.ndarray]:
    x = centre + spread * random.normal(size=(rows, 4)) @ (0.7 * np.eye(4) + 0.2)
    odds = -1.2 + x @ [1.2, -0.8, 0.6, 0.3] + 0.25 * x[:, 0] * x[:, 1]
    return x, random.random(rows) < 1 / (1 + np.exp(-odds))


def scenario(make_model, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    model, days = make_model().fit(*draw(random, 20_000, np.zeros(4), 1)), []
    for day in range(REFERENCE_DAYS + LIVE_DAYS):
        live = day >= REFERENCE_DAYS
        x, label = draw(random, ROWS, live * random.normal(0, 0.35, 4), random.uniform(0.5, 1.4) if live else 1)
        score, ts = model.predict_proba(x)[:, 1], pd.Timestamp("2025-01-06") + pd.Timedelta(days=day)
        days.append(pd.DataFrame({"ts": ts, "x": x[:, 0], "score": score, "label": label.astype(int), "live": live}))
    return pd.concat(days, ignore_index=True).assign(predicted=lambda rows: (rows.score >= 0.5).astype(int))


def errors(rows: pd.DataFrame) -> pd.DataFrame:
    def true(some: pd.DataFrame) -> list[float]:
        return [roc_auc_score(some.label, some.score), accuracy_score(some.label, some.predicted)]

    truth = pd.DataFrame([true(day) for _, day in rows[rows.live].groupby("ts")], columns=METRICS)
    with tempfile.TemporaryDirectory() as folder:
        keys = {
            "name": "m",
            "timestamp": "ts",
            "reference": {"from": "2025-01-06", "to": "2025-01-19"},
            "features": ["x"],
        }
        keys |= {"model": {"score": "score"}, "labels": {"column": "label"}, "layers": ["performance"]}
        monitor = Monitor(keys, f"sqlite:///{folder}/drift.db", data=rows.assign(label=rows.label.mask(rows.live)))
        monitor.backfill()
        found = monitor.view()
    rows.to_parquet(FOLDER / "estimates.parquet")
    timed(peer_python("nannyml"), "-c", CBPE)
    estimates = {
        "ours": {name: found.value[found.metric == f"estimated_{name}"].tolist() for name in METRICS},
        "CBPE": json.loads((FOLDER / "estimates.json").read_text()),
        "no change": dict(zip(METRICS, true(rows[~rows.live]), strict=True)),
    }
    return pd.DataFrame(
        {way: (pd.DataFrame(each, truth.index) - truth).abs().mean() for way, each in estimates.items()}
    )


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    seeds = [int(seed) for seed in sys.argv[1:] or ["1", "2"]]
    table = pd.concat({(name, seed): errors(scenario(make, seed)) for name, make in MODELS.items() for seed in seeds})
    print(
        "Mean absolute error",
        table.groupby(level=[2, 0]).mean().round(4),
        table.groupby(level=2).mean().round(4),
        sep="\n",
    )
