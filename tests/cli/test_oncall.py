import shlex
from datetime import datetime

import pytest
from typer.testing import CliRunner

from drift_lib import UserError
from drift_lib.cli import app
from drift_lib.incidents import status
from tests.incidents.timeline import INPUTS, Timeline, day, times


def drift(*words, code=0):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "a team's").mkdir()
    found = Timeline(tmp_path / "a team's", **INPUTS, owner="Payments", delay="2h")
    found.write(0, times("amount", 100))
    assert "Incident 1 is open: amount" in drift("run", found.file, "--window", day(0))
    return found


def test_an_incident_is_listed_shown_and_acted_on_with_the_commands_it_gives(shop):
    assert "Pipeline fault: amount" in drift("incidents")
    shown = drift("incidents", 1)
    questions = ["pipeline at fault", "sampling noise", "Where is it", "labels say", "cost", "opened to file: sent"]
    assert sorted(questions, key=shown.index) == questions
    ack, silence, accept = (shlex.split(line)[1:] for line in shown.splitlines()[-3:])
    assert "acknowledged by on-call" in drift(*ack, "--by", "on-call", "--why", "looking")
    assert "The silence on amount of shop ends" in drift(*silence, "--why", "migration")
    assert "from the next window" in drift(*accept)
    summary = drift("status")
    assert "acknowledged" in summary
    assert "amount silenced until" in summary
    done = shop.monitor.view("actions").set_index("action")
    assert done.loc["ack", ["actor", "reason", "incident_id"]].tolist() == ["on-call", "looking", 1]
    assert done.loc["silence", ["subject", "reason"]].tolist() == ["amount", "migration"]
    assert drift("deliver", shop.file) == "Sent 0 messages.\n"


def test_status_shows_a_monitor_whose_next_window_has_not_run(shop, monkeypatch):
    for clock, overdue in (("07:59", False), ("08:01", True)):  # the delay, and a quarter of a window
        moment = datetime.fromisoformat(f"{day(2)}T{clock}Z").timestamp()
        monkeypatch.setattr(status, "now", lambda moment=moment: moment)
        assert ("overdue" in drift("status")) == overdue
    drift("status", "--fail-on", "critical", code=3)


def test_mistakes_get_a_sentence(shop):
    for words, cure in (
        (["ack", 7], "There is no incident 7"),
        (["incidents", 10**30], "There is no incident"),
        (["status", "--monitor", "shp"], "Did you mean 'shop'"),
        (["silence", shop.file, "--until", "soon"], "is not a date"),
    ):
        with pytest.raises(UserError, match=cure):
            drift(*words)


def test_readers_create_no_warehouse(tmp_path):
    for command in (["status"], ["incidents"], ["ack", 1]):
        with pytest.raises(UserError, match="There is no warehouse"):
            drift(*command)
    assert list(tmp_path.iterdir()) == []
