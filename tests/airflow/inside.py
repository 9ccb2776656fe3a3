"""Functions for a process of their own, since importing Airflow fixes its settings and takes over logging."""

import logging
import os
import sys
from datetime import datetime
from pathlib import Path
from unittest.mock import patch


def enter(environment):
    os.environ.clear()
    os.environ.update(environment)


def bag(folder=None):
    from airflow.models.dagbag import DagBag

    parsed = DagBag(folder or Path(os.environ["AIRFLOW_HOME"], "dags"))
    assert not parsed.import_errors
    return parsed.dags


def dag_ids(folder):
    return set(bag(folder))


def run(dag_id, date=None, conf=None, environment=None):
    """The run's state, its tasks' states, and all that they passed on."""
    from airflow.models.xcom import XComModel
    from airflow.utils.session import create_session

    with patch.dict(os.environ, environment or {}):
        done = bag()[dag_id].test(logical_date=date and datetime.fromisoformat(date), run_conf=conf)
    with create_session() as session:
        xcoms = session.query(XComModel).filter_by(dag_id=dag_id, run_id=done.run_id)
        passed = {(each.task_id, each.key): each.value for each in xcoms}
    return str(done.state), {each.task_id: str(each.state) for each in done.get_task_instances()}, passed


def run_at(dag_id, moment, environment=None):
    """A run at the time of its logical date. Gives its state, its tasks' states, and the lines that they logged."""
    lines = []
    handler = logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    logging.getLogger("drift_lib").addHandler(handler)
    try:
        with patch("drift_lib.windows.system_time", moment.timestamp):
            return *run(dag_id, moment.isoformat(), environment=environment)[:2], lines
    finally:
        logging.getLogger("drift_lib").removeHandler(handler)


def asset_events(name):
    from airflow.models.asset import AssetEvent
    from airflow.utils.session import create_session

    with create_session() as session:
        return [event.extra for event in session.query(AssetEvent) if event.asset.name == name]


def shapes(folder):
    """Each DAG's description and its tasks' successors, and the heavy modules that making them has loaded."""
    import airflow.providers.standard.operators.branch  # noqa: F401

    before = set(sys.modules)
    from drift_lib.airflow import monitor_dags

    dags = {
        dag_id: (dag.description, {task.task_id: task.downstream_task_ids for task in dag.tasks})
        for dag_id, dag in monitor_dags(folder).items()
    }
    return dags, (set(sys.modules) - before) & {"numpy", "pyarrow", "pandas", "drift_lib.warehouse"}


def intervals(folder, dag_id, first, last):
    """What the scheduler's copy of a DAG's timetable gives between two times."""
    import pendulum
    from airflow.timetables.base import TimeRestriction

    from drift_lib.airflow import monitor_dags

    timetable, found, info = monitor_dags(folder)[dag_id].timetable, [], None
    timetable = timetable.deserialize(timetable.serialize())
    restriction = TimeRestriction(pendulum.from_timestamp(first), pendulum.from_timestamp(last), catchup=True)
    while info := timetable.next_dagrun_info(
        last_automated_data_interval=info and info.data_interval, restriction=restriction
    ):
        found.append(tuple(int(moment.timestamp()) for moment in info.data_interval))
    return found


def url_of(connection, purpose):
    from drift_lib.connections import address

    with patch.dict(os.environ, {"AIRFLOW_CONN_TRIED": connection} if connection else {}):
        return address(None, "tried", purpose)
