"""The Airflow face: `monitor_dags` for a DAG file, `monitor_tasks` and `critical_incident` for a team's own DAGs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from drift_lib.airflow.dags import monitor_dags
    from drift_lib.airflow.graph import critical_incident, monitor_tasks

__all__ = ["critical_incident", "monitor_dags", "monitor_tasks"]

# Loaded on first use, since DRIFT_PYTHON runs this package's `work` in an environment that has no Airflow.
_HOMES = {"critical_incident": "graph", "monitor_dags": "dags", "monitor_tasks": "graph"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
