"""Errors that were stored with the words of a driver or a parser, which may quote a cell of any column."""

import re
from functools import partial
from typing import Any

from drift_lib.warehouse.migrations.format_1.store import NewColumns, Store

_WITHHELD = " (withheld)"
# The first group is kept. A reason gives its cell after a quote or a colon, and a message's line may be cut short.
_QUOTATIONS = (
    re.compile(r"""(cannot be read(?: now| by Spark)?: [^:"'\n]*)[:"'].*?(?=\. Check the address|$)""", re.MULTILINE),
    re.compile(r"(is cut short, damaged or not \S+) \(.*?(?=\. Export it again|$)", re.MULTILINE),
    re.compile(r"""(,) ['"][-+\d.,]+['"](?= in the column )"""),
)
_COLUMNS_WITH_ERRORS = {
    "layers": ("error",),
    "incidents": ("diagnosis",),
    "incident_events": ("text",),
    "notices": ("text",),
    "outbox": ("title", "body"),
}


def remove_cells(store: Store) -> None:
    """This comes first, so that the facts are made from words that are already without them."""
    for table, columns in _COLUMNS_WITH_ERRORS.items():
        has_text = store.table(table).c[columns[0]].is_not(None)
        store.rewrite(table, partial(_new_columns, columns), has_text)
    results = store.table("results")
    store.rewrite("results", partial(_new_columns, ("detail",)), results.c.status == "error")


def _new_columns(columns: tuple[str, ...], row: Any) -> NewColumns:
    return {column: _without_cells(getattr(row, column)) for column in columns}


def _without_cells(item: Any) -> Any:
    if isinstance(item, dict):
        return {key: _without_cells(value) for key, value in item.items()}
    if isinstance(item, list):
        return [_without_cells(member) for member in item]
    if isinstance(item, str):
        for quotation in _QUOTATIONS:
            item = quotation.sub(rf"\1{_WITHHELD}", item)
    return item
