"""The field trial: real streams, real models, and faults whose harm to the model is known.

    python field.py [STREAM ...] [--seeds 1 2] [--jobs 2] [--out FILE]

It scores what `drift replay --json` says the on-call would have been sent, on default settings and with nobody acting.
A model is trained on a stream's first weeks, and scores the rest. The stream is played once untouched, and once for
each seed with faults planted in it. Needs pandas, pyarrow, PyYAML and scikit-learn, and `drift` beside this Python or
on PATH. docs/trials.md tells which data it needs.
The exit status is 0 when every target holds.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

sys.dont_write_bytecode = True
import breakages  # noqa: E402
import real  # noqa: E402
from models import Model, Stream, catalog  # noqa: E402

DAY = pd.Timedelta(days=1)
TRAINING_DAYS, REFERENCE_DAYS, MOST_LIVE_DAYS, LABEL_DAYS = 42, 84, 280, 7
PAGES = ("opened", "escalated")
HARMFUL = 0.10  # a fault is harmful if it costs this share of the model's skill, or of the rows
HURT = 0.25  # an untouched model is hurt in a week in which it has lost this share of its skill
AT_LEAST = {"caught": 0.95, "diagnosed": 0.90, "told": 0.85, "decay": 0.90}
AT_MOST = {"needless": 0.5, "worst": 1.0, "red": 0.05}


def first_live_day(stream: Stream) -> pd.Timestamp:
    return stream.start + (TRAINING_DAYS + REFERENCE_DAYS) * DAY


def scored_rows(stream: Stream) -> tuple[pd.DataFrame, Model]:
    """The rows from the reference on, scored by a model of those before it."""
    rows = stream.load(TRAINING_DAYS + REFERENCE_DAYS, MOST_LIVE_DAYS)
    model = Model(stream, rows[rows.day < -REFERENCE_DAYS])
    return model.scored(rows[rows.day >= -REFERENCE_DAYS].reset_index(drop=True)), model


def as_logged(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(labeled_at=rows.ts + LABEL_DAYS * DAY).drop(columns="day")


def settings(stream: Stream) -> dict:
    live = first_live_day(stream)
    return {
        "name": "field",
        "source": {"path": "rows.parquet"},
        "timestamp": "ts",
        "reference": {"from": (live - REFERENCE_DAYS * DAY).date(), "to": (live - DAY).date()},
        "features": stream.features,
        "categorical": stream.categorical,
        "model": {"task": stream.task, "score" if stream.task == "binary" else "prediction": "output"},
        "labels": {"column": "label", "arrived": "labeled_at", "maturity": "10d"},
    }


def replay(stream: Stream, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The messages and the windows, each with `day` counted from the first live window."""
    live = first_live_day(stream)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        as_logged(rows).to_parquet(folder / "rows.parquet", index=False)
        (folder / "field.yaml").write_text(yaml.safe_dump(settings(stream)))
        command = [
            "drift",
            "replay",
            "field.yaml",
            "--json",
            "--from",
            str(live.date()),
            "--to",
            str(rows.ts.max().date()),
        ]
        env = os.environ | {"DRIFT_WAREHOUSE_URL": f"sqlite:///{folder / 'warehouse.db'}"}
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr[-2000:]}\n{stream.name}: drift replay exited with {done.returncode}")
    played = json.loads(done.stdout)
    messages = pd.DataFrame(played["messages"], columns=["window", "event", "kind", "title", "text"])
    windows = pd.DataFrame(played["windows"], columns=["window", "status"])
    for table in (messages, windows):
        table["day"] = (pd.to_datetime(table.window, utc=True).dt.tz_localize(None) - live).dt.days
    return messages, windows


def hurt_days(rows: pd.DataFrame, model: Model) -> pd.Series:
    """For each live day, whether the model was hurt in the week around it."""
    daily = pd.DataFrame({"loss": model.loss(rows), "rows": 1}).groupby(rows.day.to_numpy()).sum()
    usual = daily[daily.index < 0].sum()
    week = daily.reindex(range(rows.day.max() + 1), fill_value=0).rolling(7, center=True, min_periods=1).sum()
    return week.loss / week.rows - usual.loss / usual.rows >= HURT * model.skill(rows[rows.day < 0])


