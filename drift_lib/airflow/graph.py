"""Creates a monitor's tasks and their dependencies, in its own DAG or as a task group in another DAG."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import Asset, TaskGroup

from drift_lib.airflow.operators import Broken, Conclude, Decide, EmitIncidents, Measure, Profile, WaitForData
from drift_lib.config import MonitorConfig, load
from drift_lib.config.salvage import salvage
from drift_lib.errors import UserError

# A task is retried so that a brief outage does not fail the run. The user's `default_args` override these.
_DEFAULT_RETRIES = {"retries": 2, "retry_delay": timedelta(seconds=20)}


def critical_incident(monitor: str) -> Asset:
    """Return the asset that gets an event when a live run opens or escalates an incident of the named monitor."""
    return Asset(name=f"drift_{monitor}_critical_incident", group="drift")


def monitor_tasks(path: str | os.PathLike[str], group_id: str | None = None, **options: Any) -> TaskGroup:
    """Return a monitor's tasks as a task group, to put after a scoring job.

    The tasks judge the windows that end in the run's data interval. `options` are passed to Airflow's `TaskGroup`.
    """
    file = Path(path).absolute()
    try:
        config = load(file)
    except UserError as error:
        name = salvage(file).name
        if name is None:
            raise
        # A slip in the file must not take the team's whole DAG away, and with it every run that could tell of it.
        with TaskGroup(group_id or _group_id(name), **options) as group:
            Broken(task_id="broken_monitor_file", path=str(file), problem=str(error))
        return group
    with TaskGroup(group_id or _group_id(config.name), **options) as group:
        add_tasks(file, config, own_dag=False)
    return group


def add_tasks(path: Path, config: MonitorConfig, own_dag: bool) -> None:
    """Add a monitor's tasks to the DAG or task group whose `with` block is open."""
    task_args: dict[str, Any] = {"path": str(path), "own_dag": own_dag}
    wait = WaitForData(task_id="wait_for_data", inlets=_ready_assets(config), **task_args)

    # The user's `default_args` are read from the first task's DAG and group, so that task gets its retries afterwards.
    group_defaults = wait.task_group.default_args if wait.task_group else {}
    user_defaults = wait.dag.default_args | group_defaults
    for name, value in _DEFAULT_RETRIES.items():
        if name not in user_defaults:
            setattr(wait, name, value)
            task_args[name] = value

    profile = Profile(task_id="profile", **task_args)
    layers = [Measure(task_id=layer, layer=layer, **task_args) for layer in config.active_layers]
    decide = Decide(task_id="decide", trigger_rule="all_done", **task_args)
    outcomes = [
        Conclude(task_id="notify", deliver=True, **task_args),
        Conclude(task_id="all_clear", deliver=False, **task_args),
        EmitIncidents(task_id="critical_incident", outlets=[critical_incident(config.name)], **task_args),
    ]
    wait >> profile >> layers >> decide >> outcomes

    # Airflow takes a run's state from its leaf tasks, and the tasks after `decide` succeed even if a layer has failed.
    # So one leaf depends on the layers too. It also lets a user's own tasks follow the group, whichever branch ran.
    finished = EmptyOperator(task_id="finished", trigger_rule="none_failed")
    [*layers, *outcomes] >> finished


def _group_id(monitor: str) -> str:
    return f"drift_{monitor}".replace(".", "_")


def _ready_assets(config: MonitorConfig) -> list[Any]:
    """Return a list with the asset that `ready.asset` gives by URI or by name, or an empty list."""
    asset = config.ready.asset if config.ready else None
    if not asset:
        return []
    if "://" in asset:
        return [Asset.ref(uri=asset)]
    return [Asset.ref(name=asset)]
