import json
import subprocess
import sys

import numpy as np
import pytest

from drift_lib import DriftError, Monitor, UserError
from drift_lib.layers import rule_columns
from tests.worlds import day, during, monitor, payments, select, settings

# The root logger is at INFO, as in Airflow. Most of the noise comes with the import, so this runs in a new process.
LOGGED_VALIDATION = """
import logging
import pandas as pd
from drift_lib.layers import expectations

logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
logging.getLogger("alembic").setLevel(logging.WARNING)  # which BigQuery's dialect loads, where that is installed
rule = expectations.library().expectations.ExpectColumnValuesToNotBeNull(column="amount")
assert list(expectations.unexpected_rows(pd.DataFrame({"amount": [1, None]}), rule)) == [1]
logging.getLogger("great_expectations.validator").warning("a warning")
logging.getLogger("great_expectations.data_context.types.base").error("an error")
"""


def shares(watching, metric):
    found = select(watching.view(), metric=metric)
    return found.value.tolist(), found.status.tolist()


@pytest.mark.parametrize("at_once", [500_000, 100])
def test_every_row_of_every_window_is_checked(monkeypatch, at_once):
    monkeypatch.setattr(rule_columns, "ROWS_AT_ONCE", at_once)
    rows = payments(3, rows=2000)
    second = rows.index[during(rows, 1)]
    rows.loc[second[:700], "amount"] = -1.0
    rows.loc[second[:2], "merchant"] = ["crypto", None]
    rules = {
        "amount": {"min": 0},
        "merchant": {"values": ["food", "fuel", "travel", "games"], "required": True, "mostly": 0.999},
    }
    watching = monitor(rows, contract=rules, layers=["schema"])
    watching.backfill()
    assert shares(watching, "contract_min") == ([0, 700 / len(second), 0], ["ok", "critical", "ok"])
    assert shares(watching, "contract_values") == ([0, 1 / (len(second) - 1), 0], ["ok"] * 3)
    assert shares(watching, "contract_required") == ([0, 1 / len(second), 0], ["ok"] * 3)


def test_uniqueness_holds_across_batches_and_within_a_window():
    rows = payments(2, rows=2000)
    rows.loc[rows.index[-1], "id"] = rows.id[during(rows, 1)].iloc[0]
    rows.loc[rows.index[during(rows, 0)][0], "id"] = rows.id.iloc[-2]  # another window's, which is allowed
    watching = monitor(rows, contract={"id": {"unique": True}}, layers=["schema"])
    watching.backfill()
    assert shares(watching, "contract_unique") == ([0, 2 / during(rows, 1).sum()], ["ok", "critical"])


def test_a_users_suite_runs_and_only_counts_are_stored(tmp_path):
    expectations = [
        {"type": "expect_column_values_to_match_regex", "kwargs": {"column": "merchant", "regex": "^[a-z]+$"}},
        {"type": "expect_column_mean_to_be_between", "kwargs": {"column": "age", "max_value": 50}},
        {
            "type": "expect_column_pair_values_a_to_be_greater_than_b",
            "kwargs": {"column_A": "age", "column_B": "zero", "mostly": 0.9},
        },
        {"type": "expect_table_row_count_to_be_between", "kwargs": {"min_value": 10}},
    ]
    (tmp_path / "suite.json").write_text(json.dumps({"name": "mine", "expectations": expectations}))
    rows = payments(2).assign(zero=0)
    rows["age"] += np.where(during(rows, 1), 30, 0)
    rows.loc[rows.index[-1], "merchant"] = "Private Name"
    watching = monitor(rows, suite=str(tmp_path / "suite.json"), features=["amount"], layers=["schema"])
    watching.backfill()
    assert [shares(watching, each["type"])[1] for each in expectations] == [["ok", "critical"]] * 2 + [["ok", "ok"]] * 2
    assert "Private" not in watching.view().to_string()


def test_a_suite_that_cannot_be_read_costs_only_its_layer(tmp_path):
    (tmp_path / "suite.json").write_text("{}")
    watching = monitor(payments(1), suite=str(tmp_path / "suite.json"))
    with pytest.raises(UserError, match=r"schema layer failed.*suite\.json"):
        watching.run(day(0))
    found = watching.view()
    assert set(select(found, layer="schema").status) == {"error"} and set(select(found, layer="univariate").status) == {
        "ok"
    }
    assert watching.view("window_status").status.tolist() == ["error"]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_suite_sees_booleans_integers_and_times_as_such(tmp_path, kind):
    wishes = [
        ("mean_to_be_between", {"column": "is_new", "max_value": 0.9}),
        ("values_to_be_in_set", {"column": "is_new", "value_set": [True, False]}),
        ("values_to_be_of_type", {"column": "id", "type_": "int64"}),
        ("values_to_be_in_type_list", {"column": "id", "type_list": ["int32", "int64"]}),
        ("values_to_be_between", {"column": "ts", "min_value": "2020-01-01", "max_value": f"{day(1)} 00:00:00"}),
        ("max_to_be_between", {"column": "ts", "max_value": f"{day(1)} 00:00:00"}),
    ]
    expectations = [{"type": f"expect_column_{name}", "kwargs": kwargs} for name, kwargs in wishes]
    (tmp_path / "suite.json").write_text(json.dumps({"name": "mine", "expectations": expectations}))
    rows = payments(2, rows=100)
    rows = rows.assign(is_new=rows.id % 2 == 0)
    getattr(rows, f"to_{kind}")(tmp_path / f"rows.{kind}", index=False)
    keys = settings(source={"path": tmp_path / f"rows.{kind}"}, suite=tmp_path / "suite.json", layers=["schema"])
    watching = Monitor(keys)
    watching.backfill()
    assert [shares(watching, each["type"])[1] for each in expectations] == [["ok", "ok"]] * 4 + [["ok", "critical"]] * 2


def test_rules_that_spell_a_column_in_two_ways_are_refused():
    rules = {"Merchant": {"values": ["food"]}, "merchant": {"required": True}}
    with pytest.raises(DriftError, match="'Merchant' and as 'merchant'"):
        monitor(payments(1), contract=rules, layers=["schema"]).backfill()


def test_great_expectations_logs_only_its_warnings_and_errors():
    done = subprocess.run([sys.executable, "-c", LOGGED_VALIDATION], capture_output=True, text=True)
    assert (done.stdout + done.stderr).splitlines() == ["WARNING a warning", "ERROR an error"]


def test_an_expectation_that_cannot_be_evaluated_is_an_error(tmp_path):
    unclosed = {"type": "expect_column_values_to_match_regex", "kwargs": {"column": "merchant", "regex": "(["}}
    (tmp_path / "suite.json").write_text(json.dumps({"expectations": [unclosed]}))
    watching = monitor(payments(1, rows=100), suite=str(tmp_path / "suite.json"), layers=["schema"])
    with pytest.raises(UserError, match="could not evaluate expect_column_values_to_match_regex on 'merchant'"):
        watching.run(day(0))
