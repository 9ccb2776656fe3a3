import sqlite3
from contextlib import closing
from datetime import date

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from drift_lib import Monitor, compare
from drift_lib.cli.init import init
from drift_lib.config import SourceConfig, load
from drift_lib.errors import UserError
from drift_lib.setup import propose
from drift_lib.sources import Clock, open_source

APP = typer.Typer()
APP.command()(init)


def payments(days=60, rows=200):
    random, size = np.random.default_rng(0), days * rows
    ts = pd.Timestamp("2025-01-06") + pd.to_timedelta(np.arange(size) * 86_400 // rows, "s")
    fraud = random.random(size) < 0.1
    return pd.DataFrame(
        {
            "labeled_at": ts + pd.Timedelta(days=3),
            "payment_id": random.permutation(size),
            "created": ts,
            "amount": random.lognormal(3, 1, size).round(2),
            "zip": random.choice(["01234", "99999", "12345"], size),
            "country": random.choice(["NO", "NA"], size),
            "note": [f"note {number}" for number in range(size)],
            "mnth": ts.month,
            "case_state": np.where(fraud, "refunded", "settled"),
            "score": random.random(size),
            "model_version": "v1",
            "is_fraud": np.where(fraud, "bad", "good"),
        }
    )


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, answers=None):
    return CliRunner().invoke(APP, list(arguments), input=answers, catch_exceptions=False)


def proposed(frame):
    frame.to_parquet("data.parquet")
    return propose(SourceConfig(path="data.parquet"))


def test_the_file_names_every_role_and_finds_its_data():
    payments().to_csv("my payments.csv.gz", index=False)
    result = run("my payments.csv.gz", "--yes", "--out", "monitors/fraud.yaml")
    assert "drift backfill monitors/fraud.yaml --from 2025-02-03 --to 2025-03-06" in result.stdout
    config = load("monitors/fraud.yaml")
    assert (config.name, config.timestamp, config.id, config.window) == ("fraud", "created", ("payment_id",), "day")
    assert (config.reference.first, config.reference.last) == (date(2025, 1, 6), date(2025, 2, 2))
    assert (config.features, config.categorical) == (("amount", "zip", "country"), ("zip",))
    assert (config.segments, config.model.score, config.model.version) == (("country",), "score", "model_version")
    assert (config.labels.column, config.labels.positive, config.labels.arrived) == ("is_fraud", "bad", "labeled_at")
    assert "amount" in open_source(config.source, Clock(config.timestamp)).columns()


def test_answers_overrule_guesses_and_a_wrong_one_is_asked_again():
    payments(20).to_parquet("a.parquet")
    result = run("a.parquet", answers="labeled_a\nlabeled_at\nEurope/Oslo\nnone\n\n")
    assert "Did you mean 'labeled_at'?" in result.output
    config = load("a.yaml")
    assert (config.timestamp, config.timezone, config.model, config.labels) == ("labeled_at", "Europe/Oslo", None, None)


def test_an_unsettled_date_order_is_asked_and_never_guessed():
    pd.DataFrame({"day": [f"0{day}/04/2025" for day in range(1, 10)] * 30, "x": range(270, 0, -1)}).to_csv("a.csv")
    with pytest.raises(UserError, match="time_format"):
        run("a.csv", "--yes")
    run("a.csv", answers="\n\nday\n")
    assert load("a.yaml").reference.first == date(2025, 4, 1)
    run("a.csv", "--yes", "--out", "b.yaml", "--source", "time_format=%d/%m/%Y")
    assert load("b.yaml").source.time_format == "%d/%m/%Y"


def test_odd_names_survive():
    names = ["null", "NO", "1", "a: b, c", 'say "é" #1', "two\nlines", "[x]", "1e3"]
    frame = payments(20)
    pd.DataFrame({"ts": frame.created} | dict.fromkeys(names, frame.amount)).to_parquet("a.parquet")
    run("a.parquet", "--yes")
    assert load("a.yaml").features == tuple(names)


def test_a_table():
    with closing(sqlite3.connect("a.db")) as connection:
        payments(20).to_sql("scored", connection, index=False)
    run("sqlite:///a.db", "--table", "scored", "--yes", "--out", "monitors/m.yaml")
    assert open_source(load("monitors/m.yaml").source).columns()["amount"] == "number"


def test_a_password_stays_out_of_the_file(postgres_url, tmp_path):
    query = "query=select date '2025-01-01' + n / 100 ts, sin(n) x from generate_series(1, 3000) n"
    result = run(postgres_url.replace("drift@", "drift:hunter2@"), "--source", query, "--yes")
    assert "hunter2" not in (tmp_path / "monitor.yaml").read_text() + result.output
    assert load("monitor.yaml").source.url == "${DRIFT_SOURCE_URL}"


@pytest.mark.parametrize(
    ("days", "rows", "window"),
    [
        (3, 4000, "hour"),
        (60, 200, "day"),
        (200, 24, "week"),
        (400, 5, "month"),
        (7, 240, "day"),
        (40, 15, "week"),
        (100, 2, "month"),
        (1, 30, "day"),
    ],
)
def test_windows_are_as_short_as_the_volume_allows(days, rows, window):
    assert proposed(payments(days, rows)[["created", "amount"]]).schedule.window == window


def test_the_reference_begins_after_a_trickle():
    frame = payments(120)
    frame = frame[(frame.created >= "2025-02-01") | (frame.index % 100 == 0)].copy()
    frame.loc[0, "created"] = pd.Timestamp("1970-01-01")
    assert proposed(frame).schedule.reference[0] == "2025-02-01"


