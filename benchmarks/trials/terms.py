"""What each term of the judge earns: python terms.py [TERM ...]

Each stream is measured once. It is then judged again with one term taken out at a time, and these are counted:
false pages and warnings in the quiet worlds, faint changes that page in time, and on the field trial's streams the
windows with a page while untouched and the planted faults that page in time.
"""

import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

sys.dont_write_bytecode = True
import breakages  # noqa: E402
import field  # noqa: E402
import real  # noqa: E402
import run  # noqa: E402
import streams  # noqa: E402
from models import catalog  # noqa: E402

from drift_lib import Monitor  # noqa: E402
from drift_lib.judge import band, distribution_judge, open_changes, persistence, steps  # noqa: E402
from drift_lib.pipeline import folding  # noqa: E402

SEED = 1
WITHOUT = {
    "nothing": nullcontext(),
    "trend": patch.object(band, "TREND_NOISE", np.inf),
    "pattern doubt": patch.object(band, "_pattern_doubt", lambda *_: 0),
    "autocorrelation": patch.object(band, "MOST_AUTOCORRELATION", 0),
    "student": patch.object(band, "student", lambda z, _: z),
    "doubt after a jump": patch.multiple(open_changes, JUMP_DOUBT=0, JUMP_RELATIVE_DOUBT=0),
    "least further change": patch.object(open_changes, "LEAST_FURTHER_CHANGE", 0),
    "ripple": patch.object(persistence, "MOST_GROWTH", 1e9),
    "clumping": patch.object(distribution_judge, "MOST_CLUMPING", 1),
    "back at reference": patch.object(steps.Step, "_unless_back_at_reference", lambda _, miss, warning: miss),
}


class Planted(NamedTuple):
    days: range  # in which it must page
    subjects: tuple[str, ...] = ()  # none: any
    layers: tuple[str, ...] = ()


class Case(NamedTuple):
    group: str
    monitor: Monitor
    live: pd.Timestamp
    planted: list[Planted]


def cases(folder: Path) -> list[Case]:
    found: list[Case] = []

    def add(group: str, settings: dict, rows: pd.DataFrame, live: pd.Timestamp, planted: list[Planted]) -> None:
        monitor = Monitor(settings, f"sqlite:///{folder / str(len(found))}.db", data=rows)
        monitor.backfill()
        found.append(Case(group, Monitor(settings, f"sqlite:///{folder / str(len(found))}.db"), live, planted))

    live = streams.START + streams.REFERENCE_DAYS * run.DAY
    for world in streams.QUIET.values():
        rows = streams.simulate(world, None, SEED)
        add("quiet", run.payment_settings(rows), rows, live, [])
    for name, truth in streams.INCIDENTS.items():
        days = range(streams.LEAD_DAYS, streams.LEAD_DAYS + truth.in_time)
        for seed in (SEED, SEED + 1) if name != "creep" else ():
            rows = streams.simulate(streams.USUAL, name, seed, run.FAINT)
            add("faint", run.payment_settings(rows), rows, live, [Planted(days, truth.subjects, truth.layers)])
    for stream in catalog(real.DATA / "streams.json"):
        rows, model = field.scored_rows(stream)
        broken, faults = breakages.plant(stream, rows, model, np.random.default_rng(SEED))
        planted = [Planted(range(each.day, each.day + each.in_time), tuple(each.words)) for each in faults]
        add("untouched", field.settings(stream), field.as_logged(rows), field.first_live_day(stream), [])
        add("field", field.settings(stream), field.as_logged(broken), field.first_live_day(stream), planted)
    return found


def counts(case: Case) -> Counter:
    job = case.monitor.job()
    verdicts = []
    with job.warehouse.reading() as connection:
        for layer in job.config.active_layers:
            judge, starts = folding.resume(job, connection, layer, before=0)
            verdicts += folding.verdicts(job, connection, judge, starts)
    pages = [
        ((pd.Timestamp(page.paged, unit="s") - case.live).days, page) for verdict in verdicts for page in verdict.pages
    ]
    found = Counter({f"{case.group} paged": len({day for day, _ in pages})})
    for planted in case.planted:
        found[f"{case.group} caught"] += any(
            day in planted.days
            and page.subject in (planted.subjects or [page.subject])
            and page.target.layer in (planted.layers or [page.target.layer])
            for day, page in pages
        )
    if not case.planted:
        found[f"{case.group} warned"] = len({verdict.window for verdict in verdicts if verdict.status == "warning"})
        found[f"{case.group} red"] = len({verdict.window for verdict in verdicts if verdict.status == "critical"})
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measured = cases(Path(name))
        for term in sys.argv[1:] or WITHOUT:
            with WITHOUT[term]:
                total = sum(map(counts, measured), Counter())
            print(f"Without {term}: {', '.join(f'{key} {count}' for key, count in sorted(total.items()))}", flush=True)
