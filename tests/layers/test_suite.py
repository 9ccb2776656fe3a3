"""A suite's verdicts, against those of Great Expectations run directly on each window's rows."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

from drift_lib import Monitor, UserError
from drift_lib.engines import engine_for
from drift_lib.layers import expectations, rule_columns, suite_store
from drift_lib.pipeline.measuring import measure_suite
from tests.layers.suite_cases import CASES, ONLY_IN_SQL, WINDOWS, save, suite_of, verdicts, windows_of_rows
from tests.worlds import day, during, monitor, payments, select, settings


def measured(tmp_path, source, suite, windows=WINDOWS):
    (tmp_path / "suite.json").write_text(json.dumps(suite))
    config = Monitor(settings(source={"path": source}, suite=tmp_path / "suite.json")).config
    return measure_suite(engine_for(config, config.source), windows, None)


def direct_verdicts(frame, suite):
    gx = expectations.library()
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    batch = context.data_sources.pandas_default.read_dataframe(frame)
    results = batch.validate(gx.ExpectationSuite("direct", expectations=suite["expectations"])).results
    by_index = {result.expectation_config.meta["index"]: result.success for result in results}
    return [by_index[index] for index in range(len(by_index))]


def test_every_built_in_expectation_has_a_case():
    expectations.library()
    from great_expectations.expectations.registry import list_registered_expectation_implementations

    assert set(list_registered_expectation_implementations()) <= {kind for kind, _ in CASES} | set(ONLY_IN_SQL)


@pytest.mark.filterwarnings("ignore")
def test_every_verdict_is_that_of_great_expectations_on_the_whole_window(tmp_path, monkeypatch):
    monkeypatch.setattr(suite_store, "_CELLS_IN_PIECE", 50)
    frames = windows_of_rows()
    suite = suite_of(CASES)
    direct = [direct_verdicts(frame, suite) for frame in frames]
    assert [case for case, *pair in zip(CASES, *direct, strict=True) if pair != [True, False]] == []
    assert verdicts(measured(tmp_path, save(frames, tmp_path / "rows"), suite), suite) == direct


@pytest.mark.parametrize("kind", ONLY_IN_SQL)
def test_what_runs_only_in_a_database_is_refused(tmp_path, kind):
    source = save(windows_of_rows(), tmp_path / "rows")
    with pytest.raises(UserError, match=f"runs {kind} only in a database"):
        measured(tmp_path, source, suite_of([(kind, ONLY_IN_SQL[kind])]))


def test_a_parameter_takes_its_value_from_the_suite_or_is_refused(tmp_path):
    source = save(windows_of_rows(), tmp_path / "rows")
    suite = suite_of([("expect_column_values_to_be_between", {"column": "amount", "max_value": {"$PARAMETER": "cap"}})])
    with pytest.raises(UserError, match="'cap', which has no value"):
        measured(tmp_path, source, suite)
    assert verdicts(measured(tmp_path, source, suite | {"suite_parameters": {"cap": 20}}), suite) == [[True], [False]]


@pytest.mark.parametrize("at_once", [500_000, 1])
def test_csv_is_read_as_each_expectation_means_it(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(rule_columns, "ROWS_AT_ONCE", at_once)
    (tmp_path / "rows").mkdir()
    header = "ts,code,count,country,big,flag,amount\n"
    files = [
        "2025-03-01,01,1,NA,9007199254740992,True,1.5\n2025-03-02,1,1,,9007199254740993,True,1.5\n",
        "2025-03-01,10,2,US,9007199254740993,false,NA\n2025-03-02,10,many,US,9007199254740993,2,oops\n",
    ]
    for number, text in enumerate(files):
        (tmp_path / "rows" / f"{number}.csv").write_text(header + text)
    wishes = [
        ("values_to_be_in_set", {"column": "code", "value_set": ["01", "10"]}),
        ("values_to_match_regex", {"column": "code", "regex": r"^\d\d$"}),
        ("values_to_be_in_set", {"column": "count", "value_set": [1, 2]}),
        ("values_to_be_of_type", {"column": "count", "type_": "int64"}),
        ("values_to_not_be_null", {"column": "country"}),
        ("values_to_be_unique", {"column": "big"}),
        ("unique_value_count_to_be_between", {"column": "big", "min_value": 2}),
        ("values_to_be_in_set", {"column": "flag", "value_set": [True, False]}),
        ("values_to_be_between", {"column": "amount", "min_value": 0}),
        ("mean_to_be_between", {"column": "amount", "min_value": 0}),
        ("values_to_be_between", {"column": "ts", "max_value": "2025-03-01"}),
    ]
    suite = suite_of([(f"expect_column_{name}", kwargs) for name, kwargs in wishes])
    assert verdicts(measured(tmp_path, tmp_path / "rows", suite), suite) == [[True] * 11, [False] * 11]


def test_repeats_are_found_across_files_of_different_types(tmp_path):
    (tmp_path / "rows").mkdir()
    noon = pd.Timestamp("2025-03-01 12:00:00.5", tz="UTC")
    first = pd.DataFrame({"ts": [noon.as_unit("ms")], "number": [10**15], "text": ["1"], "day": [date(2025, 3, 1)]})
    second = first.assign(ts=noon.as_unit("ns").tz_convert("Asia/Tokyo"), number=1e15, text=1)
    first.to_parquet(tmp_path / "rows" / "1.parquet")
    second.to_parquet(tmp_path / "rows" / "2.parquet")
    suite = suite_of([("expect_column_values_to_be_unique", {"column": name}) for name in first])
    assert verdicts(measured(tmp_path, tmp_path / "rows", suite, WINDOWS[:1]), suite) == [[False, False, True, False]]


def test_a_window_that_an_expectation_does_not_suit_fails_alone_and_says_why(tmp_path):
    good = windows_of_rows()[0][["ts", "amount", "zip"]]
    later = good.assign(ts=good.ts + pd.Timedelta(days=1), amount="secret").drop(columns="zip")
    wishes = [
        ("expect_column_values_to_be_between", {"column": "amount", "min_value": 0, "catch_exceptions": False}),
        ("expect_column_values_to_be_unique", {"column": "zip", "result_format": "BOOLEAN_ONLY"}),
        ("expect_column_values_to_not_be_null", {"column": "zip", "result_format": "BOOLEAN_ONLY"}),
        ("expect_column_max_to_be_between", {"column": "zip", "min_value": 0}),
    ]
    found = measured(tmp_path, save([good, later], tmp_path / "rows"), suite_of(wishes))
    assert verdicts(found, suite_of(wishes)) == [[True] * 4, [False] * 4]
    notes = [measurement.detail.note for measurement in found[1]]
    assert sum("no column 'zip'" in note for note in notes) == 3 and "secret" not in str(found)


def test_a_name_must_be_spelled_exactly(tmp_path):
    suite = suite_of([(f"expect_column_{name}", {"column": "Zip"}) for name in ("to_exist", "values_to_not_be_null")])
    assert verdicts(measured(tmp_path, save(windows_of_rows(), tmp_path / "rows"), suite), suite) == [[False] * 2] * 2


def test_a_window_with_no_rows_fails_a_row_count(tmp_path):
    suite = suite_of([("expect_table_row_count_to_be_between", {"min_value": 1})])
    (tmp_path / "suite.json").write_text(json.dumps(suite))
    rows = payments(3, rows=50)
    watching = monitor(rows[~during(rows, 1)], suite=str(tmp_path / "suite.json"), layers=["schema"])
    watching.backfill(day(0), day(2))
    found = select(watching.view(), metric="expect_table_row_count_to_be_between")
    assert np.array_equal(found.status, ["ok", "critical", "ok"])
