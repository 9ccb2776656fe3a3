"""What a database's driver is told, for the warehouse and for sources alike."""

from typing import Any


def connect_args(drivername: str) -> dict[str, Any]:
    """Arguments with which a connection works through a pooler, such as PgBouncer in transaction mode.

    There each transaction may get another session, so nothing may outlast its transaction: no prepared statement,
    setting, cursor or advisory lock. A pooler also refuses settings that are given as startup options.
    """
    if drivername.endswith("+psycopg"):
        return {"prepare_threshold": None}  # by default it prepares a statement that it has run five times
    return {}
