"""A monitor's tasks and their order, in its own DAG or as a group in someone else's."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import Asset, TaskGroup

from drift_lib.airflow.operators import Conclude, Decide, EmitIncidents, Measure, Profile, WaitForData
from drift_lib.config import MonitorConfig, load

_RETRIES = {"retries": 2, "retry_delay": timedelta(seconds=20)}


def critical_incident(monitor: str) -> Asset:
    """The asset that gets an event when a live run opens or escalates an incident of the monitor with this name."""
    return Asset(name=f"drift_{monitor}_critical_incident", group="drift")


def monitor_tasks(path: str | os.PathLike[str], group_id: str | None = None, **options: Any) -> TaskGroup:
    """A monitor's tasks, to put after a scoring job. They judge the windows that end in the run's data interval."""
    config = load(Path(path))
    with TaskGroup(group_id or f"drift_{config.name}".replace(".", "_"), **options) as group:
        add_tasks(Path(path).absolute(), config, own_dag=False)
    return group


def add_tasks(path: Path, config: MonitorConfig, own_dag: bool) -> None:
    common: dict[str, Any] = {"path": str(path), "own_dag": own_dag}
    asset = config.ready.asset if config.ready else None
    inlets = [Asset.ref(uri=asset) if "://" in asset else Asset.ref(name=asset)] if asset else []
    wait = WaitForData(task_id="wait_for_data", inlets=inlets, **common)
    given = wait.dag.default_args | (wait.task_group.default_args if wait.task_group else {})
    retries = {key: value for key, value in _RETRIES.items() if key not in given}
    for key, value in retries.items():
        setattr(wait, key, value)
    common |= retries
    profile = Profile(task_id="profile", **common)
    layers = [Measure(task_id=layer, layer=layer, **common) for layer in config.active_layers]
    decide = Decide(task_id="decide", trigger_rule="all_done", **common)
    outcomes = [
        Conclude(task_id="notify", deliver=True, **common),
        Conclude(task_id="all_clear", deliver=False, **common),
        EmitIncidents(task_id="critical_incident", outlets=[critical_incident(config.name)], **common),
    ]
    wait >> profile >> layers >> decide >> outcomes
    # Airflow judges a run by its last tasks alone, and those after `decide` succeed even when a layer has failed.
    # One last task also lets a team put its own after the group, whichever branch was skipped.
    [*layers, *outcomes] >> EmptyOperator(task_id="finished", trigger_rule="none_failed")
