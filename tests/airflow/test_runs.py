"""Whole DAG runs, by `dag.test()`. test_services.py has those that need a scheduler."""

import json
import os
import re
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from drift_lib import Monitor
from drift_lib.catalog import LAYERS
from tests import worlds
from tests.airflow import inside, shops
from tests.incidents.timeline import INPUTS, LABELLED, Timeline, day
from tests.schedule import mishaps

pytestmark = pytest.mark.long

TEAM_DAGS = """\
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, task

from drift_lib.airflow import monitor_dags, monitor_tasks

globals().update(monitor_dags(default_args={{"retries": 0}}))

with DAG("scoring", schedule="@daily"):
    EmptyOperator(task_id="score") >> monitor_tasks({path!r}) >> EmptyOperator(task_id="publish")

with DAG("loading"):
    task(lambda: None, task_id="load", outlets=[Asset(name="scores", uri="s3://bucket/scores")])()
"""


@pytest.fixture(scope="module", autouse=True)
def _installed(local_airflow):
    local_airflow.install()
    path = shops.write(local_airflow.home, "grouped")
    (local_airflow.home / "dags" / "drift_monitors.py").write_text(TEAM_DAGS.format(path=str(path)))


@pytest.fixture
def shop(local_airflow):
    def make(name, **more):
        path = shops.write(Path(local_airflow.settings["DRIFT_MONITORS_DIR"]), name, **more)
        return Monitor(path, local_airflow.settings["DRIFT_WAREHOUSE_URL"])

    return make


def after(number):
    return f"{worlds.day(number + 1)}T00:00:00+00:00"


def test_a_quiet_window_ends_all_clear_and_a_fault_pages_once(in_airflow, shop):
    with shops.webhook() as (url, received):
        monitor = shop("paging", notify=[{"url": url}])
        state, tasks, _ = in_airflow(inside.run, "drift_paging", after(4))
        assert (state, tasks["all_clear"], tasks["notify"]) == ("success", "success", "skipped")
        assert shops.windows(monitor) == [worlds.day(4)]
        assert set(monitor.view().layer) == set(LAYERS)
        assert not received
        assert not in_airflow(inside.asset_events, "drift_paging_critical_incident")

        state, tasks, passed = in_airflow(inside.run, "drift_paging", conf={"window": str(worlds.day(5))})
        assert (state, tasks["all_clear"], tasks["notify"]) == ("success", "skipped", "success")
        assert url not in str(passed)
        in_airflow(inside.run, "drift_paging", after(5))
    assert len(received) == 1
    assert "amount" in json.dumps(received)
    [event] = in_airflow(inside.asset_events, "drift_paging_critical_incident")
    assert len(event["incidents"]) == 1
    assert event["windows"] == [after(4)]


def test_a_run_without_a_date_judges_the_last_complete_window(in_airflow, shop):
    monitor = shop("undated", until=shops.yesterday(), delay="1d", layers=["univariate"])
    assert in_airflow(inside.run, "drift_undated")[0] == "success"
    assert shops.windows(monitor) == [shops.yesterday() - timedelta(1)]


def test_a_layer_that_fails_is_recorded_and_fails_the_run_after_the_others_are_judged(in_airflow, shop, tmp_path):
    suite = tmp_path / "suite.json"
    suite.write_text("not a suite")
    monitor = shop("failing", suite=str(suite))
    state, tasks, _ = in_airflow(inside.run, "drift_failing", after(0))
    assert (state, tasks["schema"], tasks["univariate"], tasks["decide"]) == ("failed", "failed", "success", "success")
    found = monitor.view()
    found = found[found.window_start.dt.date == worlds.day(0)]
    assert set(found[found.status == "error"].layer) == {"schema"}
    assert "ok" in set(found[found.layer == "univariate"].status)


def test_a_source_that_is_gone_leaves_an_error_and_not_silence(in_airflow, shop):
    monitor = shop("gone", layers=["univariate"])
    monitor.fit()
    Path(monitor.config.source.path).unlink()
    state, tasks, _ = in_airflow(inside.run, "drift_gone", after(0))
    assert (state, tasks["profile"], tasks["decide"]) == ("failed", "failed", "success")
    assert monitor.view("window_status").status.iloc[-1] == "error"


def test_a_window_is_late_until_its_asset_is_updated(in_airflow, shop):
    shop("waiting", ready={"asset": "scores"}, layers=["schema"])
    waited = "wait_for_data", "return_value"
    assert in_airflow(inside.run, "drift_waiting", after(0))[2][waited]["late"]
    assert in_airflow(inside.run, "loading")[0] == "success"
    assert not in_airflow(inside.run, "drift_waiting", after(0))[2][waited]["late"]


def test_the_task_group_runs_between_a_teams_own_tasks(in_airflow, local_airflow):
    state, tasks, _ = in_airflow(inside.run, "scoring", after(1))
    assert (state, tasks["drift_grouped.all_clear"], tasks["publish"]) == ("success", "success", "success")
    monitor = Monitor(local_airflow.home / "grouped.yaml", local_airflow.settings["DRIFT_WAREHOUSE_URL"])
    assert shops.windows(monitor) == [worlds.day(1)]


