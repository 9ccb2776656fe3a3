"""The dashboard, for an Airflow that has `drift_lib` on its path without having installed it.

An installed package registers the plugin by its entry point, and Airflow reports a second copy as an import error.
"""

from importlib.metadata import entry_points

if not entry_points(group="airflow.plugins", module="drift_lib.airflow.plugin"):
    from drift_lib.airflow.plugin import DriftPlugin  # noqa: F401
