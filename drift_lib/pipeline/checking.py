"""Trying a monitor against its sources and its stored references, without changing anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import get_args

import numpy as np

from drift_lib.config import MonitorConfig
from drift_lib.config.document import Place
from drift_lib.engine import Engine, engine_for
from drift_lib.errors import DriftError, suggestion
from drift_lib.incidents.routing import channels_for
from drift_lib.layers.rules import checks
from drift_lib.model import ALL, MODEL, ROW_COUNT, Kind, Span
from drift_lib.pipeline import origins, rehearsal
from drift_lib.pipeline.edits import edit_of
from drift_lib.sources.names import match
from drift_lib.warehouse import Warehouse, references

Named = list[tuple[Place, str]]  # a place in the monitor file, and a column or a message


@dataclass
class Report:
    problems: Named = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def trying(self, *place: str) -> Iterator[None]:
        try:
            yield
        except DriftError as error:
            self.problems.append((place, str(error)))

    def expect(self, named: Named, present: list[str], where: str) -> None:
        found = match([name for _, name in named], present)
        for place, name in named:
            if name not in found:
                self.problems.append((place, f"{where} has no column {name!r}.{suggestion(name, present)}"))


def check(config: MonitorConfig) -> Report:
    report, engine = Report(), engine_for(config, config.source)
    present: list[str] = []
    filled: dict[Span, int] = {}
    with report.trying("source"):
        present = list(engine_for(config, config.source, dated=False).columns())
    if present:
        # A feature that only a later model version brings may not be there yet.
        named = [each for each in _named(config) if not (config.version_column and each[0][0] == "features")]
        report.expect(named, present, "The source")
        known = {*present, *(config.features or ()), ROW_COUNT, MODEL, ALL}
        report.expect(_subjects(config), list(known), "The source")
        if match([config.timestamp], present):
            with report.trying("reference"):
                filled = _check_rows(config, engine, report)
    if config.labels and config.labels.source:
        with report.trying("labels", "source"):
            columns = list(engine_for(config, config.labels.source, dated=False).columns())
            keys: Named = [(("labels", "source"), name) for name in config.join_keys]
            report.expect([*_label_columns(config), *keys], columns, "The labels' source")
    if config.suite:
        with report.trying("suite"):
            checks(config, dict.fromkeys(present, "text"))
    if filled and not config.reference.source and not report.problems:
        with report.trying("contract"):
            report.notes += rehearsal.broken_rules(engine, filled) if config.contract else ()
        with report.trying("labels"):
            found = list(rehearsal.label_problems(engine, filled)) if "performance" in config.active_layers else []
            report.problems += [((key,), problem) for key, problem in found if key]
            report.notes += [note for key, note in found if not key]
    if untold := [kind for kind in get_args(Kind) if config.notify and not channels_for(config, kind)]:
        report.notes.append(f"No channel takes {', '.join(untold)}, so nobody is told of those.")
    return report


def pending_edits(config: MonitorConfig, warehouse: Warehouse) -> list[str]:
    """What the next run will refit, given the references that are stored."""
    with warehouse.reading() as connection:
        monitor = references.find_monitor(connection, config.name)
        known = references.validities(connection, monitor.id) if monitor else []
        stored = [references.load(connection, monitor.id, each.version) for each in known if monitor]
    if not stored:
        return ["There is no reference yet. The first run fits one."]
    edits = [edit_of(config, each) for each in stored]
    if any(edit.regridded for edit in edits):
        raise DriftError(f"{config.name} was fitted under another `window` or `timezone`. Give it a new `name`.")
    return list(dict.fromkeys(note for edit in edits for note in edit.notes)) or ["Nothing needs to be fitted again."]


def _check_rows(config: MonitorConfig, engine: Engine, report: Report) -> dict[Span, int]:
    origin = origins.configured(engine)
    spans = origins.spans_of(origin)
    found = origins.filled(origins.engine_of(engine, origin), spans)
    if not found:
        raise origins.range_error(engine, origin, "has no rows")
    rows = list(found.values())
    if spans:
        report.notes.append(
            f"The reference has {sum(rows):,} rows in {len(rows)} windows, {np.median(rows):,.0f} in a usual one."
        )
    else:
        report.notes.append(
            f"The reference has {sum(rows):,} rows and no windows, so bands are learned as windows arrive."
        )
    return found


def _named(config: MonitorConfig) -> Named:
    """Every column of the main source that the file names."""
    named: Named = [(("timestamp",), config.timestamp)]
    for key in ("id", "features", "categorical", "segments", "redact", "important"):
        named += [((key, place), name) for place, name in enumerate(getattr(config, key) or ())]
    named += [((key, name), name) for key in ("bins", "contract") for name in getattr(config, key)]
    if model := config.model:
        columns = [
            *model.outputs,
            model.version,
            model.threshold_column,
            *(model.business.columns if model.business else ()),
        ]
        named += [(("model",), name) for name in columns if name]
    if labels := config.labels:
        named += [(("labels", "join_on"), name) for name in labels.join_on]
        named += [(("labels", "observed_when"), name) for name in labels.conditions]
        named += [] if labels.source else _label_columns(config)
    return [each for each in named if each[0][0] != "redact" or not labels or each[1] != labels.column]


def _label_columns(config: MonitorConfig) -> Named:
    return [(("labels", key), name) for key in ("column", "arrived") if (name := getattr(config.labels, key))]


def _subjects(config: MonitorConfig) -> Named:
    named: Named = [(("alerts", "features", name), name) for name in config.alerts.features]
    return named + [
        (("events", i, "subjects"), name) for i, event in enumerate(config.events) for name in event.subjects
    ]
