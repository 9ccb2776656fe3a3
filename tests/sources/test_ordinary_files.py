"""The same rows give the same cells, in whichever ordinary way they were saved."""

import json
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from typer.testing import CliRunner

from drift_lib import compare
from drift_lib.cli import app
from drift_lib.config import SourceConfig
from drift_lib.errors import UserError
from drift_lib.sources import Clock, open_source
from tests.sources.reading import cells, saved, times

ROWS = pd.DataFrame(
    {
        "ts": [datetime(2025, 1, 1, hour) for hour in (0, 6, 12, 18)],
        "city": ["Zürich", "NA", "Málaga", "Zürich"],
        "zip.code": ["01234", "99999", "00001", "01234"],
        "amount": [1.234, None, 30.5, 4.0],
        "age": [31, 45, 27, 60],
    }
)
CSV = ROWS.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)
JSON_LINES = ROWS.to_json(orient="records", lines=True, date_format="iso", force_ascii=False)
CELLS = ROWS.astype(object).where(ROWS.notna(), None).to_numpy().tolist()


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return path


def assert_has_the_rows(path, **options):
    source = open_source(SourceConfig(path=str(path), **options), Clock("ts"))
    expected = open_source(ROWS, Clock("ts"))
    assert list(source.columns()) == list(ROWS)
    assert times(source) == times(expected)
    for name in ROWS.columns[1:]:
        assert cells(source, name) == cells(expected, name)


