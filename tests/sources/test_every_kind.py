"""One table, kept in every kind of source, must read the same."""

import gzip
import json
import lzma
import sqlite3
import zipfile
from contextlib import closing
from itertools import pairwise

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

from drift_lib.config import SourceConfig
from drift_lib.errors import UserError
from drift_lib.model import Span
from drift_lib.profile.fitting import Declared, choose_bins
from drift_lib.profile.fold import Fold, fold
from drift_lib.profile.layout import Layout
from drift_lib.profile.survey import survey
from drift_lib.sources import UNDATED, Clock, open_source
from drift_lib.values import numbers, texts
from tests.sources.reading import cells, span, times

ROWS = 1200
ODD = 'Prix "net": 5% d.é'
CLOCK = Clock("ts", "America/New_York")
RANDOM = np.random.default_rng(0)
MOMENTS = pd.date_range("2025-03-07T05:00Z", periods=ROWS, freq="6min")  # five days, of which one has 23 hours
FRAME = pd.DataFrame(
    {
        "id": np.arange(ROWS) + 2**60,
        "ts": MOMENTS.tz_convert(CLOCK.timezone).tz_localize(None).as_unit("us"),
        ODD: np.where(RANDOM.random(ROWS) < 0.1, np.nan, RANDOM.normal(1000, 900, ROWS).round(3)),
        "country": RANDOM.choice(["NA", "None", "01234", "a,b;c"], ROWS),
    }
)
FRAME.loc[7, "ts"] = pd.NaT
EDGES = ["2025-03-08T05:00", "2025-03-09T05:00", "2025-03-10T04:00", "2025-03-11T04:00"]
DAYS = [span(start, end) for start, end in pairwise(EDGES)]
FILES = ["parquet", "csv", "tsv", "csv.gz", "csv.xz", "csv.zip", "jsonl", "jsonl.gz", "european", "glob", "hive", "uri"]
DATABASES = ["sqlite", "duckdb", "postgres", "sqlite query", "duckdb query", "postgres query", "connection"]


def in_files(kind, folder):
    path = folder / f"data.{kind}"
    text = FRAME.to_csv(index=False, sep="\t" if kind == "tsv" else ",")
    if kind.startswith("jsonl"):
        rows = ({key: cell for key, cell in row.items() if pd.notna(cell)} for row in FRAME.to_dict("records"))
        text = "".join(json.dumps(row, default=str) + "\n" for row in rows)
    if kind in ("parquet", "uri"):
        FRAME.to_parquet(path := folder / "data.parquet", row_group_size=100)
    elif kind == "european":
        options = {"sep": ";", "decimal": ",", "date_format": "%d %b %Y %H:%M", "lineterminator": "\r\n"}
        (path := folder / "data.csv").write_text("\ufeffExport\n\n" + FRAME.to_csv(index=False, **options), "utf-8")
    elif kind == "glob":
        FRAME[:500].to_parquet(folder / "part-1.parquet")
        FRAME[500:].iloc[:, ::-1].to_csv(folder / "part-2.csv", index=False)
        FRAME.to_csv(folder / "other.csv")
        path = folder / "part-*"
    elif kind == "hive":
        table = pa.Table.from_pandas(FRAME.assign(dt=MOMENTS.strftime("%Y-%m-%d")))
        pq.write_to_dataset(table, path, partition_cols=["dt", "country"], basename_template="{i}.parquet")
        (path / "_SUCCESS").touch()
    elif kind == "csv.zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("data.csv", text)
    else:
        path.write_bytes({".gz": gzip.compress, ".xz": lzma.compress}.get(path.suffix, bytes)(text.encode()))
    return {"path": path.as_uri() if kind == "uri" else str(path)}


def in_database(kind, folder, request):
    if kind.startswith("duckdb"):
        with duckdb.connect(folder / "data.duckdb") as connection:
            connection.from_df(FRAME).create("scored")
        url = f"duckdb:///{folder}/data.duckdb"
    elif kind.startswith("postgres"):
        url = request.getfixturevalue("postgres_url")
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        FRAME.to_sql("scored", engine, index=False)
    else:
        with closing(sqlite3.connect(folder / "data.db")) as connection:
            FRAME.to_sql("scored", connection, index=False)
        url = f"sqlite:///{folder}/data.db"
    if kind == "connection":
        request.getfixturevalue("monkeypatch").setenv("DRIFT_CONNECTION_LAKE", url)
        return {"connection": "lake", "table": "scored"}
    query = "select * from scored where country not like ':x%' -- all of them\n;"
    return {"url": url, "query": query} if kind.endswith("query") else {"url": url, "table": "scored"}


