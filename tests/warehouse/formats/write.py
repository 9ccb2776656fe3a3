"""Write the present format's warehouse: python -m tests.warehouse.formats.write. Released ones are never rewritten."""

import lzma
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pandas as pd

from drift_lib import packing
from drift_lib.warehouse.connection import REVISION
from tests.worlds import LABELS, MODEL, day, during, monitor, payments

FOLDER = Path(__file__).parent
STORED_DAYS, DAYS = 11, 14


def watch(url, rows):
    keys = {"features": ["age", "merchant"], "segments": ["country"], "model": MODEL, "labels": LABELS}
    return monitor(rows, url, reference={"from": day(-14), "to": day(-1)}, **keys)


def stored_rows():
    """They are kept too, since NumPy may draw other numbers from one seed in another version."""
    return pd.read_parquet(FOLDER / "rows.parquet")


if __name__ == "__main__":
    if not (FOLDER / "rows.parquet").exists():
        rows = payments(DAYS, rows=180, scored=True).round({"age": 0, "score": 2}).drop(columns="amount")
        rows.loc[during(rows, 8, DAYS), "age"] += 20
        rows[during(rows, -14, DAYS)].to_parquet(FOLDER / "rows.parquet", index=False, compression="zstd")
    with tempfile.TemporaryDirectory() as folder:
        watching = watch(f"sqlite:///{folder}/drift.db", stored_rows())
        watching.fit(by="test")
        watching.backfill(day(0), day(STORED_DAYS - 2))
        watching.run(day(STORED_DAYS - 1))
        watching.ack(1, by="test")
        with closing(sqlite3.connect(f"{folder}/drift.db")) as db:
            db.execute("UPDATE drift_actions SET actor = 'test'")
            dump = "\n".join(db.iterdump())
        (FOLDER / f"{REVISION}-{packing.FORMAT}.sql.xz").write_bytes(lzma.compress(dump.encode()))
