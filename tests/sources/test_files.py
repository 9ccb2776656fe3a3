import subprocess
import sys
from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from drift_lib.config import SourceConfig
from drift_lib.errors import UserError
from drift_lib.sources import Clock, listing, open_source
from drift_lib.sources.parquet import ParquetPart
from tests.sources.reading import cells, saved, second, span, times

CLOCK = Clock("ts")
DAYS = [datetime(2025, 1, 1) + timedelta(day) for day in range(30)]
TENTH, ELEVENTH = span("2025-01-10", "2025-01-11"), span("2025-01-11", "2025-01-12")


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=1)
    return path


@pytest.mark.parametrize(
    ("stamps", "groups"),
    [
        *((pa.array(DAYS, pa.timestamp(unit)), 1) for unit in ("s", "ms", "us", "ns")),
        (pa.array(DAYS, pa.timestamp("us", "Asia/Tokyo")), 1),
        (pa.array([day.date() for day in DAYS]), 1),
        (pa.array([second(day.isoformat()) * 1000 for day in DAYS]), 1),
        (pa.array([day.isoformat() for day in DAYS]), 5),
        (pa.array([day.strftime("%d/%m/%Y") for day in DAYS]), 30),
    ],
)
def test_row_groups_are_pruned(tmp_path, stamps, groups):
    path = write(tmp_path / "a.parquet", ts=stamps, day=range(1, 31))
    assert cells(open_source(path, CLOCK), "day", TENTH) == ["10"]
    part = ParquetPart(listing.list_files(str(path), None)[0], CLOCK)
    assert sum(chunk.num_rows for _, chunk in part.read(["day"], TENTH)) == groups


@pytest.mark.parametrize("folders", ["dt=%Y-%m-%d", "date=%Y%m%d", "year=%Y/month=%m/day=%d"])
@pytest.mark.parametrize("hours", [-12, 14])
def test_partitions_are_pruned_whatever_zone_cut_them(tmp_path, folders, hours):
    for hour in range(0, 96, 2):
        moment = datetime(2025, 1, 9) + timedelta(hours=hour)
        write(tmp_path / (moment + timedelta(hours=hours)).strftime(folders) / f"{hour}.parquet", ts=[moment])
    write(tmp_path / date(2025, 1, 20).strftime(folders) / "a.parquet", ts=[DAYS[0]]).write_text("never opened")
    assert len(times(open_source(SourceConfig(path=str(tmp_path), prune=True), CLOCK), TENTH)) == 12


def test_another_date_in_the_folders_prunes_nothing(tmp_path):
    write(tmp_path / "signup_date=2020-01-01" / "a.parquet", ts=[DAYS[9]])
    assert cells(open_source(tmp_path, CLOCK), "signup_date", TENTH) == ["2020-01-01"]


def test_folders_dated_by_the_day_of_loading(tmp_path):
    write(tmp_path / "dt=2025-01-20" / "a.parquet", ts=[DAYS[9]])
    assert len(times(open_source(SourceConfig(path=str(tmp_path), prune=False), CLOCK), TENTH)) == 1


def test_a_partition_can_be_the_timestamp(tmp_path):
    for day in ("2025-01-09", "2025-01-10"):
        write(tmp_path / f"ts={day}" / "a.parquet", x=[day, day])
    assert len(times(open_source(tmp_path, CLOCK), TENTH)) == 2


def test_files_keep_their_own_columns_and_types(tmp_path):
    write(tmp_path / "a.parquet", x=[1], y=[None])
    write(tmp_path / "b.parquet", X=["one"], y=[1.5], z=[True])
    (tmp_path / "README.txt").write_text("Not data")
    source = open_source(tmp_path)
    assert source.columns() == {"x": "number", "y": "number", "z": "boolean"}
    first, second = source.batches(["x", "z"])
    assert (first.data.to_pydict(), first.names) == ({"x": [1]}, ("x", "y"))
    assert (second.data.to_pydict(), second.names) == ({"x": ["one"], "z": [True]}, ("x", "y", "z"))


def test_dotted_names_beside_a_struct(tmp_path):
    source = open_source(write(tmp_path / "a.parquet", **{"a": [{"b": "inner"}], "a.b": ["flat"], "c": [[1]]}))
    assert source.columns() == {"a.b": "text", "c": "other"}
    assert cells(source, "a.b") == ["flat"]


