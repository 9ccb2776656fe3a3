import pickle
import sys
from pathlib import Path

import pandas as pd
import pytest

from drift_lib import UserError
from drift_lib.config.loading import parse
from drift_lib.engine import SurveyPlan
from drift_lib.engines import engine_for
from drift_lib.model import Span
from drift_lib.profile.rows import VersionFilter
from drift_lib.references.origins import rows_by_window
from drift_lib.spark import tasks
from drift_lib.spark.session import session
from tests.worlds import LABELS, MODEL, settings

ZONE = "America/New_York"
TIMES = pd.Series(pd.date_range("2025-10-30", "2025-11-06", freq="10min", tz=ZONE, unit="us"))
NAIVE = TIMES.dt.tz_localize(None)


def engine(source, kind="spark", **more):
    config = parse(settings(source=source, engine=kind, window="hour", timezone=ZONE) | more, Path.cwd())
    return engine_for(config, config.source)


def hours(reading):
    calendar = reading.config.calendar
    return [Span(start, calendar.end(start)) for start in calendar.windows(calendar.span("2025-11-02"))]


def passed_on(reading):
    """How many rows Spark hands to Python for the day."""
    spans = hours(reading)
    return reading.source.rows(list, [], Span(spans[0].start, spans[-1].end))[0].count()


