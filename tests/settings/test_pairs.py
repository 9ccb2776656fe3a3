"""Every two settings are used together in some case, and each case plays the same five windows."""

import random
import sqlite3
from contextlib import closing
from itertools import combinations, product
from typing import NamedTuple

import pandas as pd
import pytest

from drift_lib import Monitor
from tests.settings.leaks import leaks, stored
from tests.settings.shop import BINARY, MULTICLASS, REGRESSION, TRAINING, concept_drift, new_merchant, plus, times

SEED = 0
CANDIDATES = 300  # drawn for each case, of which the one with the most new pairs is kept

WINDOWS = range(5)
ACCEPTED_AFTER = 0  # `amount` is higher from this window on
CORRECTED = 1  # is first loaded with half of its ages missing
EVENT = 1  # `age` is higher. An accept that has an end ends with it
FAULTY = (2, 3)  # and a late redaction follows
HOLIDAY = 4  # has few rows


class Case(NamedTuple):
    window: str
    labels: str
    redact: str
    accept: str
    versions: bool
    segments: bool
    events: bool
    holidays: bool
    seasons: bool
    lookback: bool
    sampling: bool
    training: bool

    def __str__(self):
        words = [name if value is True else f"{name}={value}" for name, value in self._asdict().items() if value]
        return ",".join(words)


CHOICES = dict.fromkeys(Case._fields, (False, True)) | {
    "window": ("hour", "day", "week", "month", "snapshot"),
    "labels": ("", "late binary", "multiclass", "regression"),
    "redact": ("", "first", "later"),
    "accept": ("", "for good", "until"),
}
MODELS = {"": {"model": BINARY["model"]}, "late binary": BINARY, "multiclass": MULTICLASS, "regression": REGRESSION}


def pairs_of(case):
    return set(combinations(case._asdict().items(), 2))


def all_pairs():
    return {
        ((first, one), (second, other))
        for first, second in combinations(CHOICES, 2)
        for one, other in product(CHOICES[first], CHOICES[second])
    }


def covering_cases():
    chance = random.Random(SEED)
    missing = all_pairs()
    cases = []
    while missing:
        wanted = dict(min(missing, key=lambda pair: (-len(CHOICES[pair[0][0]]) * len(CHOICES[pair[1][0]]), str(pair))))
        drawn = [Case(*map(chance.choice, CHOICES.values()))._replace(**wanted) for _ in range(CANDIDATES)]
        cases.append(max(drawn, key=lambda case: len(pairs_of(case) & missing)))
        missing -= pairs_of(cases[-1])
    return cases


CASES = covering_cases()


def set_up(open_shop, case):
    shop = open_shop(window=case.window, rows=800 if case.sampling else 400, **MODELS[case.labels])
    if case.labels == "late binary":
        length = pd.Timestamp(shop.start(1)) - pd.Timestamp(shop.start(0))
        shop.edit(labels=BINARY["labels"] | {"arrived": "known_at", "maturity": f"{length // pd.Timedelta(hours=1)}h"})
    if case.versions:
        shop.edit(model=shop.settings["model"] | {"version": "version"})
    if case.segments:
        shop.edit(segments=["region"])
    if case.events:
        shop.edit(events=[{"name": "sale", "from": shop.start(EVENT), "to": shop.end(EVENT), "subjects": ["age"]}])
    if case.holidays:
        shop.edit(holidays=[shop.start(HOLIDAY)[:10]])
    if case.seasons:
        shop.edit(seasonal="yearly")
    if case.lookback:
        shop.edit(lookback=2)
    if case.sampling:
        shop.edit(source={"path": "rows", "sample": 0.5})
    if case.training:
        shop.edit(reference=TRAINING)
    if case.redact == "first":
        redact(shop, case, keep_segments=True)

    shop.monitor.fit()
    if case.versions:
        shop.monitor.fit(shop.folder / "training.parquet", version="v2")
    return shop


