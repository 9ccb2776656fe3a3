"""Findings as CSV, in which a spreadsheet takes users' text for text."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from drift_lib.dashboard import queries
from drift_lib.dashboard.scope import Scope
from drift_lib.model import LAYERS, Finding
from drift_lib.warehouse import Warehouse
from drift_lib.warehouse.tables import series

_FIELDS = Finding._fields[:-1]  # all but the detail


def findings_csv(warehouse: Warehouse, scope: Scope, subject: str | None) -> Iterator[str]:
    """A window at a time, each on a connection of its own, so that a slow download holds none."""
    yield _lines([("monitor", "window", "layer", *_FIELDS)])
    wanted = [] if subject is None else [series.c.subject == subject]
    for window, label in zip(scope.windows, scope.labels, strict=True):
        with warehouse.reading() as connection:
            one = replace(scope, connection=connection, windows=[window])
            found = [(layer, each) for layer in LAYERS for _, each in queries.findings(one, layer, *wanted)]
        yield _lines([(scope.name, label, layer, *finding[:-1]) for layer, finding in found])


def _lines(rows: list[tuple[Any, ...]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_no_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()


def _no_formula(text: str) -> str:
    return f"'{text}" if text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(("=", "+", "-", "@")) else text
