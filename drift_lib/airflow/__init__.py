"""The Airflow face: `monitor_dags` for a DAG file, `monitor_tasks` and `critical_incident` for a team's own DAGs."""

from typing import TYPE_CHECKING

from drift_lib.lazy import lazily

if TYPE_CHECKING:
    from drift_lib.airflow.dags import monitor_dags
    from drift_lib.airflow.graph import critical_incident, monitor_tasks

__all__ = ["critical_incident", "monitor_dags", "monitor_tasks"]

# Loaded on first use, since DRIFT_PYTHON runs this package's `work` in an environment that has no Airflow.
__getattr__ = lazily(__name__, critical_incident="graph", monitor_dags="dags", monitor_tasks="graph")