@pytest.mark.parametrize(
    ("times", "most"),
    [(NAIVE, 151), (NAIVE.dt.date, 151), (TIMES.astype(str), 600), (TIMES.astype("int64") // 1000, 151)],
    ids=["naive", "dates", "text", "milliseconds"],
)
def test_timestamps_fall_in_the_same_windows_and_are_filtered_by_spark(spark, tmp_path, times, most):
    pd.DataFrame({"TS": times.mask(times.index == 0), "a.b`": 1}).to_parquet(tmp_path / "rows.parquet")
    local, remote = (engine({"path": str(tmp_path / "rows.parquet")}, kind) for kind in ("local", "spark"))
    found = rows_by_window(remote, hours(remote))
    assert found == rows_by_window(local, hours(local)) and sum(found.values()) == 150
    assert remote.columns() == local.columns() and passed_on(remote) <= most


def test_the_filter_reaches_the_scan_and_dated_folders_are_passed_over_only_on_a_promise(spark, tmp_path, capsys):
    rows = pd.DataFrame({"ts": TIMES, "dt": NAIVE.dt.date.astype(str), "zip": "01234", "id": TIMES.index})
    rows.loc[0, "ts"] = TIMES[500]  # a late row, in the folder of another date
    rows.to_parquet(tmp_path / "rows", partition_cols=["dt", "zip"])
    spark.catalog.createTable("dated", str(tmp_path / "rows"), "parquet")
    spark.catalog.recoverPartitions("dated")
    reading = engine({"path": str(tmp_path / "rows")})
    assert passed_on(reading) == passed_on(engine({"table": "dated"})) == 151
    for source in ({"path": str(tmp_path / "rows")}, {"table": "dated"}):
        assert passed_on(engine(source | {"prune": True})) == 150
    spark.sql("DROP TABLE dated")
    assert reading.survey(SurveyPlan(["zip"], [], [], None, VersionFilter()))["zip"].words == {"01234": len(rows)}
    reading.source.rows(list, [], hours(reading)[0])[0].explain("formatted")
    plan = capsys.readouterr().out
    assert "GreaterThanOrEqual(ts," in plan and "ReadSchema: struct<ts:timestamp>" in plan


def test_samples_true_counts_and_stamps_of_a_csv_file(spark, tmp_path):
    rows = pd.DataFrame({"ts": NAIVE, "id": TIMES.index, "changed": NAIVE, "note": 'two\n"lines"'})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    source = {"path": str(tmp_path / "rows.csv"), "sample": 0.5, "updated_at": "changed"}
    local, remote = engine(source, "local"), engine(source)
    spans = hours(local)
    assert (rows_by_window(remote, spans), remote.stamps(spans)) == (rows_by_window(local, spans), local.stamps(spans))
    assert 50 < passed_on(engine(source | {"sample": 0.25}, id=[])) < 200


def test_csv_cells_are_read_as_on_one_machine(spark, tmp_path):
    (tmp_path / "rows.csv").write_text("ts;amount;city\n2025-11-02;1.234,5;Málaga\n", "latin-1")
    reading = engine({"path": str(tmp_path / "rows.csv"), "delimiter": ";"})
    assert reading.survey(SurveyPlan(["amount"], ["amount"], [], None, VersionFilter()))["amount"].words == {
        "1234.5": 1
    }
    with pytest.raises(UserError, match="`encoding`"):
        reading.survey(SurveyPlan(["city"], [], [], None, VersionFilter()))


def test_a_data_frame_of_many_partitions_gives_each_summary_once(spark):
    frame = spark.range(0, 600, 1, 8).selectExpr("id", "timestamp_seconds(1762056000 + id % 3) AS ts")
    config = engine({"path": "."}, "local").config
    assert engine_for(config, frame).snapshots(Span(0, 2**31)) == [1762056000, 1762056001, 1762056002]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"table": "no_such"}, "catalog has no table `no_such`"),
        ({"query": "select nonsense from range(1)"}, "The query cannot be read by Spark: .*nonsense"),
        ({"query": "create table made (a int) using parquet"}, "The query cannot be read by Spark"),
        ({"path": "absent"}, "does not exist"),
        ({"path": "delta"}, "Delta format"),
        ({"path": "delta/dt=1/*.parquet"}, "Delta format"),
        ({"path": "lake"}, "Hudi format"),
        ({"path": "columns.json"}, "in one JSON object"),
        ({"path": "a.xlsx"}, "does not read xlsx"),
        ({"path": "mixed"}, "files of one format"),
        ({"path": "broken.parquet"}, "cannot read .*broken.parquet"),
        ({"path": "nanos.parquet"}, "Write them in microseconds"),
        ({"url": "sqlite://", "table": "t"}, "Remove `url`"),
    ],
)
def test_refusals(spark, tmp_path, monkeypatch, source, message):
    monkeypatch.chdir(tmp_path)
    tables = ("delta/_delta_log/0.json", "delta/dt=1/0.parquet", "lake/t/.hoodie/hoodie.properties", "lake/t/0.parquet")
    for name in (*tables, "a.xlsx", "mixed/a.csv", "mixed/b.parquet", "broken.parquet"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("nothing of use")
    pd.DataFrame({"ts": [1, 2]}).to_json("columns.json")
    NAIVE.astype("datetime64[ns]").to_frame("ts").to_parquet("nanos.parquet")
    with pytest.raises(UserError, match=message):
        engine(source).columns()


def test_without_pyspark_or_java(spark, monkeypatch, tmp_path):
    monkeypatch.setattr("pyspark.sql.SparkSession.getActiveSession", lambda: None)
    monkeypatch.delenv("SPARK_CONNECT_MODE_ENABLED", raising=False)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(UserError, match="needs Java"):
        session()
    monkeypatch.setitem(sys.modules, "pyspark.sql", None)
    with pytest.raises(UserError, match=r"drift-playbook\[spark\]"):
        session()


def test_a_table_with_no_database_needs_spark():
    with pytest.raises(UserError, match="or `engine: spark`"):
        engine({"table": "payments"}, "local").columns()


def test_no_secret_is_sent_to_the_executors(spark):
    labels = LABELS | {"source": {"url": "postgresql://me:hunter2@db/labels", "table": "labels"}}
    more = {"model": MODEL, "labels": labels, "heartbeat": "https://hunter2", "notify": [{"url": "json://hunter2"}]}
    config = engine({"table": "payments"}, **more).config
    shipped = tasks.ship(lambda: config)
    assert b"hunter2" not in shipped and pickle.loads(shipped)().model == config.model