def test_another_python_gets_the_warehouse_and_the_channel_from_connections(in_airflow, shop, tmp_path):
    shop("apart", layers=["schema"], notify=[{"connection": "hook"}])
    python, calls = tmp_path / "python", tmp_path / "calls"
    python.write_text(f'#!/bin/sh\necho >> "{calls}"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    with shops.webhook() as (url, received):
        environment = {
            "DRIFT_PYTHON": str(python),
            "DRIFT_WAREHOUSE_URL": "",
            "DRIFT_WAREHOUSE_CONNECTION": "store",
            "AIRFLOW_CONN_STORE": json.dumps({"conn_type": "sqlite", "host": str(tmp_path / "apart.db")}),
            "AIRFLOW_CONN_HOOK": url.replace("json://", "http://"),
        }
        assert in_airflow(inside.run, "drift_apart", after(5), environment=environment)[0] == "success"
    assert len(received) == 1
    assert len(calls.read_text()) == 5
    assert (tmp_path / "apart.db").exists()


@pytest.mark.parametrize(
    "environment", [{"AIRFLOW__CORE__EXECUTOR": "CeleryExecutor"}, {"AIRFLOW_IS_K8S_EXECUTOR_POD": "True"}]
)
def test_a_remote_executor_refuses_sqlite(in_airflow, shop, environment):
    monitor = shop("remote", layers=["schema"])
    state, tasks, _ = in_airflow(inside.run, "drift_remote", after(0), environment=environment)
    assert (state, tasks["wait_for_data"]) == ("failed", "failed")
    assert monitor.view().empty


@pytest.fixture
def own_folder(local_airflow, in_airflow, tmp_path):
    """Runs the DAG of the one monitor in a test's own folder."""

    def run(name, number, **environment):
        environment["DRIFT_MONITORS_DIR"] = str(tmp_path)
        return in_airflow(inside.run_at, f"drift_{name}", mishaps.morning_after(number), environment)

    return run


@pytest.mark.parametrize("seed", range(100, 110 if os.environ.get("SOAK") else 101))
def test_mishaps(local_airflow, own_folder, tmp_path, seed):
    name = f"mishaps_{seed}"
    warehouse = local_airflow.settings["DRIFT_WAREHOUSE_URL"]
    mishaps.play(tmp_path, warehouse, seed, 14, lambda _, number: own_folder(name, number)[0] == "success", name)


def test_each_task_logs_what_it_found(own_folder, tmp_path):
    with mishaps.receiver() as server:
        shop = Timeline(tmp_path, name="logged", **LABELLED, **server.settings)
        logs = []
        for number in range(2):
            shop.write(number, mishaps.CENTS)
            logs.append("\n".join(own_folder("logged", number, DRIFT_BASE_URL="https://drift.example.com")[2]))
    first, second = logs
    for layer in LAYERS:
        assert re.search(rf"^{layer}, {day(0)}: \d+ measurement.* \d", first, re.M)
    assert f"logged {day(0)}: critical.\n  critical, " in first
    assert re.search(r"Incident (\d+) is open: .* so it pages\. See: https://drift.example.com/incidents/\1", first)
    assert "Sent to json (opened): [logged] Pipeline fault: amount" in first
    assert "It does not page again" in second


def test_a_wrong_path_before_the_first_fit_pages_and_sends_no_heartbeat(own_folder, tmp_path):
    with mishaps.receiver() as server:
        Timeline(tmp_path, name="misled", source={"path": "rowz"}, **INPUTS, **server.settings)
        assert own_folder("misled", 0)[0] == "failed"
    assert ["rowz" in message["message"] for message in server.messages] == [True]
    assert server.heartbeats == 0


def test_a_warehouse_that_is_down_pages_all_the_same(own_folder, tmp_path):
    with mishaps.receiver() as server:
        Timeline(tmp_path, name="homeless", **INPUTS, **server.settings)
        assert own_folder("homeless", 0, DRIFT_WAREHOUSE_URL=f"sqlite:///{tmp_path}/no/such.db")[0] == "failed"
    assert (len(mishaps.pages(server)), server.heartbeats) == (1, 0)


def test_the_defaults_of_a_trigger_leave_a_retired_monitor_as_it_is(in_airflow, shop):
    with shops.webhook() as (url, received):
        monitor = shop("ended", layers=["univariate"], notify=[{"url": url}])
        monitor.backfill(last=worlds.day(2))
        monitor.retire()
        before = shops.windows(monitor)
        assert in_airflow(inside.run, "drift_ended")[0] == "success"
    assert (shops.windows(monitor), received) == (before, [])


def test_the_manuals_dags_load(in_airflow, shop, tmp_path):
    shop("documented")
    manual = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", manual, re.S)):
        code = code.replace("/etc/drift/fraud.yaml", str(shops.write(tmp_path, "fraud")))
        (tmp_path / f"example_{number}.py").write_text(code)
    assert in_airflow(inside.dag_ids, tmp_path) >= {"drift_documented", "scoring", "review_fraud"}
