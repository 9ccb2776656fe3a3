"""An Airflow connection as a SQLAlchemy URL, an Apprise URL or an HTTP endpoint."""

import json
import re
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from airflow.sdk import Connection
from airflow.sdk.log import mask_secret

import drift_lib.connections.extras as extras
import drift_lib.connections.hooks as hooks
from drift_lib.connections.endpoint import Endpoint
from drift_lib.errors import UserError

try:
    from airflow.sdk.exceptions import AirflowNotFoundException
except ImportError:  # it moved to the task SDK in Airflow 3.2
    from airflow.exceptions import AirflowNotFoundException  # type: ignore[no-redef, unused-ignore]

# HttpHook's options, and the name of each in `requests`. Of two spellings, the later wins.
_HTTP_OPTIONS = {
    "proxy": "proxies",
    "proxies": "proxies",
    "verify_ssl": "verify",
    "verify": "verify",
    "cert": "cert",
    "timeout": "timeout",
    "allow_redirects": "allow_redirects",
    "max_redirects": "max_redirects",
    "trust_env": "trust_env",
}
_UNUSED_HTTP_OPTIONS = {"stream", "check_response"}  # the answer is always checked, or a page could be lost unnoticed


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
    if connection.conn_type in ("sqlite", "duckdb"):
        path = "/".join(part for part in (connection.host, connection.schema) if part)
        return f"{connection.conn_type}:///{path}"
    if connection.conn_type in extras.DRIVERS:
        return _server_url(connection)
    url = _whole_url(connection) or _hook_url(connection)
    extras.require_tls_settings_in(url, connection)
    return url


def channel_url(connection: Any) -> str:
    if connection.conn_type in ("http", "https"):
        url = _endpoint(connection).address()
    else:
        url = _whole_url(connection) or _apprise_url(connection)
    mask_secret(url)
    return url


def _whole_url(connection: Any) -> str | None:
    """A whole URL in the password is encrypted at rest, and serves every database and channel."""
    password: str = connection.password or ""
    return password if connection.conn_type == "generic" and "://" in password else None


def _hook_url(connection: Any) -> str:
    try:
        address = hooks.address(connection)
    except UserError:
        raise
    except Exception:  # each provider fails in its own way, and its words may hold the secret
        raise _unusable(connection, "SQLAlchemy") from None
    mask_secret(address)
    return address


def _server_url(connection: Any) -> str:
    from sqlalchemy import URL

    url = URL.create(
        extras.driver_name(connection),
        username=connection.login or None,
        password=connection.password or None,
        host=connection.host or None,
        port=connection.port or None,
        database=connection.schema or None,
        query=extras.url_options(connection),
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
    raise _unusable(connection, "Apprise")


def _endpoint(connection: Any) -> Endpoint:
    """As HttpHook reads a connection: every extra that is not one of its options is a header."""
    extra = {key: value for key, value in connection.extra_dejson.items() if key not in _UNUSED_HTTP_OPTIONS}
    if str(extra.pop("srv_lookup", False)).lower() == "true":
        raise UserError(f"The connection {connection.conn_id!r} asks for `srv_lookup`. Give its host and port instead.")
    given = {name: extra.pop(key) for key, name in _HTTP_OPTIONS.items() if key in extra}
    options = {name: _http_option(value) for name, value in given.items() if value is not None}
    headers = {name: str(value) for name, value in extra.items() if value is not None}
    url = _http_url(connection)
    for secret in (url, *headers.values()):
        mask_secret(secret)
    return Endpoint(url, connection.login, connection.password or "", headers, options)


def _http_option(value: Any) -> Any:
    """In a connection that is written as a URI, numbers and truth values are text."""
    is_literal = isinstance(value, str) and re.fullmatch(r"true|false|(0|[1-9]\d*)(\.\d+)?", value.lower())
    return json.loads(value.lower()) if is_literal else value


def _http_url(connection: Any) -> str:
    """People put the scheme and the path in `host` or in `schema`, and Airflow takes either."""
    host = connection.host or ""
    if "://" not in host.partition("?")[0]:
        is_secure = "https" in (connection.conn_type, connection.schema)
        host = f"{'https' if is_secure else 'http'}://{host}"
    try:
        url = urlsplit(host)
    except ValueError:  # its words may quote the host
        raise UserError(f"The host of the connection {connection.conn_id!r} is not a host's name or a URL.") from None
    if not url.path.strip("/") and connection.schema not in (None, "", "http", "https"):
        url = url._replace(path=connection.schema)
    has_port = re.search(r":\d+$", url.netloc)
    return url._replace(netloc=url.netloc + ("" if has_port else _port(connection))).geturl()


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
    if extra.get("ssl_context") == "none":  # the hook's way to accept any certificate
        options["verify"] = "no"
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
