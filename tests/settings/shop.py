"""A monitor on simulated rows, which a test drives as a user would: by its files and its commands.

Every value of `merchant`, `region` and `animal` has `leaks.MARK` in it, and every `income` is in `leaks.INCOMES`.
"""

import os
from functools import cache, cached_property

import numpy as np
import pandas as pd
import yaml
from typer.testing import CliRunner

from drift_lib import Monitor
from drift_lib.cli import app
from tests.settings.leaks import MARK

REFERENCE_WINDOWS = 8
ROWS = 400
VIEWS = ("findings", "window_status", "pages", "incidents", "actions", "verdict_changes")
CLASSES = [f"{MARK}-cat", f"{MARK}-dog", f"{MARK}-fox"]
NEW_MERCHANT = f"{MARK}-crypto"

# The start of window 0, the first after the reference, and the step to the next. Hour 4 begins a new day.
_GRIDS = {
    "hour": ("2025-03-03 20:00", pd.DateOffset(hours=1)),
    "day": ("2025-03-03", pd.DateOffset(days=1)),
    "week": ("2025-03-03", pd.DateOffset(weeks=1)),
    "month": ("2025-03-01", pd.DateOffset(months=1)),
    "snapshot": ("2025-03-03", pd.DateOffset(days=1)),
}

TRAINING = {"source": {"path": "training.parquet"}}  # the rows of the reference, without their times
BINARY = {"model": {"score": "score", "threshold": 0.3}, "labels": {"column": "fraud"}}
MULTICLASS = {
    "model": {"task": "multiclass", "scores": dict(zip(CLASSES, ["p_0", "p_1", "p_2"], strict=True))},
    "labels": {"column": "animal"},
}
REGRESSION = {"model": {"task": "regression", "prediction": "forecast"}, "labels": {"column": "spend"}}


def times(column, factor):
    return lambda rows: rows.assign(**{column: rows[column] * factor})


def plus(column, amount):
    return lambda rows: rows.assign(**{column: rows[column] + amount})


def new_merchant(rows):
    return rows.assign(merchant=rows.merchant.mask(rows.index % 5 < 2, NEW_MERCHANT))


def concept_drift(rows):
    """The labels no longer have anything to do with the scores."""
    return rows.assign(**{name: rows[name].to_numpy()[::-1] for name in ("fraud", "animal", "spend")})


def _window_start(unit, window):
    first, step = _GRIDS[unit]
    return pd.Timestamp(first) + step * window


@cache
def _unchanged_rows(unit, window, count):
    random = np.random.default_rng(window + 1000)
    start = _window_start(unit, window)
    length = _window_start(unit, window + 1) - start
    risk = random.normal(size=count)
    odds = np.exp(2 * np.outer(risk, [-1, 0, 1]))
    chances = odds / odds.sum(1, keepdims=True)
    rows = pd.DataFrame(chances, columns=["p_0", "p_1", "p_2"]).assign(
        id=(window + 1000) * 10_000 + np.arange(count),
        ts=start + length * (0 if unit == "snapshot" else random.random(count)),
        amount=random.lognormal(3, 0.5, count),
        age=random.normal(40, 10, count),
        income=random.normal(7_314_000, 500, count),
        merchant=random.choice([f"{MARK}-food", f"{MARK}-fuel", f"{MARK}-games"], count, p=[0.5, 0.3, 0.2]),
        region=random.choice([f"{MARK}-north", f"{MARK}-south"], count),
        version=random.choice(["v1", "v2"], count),
        score=1 / (1 + np.exp(0.5 - 2.5 * risk)),
        animal=np.take(CLASSES, (random.random((count, 1)) > chances.cumsum(1)[:, :2]).sum(1)),
        forecast=50 + 10 * risk,
        spend=50 + 10 * risk + random.normal(0, 3, count),
    )
    rows["channel"] = random.choice(["web", "app"], count)
    rows["fraud"] = (random.random(count) < rows.score).astype(int)
    rows["known_at"] = rows.ts + length * random.random(count)
    return rows