def test_other_tasks():
    frame = payments(20)[["created", "amount", "score"]]
    classes = frame.assign(p_cat=frame.score / 2, p_dog=frame.score / 2, p_owl=1 - frame.score).drop(columns="score")
    assert proposed(classes).model["scores"] == {"cat": "p_cat", "dog": "p_dog", "owl": "p_owl"}
    found = proposed(frame.assign(predicted_eta=frame.amount * 2, actual_eta=frame.amount).drop(columns="score"))
    assert (found.model, found.labels) == (
        {"task": "regression", "prediction": "predicted_eta"},
        {"column": "actual_eta"},
    )


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("x,y\n1,2\n", [], "No column looks like a timestamp"),
        ("ts,y\n", [], "no rows"),
        ("ts\n2025-01-01\n", [], "no column of numbers or categories"),
        ("ts,x\n2025-01-01,1\n", [], "only 1 of the 20 rows"),
        ("ts,x\n2025-01-01,a\n", ["--score", "x"], "'x' cannot be the score"),
        ("ts,y\n2190-01-01,1\n", [], "in the past"),
        ("ts,y\n2025-01-01,1\n", ["--timestamp", "tss"], "Did you mean 'ts'"),
        ("ts,y\n2025-01-01,1\n", ["--out", "a.csv"], "exists already"),
        ("ts,y\n2025-01-01,1\n", ["--source", "decimal=x"], "source.decimal"),
    ],
)
def test_refusals(tmp_path, content, arguments, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        run("a.csv", "--yes", *arguments)
    assert (tmp_path / "a.csv").read_text() == content
    assert not (tmp_path / "a.yaml").exists()


@pytest.mark.parametrize(
    ("step", "start", "window"), [(7, "00:00", "snapshot"), (1, "06:05", "snapshot"), (1, "00:00", "day")]
)
def test_batch_scoring_is_told_from_a_stream_of_dates(tmp_path, step, start, window):
    run, customer = np.divmod(np.arange(14 * 300), 300)
    scored_at = pd.Timestamp(f"2025-01-06 {start}") + pd.to_timedelta(run * step, "D")
    rows = pd.DataFrame({"scored_at": scored_at, "customer_id": customer, "spend": np.sin(run + customer)})
    rows.to_parquet(tmp_path / "churn.parquet")
    found = propose(SourceConfig(path=str(tmp_path / "churn.parquet")))
    assert found.schedule.window == window
    assert found.schedule.reference == ("2025-01-06", str(scored_at[6 * 300].date()))
    assert found.id == ("customer_id" if window == "snapshot" else None)


@pytest.mark.parametrize("late_classes", [["bad"], ["bad", "good"], []])
def test_a_label_that_is_filled_in_late_gets_a_maturity(late_classes):
    rows = payments().drop(columns="labeled_at")
    is_waiting = rows.is_fraud.isin(late_classes) & (rows.created >= rows.created[55 * 200])
    labels = proposed(rows.assign(is_fraud=rows.is_fraud.mask(is_waiting))).labels
    assert labels.get("maturity") == ("10d" if late_classes else None)


def test_a_label_that_is_always_sparse_gets_no_maturity():
    rows = payments().drop(columns="labeled_at")
    is_reviewed = np.random.default_rng(1).random(len(rows)) < 0.3
    labels = proposed(rows.assign(is_fraud=rows.is_fraud.where(is_reviewed))).labels
    assert labels["column"] == "is_fraud" and "maturity" not in labels


def test_ids_that_fill_a_few_rows_and_never_return_are_no_features():
    rows = payments()
    stores = np.random.default_rng(1).integers(0, 300, len(rows))
    sessions = [f"s{number // 4}" for number in rows.index]
    proposal = proposed(
        rows.assign(order_id=rows.index // 3, session=sessions, store_id=stores, InvoiceNo=5000 + rows.index // 7)
    )
    assert {"order_id", "session", "InvoiceNo"} <= set(proposal.left_out["ids or free text"])
    assert "store_id" in proposal.features


@pytest.mark.parametrize("share", [0.15, 0.4, 0.7])
def test_numbers_with_many_placeholders_are_proposed_and_measured_as_numbers(share):
    random = np.random.default_rng(1)

    def with_placeholders(rows, factor):
        amounts = (rows.amount * factor).astype(str)
        return rows.assign(amount=amounts.mask(random.random(len(rows)) < share, "N/A"))

    assert "amount" in proposed(with_placeholders(payments(), 1)).features
    samples = [with_placeholders(payments(days=10)[["amount"]], factor) for factor in (1, 1, 100)]
    assert [compare(samples[0], sample).status for sample in samples[1:]] == ["ok", "critical"]


@pytest.mark.long
def test_with_over_a_year_of_rows_a_season_needs_no_setting(tmp_path):
    random = np.random.default_rng(0)
    ts = pd.Series(np.repeat(pd.date_range("2023-01-02", "2024-12-31"), 400))
    ts += pd.to_timedelta(random.integers(0, 86_400, len(ts)), "s")
    rows = pd.DataFrame({"ts": ts, "amount": random.normal(size=len(ts)) + 0.8 * (ts.dt.month == 12)})
    reference = proposed(rows).schedule.reference
    assert (pd.Timestamp(reference.last) - pd.Timestamp(reference.first)).days > 365
    keys = {"name": "shop", "timestamp": "ts", "reference": {"from": reference.first, "to": reference.last}}
    assert not Monitor(keys | {"layers": ["univariate"]}, data=rows).backfill().pages
