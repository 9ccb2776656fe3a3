"""How far estimates of performance are from the truth, on the field trial's streams: python estimates.py [STREAM ...]

Windows are weeks, and labels come a week late. The same rows go to this product, to NannyML's CBPE or DLE with their
default settings, and to "assume no change", which is the reference's figure. docs/trials.md tells which data it needs.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from processes import FOLDER, peer_python, timed
from sklearn import metrics as oracle

from drift_lib import Monitor

sys.path.insert(0, str(Path(__file__).with_name("trials")))
import field
import real
from models import Stream, catalog

WEEK = pd.Timedelta(weeks=1)
METRICS = {
    "binary": {
        "roc_auc": lambda rows: oracle.roc_auc_score(rows.label, rows.output),
        "accuracy": lambda rows: oracle.accuracy_score(rows.label, rows.output >= 0.5),
        "precision": lambda rows: oracle.precision_score(rows.label, rows.output >= 0.5, zero_division=np.nan),
        "recall": lambda rows: oracle.recall_score(rows.label, rows.output >= 0.5, zero_division=np.nan),
        "f1": lambda rows: oracle.f1_score(rows.label, rows.output >= 0.5, zero_division=np.nan),
    },
    "regression": {
        "mae": lambda rows: oracle.mean_absolute_error(rows.label, rows.output),
        "rmse": lambda rows: oracle.root_mean_squared_error(rows.label, rows.output),
    },
}


def whole_weeks(stream: Stream) -> tuple[pd.DataFrame, pd.Timestamp]:
    """The scored rows, with `week` counted from the first live Monday, which is returned too."""
    rows, _ = field.scored_rows(stream)
    live = field.first_live_day(stream).to_period("W").start_time
    rows["week"] = (rows.ts - live) // WEEK
    return rows[rows.week.between(rows.week.min() + 1, rows.week.max() - 1)], live


def ours(stream: Stream, rows: pd.DataFrame, live: pd.Timestamp) -> pd.DataFrame:
    """The findings, with the `week` of each."""
    reference = {"from": (live + rows.week.min() * WEEK).date(), "to": (live - field.DAY).date()}
    keys = field.settings(stream) | {
        "window": "week",
        "layers": ["multivariate", "performance"],
        "reference": reference,
    }
    with tempfile.TemporaryDirectory() as folder:
        monitor = Monitor(keys, f"sqlite:///{folder}/drift.db", data=field.as_logged(rows).drop(columns="week"))
        monitor.backfill()
        found = monitor.view()
    return found.assign(week=(found.window_start.dt.tz_localize(None) - live) // WEEK).set_index("week")


def nannyml(stream: Stream, rows: pd.DataFrame) -> pd.DataFrame:
    given, result = (FOLDER / f"estimates-{stream.name}-{name}.parquet" for name in ("rows", "nannyml"))
    if not result.exists():
        rows[[*stream.features, "ts", "week", "label", "output"]].to_parquet(given)
        script = Path(__file__).with_name("nannyml_estimates.py").resolve()
        timed(peer_python("nannyml"), script, given, result, *METRICS[stream.task])
    return pd.read_parquet(result)


def errors(stream: Stream) -> pd.DataFrame:
    """For each metric: the mean absolute errors, and the share of our intervals that hold the truth."""
    rows, live = whole_weeks(stream)
    found = ours(stream, rows, live)
    peer = nannyml(stream, rows)
    table = {}
    for name, metric in METRICS[stream.task].items():
        truth = pd.Series({week: metric(some) for week, some in rows[rows.week >= 0].groupby("week")}).dropna()
        estimates = found[found.metric == f"estimated_{name}"].reindex(truth.index)
        table[name] = {
            "ours": (estimates.value - truth).abs().mean(),
            "NannyML": (peer[name] - truth).abs().mean(),
            "no change": (metric(rows[rows.week < 0]) - truth).abs().mean(),
            "covered": truth.between(estimates.low, estimates.high).mean(),
        }
    return pd.DataFrame(table).T


def geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    streams = [each for each in catalog(real.DATA / "streams.json") if each.name in sys.argv[1:] or not sys.argv[1:]]
    table = pd.concat({stream.name: errors(stream) for stream in streams})
    ratios = pd.DataFrame({f"of {way}": table.ours / table[way] for way in ("NannyML", "no change")})
    print(table.join(ratios).round(3).to_string(), ratios.groupby(level=0).agg(geometric_mean).round(2), sep="\n")
    print(f"{geometric_mean(ratios['of NannyML']):.2f} of NannyML's error,", end=" ")
    print(f"{geometric_mean(ratios['of no change']):.2f} of no change's; {table.covered.mean():.1%} covered")
