"""Reading the user's Great Expectations suite, and telling what each expectation must be shown."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from drift_lib.config import MonitorConfig
from drift_lib.errors import UserError
from drift_lib.layers import expectations
from drift_lib.layers.suite_frames import TextForm
from drift_lib.model import Status
from drift_lib.series import ALL, Series, Subject

# What an expectation must see at once: one row, a window's repeats, the names of a window's columns, or all its rows.
Scope = Literal["row", "unique", "names", "window"]

_SEVERITIES: dict[str, Status] = {"critical": "critical", "warning": "warning"}  # any other raises nothing
_PARAMETER = "$PARAMETER"

_ON_SINGLE_TEXTS = {
    "expect_column_value_lengths_to_be_between",
    "expect_column_value_lengths_to_equal",
    "expect_column_values_to_be_dateutil_parseable",
    "expect_column_values_to_be_json_parseable",
    "expect_column_values_to_match_json_schema",
    "expect_column_values_to_match_regex",
    "expect_column_values_to_match_regex_list",
    "expect_column_values_to_match_strftime_format",
    "expect_column_values_to_not_match_regex",
    "expect_column_values_to_not_match_regex_list",
}
_ON_NULLS = {"expect_column_values_to_be_null", "expect_column_values_to_not_be_null"}
# These are listed, so that an expectation of a later release gets the whole window, which is right for any.
_ON_SINGLE_ROWS = {
    *_ON_SINGLE_TEXTS,
    *_ON_NULLS,
    "expect_column_values_to_be_between",
    "expect_column_values_to_be_in_set",
    "expect_column_values_to_not_be_in_set",
}
_ON_NAMES = {
    "expect_column_to_exist",
    "expect_table_column_count_to_be_between",
    "expect_table_column_count_to_equal",
    "expect_table_columns_to_match_ordered_list",
    "expect_table_columns_to_match_set",
}
_ON_ROW_COUNT = {"expect_table_row_count_to_be_between", "expect_table_row_count_to_equal"}
_ON_ORDER = {"expect_column_values_to_be_decreasing", "expect_column_values_to_be_increasing"}
_ON_MAGNITUDES = {
    *_ON_ORDER,
    "expect_column_max_to_be_between",
    "expect_column_mean_to_be_between",
    "expect_column_median_to_be_between",
    "expect_column_min_to_be_between",
    "expect_column_quantile_values_to_be_between",
    "expect_column_stdev_to_be_between",
    "expect_column_sum_to_be_between",
    "expect_column_value_z_scores_to_be_less_than",
    "expect_column_values_to_be_between",
    "expect_column_values_to_not_be_outliers",
    "expect_multicolumn_sum_to_equal",
}
_ONLY_IN_SQL = {
    "expect_column_values_to_match_like_pattern",
    "expect_column_values_to_match_like_pattern_list",
    "expect_column_values_to_not_match_like_pattern",
    "expect_column_values_to_not_match_like_pattern_list",
    "expect_query_results_to_match_comparison",
    "expect_table_row_count_to_equal_other_table",
    "unexpected_rows_expectation",
}


@dataclass(frozen=True)
class SuiteRule:
    """One expectation of the suite."""

    series: Series
    expectation: Any
    scope: Scope
    columns: dict[str, TextForm]  # what it reads, and as what if the source has no types

    @property
    def kind(self) -> str:
        return str(self.expectation.expectation_type)

    @property
    def mostly(self) -> float:
        return float(getattr(self.expectation, "mostly", 1))

    @property
    def severity(self) -> Status:
        severity = getattr(self.expectation, "severity", None)  # older releases have none
        return _SEVERITIES.get(getattr(severity, "value", "critical"), "ok")

    @property
    def tests_nulls(self) -> bool:
        """Any other expectation on single rows passes them over."""
        return self.kind in _ON_NULLS

    @property
    def counts_rows(self) -> bool:
        return self.kind in _ON_ROW_COUNT

    @property
    def needs_order(self) -> bool:
        return self.kind in _ON_ORDER


def suite_rules(config: MonitorConfig, columns: Collection[str], numeric: Collection[str] = ()) -> list[SuiteRule]:
    """`columns` are those of the source, and `numeric` those that held numbers in the reference."""
    rules = []
    seen = Counter[tuple[Subject, str]]()
    for expectation in _read(config):
        kind = expectation.expectation_type
        named = _named_columns(expectation)
        subject = Subject.of(named[0]) if named else ALL
        seen[subject, kind] += 1
        metric = kind if seen[subject, kind] == 1 else f"{kind}_{seen[subject, kind]}"
        scope = _scope(expectation)
        forms: dict[str, TextForm] = dict.fromkeys(_condition_columns(expectation, columns), "inferred")
        forms |= {name: _text_form(expectation, scope, name in numeric) for name in named}
        rules.append(
            SuiteRule(Series("schema", subject, metric), expectation, scope, {} if scope == "names" else forms)
        )
    return rules


def _read(config: MonitorConfig) -> list[Any]:
    if not config.suite:
        return []
    gx = expectations.library()
    try:
        written = json.loads(Path(config.suite).read_text("utf-8-sig"))
        parameters = written.get("suite_parameters") or {}
        entries = [_with_parameters(entry, parameters) | {"id": None} for entry in written["expectations"]]
        suite = gx.ExpectationSuite("suite", expectations=entries)
    except UserError:
        raise
    except Exception as error:  # GX raises many kinds, with no common base
        reason = " ".join(str(error).split())
        raise UserError(f"{config.suite} is not a Great Expectations 1.x suite in JSON: {reason}") from None

    kinds = {expectation.expectation_type for expectation in suite.expectations}
    if in_sql := sorted(kinds & _ONLY_IN_SQL):
        raise UserError(
            f"Great Expectations runs {', '.join(in_sql)} only in a database, and a suite is run on pandas frames."
            " Remove that from the suite. A regex can take the place of a LIKE pattern."
        )
    if config.source.sample and (counting := sorted(kinds & _ON_ROW_COUNT)):
        raise UserError(
            f"The suite's {counting[0]} would count only the sample. Remove it: volume is judged on all rows."
        )
    return list(suite.expectations)


def _with_parameters(entry: dict[str, Any], parameters: dict[str, Any]) -> dict[str, Any]:
    """Fill in each `{"$PARAMETER": name}` of an expectation's settings."""
    from great_expectations.core.suite_parameters import build_suite_parameters

    kwargs: dict[str, Any] = {}
    for key, value in entry["kwargs"].items():
        try:
            filled, _ = build_suite_parameters({key: value}, parameters)
        except Exception:  # its parser raises many kinds
            raise UserError(
                f"The suite's {entry['type']} takes `{key}` from the {_PARAMETER} {value[_PARAMETER]!r}, which has no"
                " value. Give it one under `suite_parameters` in the suite's file."
            ) from None
        kwargs |= filled
    return entry | {"kwargs": kwargs}