def test_one_huge_row_group_comes_in_bounded_batches(tmp_path):
    ids = pa.array(range(600_000)).cast(pa.string())
    pq.write_table(pa.table({"id": ids, "kind": ["a", "b"] * 300_000}), tmp_path / "a.parquet")
    batches = list(open_source(tmp_path).batches(["id", "kind"]))
    assert max(batch.data.nbytes for batch in batches) < 2_500_000
    assert all(pa.types.is_dictionary(batch.data.column("kind").type) for batch in batches)


@pytest.mark.parametrize(("pattern", "found"), [("*/a.csv", "1"), ("**/a.csv", "312"), ("y*", "2"), ("?.csv", "3")])
def test_globs_in_a_folder_with_brackets(tmp_path, pattern, found):
    for name, value in {"x/a.csv": 1, "y/z/a.csv": 2, "a.csv": 3, "x/_temporary/a.csv": 4}.items():
        path = tmp_path / "runs [old]" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"v\n{value}\n")
    assert "".join(cells(open_source(tmp_path / "runs [old]" / pattern), "v")) == found


def test_an_object_store(monkeypatch):
    store = fs._MockFileSystem()
    for day in (9, 10):
        store.create_dir(f"bucket/scored/dt=2025-01-{day:02}")
        pq.write_table(pa.table({"ts": [DAYS[day - 1]]}), f"bucket/scored/dt=2025-01-{day:02}/a.pq", filesystem=store)
    monkeypatch.setattr(listing, "locate", lambda address: (store, address.removeprefix("mock://")))
    for address in ("mock://bucket/scored", "mock://bucket/scored/*/*.pq"):
        assert cells(open_source(address, CLOCK), "dt", TENTH) == ["2025-01-10"]


@pytest.mark.parametrize("options", [{}, {"updated_at": "changed"}])
def test_only_a_rewritten_window_gets_a_new_stamp(tmp_path, options):
    for day in (9, 10):
        write(tmp_path / f"{day}.parquet", ts=[DAYS[day]], changed=[DAYS[12]], x=[1])
    source = open_source(SourceConfig(path=str(tmp_path), **options), CLOCK)
    before = source.stamps([TENTH, ELEVENTH])
    write(tmp_path / "10.parquet", ts=[DAYS[10]], changed=[DAYS[13]], x=["corrected"])
    assert [old == new for old, new in zip(before, source.stamps([TENTH, ELEVENTH]), strict=True)] == [True, False]


def test_json_lines_may_change_type_and_keep_their_offsets(tmp_path):
    lines = (
        '\ufeff{"ts": "2025-01-10T00:30:00+01:00", "x": 1}\r\n\n{"ts": "2025-01-10", "x": "n/a", "y": [1]}\n{"x": 2}'
    )
    source = saved(tmp_path, lines, "a.jsonl", CLOCK)
    assert source.columns() == {"ts": "text", "x": "number", "y": "other"}
    assert cells(source, "x", TENTH) == ["n/a", "2"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.parquet", b"PAR1 and no more", r"a\.parquet is cut short"),
        ("a.parquet", b"", r"a\.parquet is cut short"),
        ("a.csv", b"", r"a\.csv is empty"),
        ("a.csv.xz", b"x,y", r"a\.csv\.xz is cut short"),
        ("a.jsonl", b'{"x": 1}\n{"x": ', r"a\.jsonl, line 2"),
        ("a.xlsx", b"PK", r"a\.xlsx is cut short"),
        ("a.feather", b"ARROW1", r"a\.feather is cut short"),
        ("a.orc", b"ORC", r"a\.orc is cut short"),
        ("a.json", b'[{"x": 1},', r"a\.json is cut short"),
        ("a.avro", b"Obj", "`format`"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        saved(tmp_path, content, name).columns()


@pytest.mark.parametrize("path", ["absent.csv", "*.parquet", "absent/*", "."])
def test_a_path_that_matches_nothing(tmp_path, path):
    with pytest.raises(UserError, match="no data file"):
        open_source(tmp_path / path)


def test_parquet_and_csv_import_no_heavy_library(tmp_path):
    write(tmp_path / "kind=a" / "a.parquet", ts=DAYS, text=list(map(str, DAYS)))
    (tmp_path / "b.csv").write_text("ts;text\n13/01/2025;1,5\n10/01/2025 12:00;2\n")
    script = f"""
import sys
from drift_lib.sources import Clock, open_source
from drift_lib.model import Span
source = open_source({str(tmp_path)!r}, Clock("ts", "Europe/Berlin"))
assert len(list(source.batches(list(source.columns()), {TENTH!r}))) == 2
print(*{{"pandas", "pyarrow.dataset", "duckdb", "sqlalchemy"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