WRITERS = {
    "a.xlsx": lambda path: workbook(path, Notes=[["About"]], Rows=[list(ROWS), *CELLS], Empty=[]),
    "report.xlsx": lambda path: workbook(path, Rows=[["Report"], [], list(ROWS), *CELLS, ["Total", "", "", 35.734]]),
    "a.feather": lambda path: ROWS.set_axis([9, 7, 8, 1]).to_feather(path, chunksize=3),
    "polars.arrow": lambda path: pl.from_pandas(ROWS).cast({"city": pl.Categorical}).write_ipc(path),
    "a.orc": ROWS.to_orc,
    "records.json": lambda path: ROWS.to_json(path, orient="records", date_format="iso"),
    "indented.json.gz": lambda path: ROWS.to_json(path, orient="records", date_format="iso", indent=2),
    "default.json": lambda path: ROWS.to_json(path, date_format="iso"),
    "indented.json": lambda path: ROWS.to_json(path, date_format="iso", indent=2),
    "cr.jsonl": lambda path: path.write_bytes(JSON_LINES.replace("\n", "\r").encode()),
    "utf16.jsonl": lambda path: path.write_text(JSON_LINES, "utf-16"),
    "little.csv": lambda path: path.write_text("\ufeff" + CSV, "utf-16-le"),
    "big.txt": lambda path: path.write_text("\ufeff" + CSV.replace(",", "\t"), "utf-16-be"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_ordinary_files_open(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_has_the_rows(tmp_path / name)


def test_one_of_several_sheets_must_be_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Notes=[["age", "in years"]], Rows=[list(ROWS), *CELLS])
    assert_has_the_rows(path, sheet="Rows")
    with pytest.raises(UserError, match=r"'Notes', 'Rows'.*`sheet`"):
        open_source(path).columns()
    with pytest.raises(UserError, match="Did you mean 'Rows'"):
        assert_has_the_rows(path, sheet="rows")


@pytest.mark.parametrize(
    "content",
    [
        *(ROWS.to_json(orient=each, date_format="iso") for each in ("index", "split", "table", "values")),
        json.dumps({"count": 2, "results": [{"x": 1}, {"x": 2}]}),
        json.dumps({"x": [1, 2], "y": [3, 4]}),
    ],
    ids=lambda content: content[:12],
)
def test_a_table_in_one_json_value_never_passes_for_one_row(tmp_path, content):
    with pytest.raises(UserError, match="not a list of rows"):
        saved(tmp_path, content, "a.json").columns()


def test_a_single_json_row_is_a_row(tmp_path):
    assert cells(saved(tmp_path, '{"x": 1, "embedding": [1, 2], "user": {"a": 1}}\n', "a.json"), "x") == ["1"]


def test_the_gate_sees_a_change_in_pandas_default_json(tmp_path):
    rows = pd.DataFrame({"amount": range(1, 201)}) / 8
    rows.to_json(tmp_path / "a.json")
    (rows * 100).to_json(tmp_path / "b.json")
    found = compare(tmp_path / "a.json", tmp_path / "b.json", layers=["univariate"])
    assert (found.status, found.current_rows) == ("critical", 200)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("name", "content"), [("a.csv", CSV), ("a.jsonl", JSON_LINES)], ids=["csv", "jsonl"])
def test_an_encoding_spoils_no_file_that_is_unicode(tmp_path, name, content, encoding):
    (tmp_path / name).write_text(content, encoding)
    assert_has_the_rows(tmp_path / name, encoding="cp1252")


def test_each_side_of_a_comparison_may_have_its_own_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(f"{HEADER}\n{BODY * 50}".replace(",", "~"), "utf-8")
    (tmp_path / "b.csv").write_text(BODY * 50, "cp1252")
    options = f"--source encoding=cp1252 --reference-source delimiter=~ --current-source column_names={HEADER}"
    result = CliRunner().invoke(app, f"compare a.csv b.csv --layers univariate {options}")
    assert "ok: 200 rows against 200. 0 of 4" in result.output


@pytest.mark.parametrize(
    "content",
    [
        BODY,
        "39,State-gov,77516\n50,Private,83311\n38,Private,215646\n53,Private,2347\n",
        "red,small,yes\nblue,small,no\nred,large,no\ngreen,large,yes\n",
    ],
)
def test_a_file_with_no_header_asks_for_names(tmp_path, content):
    with pytest.raises(UserError, match="`column_names`"):
        saved(tmp_path, content).columns()


def test_column_names(tmp_path):
    for content in (BODY, CSV):
        (tmp_path / "a.csv").write_text(content, "utf-8")
        assert_has_the_rows(tmp_path / "a.csv", column_names=list(ROWS))
    assert cells(saved(tmp_path, "1,2", column_names="a,b"), "b") == ["2"]
    with pytest.raises(UserError, match="5 cells where `column_names` has 2"):
        cells(saved(tmp_path, BODY, column_names="a,b"), "a")


@pytest.mark.parametrize("header", ["0,1,2", "name,2010,2015,2020", "id,amount,2024"])
def test_numbers_may_be_names(tmp_path, header):
    row = ",".join("7" for _ in header.split(","))
    assert list(saved(tmp_path, f"{header}\n" + f"{row}\n" * 4).columns()) == header.split(",")


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADER}\n,,,EUR,years\n{BODY}",
        f"{HEADER}\nUTC,name,,[€],\n{BODY}",
        f"{CSV}Total,,,35.73,\n",
        f"{CSV}\n,Grand total:,-,35.73,163\n,Average,,11.9,40.75\n,,,,\n",
        f"{CSV},,,35.734,163\n",
        f"{CSV}合計,,,35.734,163\n",
    ],
    ids=range(6),
)
def test_units_and_totals_are_no_rows(tmp_path, content):
    (tmp_path / "a.csv").write_text(content, "utf-8")
    assert_has_the_rows(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "body",
    [
        "Total,5\nShell,7\nEsso,2\nTotal,9\n",
        "a,1\nb,2\nc,3\n,7\n",
        "a,0\nb,1\nc,0\n,1\n",
        "2025-01-01,1\n2025-01-02,2\n2025-01-03,3\n2025-01-04,6\n",
        "Bob,refused\nAl,1\nEd,2\nJo,4\n",
        ",n/a\nAl,1\nEd,2\nJo,4\n",
    ],
)
def test_rows_that_resemble_units_or_totals_are_kept(tmp_path, body):
    assert len(cells(saved(tmp_path, "name,amount\n" + body), "amount")) == 4


def test_a_sum_is_checked_against_the_whole_of_a_long_file(tmp_path):
    rows = "name;amount\n" + f"{'x' * 1000};1,5\n" * 3000
    assert len(cells(saved(tmp_path, rows + ";4.500,0\n"), "amount")) == 3000
    assert len(cells(saved(tmp_path, rows + ";4.000,0\n"), "amount")) == 3001


def test_many_empty_rows_among_the_data_are_missing_values(tmp_path):
    found = cells(saved(tmp_path, "a,b\n" + ",\n1,x\n" * 50 + ",\n" * 500), "a")
    assert found == [None, "1"] * 50
