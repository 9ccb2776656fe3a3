from drift_lib.airflow import monitor_dags

globals().update(monitor_dags())
