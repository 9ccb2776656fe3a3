"""An Airflow connection as a SQLAlchemy URL or an Apprise URL."""

from typing import Any
from urllib.parse import quote, urlencode

from airflow.sdk import Connection
from airflow.sdk.log import mask_secret

from drift_lib.airflow.exceptions import AirflowNotFoundException
from drift_lib.connections import Purpose, variable
from drift_lib.errors import UserError

_DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg", "mysql": "mysql"}
# Airflow's own keys in the extras of a PostgreSQL connection, which the driver would refuse.
_HOOK_OPTIONS = {"cursor", "iam", "redshift", "cluster-identifier", "aws_conn_id", "sqlalchemy_scheme"}


def url_of(connection: str, purpose: Purpose) -> str:
    try:
        found = Connection.get(connection)
    except AirflowNotFoundException:
        raise UserError(
            f"Airflow has no connection {connection!r} here. Add it, or outside a task set {variable(connection)}."
        ) from None
    # A whole URL in the password is encrypted at rest, and serves every database and channel.
    whole = found.password if "://" in (found.password or "") and found.conn_type == "generic" else None
    url = whole or (_database(found) if purpose == "database" else _channel(found))
    if found.password:
        mask_secret(quote(found.password, safe=""))
    if purpose == "channel":
        mask_secret(url)
    return url


def _database(found: Any) -> str:
    """`Connection.get_uri` will not do: its scheme is the connection's type, and it quotes a file's path."""
    from sqlalchemy import URL

    kind = found.conn_type
    if kind in ("sqlite", "duckdb"):
        return f"{kind}:///{found.host or ''}{'/' if found.host and found.schema else ''}{found.schema or ''}"
    if kind in _DRIVERS:
        extra = found.extra_dejson
        options = {
            key: str(value)
            for key, value in extra.items()
            if key not in _HOOK_OPTIONS and not isinstance(value, dict | list)
        }
        driver = extra.get("sqlalchemy_scheme") or _DRIVERS[kind]
        parts = (found.login, found.password, found.host, found.port, found.schema)
        login, password, host, port, database = (part or None for part in parts)
        return URL.create(driver, login, password, host, port, database, options).render_as_string(hide_password=False)
    try:
        return str(found.get_hook().sqlalchemy_url.render_as_string(hide_password=False))
    except Exception:  # each provider fails in its own way, and its words may hold the secret
        raise _unusable(found, "SQLAlchemy") from None


def _channel(found: Any) -> str:
    kind, password, host = found.conn_type, found.password or "", found.host or ""
    if kind == "slackwebhook":
        token = (password or host).rpartition("/services/")[2]
        return f"slack://{token.strip('/')}"
    if kind == "pagerduty_events":
        return f"pagerduty://{quote(password, safe='')}@events"
    if kind == "smtp":
        return _mail(found)
    if kind in ("http", "https"):
        scheme, _, place = host.rpartition("://")
        name, _, path = place.partition("/")
        secure = "https" in (kind, scheme, found.schema)
        path = path or (found.schema if found.schema not in (None, "http", "https") else "")
        return f"json{'s' * secure}://{_login(found)}{name}{f':{found.port}' if found.port else ''}/{path}"
    raise _unusable(found, "Apprise")


def _mail(found: Any) -> str:
    extra = found.extra_dejson
    if not extra.get("to"):
        raise UserError(f"The connection {found.conn_id!r} names no one to write to. Add `to` to its extras.")

    def off(key: str) -> bool:
        return str(extra.get(key)).lower() == "true"

    mode = "ssl" if not off("disable_ssl") else "insecure" if off("disable_tls") else "starttls"
    options = {"smtp": found.host, "mode": mode, "to": extra["to"], "from": extra.get("from_email")}
    query = urlencode({key: value for key, value in options.items() if value}, quote_via=quote)
    port = f":{found.port}" if found.port else ""
    return f"mailto{'s' * (mode != 'insecure')}://{_login(found)}{found.host}{port}?{query}"


def _login(found: Any) -> str:
    return f"{quote(found.login, safe='')}:{quote(found.password or '', safe='')}@" if found.login else ""


def _unusable(found: Any, library: str) -> UserError:
    return UserError(
        f"The connection {found.conn_id!r}, of type {found.conn_type}, gives no {library} URL."
        " Make it a `generic` connection with the whole URL as its password."
    )
