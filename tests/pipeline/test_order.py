"""However the windows come, the warehouse ends the same."""

import shutil
import sys

import loky
import numpy as np
import pandas as pd
import pytest

from drift_lib import UserError, parallel
from drift_lib.pipeline import folding, profiling, workers
from drift_lib.profile import scans
from tests.worlds import LABELS, MODEL, comparable, day, during, monitor, payments, select

pytestmark = pytest.mark.long

DAYS = 20
ROWS = payments(DAYS, scored=True)
ROWS.loc[during(ROWS, 5, 11), "age"] += 7
ROWS.loc[during(ROWS, 15), "amount"] = np.nan
KEYS = {"segments": ["country"], "model": MODEL, "labels": LABELS}


@pytest.fixture(params=["sqlite", "postgres"])
def warehouse(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    watching = monitor(ROWS, f"sqlite:///{tmp_path_factory.mktemp('whole') / 'drift.db'}", **KEYS)
    assert watching.backfill().pages
    return watching


def assert_same(watching, expected, days=DAYS):
    end = pd.Timestamp(day(days), tz="UTC")
    found, wanted = (
        comparable(each).query("window_start < @end", local_dict={"end": end}) for each in (watching, expected)
    )
    pd.testing.assert_frame_equal(found.astype(wanted.dtypes), wanted)
    found, wanted = (
        {tuple(row) for row in each.view("pages").fillna("").to_numpy()[:, 1:5] if row[0] < end}
        for each in (watching, expected)
    )
    assert found == wanted


@pytest.mark.parametrize(("warehouse", "shuffled"), [("sqlite", False), ("postgres", True)], indirect=["warehouse"])
def test_runs_in_any_order_equal_a_backfill(expected, warehouse, shuffled):
    watching = monitor(ROWS, warehouse, **KEYS)
    for number in np.random.default_rng(0).permutation(DAYS).tolist() if shuffled else [*range(DAYS), DAYS - 1]:
        watching.run(day(number), notify=False)
    assert_same(watching, expected)
    assert watching.view("window_status").status.tolist() == expected.view("window_status").status.tolist()


def test_no_verdict_depends_on_a_later_window(expected):
    watching = monitor(ROWS[during(ROWS, -42, 6)], **KEYS)
    watching.backfill()
    assert_same(watching, expected, 7)


def test_backfilling_the_references_own_windows_changes_no_later_verdict(expected):
    watching = monitor(ROWS, **KEYS)
    watching.backfill(day(-42), day(DAYS - 1))
    live = comparable(watching).query("window_start >= @start", local_dict={"start": pd.Timestamp(day(0), tz="UTC")})
    pd.testing.assert_frame_equal(live.reset_index(drop=True), comparable(expected))


def test_an_interrupted_backfill_goes_on_where_it_stopped(expected, monkeypatch):
    watching, read, scan = monitor(ROWS, **KEYS), [], profiling.scan
    watching.fit()
    monkeypatch.setattr(scans, "SCAN_ROWS", 3000)

    def interrupted(job, windows, late):
        read.append(len(windows))
        for count, profiles in enumerate(scan(job, windows, late)):
            if count == 2 and len(read) == 1:
                raise KeyboardInterrupt
            yield profiles

    monkeypatch.setattr(profiling, "scan", interrupted)
    with pytest.raises(KeyboardInterrupt):
        watching.backfill()
    watching.backfill()
    assert read == [DAYS, DAYS - 10]
    assert_same(watching, expected)


def test_a_rewritten_window_restates_later_ones_and_says_so(warehouse):
    monitor(ROWS, warehouse, **KEYS).backfill(day(0), day(6))
    mended = monitor(ROWS.assign(age=ROWS.age - 7 * during(ROWS, 5)), warehouse, **KEYS)
    mended.run(day(5), notify=False)
    changes = select(mended.view("verdict_changes"), subject="age", segment=None, baseline="recent")
    assert changes[["old_status", "new_status", "reason"]].to_numpy().tolist() == [
        ["warning", "ok", "the window ran again"],
        ["critical", "warning", "an earlier window changed"],
    ]
    assert mended.view("pages").empty


def test_pruning_keeps_verdicts_and_what_the_judge_learned(expected, warehouse):
    watching = monitor(ROWS, warehouse, **KEYS)
    watching.backfill(day(0), day(12))
    assert watching.prune(day(10)) == 10
    watching.backfill(day(10), day(DAYS - 1))
    start = pd.Timestamp(day(10), tz="UTC")
    wanted = comparable(expected)
    wanted = wanted[(wanted.window_start >= start) | wanted.status.isin(["warning", "critical"])].reset_index(drop=True)
    pd.testing.assert_frame_equal(comparable(watching).astype(wanted.dtypes), wanted)
    assert len(watching.view("window_status")) == DAYS
    with pytest.raises(UserError, match="pruned"):
        watching.run(day(3))
    with pytest.raises(UserError, match="still to come"):
        watching.prune("2999-01-01")
    assert min(watching.backfill().statuses) == str(day(10))


def test_running_again_without_a_layer_drops_its_results():
    monitor(ROWS).backfill(day(14), day(15))
    fewer = monitor(ROWS, layers=["univariate"])
    fewer.run(day(15), notify=False)
    assert fewer.view().groupby("window_start").layer.nunique().tolist() == [3, 1]


@pytest.mark.parametrize(
    ("warehouse", "broken"),
    [("sqlite", None), ("postgres", None), ("sqlite", "ends at once"), ("sqlite", "cannot start")],
    indirect=["warehouse"],
)
def test_layers_that_are_judged_in_other_processes_give_the_same(expected, warehouse, monkeypatch, broken):
    folded_here, fold = [], folding.fold
    monkeypatch.setattr(folding, "fold", lambda *given: folded_here.append(given[2]) or fold(*given))
    monkeypatch.setattr(workers, "LEAST_WINDOWS", 5)
    monkeypatch.setattr(parallel, "WORKERS", 2)
    if broken:
        with loky.ProcessPoolExecutor(1) as pool:  # its trackers outlive a test, so they need the true interpreter
            pool.submit(int).result()
        program = shutil.which("false") if broken == "ends at once" else "/no/such/python"
        monkeypatch.setattr(sys, "executable", program)
    watching = monitor(ROWS, warehouse, **KEYS)
    watching.backfill(day(0), day(DAYS - 2))
    assert len(folded_here) == (len(watching.config.active_layers) if broken else 2)  # the most findings, and labels
    watching.run(day(DAYS - 1))  # from their checkpoints
    pd.testing.assert_frame_equal(comparable(watching).astype(comparable(expected).dtypes), comparable(expected))