def redact(shop, case, keep_segments):
    """A segment column cannot be redacted, so the rows are split by one that is not sensitive, or no longer split."""
    segments = ["channel"] if case.segments and keep_segments else None
    shop.edit(redact=["merchant", "income", "region", "animal"], segments=segments)


def changes_in(window, case):
    changes = []
    if case.accept == "for good" or (case.accept == "until" and window <= EVENT):
        changes.append(times("amount", 1.8))
    if case.events and window == EVENT:
        changes.append(plus("age", 25))
    if window >= FAULTY[0]:
        changes += [new_merchant, plus("income", 1000), concept_drift]
    if case.holidays and window == HOLIDAY and case.window not in ("week", "month"):
        changes.append(lambda rows: rows[: len(rows) // 8])
    return changes


def copy_of_warehouse(shop):
    """With the same secret, so that redacted values get the same pseudonyms in both."""
    copy = shop.folder / "backfilled.db"
    with closing(sqlite3.connect(shop.folder / "warehouse.db")) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    return f"sqlite:///{copy}"


def run_one_by_one(shop, case, windows):
    for window in windows:
        changes = changes_in(window, case)
        first_load = [lambda rows: rows.assign(age=rows.age[::2])] if case.lookback and window == CORRECTED else []
        shop.load(window, *changes, *first_load)
        if window == WINDOWS[-1]:
            shop.run(window)  # by the command, whose output is searched too
        else:
            shop.monitor.run(shop.start(window), as_of=shop.end(window))
        if first_load:
            shop.load(window, *changes)


def play(shop, case, backfilled):
    """Run the windows one by one, and backfill them into another warehouse. Only a user's act splits a backfill."""
    first = 0
    for last in [*[ACCEPTED_AFTER] * bool(case.accept), *[FAULTY[-1]] * (case.redact == "later"), WINDOWS[-1]]:
        run_one_by_one(shop, case, range(first, last + 1))
        Monitor(shop.file, backfilled).backfill(shop.start(first), shop.end(last), as_of=shop.end(last))
        first = last + 1
        if last == ACCEPTED_AFTER:
            until = shop.end(EVENT) if case.accept == "until" else None
            for warehouse in (shop.warehouse, backfilled):
                Monitor(shop.file, warehouse).accept(shop.start(0), ["amount"], until)
        if last == FAULTY[-1]:
            assert leaks(stored(shop.warehouse))
            redact(shop, case, keep_segments=False)
            shop.forget_told()


def sorted_view(monitor, name):
    rows = monitor.view(name).drop(columns="run_at", errors="ignore")
    keys = [key for key in ("window_start", "layer", "subject", "segment", "baseline", "metric") if key in rows]
    return rows.sort_values(keys, ignore_index=True)


def test_the_cases_cover_every_pair():
    assert set().union(*map(pairs_of, CASES)) == all_pairs()


@pytest.mark.parametrize("case", CASES, ids=str)
def test_settings_work_together(open_shop, case):
    shop = set_up(open_shop, case)
    backfilled = copy_of_warehouse(shop)
    play(shop, case, backfilled)

    twin = Monitor(shop.file, backfilled)
    for view in ("findings", "pages", "window_status"):
        pd.testing.assert_frame_equal(sorted_view(shop.monitor, view), sorted_view(twin, view), rtol=1e-9, obj=view)

    pages = shop.pages()
    planted = {"merchant", "income", *["model"] * bool(case.labels)}
    assert {subject for window, subject in pages if window >= FAULTY[0]} - {"all"} == planted
    expected_earlier = {(ACCEPTED_AFTER, "amount"), (ACCEPTED_AFTER, "all")} if case.accept else set()
    assert {page for page in pages if page[0] < FAULTY[0]} <= expected_earlier
    incidents = shop.monitor.incidents(resolved=False)
    assert {member.subject.name for incident in incidents for member in incident.members} >= planted

    if case.redact:
        assert not leaks(stored(shop.warehouse))
        assert not leaks(stored(backfilled))
        assert not leaks(shop.outputs(FAULTY[-1]))
