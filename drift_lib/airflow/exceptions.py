"""Airflow's exceptions, which moved to its task SDK in 3.2."""

try:
    from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException, AirflowSkipException
except ImportError:
    from airflow.exceptions import (  # type: ignore[no-redef, unused-ignore]
        AirflowFailException,
        AirflowNotFoundException,
        AirflowSkipException,
    )

__all__ = ["AirflowFailException", "AirflowNotFoundException", "AirflowSkipException"]
