"""Late labels and seasons on the real hotel bookings: python hotel.py"""

import tempfile

import numpy as np
import pandas as pd
import real
from sklearn.linear_model import LogisticRegression

from drift_lib import Monitor


def late_labels(rows: pd.DataFrame, folder: str) -> str:
    """By booking date, with a small cancellation model: a day-by-day replay against one backfill."""
    inputs = np.column_stack([np.log1p(rows.lead_time), rows.total_of_special_requests, rows.hotel == "City Hotel"])
    early = rows.ts < "2015-09-01"
    rows = rows.assign(
        score=LogisticRegression().fit(inputs[early], rows.is_canceled[early]).predict_proba(inputs)[:, 1]
    )
    keys = {"name": "hotel", "timestamp": "ts", "id": "id", "features": ["lead_time"], "layers": ["performance"]}
    keys |= {"reference": {"from": "2015-09-01", "to": "2016-02-29"}, "model": {"score": "score"}}
    keys["labels"] = {"column": "is_canceled", "arrived": "labeled_at", "maturity": "90d"}
    labels = rows[["id", "is_canceled", "labeled_at"]]
    replayed, filled = (
        Monitor(keys, f"sqlite:///{folder}/{name}.db", data=rows[["id", "ts", "lead_time", "score"]], labels=labels)
        for name in ("replayed", "filled")
    )
    days = pd.date_range("2016-03-01", "2016-08-31").date
    for day in days:
        replayed.run(day, as_of=day)
    filled.backfill(days[0], days[-1])
    order = ["window_start", "metric"]
    mature = replayed.view().query("not provisional").sort_values(order, ignore_index=True)
    pd.testing.assert_frame_equal(
        mature, filled.view().sort_values(order, ignore_index=True)[: len(mature)], check_dtype=False
    )
    incidents = [(str(each.since)[:10], each.kind) for each in replayed.view("incidents").itertuples()]
    return f"{mature.window_start.nunique()} mature windows are equal after {len(days)} runs; incidents: {incidents}"


def seasons(rows: pd.DataFrame, folder: str, **more: str) -> str:
    """By arrival date, with the first autumn as the reference, and counting from when a year of history is there."""
    keys = {"name": "hotel", "timestamp": "arrival_date", "features": real.STREAMS["hotel"].features}
    keys |= {"reference": {"from": "2015-09-07", "to": "2015-11-29"}} | more
    monitor = Monitor(keys, f"sqlite:///{folder}/{len(more)}.db", data=rows)
    monitor.backfill()
    status, pages = (
        monitor.view(name).query("window_start >= '2016-09-12 00:00Z'") for name in ("window_status", "pages")
    )
    critical = (status.status == "critical").mean()
    return f"{more}: {len(status)} windows, {pages.window_start.nunique()} with a page, {critical:.0%} critical"


if __name__ == "__main__":
    bookings = pd.read_parquet(real.DATA / "hotel_bookings.parquet")
    bookings["ts"] = pd.to_datetime(bookings.ts)
    with tempfile.TemporaryDirectory() as scratch:
        print(seasons(bookings, scratch), seasons(bookings, scratch, seasonal="yearly"), sep="\n", flush=True)
        print(late_labels(bookings, scratch))
