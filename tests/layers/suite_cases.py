"""Two days of rows, and settings of each built-in expectation that the first day meets and the second does not."""

from collections import Counter

import numpy as np
import pandas as pd

from drift_lib.judge.limits import as_finding
from drift_lib.model import Span

FIRST_DAY = pd.Timestamp("2025-03-01")
WINDOWS = [Span(int(FIRST_DAY.timestamp()) + 86_400 * n, int(FIRST_DAY.timestamp()) + 86_400 * (n + 1)) for n in (0, 1)]
ROWS = 12
LONG_ID = 2**62  # floats cannot tell its neighbours apart


def windows_of_rows():
    """The second day differs in its last row, which comes twice, and in its columns."""
    steps = np.arange(ROWS)
    good = pd.DataFrame(
        {
            "ts": FIRST_DAY + pd.to_timedelta(steps, "h"),
            "seen": FIRST_DAY + pd.to_timedelta(steps, "ms"),
            "zip": 10_000 + steps,
            "some_zip": pd.array([None, *(10_000 + steps[1:])], "Int64"),
            "long_id": LONG_ID + steps,
            "code": ["01", "1.0", "TRUE"] * 4,
            "name": [" a ", "", "a"] * 4,
            "padded": [" " * step + "a" for step in steps],
            "amount": steps + 1.0,
            "rest": 99.0 - steps,
            "copy": steps + 1.0,
            "small": steps.astype("int32"),
            "flag": steps % 2 == 0,
            "date_text": "2025-03-01",
            "json_text": '{"a": 1}',
            "nothing": np.nan,
            "only_first": 1,
        }
    )
    last = good[-1:].assign(
        seen=FIRST_DAY,
        zip=999,
        some_zip=pd.array([999], "Int64"),
        long_id=LONG_ID,
        code="01 ",
        name=pd.array([None], good.name.dtype),
        padded="a",
        amount=1000.0,
        rest=1000.0,
        date_text="soon",
        json_text="{",
        nothing=1.0,
    )
    bad = pd.concat([good[:-1], last, last], ignore_index=True).drop(columns="only_first")
    bad = bad.assign(ts=bad.ts + pd.Timedelta(days=1), small=bad.small.astype(float), flag=bad.flag.astype(int))
    return [good, bad.assign(new=1, newer=2)[["new", "newer", *bad]]]


def _on(column, **settings):
    return {"column": column, **settings}


