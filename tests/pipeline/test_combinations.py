"""Settings that each work alone, used together or on columns that have a further role."""

import numpy as np
import pandas as pd
import pytest

from drift_lib import Monitor, UserError
from tests.worlds import LABELS, MODEL, day, during, monitor, paged, payments, select, settings


def test_rows_that_no_longer_match_observed_when_page():
    rows = payments(4, scored=True)
    rows["decision"] = np.where(during(rows, 2, 3), "APPROVED", "approved")
    labels = LABELS | {"observed_when": {"decision": "approved"}}
    assert paged(monitor(rows, model=MODEL, labels=labels, features=["age"]).backfill()) == [(2, "model")]


@pytest.mark.parametrize("broken", [np.nan, 30.0])
def test_a_threshold_that_is_missing_or_no_probability_is_a_pipeline_fault(broken):
    rows = payments(4, scored=True)
    rows["cut"] = np.where(during(rows, 2, 3) & (rows.id % 3 == 0), broken, 0.3)
    assert paged(monitor(rows, model={"score": "score", "threshold": "cut"}).backfill()) == [(2, "cut")]


@pytest.mark.parametrize("wish", [{"page": False}, {"warning": 0.99, "critical": 1}])
def test_a_feature_that_must_not_page_does_not_through_the_classifier(wish):
    rows = payments(7)
    rows.loc[during(rows, 1, 6), "age"] += 15
    rows.loc[during(rows, 4, 6), "merchant"] = "fuel"
    pages = paged(monitor(rows, alerts={"features": {"age": wish}}).backfill())
    assert pages and min(pages)[0] == 4 and "age" not in dict(map(reversed, pages))


def test_a_sample_keeps_serial_numbers_out_and_totals_whole(tmp_path):
    rows = payments(3, rows=2000, scored=True).sort_values("ts")
    rows.assign(seq=np.arange(len(rows))).drop(columns=["fraud", "labeled_at"]).to_parquet(tmp_path / "rows.parquet")
    rows[["id", "fraud", "labeled_at"]].to_parquet(tmp_path / "labels.parquet")
    source, labels = ({"path": tmp_path / f"{name}.parquet"} for name in ("rows", "labels"))
    keys = settings(source=source | {"sample": 0.5}, labels=LABELS | {"source": labels})
    keys["model"] = MODEL | {"business": {"true_negative": 1}}
    watching = Monitor(keys)
    assert not watching.backfill().pages
    found = watching.view()
    expected = (during(rows, 0, 2) & (rows.fraud == 0) & (rows.score < 0.3)).sum()
    assert select(found, metric="business_value").value.sum() == pytest.approx(expected, rel=0.05)
    assert select(found, metric="unmatched_labels").empty
    with pytest.raises(UserError, match="cannot have `sample`"):
        Monitor(keys | {"labels": LABELS | {"source": labels | {"sample": 0.5}}})


def test_a_new_threshold_is_no_drift():
    rows = payments(8, scored=True)
    monitor(rows, model=MODEL).backfill(day(0), day(3))
    assert not monitor(rows, model=MODEL | {"threshold": 0.1}).backfill(day(4), day(7)).pages


def test_a_season_of_weekly_windows_pages_in_its_first_year_only():
    random, week = np.random.default_rng(0), np.repeat(np.arange(100), 500)
    rows = pd.DataFrame({"ts": pd.Timestamp("2023-01-02") + pd.to_timedelta(week * 7, "D"), "id": np.arange(len(week))})
    rows["x"] = random.normal(1.2 * np.isin(week % 52, range(30, 40)))
    reference = {"from": "2023-01-02", "to": "2023-05-21"}
    result = monitor(rows, window="week", seasonal="yearly", reference=reference).backfill("2023-05-22", "2024-12-01")
    assert {window[:4] for window, *_ in result.pages} == {"2023"}


def test_labels_that_all_come_at_one_age_are_not_missed_before_it():
    rows = payments(2, scored=True)
    rows["labeled_at"] = rows.ts.dt.floor("D") + pd.Timedelta("71h")
    watching = monitor(rows, model=MODEL, labels=LABELS)
    assert not watching.run(day(1), as_of=f"{day(3)} 20:00").pages


def test_an_accepted_value_of_a_segment_column_becomes_a_segment():
    rows = payments(9)
    rows.loc[during(rows, 0, 8) & (rows.id % 3 == 0), "country"] = "IT"
    watching = monitor(rows, segments=["country"])
    watching.backfill(day(0), day(6))
    watching.accept(day(0), ["country"])
    assert not watching.backfill(day(7), day(8)).pages
    assert set(select(watching.view(), segment="country=IT", subject="age").status) == {"ok"}
