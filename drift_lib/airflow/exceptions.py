"""Airflow's exceptions, which moved to its task SDK in 3.2."""

try:
    from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
except ImportError:
    from airflow.exceptions import AirflowFailException, AirflowSkipException  # type: ignore[no-redef, unused-ignore]

__all__ = ["AirflowFailException", "AirflowSkipException"]
