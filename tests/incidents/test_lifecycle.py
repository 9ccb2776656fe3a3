"""Timelines: on this day this breaks, and this is sent."""

import shlex

import pytest

from drift_lib import DriftError, UserError
from drift_lib.pipeline import deciding, due, layer_runs, measuring, notifying, profiling
from drift_lib.warehouse import actions
from tests.incidents.timeline import INPUTS, SCORED, Timeline, blank, day, plus, times

CENTS = times("amount", 100)
WARNINGS = [{"url": "file:pages.txt"}, {"url": "file:warnings.txt", "severity": "warning"}]


@pytest.fixture
def shop(tmp_path):
    return Timeline(tmp_path, **INPUTS)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_fault_pages_once_and_resolves_with_a_notice(tmp_path, monkeypatch, request, database):
    if database == "postgres":
        monkeypatch.setenv("DRIFT_WAREHOUSE_URL", request.getfixturevalue("postgres_url"))
    monkeypatch.setenv("DRIFT_BASE_URL", "https://drift.example/")
    shop = Timeline(tmp_path, owner="Payments", runbook="https://wiki.example/shop", **SCORED)
    assert shop.run() == []
    (page,) = shop.run(CENTS)
    title, *lines = page.splitlines()
    assert title == f"[shop] Pipeline fault: amount, since {day(1)}"
    assert "as if its unit changed" in lines[0]
    assert lines[-4].startswith("Next: fix the data.")
    assert lines[-3:] == ["Owner: Payments", "Runbook: https://wiki.example/shop", "https://drift.example/incidents/1"]
    assert shop.again() == []
    shop.monitor.ack(1, by="on-call", why="looking")
    assert shop.days(2, CENTS) + shop.days(2) == []
    (notice,) = shop.run()
    assert notice.startswith("[shop] Resolved, back to normal.")
    assert shop.again() == []
    events = [each.event for each in shop.record().events if each.event != "joined"]
    assert events == ["opened", "acknowledged", "resolved"]
    view = shop.monitor.view("incidents")
    assert view[["state", "kind", "acknowledged_by"]].values.tolist() == [["resolved", "pipeline_fault", "on-call"]]


def test_what_breaks_together_is_one_incident_and_a_later_fault_is_another(shop):
    assert len(shop.run(blank("amount", "age"))) == 1
    (spread,) = shop.days(4, blank("amount", "age", "shop"))
    assert spread.splitlines()[1:3] == ["It has spread to shop.", "- shop (missing): 0% -> 50%"]
    assert "amount (missing)" not in spread
    (second,) = shop.run(blank("amount", "age", "shop"), times("height", 100))
    assert "Pipeline fault: height" in second
    assert [sorted(each.subjects) for each in shop.monitor.incidents()] == [["height"], ["age", "amount", "shop"]]


def test_a_fault_that_comes_and_goes_does_not_flap(shop):
    assert len([message for _ in range(4) for message in shop.run(CENTS) + shop.run()]) == 1


def test_drift_that_becomes_a_pipeline_fault_escalates_and_reaches_the_data_team(shop):
    model, data = {"url": "file:pages.txt", "kinds": ["covariate_drift"]}, {"url": "file:data.txt"}
    shop.edit(notify=[model, data | {"kinds": ["pipeline_fault"]}])
    (page,) = shop.days(5, plus("age", 8))
    assert "Covariate drift: age" in page
    assert shop.sent("data.txt") == []
    shop.monitor.ack(1)
    (page,) = shop.days(2, plus("age", 8), blank("age"))
    assert "Escalated. Pipeline fault: age" in page
    assert shop.sent("data.txt") == [page]
    assert [each.state for each in shop.monitor.incidents()] == ["open"]


def test_a_backfill_tells_nobody_and_the_next_run_announces_only_what_is_still_there(shop):
    shop.backfill(2, blank("age"))
    shop.backfill(5)
    shop.backfill(3, CENTS)
    assert (shop.sent(), shop.monitor.incidents()) == ([], [])
    (page,) = shop.run(CENTS)
    assert f"amount, since {day(7)}" in page


def test_rewritten_rows_resolve_as_corrected(shop):
    shop.edit(lookback=3)
    assert len(shop.days(2, CENTS)) == 1
    shop.write(0)
    shop.write(1)
    (notice,) = shop.run()
    assert "Resolved, data corrected" in notice


def test_a_fault_that_a_rewrite_reveals_in_an_old_window_only_warns(shop):
    shop.edit(lookback=6, notify=WARNINGS)
    shop.backfill(6)
    shop.write(1, CENTS)
    assert shop.run() == []
    (warning,) = shop.sent("warnings.txt")
    assert f"On {day(1)}, and over since: amount" in warning


