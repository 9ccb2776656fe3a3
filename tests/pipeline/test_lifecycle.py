"""Planned changes in a model's life, none of which may page or lose history."""

import re

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from drift_lib import Monitor, UserError
from drift_lib.pipeline.checking import pending_edits
from drift_lib.warehouse import Warehouse
from tests.worlds import LABELS, MODEL, START, day, during, logistic, monitor, paged, payments, select

VERSIONED = {"model": MODEL | {"version": "model_version"}, "labels": LABELS}


def second_version(rows, chosen):
    """It drops `age`, adds `tenure`, and scores otherwise."""
    rows = rows.assign(model_version=np.where(chosen, "v2", "v1"), age=rows.age.mask(chosen))
    rows["tenure"] = pd.Series(np.random.default_rng(5).exponential(3, len(rows)), rows.index).where(chosen)
    return rows.assign(score=rows.score.where(~chosen, logistic(0.7 * np.log(rows.score / (1 - rows.score)) + 0.5)))


def staged_file(folder):
    rows = payments(0, seed=9, scored=True)
    second_version(rows, rows.id >= 0).drop(columns=["age", "ts", "labeled_at"]).to_parquet(folder / "train_v2.parquet")
    return folder / "train_v2.parquet"


def test_a_canary_and_its_rollback_page_nobody(tmp_path):
    rows = payments(30, rows=1500, scored=True)
    share = np.select([during(rows, 3, 6), during(rows, 7, 11), during(rows, 12, 22)], [5, 50, 100], 0)
    watching = monitor(second_version(rows, rows.id % 100 < share), **VERSIONED)
    watching.fit(staged_file(tmp_path), "v2")
    result = watching.backfill()
    assert not result.pages and "insufficient" not in result.statuses.values()
    found = select(watching.view(), window_start=pd.Timestamp(day(9), tz="UTC"))
    assert set(select(found, layer="univariate", segment="model_version=v2").subject) == {
        "amount",
        "merchant",
        "country",
        "tenure",
    }
    sides = select(found, layer="performance", metric="roc_auc").set_index("segment")
    assert (sides.low[["model_version=v1", "model_version=v2"]] > 0.7).all()


def test_a_version_with_no_reference_is_judged_against_the_current_one():
    rows = payments(6, scored=True).assign(model_version="v1")
    rows.loc[during(rows, 2, 5), "model_version"] = "v2"
    rows.loc[during(rows, 2, 5), "score"] **= 0.7
    assert paged(monitor(rows, **VERSIONED).backfill()) == [(3, "score")]


def test_a_threshold_in_a_column_is_policy_and_not_drift():
    rows = payments(8, scored=True)
    rows["cut"] = np.where(during(rows, 2, 7), 0.05, 0.3)
    watching = monitor(rows, model={"score": "score", "threshold": "cut"}, labels=LABELS)
    assert not watching.backfill().pages
    rates = select(watching.view(), metric="predicted_rate").value
    assert rates.iloc[-1] == pytest.approx((rows.score[during(rows, 7)] >= 0.05).mean())


@pytest.mark.parametrize(
    ("fault", "pages"),
    [(None, []), ("blank", [(4, "amount")]), ("other", [(4, "merchant")]), ("cents", [(4, "amount")])],
)
def test_an_event_excuses_its_subjects_and_no_pipeline_fault(fault, pages):
    rows = payments(14)
    sale, broken = during(rows, 2, 8), during(rows, 4)
    rows["amount"] *= np.where(sale, 0.4, 1) * np.where(broken & (fault == "cents"), 1000, 1)
    rows.loc[broken & (fault == "blank") & (rows.id % 2 == 0), "amount"] = np.nan
    rows.loc[broken & (fault == "other"), "merchant"] = "food"
    events = [{"name": "sale", "from": day(2), "to": day(8), "subjects": ["amount"]}]
    assert paged(monitor(rows, events=events).backfill()) == pages


def test_accepting_makes_a_new_normal_from_the_next_window_and_keeps_history():
    rows = payments(30)
    rows["age"] += 8 * during(rows, 2, 29) + 8 * during(rows, 25, 29)
    watching = monitor(rows)
    watching.backfill(day(0), day(9))
    watching.accept(day(2), ["age"], by="on-call", why="a new market")
    later = watching.backfill(day(10), day(29))
    assert {subject for number, subject in paged(later)} <= {"age", "all"} and paged(later)[0] == (26, "age")
    found = select(watching.view(), subject="age", metric="js_divergence", baseline="recent")
    assert found.reference_version.tolist() == [1] * 10 + [2] * 20 and found.status.iloc[9] == "critical"
    assert select(watching.view(), subject="amount", metric="js_divergence").history.is_monotonic_increasing
    assert select(watching.view("actions"), action="accept")[["actor", "reason"]].to_numpy().tolist() == [
        ["on-call", "a new market"]
    ]


