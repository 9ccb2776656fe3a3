"""The work of a run is what is due less what is recorded."""

import sys
from datetime import datetime, timedelta

import pandas as pd
import pytest

from drift_lib import DriftError
from drift_lib.pipeline import deciding, measuring, profiling
from tests.incidents.timeline import SCORED, day
from tests.schedule.mishaps import CENTS, morning_after, pages


def statuses(shop):
    rows = shop.monitor.view("window_status").itertuples()
    return {(row.window_start.date() - day(0)).days: row.status for row in rows}


def write(shop, numbers, faults=()):
    for number in numbers:
        shop.write(number, *([CENTS] if number in faults else []))


def test_a_long_gap_is_judged_and_each_fault_in_it_pages_although_it_is_over(shop, cron, server):
    write(shop, range(71), faults=(10, 11, 40))
    cron(0)
    status, output = cron(69)
    assert status == 0 and "69 windows" in output
    assert list(statuses(shop)) == list(range(70))
    assert pages(server) == [f"[shop] Pipeline fault: amount, since {day(number)}" for number in (10, 40)]
    assert all("found while catching up" in message["message"] for message in server.messages)
    cron(70)
    assert [message["event"] for message in server.messages[2:]] == ["resolved", "resolved"]


def test_a_past_fault_is_not_swallowed_by_a_present_one_in_the_same_column(shop, cron, server):
    write(shop, range(12), faults=(2, 11))
    cron(0)
    cron(11)
    told = {message["title"][-10:]: "catching up" in message["message"] for message in server.messages}
    assert told == {str(day(2)): True, str(day(11)): False}


def test_status_counts_a_window_that_was_passed_over(shop, cron, drift, set_clock):
    write(shop, range(4))
    set_clock(morning_after(3))
    for number in (0, 3):
        shop.monitor.run(day(number))
    status, output = drift("status", "--fail-on", "critical")
    assert status == 3 and f"2 windows not judged, from {day(1)}" in output
    cron(3)
    assert drift("status", "--fail-on", "critical")[0] == 0


def test_a_later_backfill_of_old_windows_makes_no_gap_due(shop, cron, server):
    write(shop, range(12), faults=[4])
    cron(10)
    shop.monitor.backfill(day(0), day(1))
    cron(11)
    assert list(statuses(shop)) == [0, 1, 10, 11]
    assert not server.messages


@pytest.mark.parametrize("arrives", [True, False])
def test_a_load_that_comes_after_the_nightly_run_or_never(shop, drift, set_clock, server, arrives):
    shop.edit(ready={"marker": "done-%Y-%m-%d"})
    set_clock(f"{day(1)}T01:00")
    assert "not complete yet" in drift("run", shop.file)[1]
    if arrives:
        shop.write(0, CENTS)
        (shop.folder / f"done-{day(0)}").touch()
    set_clock(f"{day(2)}T01:00")
    assert drift("run", shop.file)[0] == 0
    assert pages(server) == [f"[shop] Pipeline fault: {'amount' if arrives else 'volume'}, since {day(0)}"]


def test_a_backfill_leaves_a_load_that_is_under_way_to_the_next_run(shop, cron, set_clock, server):
    shop.edit(ready={"marker": "done-%Y-%m-%d"})
    shop.write(0)
    shop.write(1, lambda rows: rows.tail(30))
    set_clock(morning_after(1))
    assert list(shop.monitor.backfill(day(0), day(1)).statuses) == [str(day(0))]
    shop.write(1, CENTS)
    (shop.folder / f"done-{day(1)}").touch()
    cron(1)
    assert pages(server) == [f"[shop] Pipeline fault: amount, since {day(1)}"]


def test_pruning_keeps_a_gap_that_is_still_to_be_judged(shop, cron, set_clock, server):
    write(shop, range(9), faults=[3])
    cron(0)
    cron(1)
    set_clock(morning_after(7))
    shop.monitor.backfill(day(7), day(7))
    shop.monitor.prune(day(6))
    cron(8)
    assert pages(server) == [f"[shop] Pipeline fault: amount, since {day(3)}"]


def test_a_fault_that_a_failing_layer_had_hidden_is_an_incident_of_its_own(shop, cron, server, monkeypatch):
    write(shop, range(4), faults=[1, 2, 3])
    cron(0)
    with monkeypatch.context() as patch:
        patch.setattr(measuring, "measure", lambda *_: 1 / 0)
        cron(1)
        cron(2)
    cron(3)
    assert [message["event"] for message in server.messages] == ["opened", "resolved", "opened"]
    assert pages(server)[1] == f"[shop] Pipeline fault: amount, since {day(1)}"


