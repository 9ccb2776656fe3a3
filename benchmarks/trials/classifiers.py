"""The multivariate layer against LightGBM, on broken joins in the field trial's streams: python classifiers.py

On every fifth live day, one numeric column's values are given to the wrong rows. A method sees that if its figure is
above that of 95% of the same days untouched. Columns are chosen as often as the model relies on them. Needs lightgbm.
"""

import sys
import tempfile
import time
from collections import defaultdict

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.model_selection import cross_val_score

sys.dont_write_bytecode = True
import field  # noqa: E402
import real  # noqa: E402
from models import Stream, catalog  # noqa: E402

from drift_lib import Monitor  # noqa: E402
from drift_lib.warehouse import evidence  # noqa: E402

EVERY = 5  # days
LEAST_ROWS = 50  # in a day
REFERENCE_ROWS, WINDOW_ROWS = 8000, 2000  # as the layer samples them
QUIET_SHARE = 0.95


def lightgbm_aucs(stream: Stream, rows: pd.DataFrame, days: list[int]) -> list[float]:
    features = rows[stream.features].astype(dict.fromkeys(stream.categorical, "category"))
    reference = features[rows.day < 0].sample(frac=1, random_state=0)[:REFERENCE_ROWS]
    model = LGBMClassifier(n_jobs=1, verbose=-1)
    aucs = []
    for day in days:
        window = features[rows.day == day].sample(frac=1, random_state=0)[:WINDOW_ROWS]
        is_new = np.repeat([0, 1], [len(reference), len(window)])
        aucs.append(cross_val_score(model, pd.concat([reference, window]), is_new, cv=2, scoring="roc_auc").mean())
    return aucs


def own_figures(stream: Stream, rows: pd.DataFrame, days: list[int], columns: list[str]) -> dict[str, list[float]]:
    """`columns` has the one that is broken on each of the days."""
    settings = field.settings(stream) | {"layers": ["multivariate"]}
    with tempfile.TemporaryDirectory() as folder:
        monitor = Monitor(settings, f"sqlite:///{folder}/drift.db", data=field.as_logged(rows))
        monitor.backfill()
        job = monitor.job()
        with job.warehouse.reading() as connection:
            measured = evidence.load_measured(connection, job.monitor, "multivariate", 0, evidence.END_OF_TIME)
    figures = defaultdict(list)
    for day, column in zip(days, columns, strict=True):
        values = {(each.series.subject.name, each.series.metric): each.value for each in measured[day].parts[1]}
        for subject, metric in (("all", "roc_auc"), ("all", "joint_roc_auc"), (column, "lost_relation")):
            figures[metric].append(values.get((subject, metric)) or 0)
    return figures


def shares_seen(stream: Stream) -> dict[str, float]:
    random = np.random.default_rng(1)
    rows, model = field.scored_rows(stream)
    sizes = rows.day.value_counts()
    days = [day for day in range(0, rows.day.max(), EVERY) if sizes.get(day, 0) >= LEAST_ROWS]
    reliance = model.reliance(rows[rows.day < 0])[stream.numeric]
    columns = list(random.choice(stream.numeric, len(days), p=reliance / reliance.sum()))
    broken = rows.copy()
    for day, column in zip(days, columns, strict=True):
        broken.loc[rows.day == day, column] = random.permutation(rows.loc[rows.day == day, column])

    untouched, faulty = (own_figures(stream, each, days, columns) for each in (rows, broken))
    started = time.perf_counter()
    untouched["LightGBM"], faulty["LightGBM"] = (lightgbm_aucs(stream, each, days) for each in (rows, broken))
    seconds = (time.perf_counter() - started) / (2 * len(days))
    seen = {name: np.mean(faulty[name] > np.quantile(quiet, QUIET_SHARE)) for name, quiet in untouched.items()}
    return seen | {"LightGBM's seconds a window": seconds}


if __name__ == "__main__":
    table = pd.DataFrame({stream.name: shares_seen(stream) for stream in catalog(real.DATA / "streams.json")}).T
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())
