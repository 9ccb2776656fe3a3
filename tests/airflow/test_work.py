"""Which windows a run takes and how long it waits, without Airflow."""

from datetime import datetime, timedelta

import pandas as pd
import pytest

from drift_lib import Monitor
from drift_lib.airflow import work
from drift_lib.errors import DriftError, NoSuchWindow, UserError
from drift_lib.pipeline import notifying
from tests import worlds
from tests.airflow import shops
from tests.schedule import mishaps


def at(text):
    return text and int(datetime.fromisoformat(f"2025-{text}Z").timestamp())


def run(kind, start=None, end=None, date=None, asked="03-01T10:00", window=None, own_dag=True):
    moments = {"start": start, "end": end, "date": date or start, "asked": asked}
    return {"kind": kind, "window": window, "own_dag": own_dag} | {key: at(each) for key, each in moments.items()}


@pytest.fixture
def clock(set_clock):
    return lambda text: set_clock(f"2025-{text}")


def planned(windows, late=()):
    return {"windows": windows, "late": list(late), "unfinished": [], "outage": None}


NIGHTLY = run("scheduled", "02-20T00:00", "02-21T00:00")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (NIGHTLY, ["02-20"]),
        (run("backfill", "02-20T00:00", "02-21T00:00"), ["02-20"]),
        (run("backfill", "02-19T00:00", "02-20T00:00", date="02-20T00:00"), ["02-20"]),  # once a manual run
        (run("manual", "02-19T00:00", "02-20T00:00", date="02-20T00:00"), ["02-19"]),
        (run("manual", "02-28T00:00", "03-01T00:00", date="02-20T00:00"), ["02-19"]),  # airflow dags trigger -l
        (run("manual", "02-28T00:00", "03-01T00:00", date="02-20T00:00", own_dag=False), ["02-19"]),
        (run("manual"), ["02-28"]),
        (run("manual", asked="03-01T01:00"), ["02-27"]),  # within `delay`
        (run("manual", "02-28T00:00", "03-01T00:00", date="03-01T01:00", asked="03-01T01:00"), ["02-27"]),
        (run("manual", window="2025-02-18"), ["02-18"]),
        (run("scheduled", "02-21T03:00", "02-21T03:00", own_dag=False), ["02-20"]),  # a plain cron schedule
        (run("scheduled", "02-20T03:00", "02-21T03:00", own_dag=False), ["02-20"]),
        (run("scheduled", "02-20T03:00", "02-20T04:00", own_dag=False), []),
        (run("backfill", "02-18T00:00", "02-21T00:00", own_dag=False), ["02-18", "02-19", "02-20"]),
    ],
)
def test_the_windows_of_a_run(tmp_path, given, expected):
    job = Monitor(shops.write(tmp_path, "shop", delay="2h")).job()
    assert work.windows_of(job, given) == [at(f"{day}T00:00") for day in expected]


@pytest.mark.parametrize(("window", "why"), [("2999-01-01", "no complete window"), ("2025-13-01", "not a date")])
def test_a_window_that_cannot_be_judged_is_refused_as_no_fault_of_the_monitor(tmp_path, window, why):
    with pytest.raises(NoSuchWindow, match=why):
        work.windows_of(Monitor(shops.write(tmp_path, "shop")).job(), run("manual", window=window))


def test_it_waits_for_the_delay_then_for_the_marker_and_then_calls_the_window_late(tmp_path, clock):
    ready = {"marker": "done-%Y-%m-%d", "timeout": "3h"}
    job = Monitor(shops.write(tmp_path, "shop", delay="2h", ready=ready)).job()
    windows = [at("02-20T00:00")]
    clock("02-21T00:30")
    assert work.wait(job, NIGHTLY, None) == {"seconds": 5400, "poll": False}
    clock("02-21T04:00")
    assert work.wait(job, NIGHTLY, None) == {"seconds": 3600, "poll": True}
    assert work.wait(job, NIGHTLY | {"kind": "backfill"}, None) == planned([])
    assert work.wait(job, run("backfill", "02-18T00:00", "02-19T00:00"), None) == planned([at("02-18T00:00")])
    clock("02-21T05:00")
    assert work.wait(job, NIGHTLY, None) == planned(windows, late=windows)
    (tmp_path / "done-2025-02-20").touch()
    assert work.wait(job, NIGHTLY, None) == planned(windows)


def test_an_asset_counts_only_if_it_was_updated_after_the_window(tmp_path, clock):
    job = Monitor(shops.write(tmp_path, "shop", ready={"asset": "scores"})).job()
    clock("02-21T01:00")
    assert work.wait(job, NIGHTLY, at("02-20T00:20"))["poll"]
    assert work.wait(job, NIGHTLY, at("02-21T00:20")) == planned([at("02-20T00:00")])


