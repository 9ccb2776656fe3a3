"""What a database's driver is told, for the warehouse and for sources alike."""

import json
from typing import Any
from urllib.parse import quote, unquote

EngineOptions = dict[str, Any]  # for SQLAlchemy's `create_engine`
_OPTIONS_MARK = "#engine="


def joined_address(url: str, options: EngineOptions) -> str:
    """A URL with what it cannot hold itself, as one word, so that it can reach a task's subprocess in a variable."""
    return url + _OPTIONS_MARK + quote(json.dumps(options), safe="") if options else url


def split_address(address: str) -> tuple[str, EngineOptions]:
    url, _, options = address.partition(_OPTIONS_MARK)
    return url, json.loads(unquote(options) or "{}")


def connect_args(drivername: str) -> dict[str, Any]:
    """Arguments with which a connection works through a pooler, such as PgBouncer in transaction mode.

    There each transaction may get another session, so nothing may outlast its transaction: no prepared statement,
    setting, cursor or advisory lock. A pooler also refuses settings that are given as startup options.
    """
    if drivername.endswith("+psycopg"):
        return {"prepare_threshold": None}  # by default it prepares a statement that it has run five times
    return {}