def test_a_holiday_and_a_window_whose_marker_was_removed_are_not_late(shop, cron, server):
    shop.edit(ready={"marker": "done-%Y-%m-%d"}, holidays=[day(1)])
    shop.write(0)
    (shop.folder / f"done-{day(0)}").touch()
    cron(0)
    (shop.folder / f"done-{day(0)}").unlink()
    cron(0)
    cron(1)
    assert (statuses(shop)[0], server.messages) == ("ok", [])


def test_a_default_backfill_leaves_a_late_window_to_be_judged_when_it_comes(shop, cron, server):
    shop.edit(ready={"marker": "done-%Y-%m-%d"})
    write(shop, [0, 2])
    for number in (0, 2):
        (shop.folder / f"done-{day(number)}").touch()
        cron(number)
    shop.monitor.backfill()
    shop.write(1, CENTS)
    (shop.folder / f"done-{day(1)}").touch()
    cron(2)
    assert "amount" in pages(server)[-1]


def test_windows_keep_their_results_when_their_rows_leave_the_source(shop, cron):
    shop.edit(lookback=3)
    write(shop, range(4), faults=[1])
    cron(0)
    cron(1)
    before = statuses(shop)
    for number in (0, 1):
        (shop.folder / "rows" / f"{number}.parquet").unlink()
    assert [cron(1)[0], cron(3)[0]] == [0, 0]
    assert statuses(shop) == before | {2: "ok", 3: "ok"}
    assert shop.monitor.view("window_status").row_count.min() > 0


class TestLabels:
    """The model fails on days 1 and 2, and labels take two days."""

    @pytest.fixture(autouse=True)
    def _labelled(self, shop):
        reference = shop.folder / "rows" / "reference.parquet"
        pd.read_parquet(reference).assign(known_at=lambda rows: rows.ts + timedelta(2)).to_parquet(reference)
        shop.edit(layers=["performance"], **SCORED, labels={"column": "bad", "arrived": "known_at", "maturity": "3d"})
        for number in range(12):
            self.write(shop, number)

    def write(self, shop, number, lag=2):
        shop.write(number, lambda rows: rows.assign(flip=-1.0 if number in (1, 2) else 1.0, lag=lag))

    def test_a_catch_up_that_is_killed_loses_no_page(self, shop, cron, server, monkeypatch):
        cron(0)
        cron(2)
        with monkeypatch.context() as patch:
            patch.setattr(deciding, "decide", lambda *_, **__: sys.exit(9))
            cron(10)
        cron(10)
        assert ["Concept drift" in title for title in pages(server)] == [True]

    @pytest.mark.parametrize("back_on", [5, 10])
    def test_labels_that_come_after_a_stall_are_judged(self, shop, cron, server, back_on):
        for number in range(1, 12):
            self.write(shop, number, lag=999)
        for number in (0, 4, back_on):
            cron(number)
        for number in range(1, 12):
            self.write(shop, number)
        cron(back_on)
        assert "Concept drift" in pages(server)[-1]


def test_rows_that_come_after_their_window_was_found_empty_are_judged(shop, cron):
    write(shop, [0])
    cron(0)
    cron(1)
    assert statuses(shop)[1] == "critical"
    write(shop, [1, 2])
    cron(2)
    assert statuses(shop) == dict.fromkeys(range(3), "ok")


def test_a_damaged_file_of_one_day_is_reported_and_stops_no_other_day(shop, cron, server):
    write(shop, range(14), faults=[13])
    cron(0)
    damaged = shop.folder / "rows" / f"dt={day(4)}" / "more.parquet"
    damaged.parent.mkdir()
    damaged.write_text("not Parquet")
    status, output = cron(12)
    assert status == 2 and "more.parquet" in output
    assert statuses(shop)[4] == "error" and statuses(shop)[12] == statuses(shop)[8] == "ok"
    cron(13)
    assert ["cannot read some windows" in pages(server)[0], "amount" in pages(server)[1]] == [True, True]
    assert server.heartbeats == 1
    damaged.unlink()
    assert cron(13)[0] == 0
    assert "error" not in statuses(shop).values()


def test_a_layer_that_failed_measures_its_windows_once_it_works(shop, cron, server, monkeypatch):
    write(shop, range(6), faults=[1])
    cron(0)
    measure = measuring.measure

    def failing(*arguments):
        raise DriftError("The source is down.")

    monkeypatch.setattr(measuring, "measure", failing)
    assert cron(1)[0] == 1
    assert server.heartbeats == 1
    monkeypatch.setattr(measuring, "measure", measure)
    cron(5)
    assert statuses(shop)[1] == "critical"
    assert pages(server) == [f"[shop] Pipeline fault: amount, since {day(1)}"]


