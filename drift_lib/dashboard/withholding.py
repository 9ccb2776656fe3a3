"""Keeping the values of redacted columns off the pages.

A run takes such values out of the warehouse. One that has been converted from an older format still has them until
its monitor next runs, so the dashboard also takes them out of what it reads.
"""

from typing import Any

import sqlalchemy as sa

from drift_lib import catalog
from drift_lib.findings import Finding
from drift_lib.redaction import Redaction, normal_name
from drift_lib.series import Series
from drift_lib.warehouse import references


def redaction_of(connection: sa.Connection, monitor: sa.Row[Any]) -> Redaction:
    names = {normal_name(name) for name in monitor.settings.get("redact", ())}
    if unchecked := names - set(monitor.redacted):
        columns = _columns(connection, monitor)
        if not unchecked <= columns:  # a name that is no column may be a slip for any of them
            version_column = monitor.settings.get("model", {}).get("version", "")  # which is never redacted
            names |= columns - {normal_name(version_column)}
    return Redaction.of([*names, *monitor.redacted], monitor.redaction_key)


def is_withheld(series: Series, redaction: Redaction) -> bool:
    """Whether a series tells a redacted column's values, by its figures or by the name of its segment."""
    if not redaction.columns:
        return False
    tells_values = catalog.metric(series).shows_values and redaction.covers(series.subject.column)
    return tells_values or redaction.apply(series.slice) != series.slice


def without_values(finding: Finding, redaction: Redaction) -> Finding:
    detail = finding.detail.redacted(redaction)
    return finding if detail is finding.detail else finding._replace(detail=detail)


def _columns(connection: sa.Connection, monitor: sa.Row[Any]) -> set[str]:
    """The columns that the warehouse knows a monitor to have."""
    columns = set()
    for version in references.versions(connection, monitor.id):
        columns |= references.load(connection, monitor.id, version).column_names
    if labels := monitor.settings.get("labels"):
        columns |= {labels["column"], *labels.get("observed_when", ())}
    return set(map(normal_name, columns))
