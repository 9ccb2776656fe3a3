"""Addresses that a monitor file gives as a URL or as an Airflow connection."""

import os
import re
from importlib import import_module
from typing import Literal

from drift_lib.config.base import expand
from drift_lib.errors import UserError

Purpose = Literal["database", "channel"]


def variable(connection: str) -> str:
    """The environment variable that stands in for a connection, in a process that has no Airflow."""
    return "DRIFT_CONNECTION_" + re.sub(r"\W", "_", connection).upper()


def address(url: str | None, connection: str | None, purpose: Purpose) -> str:
    """A SQLAlchemy URL or an Apprise URL. It may hold a secret: keep it out of logs and errors."""
    if url:
        return expand(url)
    name = variable(str(connection))
    if name in os.environ:
        return os.environ[name]
    try:
        airflow = import_module("drift_lib.airflow.connections")
    except ImportError:
        raise UserError(f"The connection {connection!r} needs Airflow, or its URL in {name}.") from None
    return str(airflow.url_of(connection, purpose))
