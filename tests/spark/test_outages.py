"""Spark gives the same errors for a mistake and for an outage, and only their codes and causes differ."""

import pandas as pd
import pytest

from drift_lib.errors import DriftError, UserError
from drift_lib.spark.session import explained, session


def explanation(action):
    with pytest.raises(DriftError) as caught, explained("The source"):
        action()
    return caught.value


def test_a_file_that_goes_after_the_listing_is_an_outage(spark, tmp_path):
    (tmp_path / "a.csv").write_text("1\n")
    frame = spark.read.schema("x int").csv(str(tmp_path))
    (tmp_path / "a.csv").unlink()
    error = explanation(frame.collect)
    assert not isinstance(error, UserError)
    assert "a.csv now (java.io.FileNotFoundException)" in str(error)


@pytest.mark.parametrize(("kind", "content"), [("csv", "1,2\nhunter2,2,3\n"), ("json", '{"x": 1}\n{"x": "hunter2')])
def test_a_malformed_row_is_a_mistake(spark, tmp_path, kind, content):
    (tmp_path / "rows").write_text(content)
    frame = spark.read.schema("x string, y string").load(str(tmp_path), kind, mode="FAILFAST")
    error = explanation(frame.collect)
    assert isinstance(error, UserError)
    assert "hunter2" not in str(error)


def test_files_from_which_no_columns_can_be_inferred_are_a_mistake(spark, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"x": ')
    pd.DataFrame({"x": [1.5]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"x": ["text"]}).to_parquet(tmp_path / "b.parquet")
    assert isinstance(explanation(lambda: spark.read.json(str(tmp_path / "a.jsonl"), mode="FAILFAST")), UserError)
    error = explanation(lambda: spark.read.parquet(str(tmp_path / "*.parquet"), mergeSchema=True))
    assert isinstance(error, UserError) and "different types" in str(error)


def test_an_analysis_error_with_no_sqlstate_is_an_outage(spark):
    from pyspark.errors import AnalysisException

    def ask_metastore():
        raise AnalysisException("org.apache.hadoop.hive.ql.metadata.HiveException: Unable to instantiate a client")

    assert not isinstance(explanation(ask_metastore), UserError)


def test_a_java_process_that_has_gone_is_an_outage(spark):
    def call_java():
        raise ConnectionRefusedError

    assert not isinstance(explanation(call_java), UserError)


def test_a_session_that_does_not_start_is_an_outage(spark, monkeypatch):
    def start(_):
        raise RuntimeError("sc://cluster/;token=hunter2 does not answer")

    monkeypatch.setattr("pyspark.sql.SparkSession.getActiveSession", lambda: None)
    monkeypatch.setattr(type(type(spark).builder), "getOrCreate", start)
    error = explanation(session)
    assert not isinstance(error, UserError)
    assert "hunter2" not in str(error)
