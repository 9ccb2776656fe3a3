"""Draw the pictures of docs/judging.md from what a monitor finds: python pictures.py. Needs matplotlib."""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from drift_lib import Monitor

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
START, REFERENCE_DAYS, LIVE_DAYS, FAULT = pd.Timestamp("2025-01-06"), 56, 84, 15
BLUE, AMBER, RED = "#2563a8", "#c98a00", "#b3261e"


def simulate() -> pd.DataFrame:
    random, days = np.random.default_rng(0), np.arange(REFERENCE_DAYS + LIVE_DAYS)
    which = np.repeat(days, np.where(days % 7 >= 5, 500, 2000))
    live = which - REFERENCE_DAYS
    centre = random.normal(0, 0.03, len(days))[which] + 0.25 * (which % 7 >= 5) + 0.011 * np.maximum(live - 28, 0)
    blank = random.random(len(which)) < np.where((live >= FAULT) & (live < FAULT + 5), 0.09, 0.02)
    amount = np.where(blank, np.nan, np.exp(3.5 + random.normal(centre)).round(2))
    return pd.DataFrame({"ts": START + pd.to_timedelta(which + random.random(len(which)), "D"), "amount": amount})


def bands(found: pd.DataFrame, pages: pd.DataFrame) -> plt.Figure:
    figure, axes = plt.subplots(2, figsize=(8, 4.6), sharex=True, layout="constrained")
    for axis, baseline in zip(axes, ("recent", "reference"), strict=True):
        line = found[(found.baseline == baseline) & (found.metric == "js_divergence")].reset_index()
        axis.fill_between(
            line.index, 0, line.warning_at, step="mid", color=BLUE, alpha=0.12, label="below the warning band"
        )
        axis.plot(line.value, color=BLUE, linewidth=1)
        for status, colour, marker in (("warning", AMBER, "^"), ("critical", RED, "s")):
            axis.plot(line.value[line.status == status], marker, color=colour, markersize=4, label=status)
        for place in line.index[line.window_start.isin(pages.window_start)]:
            axis.axvline(place, color=RED, linewidth=0.7, linestyle=":")
        axis.set(ylabel="JSD (bits)", ylim=(0, None))
        axis.set_title(f"Against {'recent windows' if baseline == 'recent' else 'the reference'}", loc="left")
    axes[1].legend(frameon=False, ncols=3, loc="upper left")
    axes[1].set_xlabel(
        "Day. Nulls rise for five days from day 15, and a slow drift begins on day 28. Dotted lines are pages."
    )
    return figure


def bins(monitor: Monitor) -> plt.Figure:
    def shares(day: int) -> pd.Series:
        date = (START + pd.Timedelta(days=REFERENCE_DAYS + day)).date()
        found = next(each.bins for each in monitor.explain(date, "amount") if each.bins)
        return pd.Series({each["bin"]: 100 * each["now"] for each in found})

    usual = pd.DataFrame([shares(day) for day in range(FAULT) if day % 7 < 5]).filter(regex=" to |missing")
    usual = usual[sorted(usual, key=lambda name: float(name.split()[0]) if " to " in name else np.inf)]
    figure, axis = plt.subplots(figsize=(8, 3), layout="constrained")
    axis.bar(
        usual.columns,
        7 * usual.std(),
        0.6,
        usual.mean() - 3.5 * usual.std(),
        color=BLUE,
        alpha=0.2,
        label="usual on a weekday",
    )
    axis.plot(shares(FAULT + 1)[usual.columns], "o", color=BLUE, label=f"day {FAULT + 1}")
    axis.set(ylabel="Share of rows (%)", ylim=(0, 16))
    axis.tick_params(axis="x", labelrotation=45, labelsize=7)
    axis.legend(frameon=False, ncols=2, loc="upper right")
    return figure


if __name__ == "__main__":
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "drift", "font.size": 9})
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "font.family": "sans-serif"})
    reference = {"from": START.date(), "to": (START + pd.Timedelta(days=REFERENCE_DAYS - 1)).date()}
    with tempfile.TemporaryDirectory() as folder:
        keys = {"name": "picture", "timestamp": "ts", "reference": reference, "layers": ["univariate"]}
        monitor = Monitor(keys, f"sqlite:///{folder}/drift.db", data=simulate())
        monitor.backfill()
        for name, figure in (("bands", bands(monitor.view(), monitor.view("pages"))), ("bins", bins(monitor))):
            figure.savefig(IMAGES / f"{name}.svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
