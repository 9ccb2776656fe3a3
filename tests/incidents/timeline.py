"""A small monitor whose days a test plays one by one, and the messages that each run sends."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import yaml

from drift_lib import Monitor
from drift_lib.incidents import reading

START, REFERENCE_DAYS, ROWS = date(2025, 1, 6), 28, 600
INPUTS = {"layers": ["schema", "univariate"]}
SCORED = {"model": {"score": "score", "threshold": 0.3}}
LABELLED = SCORED | {"labels": {"column": "bad", "arrived": "known_at", "maturity": "8d"}}


def day(number):
    """Day 0 is the first after the reference."""
    return START + timedelta(REFERENCE_DAYS + number)


def times(column, factor):
    return lambda rows: rows.assign(**{column: rows[column] * factor})


def plus(column, amount):
    return lambda rows: rows.assign(**{column: rows[column] + amount})


def blank(*columns):
    return lambda rows: rows.assign(**{name: rows[name].mask(rows.index % 2 == 0) for name in columns})


class Timeline:
    """Changes are functions of a day's rows. They come before scoring, and may set `tilt`, `flip`, `bias` or `lag`."""

    def __init__(self, folder, **settings):
        self.folder, self.file, self.today, self._read = folder, folder / "shop.yaml", 0, {}
        (folder / "rows").mkdir()
        self.settings = {
            "name": "shop",
            "source": {"path": "rows"},
            "timestamp": "ts",
            "reference": {"from": START, "to": day(-1)},
            "features": ["amount", "age", "height", "shop"],
            "notify": [{"url": "file:pages.txt"}],
        }
        self.edit(**settings)
        pd.concat(map(self._rows, range(-REFERENCE_DAYS, 0))).to_parquet(folder / "rows" / "reference.parquet")

    def edit(self, **settings):
        self.settings |= settings
        self.file.write_text(yaml.safe_dump(self.settings))
        self.monitor = Monitor(self.file)

    def write(self, number, *changes):
        self._rows(number, changes).to_parquet(self.folder / "rows" / f"{number}.parquet")

    def run(self, *changes):
        """Play the next day, and give the messages that it sent."""
        self.write(self.today, *changes)
        self.today += 1
        return self.again()

    def again(self):
        self.monitor.run(day(self.today - 1), as_of=day(self.today - 1))
        return self.sent()

    def days(self, count, *changes):
        return [message for _ in range(count) for message in self.run(*changes)]

    def backfill(self, count, *changes):
        for number in range(self.today, self.today + count):
            self.write(number, *changes)
        self.today += count
        self.monitor.backfill(day(self.today - count), day(self.today - 1), as_of=day(self.today - 1))

    def sent(self, name="pages.txt"):
        """What a file channel has had since this was last asked."""
        path = self.folder / name
        found = path.read_text().split("\n\n")[:-1] if path.exists() else []
        new, self._read[name] = found[self._read.get(name, 0) :], len(found)
        return new

    def record(self, number=1):
        with self.monitor.job().warehouse.reading() as connection:
            return reading.record_of(connection, number)

    def _rows(self, number, changes=()):
        rng = np.random.default_rng(number + 1000)
        rows = pd.DataFrame(
            {
                "ts": pd.Timestamp(day(number)) + pd.to_timedelta(np.arange(ROWS) * 100, unit="s"),
                "amount": rng.lognormal(3, 0.5, ROWS),
                "age": rng.normal(40, 10, ROWS),
                "height": rng.normal(170, 10, ROWS),
                "shop": rng.choice(["web", "app", "till"], ROWS),
                "version": "v1",
                "luck": rng.random(ROWS),
            }
        ).assign(tilt=0.0, flip=1.0, bias=0.0, lag=0)
        for change in changes:
            rows = change(rows)
        risk = (rows.age.fillna(40) - 40) / 6
        rows["score"] = 1 / (1 + np.exp(1.5 - risk - rows.bias))
        rows["bad"] = (rows.luck < 1 / (1 + np.exp(1.5 - risk * rows.flip - rows.tilt))).astype(int)
        rows["known_at"] = rows.ts + pd.to_timedelta(rows.lag, unit="D")
        return rows.drop(columns=["luck", "tilt", "flip", "bias", "lag"])