@pytest.fixture(params=[*FILES, *DATABASES, "pandas", "polars", "arrow"])
def what(request, tmp_path):
    kind = request.param
    if kind in FILES + DATABASES:
        return SourceConfig(**(in_files(kind, tmp_path) if kind in FILES else in_database(kind, tmp_path, request)))
    return {"pandas": pd.DataFrame, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}[kind](FRAME)


def test_a_window_has_its_own_rows_and_the_undated_ones(what):
    source = open_source(what, CLOCK)
    assert set(source.columns()) - {"dt"} == set(FRAME)
    for day in [None, *DAYS]:
        found = []
        for batch in source.batches(["ID", ODD, "country", "absent"], day):
            assert batch.data.schema.names == ["ID", ODD, "country"]
            assert {"ID", "ts"} <= set(batch.names)
            ids, amounts, countries = batch.data.columns
            amounts = np.nan_to_num(numbers(amounts)[0], nan=-1)
            found += zip(texts(ids).to_pylist(), batch.times, amounts, texts(countries).to_pylist(), strict=True)
        micros = np.where(FRAME.ts.isna(), UNDATED, MOMENTS.as_unit("us").asi8)
        rows = zip(FRAME.id.astype(str), micros, FRAME[ODD].fillna(-1), FRAME.country, strict=True)
        expected = [row for row in rows if not day or day.start <= row[1] // 10**6 < day.end]
        assert sorted(row for row in found if not day or row[1] != UNDATED) == expected


def profiles(what):
    source, features = open_source(what, CLOCK), [ODD, "country"]
    bins, _ = choose_bins(survey(source.batches(features), features, ()), Declared())
    plan = Fold({None: Layout(bins)}, DAYS)
    folded = fold(plan, source.batches(plan.columns))
    counts = {key: (profile.rows, profile.fine.tolist()) for key, profile in folded.profiles.items()}
    return [bins[name].labels for name in features], counts, folded.undated


def test_the_profiles_are_the_same(what):
    expected = profiles(FRAME)
    assert [expected[1][day, None][0] for day in range(3)] == [240, 230, 240]
    assert profiles(what) == expected


def test_rows_are_counted_without_columns_and_twice_at_once(what):
    source = open_source(what, CLOCK)
    pairs = list(zip(source.batches([], DAYS[1]), source.batches(["ts"], DAYS[1]), strict=True))
    assert all(bare.data.num_rows == len(bare.times) == dated.data.num_rows for bare, dated in pairs)
    assert sum((bare.times != UNDATED).sum() for bare, _ in pairs) == 230
    assert set(times(source, Span(10**9, 10**9 + 1))) <= {UNDATED}
    assert times(open_source(what)) == [0] * ROWS
    assert source.true_rows(DAYS) is None


def test_a_null_timestamp_is_met_unless_its_partition_is_elsewhere(what):
    found = times(open_source(what, CLOCK), DAYS[2])
    assert found.count(UNDATED) == (0 if "hive" in str(getattr(what, "path", ""))[-4:] else 1)


def test_a_missing_timestamp_column_lists_the_real_ones(what):
    with pytest.raises(UserError, match=r"no timestamp column 'time'; its columns are .*country"):
        times(open_source(what, Clock("time")))


@pytest.mark.parametrize("what", FILES + DATABASES, indirect=True)
@pytest.mark.parametrize("key", [["id"], []])
def test_a_sample_is_stable_and_the_volume_true(what, key):
    source = open_source(what.model_copy(update={"sample": 0.25}), CLOCK, key)
    chosen = cells(source, "id")
    assert 240 < len(chosen) < 360
    in_day = {str(2**60 + row) for row in range(480, 710)}
    assert set(cells(source, "id", DAYS[1])) & in_day == set(chosen) & in_day
    assert source.true_rows([*DAYS, Span(DAYS[0].start, DAYS[1].end), Span(0, 1)]) == [240, 230, 240, 470, 0]
