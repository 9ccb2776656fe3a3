from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest

from drift_lib.errors import UserError
from drift_lib.sources import Clock, open_source
from tests.sources.reading import cells, span


@pytest.mark.parametrize(
    ("column", "kind", "expected"),
    [
        (pd.Series([2**60 + 1, None], dtype="Int64"), "number", [str(2**60 + 1), None]),
        (pd.Series([True, None], dtype="boolean"), "boolean", ["true", None]),
        (pd.Series([0.5, np.nan], dtype="float16"), "number", ["0.5", None]),
        (pd.Series([Decimal("1.5"), None]), "number", ["1.5", None]),
        (pd.Series([Decimal(2**60 + 1), 1]), "number", [str(2**60 + 1), "1"]),
        (pd.Series([2**70, 1]), "text", [str(2**70), "1"]),
        (pd.Series(pd.Categorical(["a", None], ["unused", "a"])), "text", ["a", None]),
        (pd.Series([1.5, "n/a", pd.NA]), "number", ["1.5", "n/a", None]),
        (pd.cut(pd.Series([1, 3]), [0, 2, 4]), "text", ["(0, 2]", "(2, 4]"]),
        (pd.Series([UUID(int=1)]), "text", [str(UUID(int=1))]),
        (pd.Series([date(2025, 1, 1)]), "time", ["2025-01-01"]),
        (pd.Series([[1], [2]]), "other", ["[1]", "[2]"]),
    ],
)
def test_pandas_types_are_read_as_their_plain_types(column, kind, expected):
    source = open_source(pd.DataFrame({0: column}))
    assert (source.columns(), cells(source, "0")) == ({"0": kind}, expected)


def test_a_few_words_among_numbers_are_no_change_of_type():
    batches = [next(open_source(pd.DataFrame({"x": x})).batches(["x"])) for x in ([1, 2, "n/a"], ["1", "2", "n/a"])]
    assert [(batch.typed, batch.data["x"].to_pylist()) for batch in batches] == [
        (False, ["1", "2", "n/a"]),
        (True, ["1", "2", "n/a"]),
    ]


def test_polars_categories_and_lazy_frames():
    frame = pl.DataFrame({"x": ["a", None, "b"]}, schema={"x": pl.Categorical})
    assert cells(open_source(frame.lazy()), "x") == ["a", None, "b"]


def test_a_named_index_is_a_column():
    frame = pd.DataFrame({"x": [1, 2]}, pd.date_range("2025-01-01", periods=2, name="ts"))
    assert cells(open_source(frame, Clock("ts")), "x", span("2025-01-02", "2025-01-03")) == ["2"]


def test_refusals():
    with pytest.raises(UserError, match="2 columns named '1'"):
        open_source(pd.DataFrame([[1, 2]], columns=[1, "1"])).columns()
    with pytest.raises(UserError, match="not a table"):
        open_source([1, 2])
