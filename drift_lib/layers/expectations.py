"""Running Great Expectations. Its results hold raw values, so only counts leave this module."""

import os
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np


@cache
def library() -> Any:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"  # it would otherwise report usage over the network
    # It imports PySpark if that is there, which takes a main module with no file for a doctest, and exits.
    main = vars(sys.modules["__main__"])
    main.setdefault("__file__", "")
    with warnings.catch_warnings(action="ignore"):
        import great_expectations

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


def validate(frame: Any, expectations: Sequence[Any], result_format: Any = "BASIC") -> list[Any]:
    """The result of each expectation on a pandas frame, in their order."""
    batch = _batches().get_batch({"dataframe": frame})
    marked = [each.copy(update={"meta": {"place": place}, "id": None}) for place, each in enumerate(expectations)]
    with warnings.catch_warnings(action="ignore"):
        results = batch.validate(library().ExpectationSuite("checks", expectations=marked), result_format=result_format)
    return sorted(results.results, key=lambda result: result.expectation_config.meta["place"])


def raised(result: Any) -> bool:
    """Whether the expectation could not be evaluated. GX reports that for the whole, or for each of its metrics."""
    info = result.exception_info or {}
    return bool(info.get("raised_exception")) or any(
        isinstance(part, dict) and part.get("raised_exception") for part in info.values()
    )


def unexpected_rows(frame: Any, expectation: Any) -> np.ndarray:
    """The places of the rows that break an expectation on single rows."""
    (result,) = validate(frame, [expectation], {"result_format": "COMPLETE", "partial_unexpected_count": 0})
    return np.array(result.result["unexpected_index_list"], np.intp)
