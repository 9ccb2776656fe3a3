"""A warehouse of release 0.1.0, which kept personal values. Only that release can write it, by running this file."""

import lzma
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pandas as pd

from drift_lib import DriftError, Monitor

DUMP = Path(__file__).with_name("personal_dumps") / "0001-1.sql.xz"
STORED_DAYS = ["2025-01-09", "2025-01-10"]
NEXT_DAY = "2025-01-11"
CARDS = [4111111111111111, 4242424242424242, 5555555555554444]  # that card networks keep for tests
ROWS_IN_A_DAY = 240


def story():
    """From the first stored day on, each column has other shares."""
    row = np.arange(11 * ROWS_IN_A_DAY)
    times = pd.Timestamp("2025-01-01") + pd.to_timedelta(row * 6, "min")
    person = np.where(times < STORED_DAYS[0], row % 30, row % 3 * 20)
    emails = np.array([f"user{number}@example.com" for number in person])
    return pd.DataFrame(
        {
            "ts": times,
            "contact": emails,
            "dialled": 2025550100 + person,
            "paid_with": np.take(CARDS, person // 10 % 3 * (person < 30)),
            "merchant": np.where(person % 10 == 0, emails, "travel"),
            "store": np.where(row % 2, "flagship", [f"kiosk-{number}" for number in row % 480]),
            "agent": np.where(row % 4 < 2, "day@example.com", "night@example.com"),
        }
    ).assign(merchant=lambda rows: rows.merchant.mask(row % 7 < 5, [f"shop-{number % 7}" for number in row]))


def watch(url):
    keys = {
        "name": "people",
        "timestamp": "ts",
        "reference": {"from": "2025-01-01", "to": "2025-01-08"},
        "features": ["contact", "dialled", "paid_with", "merchant", "store"],
        "segments": ["agent"],
        "layers": ["schema", "univariate"],
        "notify": [{"url": "${PERSONAL_CHANNEL}", "severity": "warning"}],
    }
    return Monitor(keys, url, data=story())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for day in STORED_DAYS:
            with suppress(DriftError):  # that the channel has no address
                watch(f"sqlite:///{folder}/drift.db").run(day)
        with closing(sqlite3.connect(f"{folder}/drift.db")) as db:
            db.execute("UPDATE drift_actions SET actor = 'test'")
            dump = "\n".join(db.iterdump()).replace(str(Path.cwd()), "/monitors")
        DUMP.write_bytes(lzma.compress(dump.encode()))
