"""Converting all that each monitor has stored."""

import secrets
from pathlib import PurePath
from typing import Any

import sqlalchemy as sa

from drift_lib.warehouse.migrations.format_1 import errors, incidents, references, windows
from drift_lib.warehouse.migrations.format_1.documents import read
from drift_lib.warehouse.migrations.format_1.findings import Findings, ReferenceColumns
from drift_lib.warehouse.migrations.format_1.keys import WHOLE, ColumnValue, Keys, Series, Slice
from drift_lib.warehouse.migrations.format_1.store import Store

_KEY_BYTES = 16
_BUILT_IN_NAMES = ("row_count", "model", "all")


def convert_monitors(connection: sa.Connection) -> None:
    metadata = sa.MetaData()
    metadata.reflect(connection, only=lambda name, _: name.startswith("drift_"))
    monitors = metadata.tables["drift_monitors"]
    for monitor in connection.execute(monitors.select()).all():
        _convert(Store(connection, metadata, monitor.id), monitor.settings, monitor.path)
        connection.execute(
            monitors.update().filter_by(id=monitor.id).values(redaction_key=secrets.token_hex(_KEY_BYTES))
        )


def _convert(store: Store, settings: dict[str, Any], file: str | None) -> None:
    errors.remove_cells(store)
    findings = _survey(store, settings)
    keys = findings.keys
    series = windows.convert_series(store, keys)
    keys.critical_namesakes = _critical_namesakes(store, series)
    windows.convert_details(store, findings, series)
    windows.convert_pages(store, keys)
    windows.convert_profiles(store, keys)
    windows.convert_layers(store, findings)
    judged_against = windows.convert_checkpoints(store, keys)

    references.convert_references(store, findings, _training_path(settings, file))
    references.convert_accepts(store, keys)
    references.convert_label_baselines(store, findings, judged_against)

    texts = incidents.Texts(keys, set(settings.get("redact", ())))
    incidents.convert_incidents(store, findings, texts)
    incidents.convert_messages(store, texts)
    incidents.convert_notices(store, texts)
    incidents.convert_silences(store, keys)


def _training_path(settings: dict[str, Any], file: str | None) -> str | None:
    """The path of `reference.source`, from the monitor file's folder if it is inside that."""
    path: str | None = settings["reference"].get("source", {}).get("path")
    if path and file and PurePath(path).is_relative_to(PurePath(file).parent):
        return PurePath(path).relative_to(PurePath(file).parent).as_posix()
    return path


def _survey(store: Store, settings: dict[str, Any]) -> Findings:
    """Learn the monitor's columns and segments, which tell how its strings are to be read."""
    earlier = [row.detail for row in store.rows("actions", store.table("actions").c.action == "settings")]
    keys = Keys(label_columns=[each["labels"]["column"] for each in (*earlier, settings) if "labels" in each])
    keys.columns |= set(keys.label_columns)
    columns = {}
    for row in store.rows("references"):
        reference = read(row.content).contents
        _learn_names(keys, reference)
        columns[row.version] = _reference_columns(reference["layout"].contents)
    return Findings(keys, columns)


def _learn_names(keys: Keys, reference: dict[str, Any]) -> None:
    layout = reference["layout"].contents
    keys.columns |= {*layout["bins"], *layout["segments"], *reference["types"], *reference["left_out"]}
    segments = [ColumnValue(column, value) for column, values in layout["segments"].items() for value in values]
    keys.segments |= {segment.name: segment for segment in segments}
    if version_column := layout["version_column"]:
        keys.version_columns.add(version_column)
        keys.columns.add(version_column)
    staged = reference["model_version"]
    keys.wholes[reference["version"]] = WHOLE if staged is None else Slice(ColumnValue(str(version_column), staged))


def _reference_columns(layout: dict[str, Any]) -> ReferenceColumns:
    columns = ReferenceColumns(score=layout["outputs"].contents["columns"][0] if layout["outputs"] else None)
    for name, bins in layout["bins"].items():
        if bins.name == "NumberBins":
            columns.number_labels[name] = bins.contents["labels"]
        else:
            columns.categories[name] = bins.contents["known"][: bins.contents["named"]]
    return columns


def _critical_namesakes(store: Store, series: dict[int, Series]) -> set[tuple[str, str]]:
    namesakes = [number for number, key in series.items() if key.subject.column in _BUILT_IN_NAMES]
    if not namesakes:
        return set()
    results = store.table("results")
    critical = sa.select(results.c.series_id).where(results.c.status == "critical", results.c.series_id.in_(namesakes))
    return {
        (series[number].layer, series[number].subject.column)
        for number in store.connection.scalars(critical.where(store.of_monitor("results")).distinct())
    }
