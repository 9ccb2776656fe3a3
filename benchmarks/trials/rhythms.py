"""Trials with hourly and weekly windows: python rhythms.py [SEED ...]

Each stream is played untouched, and then with four faults planted in it.
"""

import sys
import tempfile

import numpy as np
import pandas as pd
import real
import streams

from drift_lib import Monitor

IN_TIME, FAULT_WINDOWS = 3, 6
HOUR, WEEK = pd.Timedelta(hours=1), pd.Timedelta(weeks=1)


def trips(random: np.random.Generator, hours: pd.Series, casual: np.ndarray, members: np.ndarray) -> pd.DataFrame:
    """One row for each trip. How long it takes is simulated, and depends on who rides."""
    counts = np.column_stack([casual, members]).ravel()
    member = np.repeat(np.tile([False, True], len(hours)), counts)
    ts = np.repeat(hours.to_numpy(), casual + members) + random.integers(0, 3600, len(member)).astype("m8[s]")
    minutes = random.lognormal(np.where(member, 2.3, 3.1), 0.6)
    station = random.choice(list("ABCDEFGH"), len(member), p=np.arange(8, 0, -1) / 36)
    return pd.DataFrame({"ts": ts, "member": member, "amount": minutes, "merchant": station})


def bikes(seed: int) -> tuple[pd.DataFrame, str, int]:
    """Real hourly counts of casual and registered riders, from April to September 2012."""
    hours = pd.read_csv(real.DATA / "bike_hourly.csv.gz").query("'2012-04-02' <= dteday <= '2012-09-30'")
    starts = pd.to_datetime(hours.dteday) + hours.hr * HOUR
    return trips(np.random.default_rng(seed), starts, hours.casual.to_numpy(), hours.registered.to_numpy()), "hour", 8


def commuters(seed: int) -> tuple[pd.DataFrame, str, int]:
    random, hours = np.random.default_rng(seed), pd.Series(pd.date_range(streams.START, periods=16 * 168, freq="h"))
    daytime = 1.1 + np.sin((hours.dt.hour.to_numpy() - 8) * np.pi / 12)
    weekend, mood = hours.dt.day_of_week.to_numpy() >= 5, random.lognormal(0, 0.08, (2, len(hours)))
    casual, members = random.poisson(daytime * mood * [np.where(weekend, 250, 80), np.where(weekend, 200, 400)])
    return trips(random, hours, casual, members), "hour", 4


def payments(seed: int) -> tuple[pd.DataFrame, str, int]:
    """The simulated payments, with each of their days taken as a week."""
    rows = streams.simulate(streams.World(weekend=0), None, seed).drop(
        columns=["id", "score", "is_fraud", "labeled_at"]
    )
    rows["ts"] = streams.START - 184 * WEEK + (rows.ts - streams.START) * 7
    return rows, "week", 20


def pages(rows: pd.DataFrame, window: str, reference_weeks: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    start = rows.ts.min().normalize()
    reference = {"from": start.date(), "to": (start + reference_weeks * WEEK - HOUR).date()}
    with tempfile.TemporaryDirectory() as folder:
        keys = {"name": "trial", "timestamp": "ts", "window": window, "reference": reference}
        monitor = Monitor(keys, f"sqlite:///{folder}/drift.db", data=rows)
        monitor.backfill()
        return monitor.view("window_status"), monitor.view("pages")


def play(stream, seed: int) -> str:
    rows, window, weeks = stream(seed)
    status, untouched = pages(rows, window, weeks)
    step, random = HOUR if window == "hour" else WEEK, np.random.default_rng(seed)
    busy = status.window_start[status.row_count >= status.row_count.median()].dt.tz_localize(None)
    planted = []
    for kind, part in zip(("unit", "nulls", "renamed", "twice"), np.array_split(busy.to_numpy(), 4), strict=True):
        start = pd.Timestamp(random.choice(part[: len(part) // 2]))
        during = rows.ts.between(start, start + FAULT_WINDOWS * step, inclusive="left")
        if kind == "unit":
            rows.loc[during, "amount"] *= 1.609
        elif kind == "nulls":
            rows.loc[during & (random.random(len(rows)) < 0.1), "amount"] = np.nan
        elif kind == "renamed":
            rows.loc[during & (rows.merchant == rows.merchant.value_counts().index[1]), "merchant"] = "renamed"
        else:
            rows = pd.concat([rows, rows[during]], ignore_index=True)
        planted.append((kind, {"renamed": "merchant", "twice": "row_count"}.get(kind, "amount"), start))
    found = pages(rows, window, weeks)[1]
    when = found.window_start.dt.tz_localize(None)
    missed = [
        k for k, name, t in planted if not (when.between(t, t + (IN_TIME - 1) * step) & (found.subject == name)).any()
    ]
    shares = status.status.value_counts(normalize=True)
    return (
        f"{stream.__name__:10} seed {seed}: {len(status)} windows, {untouched.window_start.nunique()} with a page,"
        f" critical {shares.get('critical', 0):.2%}, warning {shares.get('warning', 0):.2%}; missed {missed}"
    )


if __name__ == "__main__":
    for stream in (commuters, payments, *([bikes] if real.DATA.is_dir() else [])):
        for seed in sys.argv[1:] or ["1", "2"]:
            print(play(stream, int(seed)), flush=True)
