"""Addresses that a monitor file gives as a URL or as an Airflow connection."""

import os
import re
from typing import Literal

from drift_lib.config.base import expand
from drift_lib.errors import UserError

Purpose = Literal["database", "channel"]


def variable(connection: str) -> str:
    """The environment variable that stands in for a connection, in a process that has no Airflow."""
    return "DRIFT_CONNECTION_" + re.sub(r"\W", "_", connection).upper()


def address(url: str | None, connection: str | None, purpose: Purpose) -> str:
    """A SQLAlchemy URL, an Apprise URL or an `Endpoint`. It may hold a secret: keep it out of logs and errors."""
    if url:
        return expand(url)
    name = variable(str(connection))
    if name in os.environ:
        return os.environ[name]
    try:
        import drift_lib.connections.from_airflow as from_airflow
    except ImportError:
        raise UserError(f"The connection {connection!r} needs Airflow, or its URL in {name}.") from None
    found = from_airflow.find(str(connection))
    if found is None:
        raise UserError(f"Airflow has no connection {connection!r} here. Add it, or outside a task set {name}.")
    return from_airflow.database_url(found) if purpose == "database" else from_airflow.channel_url(found)