def test_a_scheduled_run_makes_up_for_a_gap_of_any_length(tmp_path):
    monitor = Monitor(shops.write(tmp_path, "shop", live_days=100))
    monitor.backfill(worlds.day(0), worlds.day(0))
    assert work.wait(monitor.job(), NIGHTLY, None)["windows"] == [at(f"02-{day}T00:00") for day in (18, 19, 20)]
    much_later = work.wait(monitor.job(), run("scheduled", "05-20T00:00", "05-21T00:00"), None)
    assert much_later == planned(list(range(at("02-18T00:00"), at("05-21T00:00"), 86_400)))


def test_a_mistyped_logical_date_is_refused(tmp_path):
    job = Monitor(shops.write(tmp_path, "shop")).job()
    with pytest.raises(NoSuchWindow, match="outside the data"):
        work.wait(job, run("manual", date="09-01T00:00", asked="12-01T00:00"), None)


def test_snapshots(tmp_path):
    path = shops.write(tmp_path, "shop", window="snapshot")
    rows = pd.read_parquet(tmp_path / "shop.parquet")
    rows.assign(ts=rows.ts.dt.floor("D") + pd.Timedelta("6h30min")).to_parquet(tmp_path / "shop.parquet")
    monitor = Monitor(path)
    monitor.backfill(worlds.day(0), worlds.day(4))

    def windows(*given, **named):
        return work.windows_of(monitor.job(), run(*given, **named))

    assert windows("scheduled", "02-23T07:00", "02-23T08:00") == [at("02-22T06:30"), at("02-23T06:30")]
    assert windows("backfill", "02-18T06:00", "02-18T07:00") == [at("02-18T06:30")]
    assert windows("backfill", "02-18T07:00", "02-18T08:00") == []
    assert windows("manual", date="02-19T12:00") == [at("02-19T06:30")]
    assert windows("manual", date="02-23T06:00", own_dag=False) == [at("02-22T06:30"), at("02-23T06:30")]


def test_a_nightly_run_stays_for_a_message_that_is_held_until_the_morning(tmp_path, clock, monkeypatch):
    job = Monitor(shops.write(tmp_path, "shop")).job()
    clock("02-21T00:00")
    monkeypatch.setattr(notifying, "held_until", lambda job: at("02-21T09:00"))
    assert work.conclude(job, NIGHTLY, deliver=True) == 9 * 3600
    assert work.conclude(job, run("manual"), deliver=True) is None
    monkeypatch.setattr(notifying, "held_until", lambda job: at("02-24T09:00"))
    assert work.conclude(job, NIGHTLY, deliver=True) is None


def test_sqlite_is_refused_on_a_remote_worker(tmp_path):
    with pytest.raises(UserError, match="each worker would write its own"):
        work.perform("wait", str(shops.write(tmp_path, "shop")), True, {"run": NIGHTLY, "updated": None})
    assert not (tmp_path / "warehouse.db").exists()


def test_a_channel_that_is_down_is_tried_for_hours_with_growing_pauses(tmp_path, set_clock, monkeypatch):
    monkeypatch.delenv("DRIFT_RETRY_FOR")
    nightly = run("scheduled", "02-22T00:00", "02-23T00:00", asked="02-23T00:00")
    with mishaps.receiver() as server:
        monitor = Monitor(shops.write(tmp_path, "shop", layers=["schema"], **server.settings))
        job = monitor.job()
        moment = datetime.fromisoformat("2025-02-23T00:00")
        set_clock(moment)
        windows = work.profile(job, nightly, [at("02-22T00:00")], [])["windows"]
        work.measure(job, nightly, "schema", windows)
        assert work.decide(job, nightly, windows, None)["messages"]
        server.failures = 1000
        pauses = []
        with pytest.raises(DriftError, match="503"):
            while pause := work.conclude(job, nightly, deliver=True):
                pauses.append(pause)
                set_clock(moment + timedelta(seconds=sum(pauses)))
        assert pauses[:-1] == sorted(pauses[:-1]) and pauses[0] <= 30
        assert 6 * 3600 <= sum(pauses) < 6 * 3600 + 60
        assert server.heartbeats == 0
        server.failures = 0
        assert work.conclude(job, nightly, deliver=True) is None
    assert (len(server.messages), server.heartbeats) == (1, 1)


def test_a_broken_file_is_told_again_later_if_its_channel_is_down(tmp_path, monkeypatch):
    monkeypatch.delenv("DRIFT_RETRY_FOR")
    with mishaps.receiver() as server:
        path = shops.write(tmp_path, "shop", layers=["univariate"], **server.settings)
        Monitor(path).fit()
        server.failures = 1
        assert [work.report_broken_file(str(path), False, "A typo.") for _ in range(3)] == [10, None, None]
    assert len(server.messages) == 1