def _named_columns(expectation: Any) -> list[str]:
    if expectation.expectation_type.startswith("expect_table"):
        return []
    names = [name for key in ("column", "column_A", "column_B") if (name := getattr(expectation, key, None))]
    return names or list(getattr(expectation, "column_list", None) or [])


def _condition_columns(expectation: Any, columns: Collection[str]) -> list[str]:
    """The columns that a `row_condition` may read. It may be an expression, so any name within its text counts."""
    condition = expectation.configuration.to_json_dict()["kwargs"].get("row_condition")
    texts = list(_texts_within(condition))
    return [name for name in columns if any(name in text for text in texts)]


def _texts_within(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts_within(member)


def _scope(expectation: Any) -> Scope:
    kind = expectation.expectation_type
    if kind in _ON_NAMES:
        return "names"
    if getattr(expectation, "row_condition", None):
        return "window"
    if kind == "expect_column_values_to_be_unique":
        return "unique"
    return "row" if kind in _ON_SINGLE_ROWS else "window"


def _text_form(expectation: Any, scope: Scope, was_numeric: bool) -> TextForm:
    """CSV has no types. What an expectation compares a column with tells how it is meant."""
    kind = expectation.expectation_type
    members = list(getattr(expectation, "value_set", None) or ())
    members += [member for pair in getattr(expectation, "value_pairs_set", None) or () for member in pair]
    are_texts = {isinstance(member, str) for member in members if member is not None}
    if kind in _ON_SINGLE_TEXTS or are_texts == {True}:
        return "text"
    if kind in _ON_MAGNITUDES or are_texts == {False}:
        return "value"
    if scope == "window":
        return "inferred"
    # It sees a window in parts, and the type that is inferred from one part may not be that of another.
    if are_texts:
        return "value"
    return "value" if was_numeric else "text"
