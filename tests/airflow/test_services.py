"""A scheduler, a DAG processor and an API server on PostgreSQL, set up as docker-compose.yaml sets them up."""

import json
import tempfile
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from urllib.error import HTTPError

import pandas as pd
import psutil
import psycopg
import pytest
from aiosmtpd.controller import Controller

from drift_lib import Monitor
from tests.airflow import shops
from tests.airflow.stack import AIRFLOW_SERVICES, SERVICES, Stack, free_port, until

pytestmark = pytest.mark.deployed
YESTERDAY = shops.yesterday()
HISTORY_ENDS = YESTERDAY - timedelta(10)  # so that all its labels are mature


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(envelope.content.decode())
        return "250 OK"


@pytest.fixture(scope="module")
def cluster(postgres_server):
    """One of its own, as the image makes it: its superuser is postgres, and the roles are still to come."""
    with tempfile.TemporaryDirectory(prefix="drift-postgres-") as folder:
        server = type(postgres_server)(postgres_server.programs, Path(folder))
        server.start()
        try:
            server.execute("CREATE ROLE postgres SUPERUSER LOGIN")
            with psycopg.connect(server.url().replace("+psycopg://drift", "://postgres")) as connection:
                connection.execute("ALTER ROLE drift RENAME TO bootstrap")
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="module")
def live(tmp_path_factory, cluster):
    mail = Controller(mailbox := Mailbox(), hostname="127.0.0.1", port=free_port())
    stack = Stack(tmp_path_factory.mktemp("stack"), cluster, mail.port)
    stack.prepare()
    mail.start()
    with shops.webhook() as (nightly, paged), shops.webhook() as (history, woken):
        shops.write(stack.monitors, "nightly", until=YESTERDAY, fault=6, notify=[{"connection": "hook"}])
        # A backfill needs its DAG unpaused. The marker never comes, so the scheduled run waits and stays out of it.
        keys = {"notify": [{"url": history}], "ready": {"marker": "never", "timeout": "2d"}}
        shops.write(stack.monitors, "history", live_days=14, until=HISTORY_ENDS, fault=9, **keys)
        with stack.serving() as processes:
            stack.api("/connections", {"connection_id": "hook", "conn_type": "generic", "password": nightly})
            yield SimpleNamespace(stack=stack, processes=processes, mailbox=mailbox, paged=paged, woken=woken)
    mail.stop()


def test_a_scheduled_run_pages_once(live):
    stack = live.stack
    stack.unpause("drift_nightly")
    assert set(stack.finished("drift_nightly", "scheduled")) == {"success"}
    monitor = Monitor(stack.monitors / "nightly.yaml", stack.warehouse)
    assert shops.windows(monitor)[-1] == YESTERDAY
    assert len(live.paged) == 1
    assert f"{stack.airflow.url}/drift/incidents/" in json.dumps(live.paged)

    stack.api("/dags/drift_nightly/dagRuns", {"logical_date": None})
    assert stack.finished("drift_nightly", "manual") == ["success"]
    assert len(live.paged) == 1
    [event] = stack.api("/assets/events?source_dag_id=drift_nightly")["asset_events"]
    assert event["extra"]["incidents"]


def test_the_example_pages_the_mail_catcher(live):
    live.stack.unpause("drift_simulated_payments")
    assert set(live.stack.finished("drift_simulated_payments", "scheduled")) == {"success"}
    assert len(live.mailbox) == 1
    assert "simulated_payments" in live.mailbox[0]


def test_a_backfill_of_two_weeks_pages_nobody_and_equals_the_commands(live, tmp_path):
    stack = live.stack
    last = HISTORY_ENDS
    first = last - timedelta(13)
    stack.unpause("drift_history")
    dates = ["--from-date", str(first), "--to-date", str(last)]
    stack.execute(["airflow", "backfill", "create", "--dag-id", "drift_history", *dates], "scheduler")
    assert stack.finished("drift_history", "backfill", 14) == ["success"] * 14
    assert not live.woken

    through_airflow = Monitor(stack.monitors / "history.yaml", stack.warehouse)
    direct = Monitor(stack.monitors / "history.yaml")
    assert direct.backfill(first, last).pages
    for view in ("findings", "pages"):
        pd.testing.assert_frame_equal(*(comparable(each.view(view)) for each in (through_airflow, direct)))


def comparable(view):
    names = ["window_start", "layer", "subject", "segment", "baseline", "metric", "unit", "status"]
    keys = [name for name in names if name in view]
    numbers = [name for name in ("value", "warning_at", "critical_at", "reference_version") if name in view]
    kept = view[keys].astype(str).join(view[numbers].astype(float))
    return kept.sort_values([*keys, *numbers], ignore_index=True)


def test_the_dashboard_is_there_behind_the_login(live):
    assert "flights" in live.stack.request("/drift/", token=live.stack.token())
    with pytest.raises(HTTPError, match="401"):
        live.stack.request("/api/v2/dags")


def test_the_health_checks_pass(live):
    for name in AIRFLOW_SERVICES:
        live.stack.execute(SERVICES[name]["healthcheck"]["test"][1:], name)


def test_nothing_listens_beyond_this_machine(live):
    started = [psutil.Process(process.pid) for process in live.processes]

    def listening():
        try:
            family = [each for process in started for each in (process, *process.children(recursive=True))]
            return {c.laddr.ip for each in family for c in each.net_connections() if c.status == psutil.CONN_LISTEN}
        except psutil.NoSuchProcess:  # a task has just ended
            return None

    assert until(listening) == {"127.0.0.1"}