def test_accepting_until_a_date_ends_by_itself():
    rows = payments(24)
    rows["age"] += 8 * during(rows, 2, 14)
    watching = monitor(rows)
    watching.backfill(day(0), day(7))
    watching.accept(day(2), ["age"], until=day(14))
    assert "critical" not in watching.backfill(day(8), day(23)).statuses.values()


def test_accepting_refuses_when_the_rows_are_gone():
    rows = payments(8)
    monitor(rows).backfill()
    with pytest.raises(UserError, match="no longer has the rows"):
        monitor(rows[during(rows, 5, 7)]).accept(day(2))


@pytest.mark.parametrize("reference_rows", ["kept", "gone"])
def test_edits_keep_history_and_the_calibration_of_the_rest(tmp_path, reference_rows):
    rows = payments(40)
    rows["tenure"] = pd.Series(np.random.default_rng(0).normal(size=len(rows))).where(during(rows, 5, 39))
    untouched = monitor(rows, f"sqlite:///{tmp_path / 'other.db'}", features=["amount", "age"])
    untouched.backfill()
    monitor(rows, features=["amount", "age"]).backfill(day(0), day(19))
    rows = rows if reference_rows == "kept" else rows[during(rows, 0, 39)]
    edited = monitor(rows, features=["amount", "merchant", "tenure"], segments=["country"])
    assert pending_edits(edited.config, Warehouse()).notes == [
        "Fits the new features: merchant, tenure.",
        "Stops measuring, and keeps the history of: age.",
        "Fits the new segments: country.",
    ]
    assert not edited.backfill(day(20), day(39)).pages
    found, wanted = (
        select(each.view(), metric="js_divergence", segment=None, baseline="recent") for each in (edited, untouched)
    )
    assert found.subject.value_counts().to_dict() == {"amount": 40, "age": 20, "merchant": 20, "tenure": 20}
    assert select(found, subject="amount").value.tolist() == pytest.approx(
        select(wanted, subject="amount").value.tolist()
    )


def test_removing_a_feature_needs_no_old_rows_and_regridding_is_refused():
    rows = payments(6)
    monitor(rows, features=["amount", "age", "merchant"]).backfill(day(0), day(2))
    assert (
        not monitor(rows[during(rows, 3, 5)].drop(columns="age"), features=["amount", "merchant"])
        .backfill(day(3), day(5))
        .pages
    )
    with pytest.raises(UserError, match="new `name`"):
        monitor(rows, window="hour").backfill(day(3), day(3))


@pytest.mark.parametrize("seasonal", [None, "yearly"])
def test_last_years_season_is_no_news(seasonal):
    random, days = np.random.default_rng(0), np.repeat(np.arange(640), 200)
    ts = START + pd.to_timedelta(days + random.random(len(days)), "D")
    rows = pd.DataFrame({"ts": ts, "price": random.normal(1.5 * ts.month.isin([7, 8]))})
    keys = {
        "name": "hotel",
        "timestamp": "ts",
        "reference": {"from": "2025-01-06", "to": "2025-04-30"},
        "layers": ["univariate"],
    }
    result = Monitor(keys | ({"seasonal": seasonal} if seasonal else {}), data=rows).backfill()
    assert {label[:4] for label, *_ in result.pages} == ({"2025"} if seasonal else {"2025", "2026"})


def test_a_redacted_columns_values_and_edges_appear_nowhere(tmp_path):
    rows = payments(4)
    rows["age"] += 77_700 + 30 * during(rows, 1, 3)
    rows.loc[during(rows, 1, 3) & (rows.id % 2 == 0), "merchant"] = "clinic"
    notify = [{"url": f"file://{tmp_path / 'messages.txt'}"}]
    watching = monitor(
        rows, redact=["age", "merchant"], contract={"merchant": {"values": ["food", "fuel"]}}, notify=notify
    )
    watching.backfill(day(0), day(2))
    assert watching.run(day(3)).status == "critical"
    engine = Warehouse().engine
    with engine.connect() as connection:
        tables = [
            connection.execute(sa.text(f"SELECT * FROM {name}")).all() for name in sa.inspect(engine).get_table_names()
        ]
    cells = [cell for table in tables for row in table for cell in row]
    text = repr([[c for c in cells if isinstance(c, str)], watching.explain(), (tmp_path / "messages.txt").read_text()])
    assert not re.findall(r".{0,40}(?:clinic|fuel|(?<![\d.])777\d\d|77,7).{0,20}", text)
    assert not any(isinstance(cell, float) and 77_000 < cell < 78_000 for cell in cells)


def test_a_fault_in_a_staged_version_is_one_incident_that_resolves(tmp_path):
    rows = payments(16, scored=True)
    rows = second_version(rows, during(rows, 1, 15))
    rows.loc[during(rows, 5, 7) & (rows.id % 2 == 0), "amount"] = np.nan
    watching = monitor(rows, segments=["country"], **VERSIONED)
    watching.fit(staged_file(tmp_path), "v2")
    for number in range(12):
        watching.run(day(number))
    assert watching.view("incidents")[["title", "state"]].to_numpy().tolist() == [
        ["amount in model_version=v2", "resolved"]
    ]