def test_a_window_whose_run_was_killed_after_reading_it_is_finished(shop, cron, server):
    write(shop, range(6), faults=[1])
    cron(0)
    profiling.profile(shop.monitor.job(), [shop.monitor.config.calendar.midnight(day(1))])
    cron(5)
    assert pages(server) == [f"[shop] Pipeline fault: amount, since {day(1)}"]


class TestSnapshots:
    @pytest.fixture(autouse=True)
    def _scored_at_six(self, shop):
        reference = shop.folder / "rows" / "reference.parquet"
        self.at_six(pd.read_parquet(reference)).to_parquet(reference)
        shop.edit(window="snapshot")

    def at_six(self, rows):
        return rows.assign(ts=rows.ts.dt.floor("D") + timedelta(hours=6))

    def land(self, shop, number, *changes):
        shop.write(number, self.at_six, *changes)

    def test_a_bad_one_and_then_a_good_one(self, shop, cron, server):
        self.land(shop, 0)
        cron(0)
        self.land(shop, 1, CENTS)
        self.land(shop, 2)
        cron(1)
        assert pages(server) == [f"[shop] Pipeline fault: amount, since {day(1)} 06:00"]

    def test_one_that_lands_after_a_newer_one(self, shop, cron, server):
        for number in (0, 2):
            self.land(shop, number)
            cron(1)
        self.land(shop, 1, CENTS)
        cron(1)
        assert pages(server) == [f"[shop] Pipeline fault: amount, since {day(1)} 06:00"]

    def test_the_latest_is_rewritten(self, shop, cron, server):
        self.land(shop, 0)
        cron(-1)
        assert "no new snapshot" in cron(-1)[1]
        self.land(shop, 0, CENTS)
        cron(-1)
        assert pages(server) == [f"[shop] Pipeline fault: amount, since {day(0)} 06:00"]

    def test_a_stale_copy_on_the_first_run(self, shop, cron, server):
        self.land(shop, 0)
        rows = pd.read_parquet(shop.folder / "rows" / "0.parquet")
        rows.assign(ts=datetime.fromisoformat(f"{day(1)}T06:00")).to_parquet(shop.folder / "rows" / "1.parquet")
        cron(0)
        assert pages(server) == [f"[shop] Pipeline fault: volume, since {day(1)} 06:00"]

    def test_a_table_that_holds_only_the_newest_loses_no_history(self, shop, cron):
        self.land(shop, 0)
        cron(-1)
        (shop.folder / "rows" / "0.parquet").unlink()
        self.land(shop, 1)
        cron(0)
        assert statuses(shop) == {0: "ok", 1: "ok"}

    def test_a_layer_that_fails_does_not_wait_for_the_next(self, shop, cron, server):
        shop.edit(suite="gone.json")
        self.land(shop, 0)
        assert cron(-1)[0] == 2
        assert pages(server) == [f"[shop] Pipeline fault: schema cannot run, since {day(0)} 06:00"]
        shop.edit(suite=None)
        assert cron(-1)[0] == 0
        assert (server.messages[-1]["event"], server.heartbeats) == ("resolved", 1)

    def test_the_source_is_gone(self, shop, cron, server):
        self.land(shop, 0)
        cron(-1)
        (shop.folder / "rows").rename(shop.folder / "elsewhere")
        assert [cron(0)[0], cron(0)[0]] == [2, 2]
        assert ["cannot run" in title for title in pages(server)] == [True]
        assert server.heartbeats == 1


def test_a_missed_day_that_is_loaded_after_the_feed_has_resumed_is_judged(shop, cron, server):
    for number in (0, 2):
        shop.write(number)
    cron(0)
    cron(2)
    shop.write(1, CENTS)
    shop.write(3)
    cron(3)
    assert f"[shop] Pipeline fault: amount, since {day(1)}" in pages(server)


@pytest.mark.parametrize(("arrived", "warnings"), [({"arrived": "known_at"}, 0), ({}, 1)])
def test_rows_that_leave_before_maturity_keep_their_figures_and_warn_if_unjudged(shop, cron, arrived, warnings):
    def values(metric):
        findings = shop.monitor.view("findings")
        first_day = findings[findings.window_start == findings.window_start.min()]
        return first_day[first_day.metric == metric].value.tolist()

    shop.edit(layers=["performance"], labels={"column": "bad", "maturity": "8d"} | arrived, **SCORED)
    for number in range(11):
        shop.write(number)
    cron(0)
    cron(7)
    before = values("roc_auc")
    (shop.folder / "rows" / "0.parquet").unlink()
    for number in (8, 9, 10):
        cron(number)
    assert before and values("roc_auc") == before
    assert values("labels_unusable") == [1] * warnings
