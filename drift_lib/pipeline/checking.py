"""Trying a monitor against its sources and its stored references, without changing anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

import numpy as np
import sqlalchemy as sa

from drift_lib import ownership
from drift_lib.config import MonitorConfig
from drift_lib.config.document import Place
from drift_lib.config.notify import named
from drift_lib.engine import Engine
from drift_lib.engines import engine_for
from drift_lib.errors import DriftError, suggestion
from drift_lib.incidents.routing import channels_for
from drift_lib.layers.suite import suite_rules
from drift_lib.model import Kind, Span
from drift_lib.pipeline import dry_run
from drift_lib.policy.names import SubjectNames
from drift_lib.profile.reference import Reference
from drift_lib.references import origins
from drift_lib.references.edits import edit_of
from drift_lib.references.label_baselines import baseline_key, is_in_doubt
from drift_lib.sources.names import match
from drift_lib.warehouse import Warehouse, monitors, references

Located = list[tuple[Place, str]]  # a place in the monitor file, and a column or a message


@dataclass
class Report:
    problems: Located = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def trying(self, *place: str) -> Iterator[None]:
        try:
            yield
        except DriftError as error:
            self.problems.append((place, str(error)))

    @contextmanager
    def noting(self, why_harmless: str) -> Iterator[None]:
        try:
            yield
        except DriftError as error:
            self.notes.append(f"{error} {why_harmless}")

    def expect(self, wanted: Located, present: list[str], where: str) -> None:
        found = match([name for _, name in wanted], present)
        for place, name in wanted:
            if name not in found:
                self.problems.append((place, f"{where} has no column {name!r}.{suggestion(name, present)}"))


class Pending(NamedTuple):
    """What the next run will refit."""

    notes: list[str]
    fits_reference: bool = True  # and so needs the rows that `reference` names


def check(config: MonitorConfig, fits_reference: bool = True) -> Report:
    report = Report()
    engine = engine_for(config, config.source)
    columns = _columns(config, config.source, report, "source")
    label_columns = _check_labels_source(config, report)
    rows_by_window: dict[Span, int] = {}
    if columns:
        _check_columns(config, columns, label_columns, report)
    if match([config.timestamp], columns):
        with report.trying("reference") if fits_reference else report.noting("The stored reference stays in use."):
            rows_by_window = _check_reference(engine, report)
    with report.trying("suite"):
        suite_rules(config, columns)
    if rows_by_window and not config.reference.source and not report.problems:
        _try_on_reference(engine, rows_by_window, report)
    channels = named(config.notify)
    if untold := [kind for kind in get_args(Kind) if channels and not channels_for(channels, kind)]:
        report.notes.append(f"No channel takes {', '.join(untold)}, so nobody is told of those.")
    return report


def pending_edits(config: MonitorConfig, warehouse: Warehouse) -> Pending:
    with warehouse.reading() as connection:
        monitor = monitors.find(connection, config.name)
        if monitor and (problem := ownership.conflict(config, monitor)):
            raise DriftError(problem)
        fitted = references.fitted(connection, monitor.id) if monitor else {}
        if not monitor or not fitted:
            return Pending(["There is no reference yet. The first run fits one."])
        in_use = [references.load(connection, monitor.id, version) for version in fitted.values()]
        edits = [edit_of(config, reference, is_main=reference.model_version is None) for reference in in_use]
        relearns_labels = any(_relearns_labels(connection, monitor.id, config, reference) for reference in in_use)
        has_accepts = bool(references.list_accepts(connection, monitor.id, superseded=False))
    if any(edit.regridded for edit in edits):
        raise DriftError(f"{config.name} was fitted under another `window` or `timezone`. Give it a new `name`.")
    notes = list(dict.fromkeys(note for edit in edits for note in edit.notes))
    if relearns_labels:
        notes.append("Learns again what the reference's labels show. If that differs, performance is measured again.")
    if has_accepts and any(edit.afresh for edit in edits):
        notes.append("What was accepted stays so, unless the new reference has rows from after the accepted change.")
    return Pending(notes or ["Nothing needs to be fitted again."], any(edit.afresh for edit in edits))


def _relearns_labels(connection: sa.Connection, monitor: int, config: MonitorConfig, reference: Reference) -> bool:
    if "performance" not in config.active_layers:
        return False
    baseline = references.load_label_baseline(connection, monitor, baseline_key(config, reference))
    return baseline is not None and is_in_doubt(baseline, config, reference)


def _columns(config: MonitorConfig, source: Any, report: Report, *place: str) -> list[str]:
    """Empty if the source cannot be read, which is then reported."""
    with report.trying(*place):
        return list(engine_for(config, source, dated=False).columns())
    return []


def _check_labels_source(config: MonitorConfig, report: Report) -> list[str]:
    """Returns its columns, if there is one."""
    if not config.labels or not config.labels.source:
        return []
    columns = _columns(config, config.labels.source, report, "labels", "source")
    if columns:
        keys: Located = [(("labels", "source"), name) for name in config.join_keys]
        report.expect([*_label_columns(config), *keys], columns, "The labels' source")
    return columns


def _check_columns(config: MonitorConfig, columns: list[str], label_columns: list[str], report: Report) -> None:
    report.expect(_named_columns(config), columns, "The source")
    features = list(config.features or ())
    redacted: Located = [(("redact", index), name) for index, name in enumerate(config.redact)]
    report.expect(redacted, list({*columns, *label_columns, *features, *config.roles}), "The source")

    names = SubjectNames([*columns, *features])
    subjects: Located = [(("alerts", "features", name), name) for name in config.alerts.features]
    for index, event in enumerate(config.events):
        subjects += [(("events", index, "subjects"), name) for name in event.subjects]
    of_columns = [(place, name) for place, name in subjects if names.resolve(name).kind == "column"]
    report.expect(of_columns, list({*columns, *features}), "The source")


def _check_reference(engine: Engine, report: Report) -> dict[Span, int]:
    origin = origins.configured(engine)
    rows_by_window = origins.rows_by_window(origins.engine_of(engine, origin), origin.windows)
    if not rows_by_window:
        raise origins.range_error(engine, origin, "has no rows")
    rows = list(rows_by_window.values())
    if origin.windows:
        windows = f"in {len(rows)} windows, {np.median(rows):,.0f} in a usual one"
    else:
        windows = "and no windows, so bands are learned as windows arrive"
    report.notes.append(f"The reference has {sum(rows):,} rows {windows}.")
    return rows_by_window


def _try_on_reference(engine: Engine, rows_by_window: dict[Span, int], report: Report) -> None:
    if engine.config.contract:
        with report.trying("contract"):
            report.notes += dry_run.broken_rules(engine, rows_by_window)
    if "performance" in engine.config.active_layers:
        with report.trying("labels"):
            for section, text in dry_run.label_problems(engine, rows_by_window):
                if section:
                    report.problems.append(((section,), text))
                else:
                    report.notes.append(text)


def _named_columns(config: MonitorConfig) -> Located:
    """The columns that the file names, and that the main source must have."""
    lists = ["id", "categorical", "segments", "important"]
    if not config.version_column:  # else a feature that only a later model version brings may not be there yet
        lists.append("features")
    columns: Located = [(("timestamp",), config.timestamp)]
    columns += [((key, index), name) for key in lists for index, name in enumerate(getattr(config, key) or ())]
    columns += [((key, name), name) for key in ("bins", "contract") for name in getattr(config, key)]
    return columns + _model_columns(config)


def _model_columns(config: MonitorConfig) -> Located:
    columns: Located = []
    if model := config.model:
        names = [
            *model.outputs,
            model.version,
            model.threshold_column,
            *(model.business.columns if model.business else ()),
        ]
        columns += [(("model",), name) for name in names if name]
    if labels := config.labels:
        columns += [(("labels", "join_on"), name) for name in labels.join_on]
        columns += [(("labels", "observed_when"), name) for name in labels.conditions]
        columns += [] if labels.source else _label_columns(config)
    return columns


def _label_columns(config: MonitorConfig) -> Located:
    return [(("labels", key), name) for key in ("column", "arrived") if (name := getattr(config.labels, key))]
