"""Running Great Expectations. Its results hold raw values, so only counts leave this module."""

import logging
import os
import sys
import warnings
from functools import cache
from typing import Any

import numpy as np

_LOGGER = "great_expectations"
_SELF_LEVELLED_LOGGER = "great_expectations.data_context.types.base"  # It sets its own level to INFO when imported.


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


def validate(frame: Any, expectation: Any, result_format: dict[str, Any]) -> Any:
    """The result of an expectation on a pandas frame."""
    batch = _batches().get_batch({"dataframe": frame})
    # A suite refuses an expectation that has an id, as one that belongs to another suite does.
    suite = library().ExpectationSuite("checks", expectations=[expectation.copy(update={"id": None})])
    with warnings.catch_warnings(action="ignore"):
        return batch.validate(suite, result_format=result_format).results[0]


def raised(result: Any) -> bool:
    """Whether the expectation could not be evaluated. GX reports that for the whole, or for each of its metrics."""
    info = result.exception_info or {}
    return bool(info.get("raised_exception")) or any(
        isinstance(part, dict) and part.get("raised_exception") for part in info.values()
    )


def unexpected_rows(frame: Any, expectation: Any) -> np.ndarray:
    """The indices of the rows that break an expectation on single rows."""
    result = validate(frame, expectation, {"result_format": "COMPLETE", "partial_unexpected_count": 0})
    return np.array(result.result["unexpected_index_list"], np.intp)
