"""The address of a database whose Airflow connection only its provider's hook can read.

A hook's URL leaves out what is not text, such as a key. Those go along as options of the engine.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Any

from drift_lib.connections.drivers import EngineOptions, joined_address
from drift_lib.errors import UserError

_BIGQUERY_TYPES = ("gcpbigquery", "google_cloud_platform")
# With one of these, Google's hook would act as someone else than the default credentials do.
_OTHER_GOOGLE_IDENTITIES = ("impersonation_chain", "key_secret_name", "credential_config_file", "idp_issuer_url")


def address(connection: Any) -> str:
    """Raises whatever the hook does, if it is not installed or cannot make a URL."""
    if connection.conn_type in _BIGQUERY_TYPES:
        return _bigquery(connection)
    hook = connection.get_hook()
    try:
        url = str(hook.sqlalchemy_url.render_as_string(hide_password=False))
    except NotImplementedError:
        url = str(hook.get_uri())
    if connection.conn_type == "redshift":  # its hook names PostgreSQL's dialect, which asks for what Redshift lacks
        url = "redshift+psycopg2://" + url.partition("://")[2]
    arguments = _CONNECT_ARGS.get(connection.conn_type, lambda _: {})(connection)
    return joined_address(url, {"connect_args": arguments} if arguments else {})


def _extra(connection: Any, name: str) -> Any:
    """Older connections have their type before each name."""
    extras = connection.extra_dejson
    return extras.get(name) or extras.get(f"extra__{connection.conn_type}__{name}")


def _bigquery(connection: Any) -> str:
    for name in _OTHER_GOOGLE_IDENTITIES:
        if _extra(connection, name):
            raise UserError(f"The extra `{name}` of the connection {connection.conn_id!r} cannot be passed on.")
    options: EngineOptions = {}
    if path := _extra(connection, "key_path"):
        options["credentials_path"] = path
    elif key := _extra(connection, "keyfile_dict"):
        options["credentials_info"] = json.loads(key) if isinstance(key, str) else key
    if location := _extra(connection, "location"):
        options["location"] = location
    return joined_address(f"bigquery://{_extra(connection, 'project') or ''}", options)


def _snowflake(connection: Any) -> dict[str, Any]:
    """With a key pair, the connection's password is that of the key."""
    if path := _extra(connection, "private_key_file"):
        return {"private_key_file": path} | (
            {"private_key_file_pwd": connection.password} if connection.password else {}
        )
    content = _extra(connection, "private_key_content")
    if not content:
        return {}
    from cryptography.hazmat.primitives import serialization

    pem = content.encode() if "-----" in content else b64decode(content)
    key = serialization.load_pem_private_key(pem, connection.password.strip().encode() if connection.password else None)
    der = key.private_bytes(serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {"private_key": b64encode(der).decode()}


def _trino(connection: Any) -> dict[str, Any]:
    """Trino's dialect would pass over `protocol` in a URL, and so lose the encryption."""
    return {"http_scheme": protocol} if (protocol := _extra(connection, "protocol")) else {}


_CONNECT_ARGS: dict[str, Callable[[Any], dict[str, Any]]] = {"snowflake": _snowflake, "trino": _trino}