_CODES = ["01", "1.0", "TRUE"]
_NAMES = list(windows_of_rows()[0])
_ON_COLUMNS = [
    ("distinct_values_to_be_in_set", _on("code", value_set=_CODES)),
    ("distinct_values_to_contain_set", _on("zip", value_set=[10_011])),
    ("distinct_values_to_equal_set", _on("code", value_set=_CODES)),
    (
        "kl_divergence_to_be_less_than",
        _on("code", partition_object={"values": _CODES, "weights": [1 / 3] * 3}, threshold=0.01),
    ),
    ("max_to_be_between", _on("amount", max_value=20)),
    ("mean_to_be_between", _on("amount", max_value=20)),
    ("median_to_be_between", _on("amount", max_value=6.5)),
    ("min_to_be_between", _on("zip", min_value=10_000)),
    ("most_common_value_to_be_in_set", _on("long_id", value_set=[LONG_ID + 1], ties_okay=True)),
    ("pair_values_a_to_be_greater_than_b", {"column_A": "rest", "column_B": "amount"}),
    ("pair_values_to_be_equal", {"column_A": "amount", "column_B": "copy"}),
    (
        "pair_values_to_be_in_set",
        {"column_A": "code", "column_B": "date_text", "value_pairs_set": [[code, "2025-03-01"] for code in _CODES]},
    ),
    ("proportion_of_non_null_values_to_be_between", _on("name", min_value=1)),
    ("proportion_of_unique_values_to_be_between", _on("long_id", min_value=1)),
    ("quantile_values_to_be_between", _on("amount", quantile_ranges={"quantiles": [1], "value_ranges": [[0, 20]]})),
    ("stdev_to_be_between", _on("amount", max_value=20)),
    ("sum_to_be_between", _on("amount", max_value=100)),
    ("to_exist", _on("only_first")),
    ("to_exist", _on("zip", column_index=2)),
    ("type_to_be", _on("small", type_="int32")),
    ("unique_value_count_to_be_between", _on("code", max_value=3)),
    ("value_lengths_to_be_between", _on("some_zip", min_value=5, max_value=5)),
    ("value_lengths_to_equal", _on("zip", value=5)),
    ("value_z_scores_to_be_less_than", _on("amount", threshold=2, double_sided=True)),
    ("values_to_be_between", _on("amount", min_value=1, max_value=20)),
    ("values_to_be_between", _on("amount", max_value=20, mostly=0.85)),
    ("values_to_be_between", _on("amount", max_value=20, row_condition='code != "TRUE"', condition_parser="pandas")),
    ("values_to_be_dateutil_parseable", _on("date_text")),
    ("values_to_be_decreasing", _on("rest", strictly=True)),
    ("values_to_be_in_set", _on("code", value_set=_CODES)),
    ("values_to_be_in_type_list", _on("small", type_list=["int32", "int64"])),
    ("values_to_be_increasing", _on("seen", strictly=True)),
    ("values_to_be_json_parseable", _on("json_text")),
    ("values_to_be_null", _on("nothing")),
    ("values_to_be_of_type", _on("flag", type_="bool")),
    ("values_to_be_unique", _on("long_id")),
    ("values_to_be_unique", _on("padded")),
    ("values_to_match_json_schema", _on("json_text", json_schema={"type": "object"})),
    ("values_to_match_regex", _on("zip", regex=r"^\d{5}$")),
    ("values_to_match_regex_list", _on("some_zip", regex_list=[r"^\d{5}$"])),
    ("values_to_match_strftime_format", _on("date_text", strftime_format="%Y-%m-%d")),
    ("values_to_not_be_in_set", _on("code", value_set=["01 ", "1", "true"])),
    ("values_to_not_be_null", _on("name")),
    ("values_to_not_be_outliers", _on("amount")),
    ("values_to_not_match_regex", _on("code", regex=r"\s$")),
    ("values_to_not_match_regex_list", _on("code", regex_list=[r"\s$"])),
]
CASES = [
    *((f"expect_column_{name}", settings) for name, settings in _ON_COLUMNS),
    ("expect_compound_columns_to_be_unique", {"column_list": ["long_id", "json_text"]}),
    ("expect_multicolumn_sum_to_equal", {"column_list": ["amount", "rest"], "sum_total": 100}),
    ("expect_multicolumn_values_to_be_equal", {"column_list": ["amount", "copy"]}),
    ("expect_select_column_values_to_be_unique_within_record", {"column_list": ["amount", "rest"]}),
    ("expect_table_column_count_to_be_between", {"max_value": len(_NAMES)}),
    ("expect_table_column_count_to_equal", {"value": len(_NAMES)}),
    ("expect_table_columns_to_match_ordered_list", {"column_list": _NAMES}),
    ("expect_table_columns_to_match_set", {"column_set": _NAMES}),
    ("expect_table_row_count_to_be_between", {"max_value": ROWS}),
    ("expect_table_row_count_to_equal", {"value": ROWS}),
]
ONLY_IN_SQL = {
    "expect_column_values_to_match_like_pattern": _on("code", like_pattern="%"),
    "expect_column_values_to_match_like_pattern_list": _on("code", like_pattern_list=["%"]),
    "expect_column_values_to_not_match_like_pattern": _on("code", like_pattern="x"),
    "expect_column_values_to_not_match_like_pattern_list": _on("code", like_pattern_list=["x"]),
    "expect_query_results_to_match_comparison": {
        "base_query": "select 1",
        "comparison_data_source_name": "other",
        "comparison_query": "select 1",
    },
    "expect_table_row_count_to_equal_other_table": {"other_table_name": "other"},
    "unexpected_rows_expectation": {"unexpected_rows_query": "select * from {batch}"},
}


def suite_of(cases):
    entries = [{"type": kind, "kwargs": kwargs, "meta": {"index": index}} for index, (kind, kwargs) in enumerate(cases)]
    return {"name": "mine", "expectations": entries}


def save(frames, folder):
    """Each window lies in two files. The later one is the larger, which Spark reads first."""
    folder.mkdir()
    for number, frame in enumerate(frames):
        frame[:3].to_parquet(folder / f"{number}a.parquet", index=False, coerce_timestamps="us")
        frame[3:].to_parquet(folder / f"{number}b.parquet", index=False, coerce_timestamps="us")
    return folder


def verdicts(by_window, suite):
    """For each window, whether it meets each expectation, in the order of the suite."""
    seen = Counter()
    keys = []
    for entry in suite["expectations"]:
        kind, kwargs = entry["type"], entry["kwargs"]
        first_column = kwargs.get("column") or kwargs.get("column_A") or kwargs.get("column_list", [None])[0]
        column = None if kind.startswith("expect_table") else first_column
        seen[column, kind] += 1
        keys.append((column, kind if seen[column, kind] == 1 else f"{kind}_{seen[column, kind]}"))
    found = []
    for measurements in by_window:
        statuses = {
            (each.series.subject.column or None, each.series.metric): as_finding(each, 0).status
            for each in measurements
        }
        found.append([statuses[key] == "ok" for key in keys])
    return found
