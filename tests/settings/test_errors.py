"""An error is stored as a finding and sent as a page, so it must not quote the row that caused it."""

import sqlite3
from contextlib import closing, suppress

import pytest
import sqlalchemy as sa

from drift_lib import DriftError
from tests.settings.leaks import MARK, leaks, stored

REDACTED = {"redact": ["merchant", "income"], "features": ["merchant", "income"], "id": None}
COLUMNS = ["ts", "merchant", "income"]


def assert_fails_without_values(shop):
    with pytest.raises(DriftError):
        shop.run(0)
    assert "Pipeline fault" in shop.messages() or "failed" in shop.messages()
    assert not leaks(shop.told())
    assert not leaks(stored(shop.warehouse))


def from_text_files(open_shop, extension):
    shop = open_shop(source={"path": "text"}, **REDACTED)
    (shop.folder / "text").mkdir()
    rows = shop.reference_rows()[COLUMNS]
    path = shop.folder / "text" / f"reference.{extension}"
    if extension == "csv":
        rows.to_csv(path, index=False)
    else:
        rows.to_json(path, orient="records", lines=True, date_format="iso")
    shop.drift("fit", shop.file)
    return shop


def test_a_number_that_can_be_read_in_two_ways_is_not_quoted(open_shop):
    shop = from_text_files(open_shop, "csv")
    (shop.folder / "text" / "0.csv").write_text(f"ts;merchant;income\n{shop.start(0)};{MARK};7,314\n")
    with pytest.raises(DriftError, match="decimal mark"):
        shop.run(0)
    assert not [name for name, text in (shop.told() | stored(shop.warehouse)).items() if "'7,314'" in text]


DAMAGED_LINES = {
    "a cell too many": ("csv", f"@,{MARK},7314000,{MARK}".encode()),
    "an open quotation": ("csv", f'@,"{MARK},7314000'.encode()),
    "another encoding": ("csv", f"@,{MARK}\xe9,7314000".encode("latin-1")),
    "text for a number": ("csv", f"@,{MARK},{MARK}".encode()),
    "a value for a time": ("csv", f"{MARK},{MARK},7314000".encode()),
    "a line cut short": ("jsonl", f'{{"ts": "@", "merchant": "{MARK}'.encode()),
    "another type": ("jsonl", f'{{"ts": "@", "merchant": ["{MARK}"], "income": "{MARK}"}}'.encode()),
}


@pytest.mark.parametrize("damage", DAMAGED_LINES)
def test_a_damaged_line_is_not_quoted(open_shop, damage):
    """Whether or not the reader can make sense of it."""
    extension, line = DAMAGED_LINES[damage]
    shop = from_text_files(open_shop, extension)
    good_lines = (shop.folder / "text" / f"reference.{extension}").read_bytes().splitlines()[:50]
    lines = [*good_lines, line.replace(b"@", shop.start(0).encode()), good_lines[-1]]
    (shop.folder / "text" / f"0.{extension}").write_bytes(b"\n".join(lines))
    with suppress(DriftError):
        shop.run(0)
    assert not leaks(shop.told())
    assert not leaks(stored(shop.warehouse))


def test_a_file_that_has_lost_its_header_is_not_quoted(open_shop):
    shop = from_text_files(open_shop, "csv")
    shop.rows(0)[COLUMNS].to_csv(shop.folder / "text" / "0.csv", index=False, header=False)
    assert_fails_without_values(shop)


def test_a_value_that_postgresql_cannot_convert_is_not_quoted(open_shop, postgres_url):
    query = "SELECT ts, merchant, CAST(income AS float) AS income FROM payments"
    shop = open_shop(source={"url": postgres_url, "query": query}, **REDACTED)
    engine = sa.create_engine(postgres_url)
    shop.reference_rows()[COLUMNS].astype({"income": str}).to_sql("payments", engine, index=False)
    shop.drift("fit", shop.file)
    shop.rows(0)[COLUMNS].assign(income=MARK).to_sql("payments", engine, index=False, if_exists="append")
    engine.dispose()
    assert_fails_without_values(shop)


def test_a_value_that_sqlite_cannot_decode_is_not_quoted(open_shop):
    shop = open_shop(**REDACTED)
    path = shop.folder / "source.db"
    shop.edit(source={"url": f"sqlite:///{path}", "table": "payments"})
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        shop.reference_rows()[COLUMNS].to_sql("payments", database, index=False)
        shop.drift("fit", shop.file)
        database.execute(
            "INSERT INTO payments VALUES (?, CAST(? AS text), 1)", [shop.start(0), MARK.encode() + b"\xe9"]
        )
    assert_fails_without_values(shop)


def test_the_folder_of_a_damaged_file_is_not_stored_or_told(open_shop):
    shop = open_shop(source={"path": "by_merchant"}, **REDACTED)
    shop.reference_rows()[COLUMNS].to_parquet(shop.folder / "by_merchant", partition_cols=["merchant"])
    shop.drift("fit", shop.file)
    (shop.folder / "by_merchant" / f"merchant={MARK}-food" / "damaged.parquet").write_bytes(b"PAR1 cut short")
    with pytest.raises(DriftError, match="damaged"):
        shop.run(0)
    assert "merchant=(withheld)" in stored(shop.warehouse)["drift_layers.error"]
    assert not leaks(stored(shop.warehouse))
    assert not leaks(shop.told())
