import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pytest

from drift_lib import Monitor, UserError
from drift_lib.demo import examples, payments


def assert_each_task_has_its_own_log(dag_logs):
    (run,) = dag_logs.glob("run_id=*")
    logs = {path.parent.name.removeprefix("task_id="): path.read_text() for path in run.glob("*/attempt=1.log")}
    assert logs.keys() >= {"wait_for_data", "profile", "schema", "decide", "notify"}
    assert [task for task, log in logs.items() if "Following branch" in log] == ["decide"]
    assert "great_expectations" not in logs["schema"]


@pytest.mark.long
def test_the_demo_finds_the_blizzard_and_the_attack_and_can_start_again(tmp_path, monkeypatch):
    folder = tmp_path / "my demo"
    drift = Path(sys.executable).with_name("drift")
    done = subprocess.run([drift, "demo", "--dir", folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / "warehouse.db").exists()  # the user's own

    flights = Monitor(folder / "monitors" / "flights.yaml", f"sqlite:///{folder / 'warehouse.db'}")
    statuses = flights.view("window_status").set_index("window_start").status
    assert list(statuses["2013-02-08":"2013-02-09"]) == ["warning", "critical"]
    assert "critical" not in set(statuses["2013-02-01":"2013-02-07"])
    for name, subject in {"flights": "dep_delay (missing)", "simulated_payments": "gift_cards"}.items():
        alert = (folder / "alerts" / f"{name}.txt").read_text()
        assert subject in alert and "no longer monitored" not in alert
        assert alert.splitlines()[0] in done.stdout
        assert (folder / "reports" / f"{name}.html").as_uri() in done.stdout
        assert name in (folder / "reports" / f"{name}.html").read_text()
        assert_each_task_has_its_own_log(folder / "airflow" / "logs" / f"dag_id=drift_{name}")

    rows = pd.read_parquet(folder / "data" / "flights.parquet")
    assert len(rows) == 336_776
    assert 0.45 < rows[rows.scheduled.between("2013-02-08", "2013-02-10")].dep_time.isna().mean() < 0.6

    monkeypatch.setattr(examples.flights, "table", lambda: rows)  # which saves training the delay model again
    (folder / "notes.txt").write_text("mine")
    examples.write(folder)
    assert not (folder / "warehouse.db").exists()
    assert not any((folder / "alerts").iterdir())
    assert (folder / "notes.txt").exists()


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "data").mkdir()
    with pytest.raises(UserError, match="not the demo's"):
        examples.write(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_the_attack_begins_when_the_monitor_file_says_and_its_labels_come_late():
    today = date(2026, 5, 20)
    rows, labels = payments.tables(today)
    start = payments.attack_start(today)
    assert str(start) in payments.monitor(today)
    shares = (rows.merchant == "gift_cards").groupby(rows.paid_at.dt.date).mean()
    assert shares[: start - timedelta(1)].max() < 0.02 < 0.05 < shares[start:].min()
    assert (labels.labeled_at - rows.paid_at).median() > timedelta(1)
