"""The Airflow face: `monitor_dags` for a DAG file, `monitor_tasks` and `critical_incident` for a team's own DAGs."""

from typing import TYPE_CHECKING, Any

from drift_lib.errors import UserError
from drift_lib.lazy import lazily

if TYPE_CHECKING:
    from drift_lib.airflow.dags import monitor_dags
    from drift_lib.airflow.graph import critical_incident, monitor_tasks

__all__ = ["critical_incident", "monitor_dags", "monitor_tasks"]

# Loaded on first use, since DRIFT_PYTHON runs this package's `work` in an environment that has no Airflow.
_load = lazily(__name__, critical_incident="graph", monitor_dags="dags", monitor_tasks="graph")


def __getattr__(name: str) -> Any:
    if name in __all__:
        _refuse_airflow_2()
    return _load(name)


def _refuse_airflow_2() -> None:
    """Say what is needed, where the import would otherwise fail with "No module named 'airflow.sdk'"."""
    import airflow

    if airflow.__version__.startswith("2."):
        raise UserError(
            f"Drift Playbook's DAGs need Airflow 3.1.8 or later, and this is {airflow.__version__}: upgrade it,"
            ' or call `drift run` from a task, as "Airflow 2" in docs/deployment.md shows.'
        )
