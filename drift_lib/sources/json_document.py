"""The rows of a file that is one JSON value, and not one object to a line."""

from typing import Any

from drift_lib.errors import UserError

Row = dict[str, Any]


def rows_of(document: Any, path: str, may_wrap_rows: bool) -> list[Row]:
    """Read an array of records, pandas' default layout, or one row. Any other table must not pass for one row.

    `may_wrap_rows` is False for a file that is named as JSON Lines, where a list of objects is a cell of its only row.
    """
    if _is_records(document):
        return list(document)
    if not isinstance(document, dict):
        raise _not_records(path)
    members = list(document.values())
    if _have_same_keys(members):
        if _are_row_numbers(members[0]) and not _are_row_numbers(document):
            return [{name: column[row] for name, column in document.items()} for row in members[0]]
        raise _not_records(path)  # either level may be the rows
    if may_wrap_rows and members and (all(map(_is_nested, members)) or any(map(_is_table, members))):
        raise _not_records(path)
    return [document]


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict) for row in value)


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list)


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 1 and all(map(_is_nested, value))


def _have_same_keys(members: list[Any]) -> bool:
    return bool(members) and all(isinstance(each, dict) and each.keys() == members[0].keys() for each in members)


def _are_row_numbers(keys: dict[str, Any]) -> bool:
    return all(key.isdigit() for key in keys)


def _not_records(path: str) -> UserError:
    return UserError(
        f"{path} is one JSON value, and not a list of rows. Export an array of objects or one object to a line, "
        'as pandas does with to_json(orient="records").'
    )