def test_the_accept_command_of_an_incident_resolves_it(tmp_path):
    shop = Timeline(tmp_path, **SCORED)
    assert len(shop.days(5, plus("age", 8))) == 1
    words = shlex.split(shop.record().commands["accept"])
    assert words[:4] == ["drift", "accept", str(shop.file), "--from"]
    shop.monitor.accept(words[4], [word.removeprefix("--feature=") for word in words[5:]])
    (notice,) = shop.days(4, plus("age", 8))
    assert "Resolved, accepted" in notice


def test_accepting_an_input_accepts_what_followed_from_it(tmp_path):
    shop = Timeline(tmp_path, **SCORED)
    shop.days(5, plus("age", 8))
    shop.monitor.accept(day(0), ["age"])
    (notice,) = shop.days(4, plus("age", 8))
    assert "Resolved, accepted" in notice


def test_a_silence_covers_a_subject_and_its_consequences_until_it_ends(tmp_path, monkeypatch):
    shop = Timeline(tmp_path, **SCORED)
    shop.run()
    end = shop.monitor.silence("2h", "age", why="migration")
    assert shop.days(5, plus("age", 15)) == []
    (page,) = shop.run(plus("age", 15), blank("height"))
    assert "height" in page
    monkeypatch.setattr(actions, "now", lambda: end.timestamp() + 1)
    (page,) = shop.run(plus("age", 15), blank("height"))
    assert f"age, since {day(1)}" in page


def test_a_silence_of_the_monitor_can_be_ended_early(shop):
    shop.run()
    shop.monitor.silence("2999-01-01")
    assert shop.run(CENTS) == []
    shop.monitor.silence("now")
    assert len(shop.again()) == 1
    with pytest.raises(UserError, match="is past"):
        shop.monitor.silence("2020-01-01")
    with pytest.raises(UserError, match="Did you mean 'amount'"):
        shop.monitor.silence("1d", "amuont")


def test_a_window_with_no_rows_pages(shop):
    (page,) = shop.run(lambda rows: rows[:0])
    assert "Pipeline fault: volume" in page
    assert "no rows" in page


def test_a_late_window_pages_and_resolves_when_it_comes(shop):
    shop.edit(ready={"marker": "done-%Y-%m-%d"})
    (page,) = shop.run()
    assert "load is late" in page
    for number in (0, 1):
        (shop.folder / f"done-{day(number)}").touch()
    (notice,) = shop.run()
    assert "data corrected" in notice


def test_a_layer_that_fails_warns_and_then_pages(shop, monkeypatch):
    shop.edit(notify=WARNINGS)
    measure = measuring.measure
    monkeypatch.setattr(
        measuring, "measure", lambda job, layer, p: measure(job, layer, p) if layer == "schema" else 1 / 0
    )
    for expected in (0, 1, 0):
        with pytest.raises(DriftError, match="univariate layer failed"):
            shop.run()
        assert len(shop.sent()) == expected
    assert "The univariate layer failed" in shop.sent("warnings.txt")[0]
    assert shop.monitor.incidents()[0].title == "univariate cannot run"


def test_a_warning_is_said_once_and_only_to_those_who_ask(shop):
    shop.edit(notify=WARNINGS, alerts={"features": {"age": {"page": False}}})
    assert shop.days(4, plus("age", 10)) == []
    assert sum("age" in warning for warning in shop.sent("warnings.txt")) == 1


def test_a_channel_that_is_added_learns_of_an_open_incident(shop):
    shop.run(CENTS)
    shop.edit(notify=[{"url": "file:pages.txt"}, {"url": "file:new.txt"}])
    assert shop.run(CENTS) == []
    assert len(shop.sent("new.txt")) == 1


def test_the_decision_and_its_messages_commit_together(shop, monkeypatch):
    shop.write(0, CENTS)
    job = shop.monitor.job()
    windows = profiling.profile(job, due.requested(job, job.config.calendar.span(day(0)))).windows
    for layer in job.config.active_layers:
        layer_runs.measure(job, layer, windows)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("drift_lib.incidents.notices.warn", lambda *_: 1 / 0)
        deciding.decide(job, windows, notify=True)
    assert (shop.monitor.incidents(), notifying.has_messages(job), len(shop.monitor.view("pages"))) == ([], False, 0)
    assert [each.id for each in deciding.decide(job, windows, notify=True)] == [1]
    assert notifying.has_messages(job)
    assert deciding.decide(job, windows, notify=True) == []
    assert notifying.deliver(job) == 1


def test_a_fault_that_spreads_from_one_segment_to_the_whole_stays_one_incident(shop):
    def in_app(rows):
        return rows.assign(age=rows.age.mask((rows.shop == "app") & (rows.index % 2 == 0), rows.age + 25))

    shop.edit(segments=["shop"])
    (page,) = shop.days(3, in_app) + shop.run(plus("age", 12))
    assert "Covariate drift: age" in page
    assert "shop=app" in shop.monitor.incidents()[0].diagnosis.answers[2].lines[0]
    (notice,) = shop.days(4)
    assert "Resolved, back to normal" in notice