def about(fault: breakages.Fault, messages: pd.DataFrame, untouched: pd.DataFrame) -> pd.DataFrame:
    """The messages that name the fault in time, less any that the untouched stream sends too."""
    words = re.compile("|".join(rf"(?<!\w){re.escape(word)}(?!\w)" for word in fault.words))

    def naming(table: pd.DataFrame) -> pd.DataFrame:
        table = table[table.day.between(fault.day, fault.day + fault.in_time - 1) & (table.event != "resolved")]
        return table.loc[[bool(words.search(f"{each.title} {each.text}")) for each in table.itertuples()]]

    anyway = {(each.day, each.event) for each in naming(untouched).itertuples()}
    found = naming(messages)
    return found.loc[[(each.day, each.event) not in anyway for each in found.itertuples()]]


def trial(stream: Stream, seeds: list[int]) -> dict:
    rows, model = scored_rows(stream)
    (untouched, windows), hurt = replay(stream, rows), hurt_days(rows, model)
    status = windows.set_index("day").status.reindex(hurt.index)
    # Labels tell of harm late, so harm in the two weeks before a page is a reason for it.
    excused = hurt.rolling(2 * LABEL_DAYS + 1, min_periods=1).max().astype(bool)
    pages, months = untouched[untouched.event.isin(PAGES)], len(hurt) / 30
    result = {
        "stream": stream.name,
        "pages": len(pages) / months,
        "needless": (~excused[pages.day]).sum() / months,
        "red": ((status == "critical") & ~excused).mean(),
        "untouched": pages.to_dict("records"),
        "faults": [],
    }
    for seed in seeds:
        broken, planted = breakages.plant(stream, rows, model, np.random.default_rng(seed))
        messages, _ = replay(stream, broken)
        for fault in planted:
            if fault.kind == "decay" and excused[fault.day :].any():
                continue
            told = about(fault, messages, untouched)
            paged = told[told.event.isin(PAGES)]
            verdict = {"caught": len(paged) > 0, "diagnosed": fault.diagnosis in set(paged.kind), "told": len(told) > 0}
            result["faults"].append(
                {"kind": fault.kind, "column": fault.words[0], "day": fault.day, "harm": fault.harm} | verdict
            )
    missed = [
        f"{each['kind']}:{each['column']}"
        for each in result["faults"]
        if each["harm"] >= HARMFUL and not each["caught"]
    ]
    print(
        f"{stream.name:12} {result['pages']:.1f} pages a month, {result['needless']:.1f} needless;"
        f" {result['red']:.0%} red while fine; harmful and missed: {missed}",
        flush=True,
    )
    return result


def summary(results: list[dict]) -> tuple[bool, str]:
    streams, faults = pd.DataFrame(results), pd.DataFrame([fault for each in results for fault in each["faults"]])
    decay, sudden = faults[faults.kind == "decay"], faults[faults.kind != "decay"]
    harmful = sudden[sudden.harm >= HARMFUL]
    found = {name: harmful[name].mean() for name in ("caught", "diagnosed")}
    found |= {"told": sudden.told.mean(), "decay": decay.diagnosed.mean() if len(decay) else 1.0}
    found |= {"needless": streams.needless.mean(), "worst": streams.needless.max(), "red": streams.red.mean()}
    text = (
        "{harmful} harmful faults: {caught:.1%} caught, {diagnosed:.1%} diagnosed; all {sudden}: {told:.1%} told;"
        " {decays} decays: {decay:.0%} diagnosed; {needless:.2f} needless pages a month (worst {worst:.1f});"
        " {red:.1%} red while fine"
    ).format(harmful=len(harmful), sudden=len(sudden), decays=len(decay), **found)
    return all(found[key] >= AT_LEAST[key] for key in AT_LEAST) and all(
        found[key] <= AT_MOST[key] for key in AT_MOST
    ), text


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="STREAM")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--jobs", type=int, default=1, help="streams to play side by side")
    parser.add_argument("--catalog", type=Path, default=real.DATA / "streams.json")
    parser.add_argument("--out", type=Path, help="write every untouched page and each fault's result here, as JSON")
    args = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    chosen = [stream for stream in catalog(args.catalog) if stream.name in args.names or not args.names]
    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(pool.map(lambda stream: trial(stream, args.seeds), chosen))
    if args.out:
        args.out.write_text(json.dumps(results, indent=1, default=float))
    holds, text = summary(results)
    print(text)
    sys.exit(not holds)