class Shop:
    """Windows are numbered from the end of the reference. A change is a function of one window's rows.

    `every_window` is a change that the reference has too. The other keywords are keys of the monitor file.
    """

    def __init__(self, folder, caplog, every_window=lambda rows: rows, rows=ROWS, **settings):
        self.folder = folder
        self.file = folder / "shop.yaml"
        self.printed = []
        self._caplog = caplog
        self._every_window = every_window
        self._rows = rows
        self._unit = settings.get("window", "day")
        self.settings = {
            "name": "shop",
            "source": {"path": "rows"},
            "timestamp": "ts",
            "id": "id",
            "reference": {"from": self.start(-REFERENCE_WINDOWS), "to": self.end(-1)},
            "features": ["amount", "age", "income", "merchant"],
            "notify": [{"url": "file:pages.txt", "severity": "warning"}],
        }
        self.edit(**settings)
        (folder / "rows").mkdir()
        reference = self.reference_rows()
        reference.to_parquet(folder / "rows" / "reference.parquet")
        reference.drop(columns=["ts", "known_at"]).to_parquet(folder / "training.parquet")

    @property
    def warehouse(self):
        return os.environ["DRIFT_WAREHOUSE_URL"]

    @cached_property
    def monitor(self):
        return Monitor(self.file)

    def edit(self, **settings):
        """None takes a key out of the file."""
        self.settings = {key: value for key, value in (self.settings | settings).items() if value is not None}
        self.file.write_text(yaml.safe_dump(self.settings))
        vars(self).pop("monitor", None)

    def start(self, window):
        return str(self._start(window))

    def end(self, window):
        """Its last second."""
        return str(self._start(window + 1) - pd.Timedelta(seconds=1))

    def rows(self, window, *changes):
        rows = _unchanged_rows(self._unit, window, self._rows).copy()
        for change in (self._every_window, *changes):
            rows = change(rows)
        return rows

    def reference_rows(self):
        return pd.concat(map(self.rows, range(-REFERENCE_WINDOWS, 0)), ignore_index=True)

    def load(self, window, *changes):
        self.rows(window, *changes).to_parquet(self.folder / "rows" / f"{window}.parquet")

    def run(self, window):
        return self.drift("run", self.file, "--window", self.start(window), "--as-of", self.end(window))

    def play(self, windows, *changes):
        """Load and run each of some windows. The last is run by the command, and the others by the faster library."""
        for window in windows:
            self.load(window, *changes)
            if window == windows[-1]:
                self.run(window)
            else:
                self.monitor.run(self.start(window), as_of=self.end(window))

    def accept(self, subject, since, until=None):
        ending = [] if until is None else ["--until", self.end(until)]
        return self.drift("accept", self.file, "--from", self.start(since), "--features", subject, *ending)

    def drift(self, *words):
        """Run a command, and give what it printed. An error is raised, and counts as printed too."""
        result = CliRunner().invoke(app, [str(word) for word in words])
        self.printed.append(result.output)
        if result.exception:
            self.printed.append(str(result.exception))
            raise result.exception
        return result.output

    def pages(self):
        """The window and the subject of each page."""
        pages = self.monitor.view("pages")
        numbers = {self._start(window).tz_localize("UTC"): window for window in range(40)}
        return sorted(set(zip(pages.window_start.map(numbers), pages.subject, strict=True)))

    def status(self, window, subject):
        """Of a column's distribution against the reference."""
        (status,) = [
            finding.status
            for _, finding, _ in self.monitor.explain(self.start(window), subject)
            if (finding.metric, finding.baseline, finding.segment) == ("js_divergence", "reference", None)
        ]
        return status

    def actions(self):
        return list(self.monitor.view("actions").action)

    def messages(self):
        channel = self.folder / "pages.txt"
        return channel.read_text() if channel.exists() else ""

    def told(self):
        """All that has been printed, sent or logged since `forget_told`."""
        return {"terminal": "\n".join(self.printed), "channel": self.messages(), "log": self._caplog.text}

    def forget_told(self):
        self.printed.clear()
        self._caplog.clear()
        (self.folder / "pages.txt").unlink(missing_ok=True)

    def outputs(self, window, subjects=("merchant", "income")):
        """What has been told, and all that can be asked for about a window."""
        for subject in ([], *([subject] for subject in subjects)):
            self.drift("explain", self.file, *subject, "--window", self.start(window))
        self.drift("status")
        self.drift("incidents")
        self.drift("backtest", self.file)
        monitor = self.monitor
        incidents = monitor.incidents()
        for incident in incidents:
            self.drift("incidents", incident.id)
        views = {f"view {name}": monitor.view(name).to_csv() for name in VIEWS}
        return self.told() | views | {"library": repr(incidents), "report": self.report()}

    def report(self):
        self.drift("report", self.file, "--out", self.folder / "report.html")
        return (self.folder / "report.html").read_text()

    def _start(self, window):
        return _window_start(self._unit, window)
