"""An Airflow connection as a SQLAlchemy URL or an Apprise URL."""

from typing import Any
from urllib.parse import quote, urlencode

from airflow.sdk import Connection
from airflow.sdk.log import mask_secret

from drift_lib.errors import UserError

try:
    from airflow.sdk.exceptions import AirflowNotFoundException
except ImportError:  # it moved to the task SDK in Airflow 3.2
    from airflow.exceptions import AirflowNotFoundException  # type: ignore[no-redef, unused-ignore]

_DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg", "mysql": "mysql"}
# Airflow's own keys in the extras of a PostgreSQL connection, which the driver would refuse.
_HOOK_OPTIONS = {"cursor", "iam", "redshift", "cluster-identifier", "aws_conn_id", "sqlalchemy_scheme"}


def find(name: str) -> Any:
    """The connection with this id, or None."""
    try:
        connection = Connection.get(name)
    except AirflowNotFoundException:
        return None
    if connection.password:
        mask_secret(quote(connection.password, safe=""))  # Airflow masks it only as it is, and not as URLs spell it
    return connection


def database_url(connection: Any) -> str:
    """`Connection.get_uri` will not do: its scheme is the connection's type, and it quotes a file's path."""
    if url := _whole_url(connection):
        return url
    if connection.conn_type in ("sqlite", "duckdb"):
        path = "/".join(part for part in (connection.host, connection.schema) if part)
        return f"{connection.conn_type}:///{path}"
    if connection.conn_type in _DRIVERS:
        return _server_url(connection)
    try:
        return str(connection.get_hook().sqlalchemy_url.render_as_string(hide_password=False))
    except Exception:  # each provider fails in its own way, and its words may hold the secret
        raise _unusable(connection, "SQLAlchemy") from None


def channel_url(connection: Any) -> str:
    url = _whole_url(connection) or _apprise_url(connection)
    mask_secret(url)
    return url


def _whole_url(connection: Any) -> str | None:
    """A whole URL in the password is encrypted at rest, and serves every database and channel."""
    password: str = connection.password or ""
    return password if connection.conn_type == "generic" and "://" in password else None


def _server_url(connection: Any) -> str:
    from sqlalchemy import URL

    extra = connection.extra_dejson
    options = {
        key: str(value)
        for key, value in extra.items()
        if key not in _HOOK_OPTIONS and not isinstance(value, dict | list)
    }
    url = URL.create(
        extra.get("sqlalchemy_scheme") or _DRIVERS[connection.conn_type],
        username=connection.login or None,
        password=connection.password or None,
        host=connection.host or None,
        port=connection.port or None,
        database=connection.schema or None,
        query=options,
    )
    return url.render_as_string(hide_password=False)


def _apprise_url(connection: Any) -> str:
    kind = connection.conn_type
    if kind == "slackwebhook":
        token = (connection.password or connection.host or "").rpartition("/services/")[2]
        return f"slack://{token.strip('/')}"
    if kind == "pagerduty_events":
        return f"pagerduty://{quote(connection.password or '', safe='')}@events"
    if kind == "smtp":
        return _mail_url(connection)
    if kind in ("http", "https"):
        return _webhook_url(connection)
    raise _unusable(connection, "Apprise")


def _webhook_url(connection: Any) -> str:
    """People put the scheme and the path in `host` or in `schema`, and Airflow takes either."""
    scheme, _, address = (connection.host or "").rpartition("://")
    host, _, path = address.partition("/")
    if not path and connection.schema not in (None, "http", "https"):
        path = connection.schema
    is_secure = "https" in (connection.conn_type, scheme, connection.schema)
    return f"{'jsons' if is_secure else 'json'}://{_login(connection)}{host}{_port(connection)}/{path}"


def _mail_url(connection: Any) -> str:
    extra = connection.extra_dejson
    if not extra.get("to"):
        raise UserError(f"The connection {connection.conn_id!r} names no one to write to. Add `to` to its extras.")

    def is_set(key: str) -> bool:
        return str(extra.get(key)).lower() == "true"

    mode = "ssl"
    if is_set("disable_ssl"):
        mode = "insecure" if is_set("disable_tls") else "starttls"
    options = {"smtp": connection.host, "mode": mode, "to": extra["to"], "from": extra.get("from_email")}
    query = urlencode({key: value for key, value in options.items() if value}, quote_via=quote)
    scheme = "mailto" if mode == "insecure" else "mailtos"
    return f"{scheme}://{_login(connection)}{connection.host}{_port(connection)}?{query}"


def _login(connection: Any) -> str:
    if not connection.login:
        return ""
    return f"{quote(connection.login, safe='')}:{quote(connection.password or '', safe='')}@"


def _port(connection: Any) -> str:
    return f":{connection.port}" if connection.port else ""


def _unusable(connection: Any, library: str) -> UserError:
    return UserError(
        f"The connection {connection.conn_id!r}, of type {connection.conn_type}, gives no {library} URL."
        " Make it a `generic` connection with the whole URL as its password."
    )
