"""Every row of a folder is read once, or the folder is refused."""

from datetime import datetime, timedelta

import pandas as pd
import pytest
from pyarrow import fs

from drift_lib import Monitor
from drift_lib.config import SourceConfig
from drift_lib.errors import UserError
from drift_lib.sources import Clock, listing, open_source
from drift_lib.sources.parquet import ParquetPart
from drift_lib.windows import Calendar
from tests.sources.reading import cells, times

CLOCK = Clock("ts")
WRITERS = {
    "a.parquet": lambda rows, path: rows.to_parquet(path),
    "int96.parquet": lambda rows, path: rows.to_parquet(path, use_deprecated_int96_timestamps=True),
    "a.csv": lambda rows, path: rows.to_csv(path, index=False),
}


def noon(day):
    return datetime(2025, 1, 1, 12) + timedelta(day)


def window(day):
    return Calendar().span(noon(day).date())


def load(folder, day, row_days, name="a.parquet"):
    """Write rows of some days into the folder of the day on which they were loaded."""
    path = folder / f"dt={noon(day).date()}" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    WRITERS[name](pd.DataFrame({"ts": list(map(noon, row_days)), "x": 1.5}), path)
    return path


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


@pytest.mark.parametrize("name", WRITERS)
def test_a_late_row_is_read_and_changes_only_its_windows_stamp(tmp_path, name):
    for day in range(6):
        load(tmp_path, day, [day], name)
    source = open_source(tmp_path, CLOCK)
    windows = list(map(window, range(6)))
    before = source.stamps(windows)
    load(tmp_path, 20, [2], name)
    after = source.stamps(windows)
    assert [len(times(source, each)) for each in windows] == [1, 1, 2, 1, 1, 1]
    assert [day for day in range(6) if before[day] != after[day]] == [2]
    assert after == [source.stamps([each])[0] for each in windows]
    assert len(times(open_source(SourceConfig(path=str(tmp_path), prune=True), CLOCK), windows[2])) == 1


def test_a_run_counts_the_rows_that_a_backfill_counts(tmp_path):
    for day in range(16):
        load(tmp_path / "rows", day, [day] * 35 + [day - 4] * 5)
    keys = {"name": "m", "source": {"path": str(tmp_path / "rows")}, "timestamp": "ts", "layers": ["schema"]}
    watching = Monitor(keys | {"reference": {"from": "2025-01-01", "to": "2025-01-08"}})
    watching.run("2025-01-09")
    watching.backfill("2025-01-10", "2025-01-12")
    assert watching.view("window_status").row_count.tolist() == [40] * 4


def test_statistics_spare_the_rows_of_other_dates(tmp_path, monkeypatch):
    paths = [load(tmp_path, day, [day]) for day in (0, 5, 10)]
    read = ParquetPart.read
    opened = []
    monkeypatch.setattr(ParquetPart, "read", lambda part, *rest: opened.append(part.label) or read(part, *rest))
    assert len(times(open_source(tmp_path, CLOCK), window(5))) == 1
    assert opened == [paths[1].as_posix()]


@pytest.mark.parametrize(("days_late", "stopped"), [(0, [7, 8, 9]), (4, [4, 5, 6, 7, 8, 9])])
def test_a_damaged_file_stops_the_windows_that_it_may_have_rows_of(tmp_path, caplog, days_late, stopped):
    for day in range(12):
        load(tmp_path, day, [day, day - days_late])
    load(tmp_path, 8, [8]).write_text("damaged")
    source = open_source(tmp_path, CLOCK)
    for day in range(12):
        if day in stopped:
            with pytest.raises(UserError, match="cut short"):
                times(source, window(day))
        else:
            assert times(source, window(day))
    assert len(caplog.records) == 1 and "dt=2025-01-09" in caplog.text


def test_late_rows_and_a_tables_partition_in_a_store(tmp_path, monkeypatch):
    for day in (0, 5, 10):
        load(tmp_path / "rows", day, [0, day])
    store = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    monkeypatch.setattr(listing, "locate", lambda address: (store, address))
    assert len(times(open_source("rows", CLOCK), window(0))) == 4
    make(tmp_path, {"rows/_delta_log/0.json": "{}"})
    with pytest.raises(UserError, match="Delta"):
        open_source("rows/dt=2025-01-01/*.parquet")


@pytest.mark.parametrize(
    ("name", "content", "found"),
    [
        ("part-2.json", '{"x": 2, "y": 0}', "12"),
        ("rest.json", '[{"x": 2, "y": 0}, {"x": 3}]', "123"),
        ("rest.txt", "x,y\n2,0\n3,0\n", "123"),
        ("schema.json", '{"x": "int", "y": "int"}', "1"),
        ("part-1.json", '{"rows": 1}', "1"),
        ("notes.txt", "Made on Monday\nby the nightly job\nof the team\n", "1"),
        ("part-2.log", "done", "1"),
    ],
)
def test_a_file_with_another_extension_is_read_or_told_of(tmp_path, caplog, name, content, found):
    make(tmp_path, {"part-1.csv": "x,y\n1,0\n", "README.md": "About", name: content})
    assert "".join(cells(open_source(tmp_path), "x")) == found
    assert (name in caplog.text) == (found == "1") and "README" not in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("part-2.json", '{"x": 2', "cut short"),
        ("part-2.avro", "Obj", "named as a part"),
        ("part-1.json", '[{"x": 1, "y": 0}, {"x": 2, "y": 0}]', "may be a copy of part-1.csv"),
    ],
)
def test_a_part_that_cannot_be_read_or_may_be_a_copy_is_refused(tmp_path, name, content, message):
    make(tmp_path, {"part-1.csv": "x,y\n1,0\n", name: content})
    with pytest.raises(UserError, match=message):
        open_source(tmp_path).columns()


@pytest.mark.parametrize(
    ("table_format", "mark"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Hudi", "data/dt=1/.hoodie_partition_metadata"),
    ],
)
def test_a_table_is_never_read_as_its_files(tmp_path, table_format, mark):
    make(tmp_path, {f"t/{mark}": "", "t/data/dt=1/a.csv": "x\n1\n", "plain/a.csv": "x\n2\n"})
    own_folder = ["t"] if table_format == "Hudi" else []  # the others are read by that
    for path in (
        ".",
        *own_folder,
        "t/data",
        "t/data/dt=1",
        "t/**/*.csv",
        "t/data/dt=*/*.csv",
        "t/data/dt=1/*.csv",
        "**/a.csv",
    ):
        with pytest.raises(UserError, match=table_format):
            open_source(tmp_path / path)
    assert cells(open_source(tmp_path / "*" / "a.csv"), "x") == ["2"]
