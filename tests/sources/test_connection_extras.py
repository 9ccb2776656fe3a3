"""Each TLS setting of an Airflow connection reaches the driver, or is refused."""

from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from drift_lib.connections import extras
from drift_lib.errors import UserError

PYMYSQL = {"client": "pymysql"}


def connection(kind, extra):
    return SimpleNamespace(conn_id="db", conn_type=kind, extra_dejson=extra)


def driver_arguments(kind, extra):
    given = connection(kind, extra)
    url = sa.URL.create(extras.driver_name(given), query=extras.url_options(given))
    return url.get_dialect()().create_connect_args(url)[1]


@pytest.mark.parametrize(
    ("kind", "extra", "arguments"),
    [
        ("mysql", {"ssl": {"ca": "ca.pem", "key": "k.pem"}}, {"ssl": {"ca": "ca.pem", "key": "k.pem"}}),
        (
            "mysql",
            {"ssl": '{"ca": "ca.pem"}', "ssl_mode": "VERIFY_CA"},
            {"ssl": {"ca": "ca.pem"}, "ssl_mode": "VERIFY_CA"},
        ),
        ("mysql", PYMYSQL | {"ssl": {"check_hostname": False}}, {"ssl": {"check_hostname": False}}),
        ("mysql", PYMYSQL | {"ssl_ca": "ca.pem", "ssl_disabled": False}, {"ssl": {"ca": "ca.pem"}}),
        ("postgres", {"sqlalchemy_query": {"sslmode": "verify-full"}, "sslcert": None}, {"sslmode": "verify-full"}),
        ("postgres", {"sqlalchemy_query": '{"sslmode": "require"}', "iam": False}, {"sslmode": "require"}),
    ],
)
def test_a_setting_reaches_the_driver(kind, extra, arguments):
    assert driver_arguments(kind, extra) == arguments


@pytest.mark.parametrize(
    ("kind", "extra", "key"),
    [
        ("mysql", {"ssl": True}, "ssl"),
        ("mysql", {"ssl": {"verify_mode": "required"}}, "ssl.verify_mode"),
        ("mysql", PYMYSQL | {"ssl_ca": "ca.pem", "ssl_verify_identity": True}, "ssl_verify_identity"),
        ("mysql", {"tls_versions": ["TLSv1.3"]}, "tls_versions"),
        ("postgres", {"ssl": {"ca": "ca.pem"}}, "ssl"),
        ("postgres", {"sqlalchemy_query": "sslmode=require"}, "sqlalchemy_query"),
    ],
)
def test_a_setting_that_would_be_lost_is_refused(kind, extra, key):
    with pytest.raises(UserError, match=f"`{key}` of the connection 'db'"):
        driver_arguments(kind, extra)


def test_a_url_from_a_hook_must_hold_the_tls_settings():
    given = connection("mssql", {"Encrypt": "yes", "insecure_mode": False, "timeout": 5})
    extras.require_tls_settings_in("mssql://db/x?encrypt=yes", given)
    with pytest.raises(UserError, match="`Encrypt`"):
        extras.require_tls_settings_in("mssql://db/x", given)
