"""Taking a column's values out of what was stored before it was redacted."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from drift_lib.model import COLUMN_UNITS, without_values
from drift_lib.warehouse import incidents, tables
from drift_lib.warehouse.tables import results, series

WITHHELD = "withheld, as the column is redacted"


def settings_without(settings: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """It still tells that such a column has edges or rules."""

    def shown(key: str, value: Any) -> Any:
        if isinstance(value, dict) and key in ("bins", "contract", "observed_when"):
            return {name: WITHHELD if name in names else each for name, each in value.items()}
        return settings_without(value, names) if isinstance(value, dict) else value

    return {key: shown(key, value) for key, value in settings.items()}


def scrub(connection: sa.Connection, monitor: int, names: Collection[str]) -> None:
    """Of findings, incidents, messages and earlier settings."""

    def rewrite(table: sa.Table, column: str, change: Any, *conditions: Any) -> None:
        query = sa.select(*table.primary_key, table.c[column]).filter_by(monitor_id=monitor).where(*conditions)
        for *key, old in connection.execute(query).all():
            if old is not None and (new := change(old)) != old:
                row = [each == value for each, value in zip(table.primary_key, key, strict=True)]
                connection.execute(table.update().where(*row).values({column: new}))

    def text(lines: str) -> str:
        return "\n".join(_line(each, names) for each in lines.split("\n"))

    theirs = sa.select(series.c.id).filter_by(monitor_id=monitor).where(series.c.subject.in_(list(names)))
    in_units = theirs.where(series.c.unit == COLUMN_UNITS)
    connection.execute(results.delete().filter_by(monitor_id=monitor).where(results.c.series_id.in_(in_units)))
    rewrite(results, "detail", without_values, results.c.series_id.in_(theirs), results.c.detail.is_not(None))
    rewrite(tables.outbox, "body", text)
    rewrite(tables.notices, "text", text)
    rewrite(tables.actions, "detail", lambda old: settings_without(old, names), tables.actions.c.action == "settings")
    for incident in incidents.load(connection, tables.incidents.c.monitor_id == monitor):
        incident.diagnosis = _diagnosis(incident.diagnosis, names)
        incidents.save(connection, monitor, incident)


def _line(line: str, names: Collection[str]) -> str:
    """A line that tells of values names their column, and says how their share moved."""
    name = next((name for name in names if name in line and " -> " in line), None)
    return line if name is None else f"{'- ' * line.startswith('- ')}{name}: {WITHHELD}"


def _diagnosis(old: incidents.Diagnosis, names: Collection[str]) -> incidents.Diagnosis:
    def lines(some: list[str]) -> list[str]:
        return list(dict.fromkeys(_line(each, names) for each in some))

    def evidence(each: incidents.Evidence) -> incidents.Evidence:
        finding = each.finding._replace(detail=without_values(each.finding.detail))
        return each._replace(finding=finding) if finding.subject in names else each

    answers = [incidents.Answer(a.question, lines(a.lines), list(map(evidence, a.evidence))) for a in old.answers]
    return replace(old, changes=lines(old.changes), answers=answers)
