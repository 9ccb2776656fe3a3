"""A warehouse that has some of everything: python -m tests.warehouse.formats.eventful writes the present format's.

It has a staged model version, segments with a comma, fixed bands, a contract, two accepts, an edit after those, a
silence, pruned windows, open incidents and messages that wait for their channel.
"""

import lzma
import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from drift_lib import DriftError, packing
from drift_lib.warehouse.connection import REVISION
from tests.warehouse.formats.write import FOLDER, stored_rows
from tests.worlds import LABELS, MODEL, day, during, monitor

DUMPS = FOLDER / "eventful_dumps"
STORED_DAYS = 11
CHANNEL = "EVENTFUL_CHANNEL"  # the variable with its address. While that is unset, messages stay queued
NEW_MERCHANT = "zeppelins"


def story():
    rows = stored_rows()
    rows["city"] = np.where(rows.country == "US", "Washington", "Washington, DC")
    rows["all"] = rows.id % 3
    rows["release"] = np.where(during(rows, 3, 99) & (rows.id % 2 == 0), "v2", "v1")
    rows.loc[during(rows, 9, 99) & (rows.id % 5 < 3), "merchant"] = NEW_MERCHANT
    rows.loc[during(rows, 10, 99) & (rows.id % 4 == 0), "age"] = None
    return rows


def watch(url, rows, **edits):
    keys = {
        "reference": {"from": day(-14), "to": day(-1)},
        "features": ["age", "merchant", "all"],
        "segments": ["city"],
        "model": MODEL | {"version": "release"},
        "labels": LABELS,
        "contract": {"age": {"required": True}},
        "alerts": {"features": {"merchant": {"warning": 0.05, "critical": 0.1}}},
        "notify": [{"url": f"${{{CHANNEL}}}", "severity": "warning"}],
    }
    return monitor(rows, url, **keys | edits)


def write(url):
    rows = story()
    rows[during(rows, -14, -1)].to_parquet("v2.parquet")
    watching = watch(url, rows, features=["age", "merchant", "all", "country"])
    watching.fit(by="test")
    watching.fit("v2.parquet", "v2", by="test")
    watching.backfill(day(0), day(5))
    watching.accept(day(1), ["all"], until=day(11), by="test")
    watching.accept(day(1), ["row_count"], by="test")

    watching = watch(url, rows)
    for number in range(6, STORED_DAYS):
        with suppress(DriftError):  # that the channel has no address
            watching.run(day(number), as_of=day(number))
    watching.silence("2999-01-01", "score", by="test")
    watching.prune(day(2), by="test")


if __name__ == "__main__":
    folder = Path(tempfile.gettempdir()) / "eventful"  # which the staged reference records
    folder.mkdir()
    os.chdir(folder)
    write("sqlite:///drift.db")
    with closing(sqlite3.connect("drift.db")) as db:
        db.execute("UPDATE drift_actions SET actor = 'test'")
        dump = "\n".join(db.iterdump())
    (DUMPS / f"{REVISION}-{packing.FORMAT}.sql.xz").write_bytes(lzma.compress(dump.encode()))
