"""Running Great Expectations. Its results hold raw values, so only counts leave this module."""

import logging
import os
import sys
import warnings
from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import cache
from typing import Any

import numpy as np

from drift_lib.errors import UserError

_LOGGER = "great_expectations"
_SELF_LEVELLED_LOGGER = "great_expectations.data_context.types.base"  # It sets its own level to INFO when imported.
_BOUNDS = ("min_value", "max_value")
_COUNTS_ONLY = {"result_format": "BASIC", "partial_unexpected_count": 0}
_WITH_INDICES = {"result_format": "COMPLETE", "partial_unexpected_count": 0}
# A few values of each type. An expectation that GX can evaluate on none of them is itself at fault.
_EXAMPLES: tuple[list[Any], ...] = ([1, 2, 4], ["1", "2", "4"], [datetime(2000, 1, day) for day in (1, 2, 4)])


class Unevaluated(Exception):
    """GX could not evaluate an expectation. Its own message is dropped, since it may quote values."""


@cache
def library() -> Any:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"  # it would otherwise report usage over the network
    # At INFO, which Airflow's tasks log, importing it writes over 200 lines. A level that the user has set is kept.
    logger = logging.getLogger(_LOGGER)
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.WARNING)
    # It imports PySpark if that is there, which takes a main module with no file for a doctest, and exits.
    main = vars(sys.modules["__main__"])
    main.setdefault("__file__", "")
    with warnings.catch_warnings(action="ignore"):
        import great_expectations

    logging.getLogger(_SELF_LEVELLED_LOGGER).setLevel(logging.NOTSET)
    if not main["__file__"]:
        del main["__file__"]
    return great_expectations


@cache
def _batches() -> Any:
    context = library().get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    return (
        context.data_sources.add_pandas("rows").add_dataframe_asset("rows").add_batch_definition_whole_dataframe("all")
    )


def is_met(frame: Any, expectation: Any) -> bool:
    """GX's verdict on a pandas frame."""
    return bool(_result(frame, expectation, _COUNTS_ONLY).success)


def unexpected_rows(frame: Any, expectation: Any) -> np.ndarray:
    """The positions of the rows that break an expectation on single rows."""
    result = _result(frame.reset_index(drop=True), expectation, _WITH_INDICES)
    return np.array(result.result["unexpected_index_list"], np.intp)


def unexpected_by_group(frame: Any, expectation: Any, groups: np.ndarray, group_count: int) -> np.ndarray:
    """How many rows of each group break an expectation on single rows. `groups` has the group of each row."""
    counts = np.zeros(group_count, np.int64)
    unexpected = _result(frame, expectation, _COUNTS_ONLY).result["unexpected_count"]
    if groups.min() == groups.max():
        counts[groups[0]] = unexpected
    elif unexpected:  # asking which rows they are is slow, so it is done only when it must be
        counts += np.bincount(groups[unexpected_rows(frame, expectation)], minlength=group_count)
    return counts


def refuse_if_never_runs(expectation: Any, columns: Sequence[str]) -> None:
    """Tell a mistake in an expectation, such as a malformed regex, from rows that it does not suit."""
    import pandas as pd

    # A condition compares other columns, whose types the examples cannot guess.
    unconditional = expectation.copy(update={"row_condition": None})
    for examples in _EXAMPLES:
        try:
            is_met(pd.DataFrame(dict.fromkeys(columns, examples)), unconditional)
        except Unevaluated:
            continue
        return
    where = f" on {', '.join(map(repr, columns))}" if columns else ""
    raise UserError(
        f"Great Expectations could not evaluate {expectation.expectation_type}{where}, whatever the values."
        " Mend its settings in the suite, or remove it."
    )


def _result(frame: Any, expectation: Any, result_format: dict[str, Any]) -> Any:
    try:
        return _validate(frame, expectation, result_format)
    except Unevaluated:
        # GX compares a time only with a bound of the very same type, and a suite's JSON cannot say which that is.
        return _validate(*_in_utc(frame, expectation), result_format)


def _validate(frame: Any, expectation: Any, result_format: dict[str, Any]) -> Any:
    batch = _batches().get_batch({"dataframe": frame})
    # A suite refuses an expectation that has an id, as one that belongs to another suite does.
    own_settings = {"id": None, "batch_id": None, "catch_exceptions": True, "result_format": result_format}
    suite = library().ExpectationSuite("checks", expectations=[expectation.copy(update=own_settings)])
    try:
        with warnings.catch_warnings(action="ignore"):
            result = batch.validate(suite, result_format=result_format).results[0]
    except MemoryError:
        raise
    except Exception:  # GX catches only some of what its expectations raise
        raise Unevaluated from None
    if _raised(result):
        raise Unevaluated
    return result


def _raised(result: Any) -> bool:
    """GX reports an exception for the whole expectation, or for each of its metrics."""
    info = result.exception_info or {}
    return bool(info.get("raised_exception")) or any(
        isinstance(part, dict) and part.get("raised_exception") for part in info.values()
    )


def _in_utc(frame: Any, expectation: Any) -> tuple[Any, Any]:
    """Make times in UTC of a column and of its bounds, if those are dates or times. UTC is assumed where no zone is."""
    import pandas as pd

    bounds = {key: bound for key in _BOUNDS if isinstance(bound := getattr(expectation, key, None), date)}
    name = getattr(expectation, "column", None)
    if not bounds or name not in frame.columns or pd.api.types.is_numeric_dtype(frame[name]):
        raise Unevaluated
    try:
        times = pd.to_datetime(frame[name], format="ISO8601", utc=True)
    except (ValueError, TypeError):
        raise Unevaluated from None
    for key, bound in bounds.items():
        moment = datetime.fromisoformat(bound.isoformat())
        bounds[key] = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return frame.assign(**{str(name): times}), expectation.copy(update=bounds)
