"""Small simulated streams, and monitors on them."""

import numpy as np
import pandas as pd

from drift_lib import Monitor

START = pd.Timestamp("2025-01-06")  # a Monday
REFERENCE_DAYS = 42
LABELS = {"column": "fraud", "arrived": "labeled_at", "maturity": "3d"}
MODEL = {"score": "score", "threshold": 0.3}


def day(number):
    """The date of a live day; the reference's days are negative."""
    return (START + pd.Timedelta(days=REFERENCE_DAYS + number)).date()


def during(rows, first, last=None):
    return rows.ts.dt.date.between(day(first), day(first if last is None else last))


def logistic(odds):
    return 1 / (1 + np.exp(-odds))


def payments(live_days=14, rows=600, seed=0, scored=False):
    """Weekends have fewer rows and higher amounts, and every day moves a little."""
    random = np.random.default_rng(seed)
    days = np.arange(REFERENCE_DAYS + live_days)
    weekend = days % 7 >= 5
    counts = (rows * np.where(weekend, 0.6, 1) * random.lognormal(0, 0.05, len(days))).astype(int)
    which = np.repeat(days, counts)
    z = random.normal(size=(len(which), 2)) + random.normal(0, 0.02, (len(days), 2))[which]
    frame = pd.DataFrame(
        {
            "id": np.arange(len(which)),
            "ts": START + pd.to_timedelta(which * 86_400 + random.integers(0, 86_400, len(which)), unit="s"),
            "amount": np.exp(3 + z[:, 0] + 0.4 * weekend[which]).round(2),
            "age": 40 + 10 * (0.7 * z[:, 0] + 0.7 * z[:, 1]),
            "merchant": random.choice(["food", "fuel", "travel", "games"], len(which), p=[0.5, 0.3, 0.15, 0.05]),
            "country": random.choice(["US", "NA"], len(which), p=[0.7, 0.3]),
        }
    )
    if scored:
        frame["score"] = logistic(-2.5 + 1.5 * z[:, 1])
        frame["fraud"] = (random.random(len(frame)) < frame.score).astype(int)
        frame["labeled_at"] = frame.ts + pd.to_timedelta(random.integers(3600, 3 * 86_400, len(frame)), unit="s")
    return frame


def settings(**more):
    reference = {"from": START.date(), "to": day(-1)}
    return {"name": "shop", "timestamp": "ts", "id": "id", "reference": reference} | more


def monitor(rows, warehouse=None, label_rows=None, **more):
    return Monitor(settings(**more), warehouse, data=rows, labels=label_rows)


def paged(result):
    """The live day and subject of each page on a whole window."""
    return sorted(
        {((pd.Timestamp(w).date() - day(0)).days, subject) for w, _, subject, segment in result.pages if not segment}
    )


def select(frame, **wanted):
    for column, value in wanted.items():
        frame = frame[frame[column].isna() if value is None else frame[column] == value]
    return frame


def comparable(watching):
    """Findings in a fixed order, for telling whether two warehouses agree."""
    found = watching.view().drop(columns="detail")
    keys = ["window_start", "layer", "subject", "segment", "baseline", "metric"]
    return found.sort_values(keys, ignore_index=True)
