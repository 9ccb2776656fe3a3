"""A monitor with its source and its warehouse at hand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from drift_lib.config import MonitorConfig
from drift_lib.engine import Engine, engine_for
from drift_lib.profile.reference import Reference
from drift_lib.warehouse import Warehouse, actions, evidence, redaction, references, tables
from drift_lib.warehouse.references import Validity

Progress = Callable[[str, int, int], None]  # what is being done, how much of it is done, and how much there is


@dataclass
class Job:
    config: MonitorConfig
    warehouse: Warehouse
    path: str | None = None  # of the monitor file
    data: Any = None  # a data frame in place of the monitor's source
    labels: Any = None  # and one in place of its labels' source
    progress: Progress = lambda task, done, total: None
    _references: dict[int, Reference] = field(default_factory=dict)

    @cached_property
    def monitor(self) -> int:
        return references.register(self.warehouse, self.config.name, self.settings, self.path)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The monitor file as it may be stored and shown: no secrets, and no values of redacted columns."""
        settings = self.config.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return redaction.settings_without(settings, self.config.redact)

    def record_settings(self) -> None:
        """Each state of the monitor file goes into the audit trail, so that a report can show what was in force."""
        monitor, stored = self.monitor, tables.actions.select().order_by(tables.actions.c.id.desc()).limit(1)
        with self.warehouse.writing(monitor) as connection:
            found = connection.execute(stored.filter_by(monitor_id=monitor, action="settings")).first()
            if found and (hidden := set(self.config.redact) - set(found.detail.get("redact", ()))):
                redaction.scrub(connection, monitor, hidden)
            if found is None or found.detail != self.settings:
                actions.record(connection, monitor, "settings", None, None, detail=self.settings)
                connection.execute(
                    tables.monitors.update().filter_by(id=monitor).values(settings=self.settings, path=self.path)
                )

    @cached_property
    def engine(self) -> Engine:
        return engine_for(self.config, self.config.source if self.data is None else self.data, labels=self.labels)

    def reference(self, version: int) -> Reference:
        if version not in self._references:
            with self.warehouse.reading() as connection:
                self._references[version] = references.load(connection, self.monitor, version)
        return self._references[version]

    def remember(self, reference: Reference) -> None:
        self._references[reference.version] = reference

    def validities(self) -> list[Validity]:
        monitor = self.monitor
        with self.warehouse.reading() as connection:
            return references.validities(connection, monitor)

    def latest_windows(self, count: int = 1) -> list[int]:
        """That have run, in rising order."""
        monitor = self.monitor
        with self.warehouse.reading() as connection:
            return evidence.latest_windows(connection, monitor, count)
