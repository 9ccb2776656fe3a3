"""The extras of an Airflow database connection, as the driver and the options of a SQLAlchemy URL.

A setting that is lost may leave a connection unencrypted or unverified. So each is either passed on or refused.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from drift_lib.errors import UserError

DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg", "mysql": "mysql"}

_MYSQL_CLIENTS = {"mysqlclient": "mysql", "pymysql": "mysql+pymysql", "mysql-connector-python": "mysql+mysqlconnector"}
# The keys that Airflow's hooks keep for themselves, and that a driver would refuse.
_HOOK_OPTIONS = {
    "aws_conn_id",
    "azure_conn_id",
    "client",
    "cluster-identifier",
    "cursor",
    "iam",
    "redshift",
    "redshift-serverless",
    "sqlalchemy_scheme",
    "workgroup-name",
}
# SQLAlchemy gathers these options of a URL into the `ssl` argument of mysqlclient and PyMySQL.
_MYSQL_SSL_OPTIONS = {"ssl_ca", "ssl_capath", "ssl_cert", "ssl_check_hostname", "ssl_cipher", "ssl_key"}
_TLS_KEY = re.compile(r"ssl|tls|cert|verify|encrypt|secure", re.I)


def driver_name(connection: Any) -> str:
    extra = connection.extra_dejson
    if scheme := extra.get("sqlalchemy_scheme"):
        return str(scheme)
    if connection.conn_type != "mysql" or not extra.get("client"):
        return DRIVERS[connection.conn_type]
    if extra["client"] not in _MYSQL_CLIENTS:
        raise _cannot_pass_on(connection, "client")
    return _MYSQL_CLIENTS[extra["client"]]


def url_options(connection: Any) -> dict[str, str]:
    options = {key: value for key, value in connection.extra_dejson.items() if key not in _HOOK_OPTIONS}
    options |= _nested(connection, "sqlalchemy_query", options.pop("sqlalchemy_query", None))
    if connection.conn_type == "mysql":
        options = _with_mysql_tls(connection, options)
    for key, value in options.items():
        if isinstance(value, dict | list):
            raise _cannot_pass_on(connection, key)
    return {key: str(value) for key, value in options.items() if value is not None}


def require_tls_settings_in(url: str, connection: Any) -> None:
    """Refuse a URL that was made elsewhere, as by a provider's hook, if it lacks a TLS setting of the extras."""
    for key, value in connection.extra_dejson.items():
        is_in_url = f"{key.lower()}=" in url.lower()
        if _TLS_KEY.search(key) and not _is_off(value) and not is_in_url:
            raise _cannot_pass_on(connection, key)


def _with_mysql_tls(connection: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    options = dict(given)
    for key, value in _nested(connection, "ssl", options.pop("ssl", None)).items():
        if f"ssl_{key}" not in _MYSQL_SSL_OPTIONS:
            raise _cannot_pass_on(connection, f"ssl.{key}")
        options[f"ssl_{key}"] = value
    for key in sorted(options.keys() - _MYSQL_SSL_OPTIONS):
        if not key.startswith("ssl_"):
            continue
        if _is_off(options[key]):
            del options[key]  # a driver would get the text "False", and take it for true
        elif driver_name(connection).endswith("+pymysql") and key != "ssl_disabled":
            # PyMySQL has no `ssl_mode`, and given an option such as `ssl_verify_cert` it forgets `ssl_ca`.
            raise _cannot_pass_on(connection, key)
    return options


def _nested(connection: Any, key: str, value: Any) -> dict[str, Any]:
    """Return an extra that holds further settings. In a connection that is written as a URI, it is JSON text."""
    if _is_off(value):
        return {}
    if isinstance(value, str):
        with suppress(ValueError):
            value = json.loads(value)
    if not isinstance(value, dict):
        raise _cannot_pass_on(connection, key)
    return value


def _is_off(value: Any) -> bool:
    return not value or str(value).lower() == "false"


def _cannot_pass_on(connection: Any, key: str) -> UserError:
    return UserError(
        f"The extra `{key}` of the connection {connection.conn_id!r} cannot be passed on to the database's driver."
        " Use a `generic` connection with no extras, whose password is the whole URL with the driver's own options."
    )
