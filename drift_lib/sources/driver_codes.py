"""Telling a mistake of the user's from a database that fails for now, by an error's class and codes.

The text is no guide: it depends on the server's language, and it quotes names such as "locked_accounts".
Only what is listed here is a mistake, so an error that we do not know is worth another try.
"""

import sqlite3

import sqlalchemy as sa

# A SQLSTATE's first two characters are its class.
_MISTAKEN_SQLSTATES = (
    "0A",  # feature not supported
    "21",  # a subquery gave several rows
    "22",  # a value that the query cannot convert
    "25006",  # a write, on our read-only connection
    "28",  # the user or the password was refused
    "3D",  # no such database
    "3F",  # no such schema
    "42",  # bad SQL, no such table or column, or no right to read it
)
_SQLSTATE_LENGTH = 5
_DUPLICATE_PREPARED_STATEMENT = "42P05"  # depends on which connection a pooler hands out

# MySQL's own numbers come first, because mysqlclient and older versions of PyMySQL give no SQLSTATE.
_MISTAKEN_MYSQL_CODES = {
    1044,  # no right to use the database
    1045,  # the user or the password was refused
    1046,  # the URL names no database
    1049,  # no such database
    1052,  # an ambiguous column
    1054,  # no such column
    1060,  # two columns with one name
    1142,  # no right to read the table
    1143,  # no right to read the column
    1305,  # no such function
}
_MYSQL_LIMIT_CODES = {1203, 1226}  # too many connections or queries for one user, with the SQLSTATE of bad SQL

_MISTAKEN_SQLITE_CODES = {
    sqlite3.SQLITE_ERROR,  # bad SQL, or no such table or column
    sqlite3.SQLITE_READONLY,  # a write, on our read-only connection
    sqlite3.SQLITE_MISMATCH,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_CORRUPT,
}

# By name, because each driver defines the DB-API's classes anew.
_MISTAKEN_CLASSES = {"ProgrammingError", "DataError", "NotSupportedError"}
# SQLAlchemy's own complaints. The last is for a statement that returns no rows at all, as an UPDATE does.
_MISTAKEN_STATEMENTS = (sa.exc.ArgumentError, sa.exc.CompileError, sa.exc.ResourceClosedError)


def is_mistake(error: BaseException, dialect: str) -> bool:
    """Tell whether a driver's error proves a mistake that will not pass by itself. The most exact code decides."""
    if sqlite_code := getattr(error, "sqlite_errorcode", None):
        return sqlite_code in _MISTAKEN_SQLITE_CODES
    mysql_code = _mysql_code(error) if dialect in ("mysql", "mariadb") else None
    if mysql_code in _MYSQL_LIMIT_CODES:
        return False
    if mysql_code in _MISTAKEN_MYSQL_CODES:
        return True
    if sqlstate := _sqlstate(error):
        return is_mistaken_sqlstate(sqlstate)
    # libpq gives no SQLSTATE for a failure to connect. It tells only that a password was wanted and there was none.
    if failed_connection := getattr(error, "pgconn", None):
        return bool(failed_connection.needs_password)
    has_mistaken_class = any(kind.__name__ in _MISTAKEN_CLASSES for kind in type(error).__mro__)
    return has_mistaken_class or isinstance(error, _MISTAKEN_STATEMENTS)


def is_mistaken_sqlstate(sqlstate: str) -> bool:
    return sqlstate.startswith(_MISTAKEN_SQLSTATES) and sqlstate != _DUPLICATE_PREPARED_STATEMENT


def _mysql_code(error: BaseException) -> int | None:
    match error.args:
        case (int(code), *_):
            return code
    return None


def _sqlstate(error: BaseException) -> str | None:
    match error.args:
        case ({"C": str(code)},):  # pg8000 and Redshift's driver pass on the fields of the server's message
            return code
    sqlstate = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)  # the second is psycopg2's
    return sqlstate if isinstance(sqlstate, str) and len(sqlstate) == _SQLSTATE_LENGTH else None
