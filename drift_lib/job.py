"""A monitor with its source and its warehouse at hand."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from drift_lib.config import MonitorConfig
from drift_lib.engine import Engine
from drift_lib.engines import engine_for
from drift_lib.measurements import Measurement
from drift_lib.policy.policy import Accepted, Policy, Records
from drift_lib.policy.validity import Validity
from drift_lib.profile.reference import Reference
from drift_lib.redaction import Redaction
from drift_lib.warehouse import Warehouse, actions, evidence, monitors, references, tables
from drift_lib.warehouse.scrubbing import settings_without_values

Progress = Callable[[str, int, int], None]  # what is being done, how much of it is done, and how much there is


@dataclass
class Job:
    config: MonitorConfig
    warehouse: Warehouse
    path: str | None = None  # of the monitor file, with its links followed
    data: Any = None  # a data frame in place of the monitor's source
    labels: Any = None  # and one in place of its labels' source
    progress: Progress = lambda task, done, total: None
    # For rows and labels that never change, as in a replay: the estimates so far, by window and reference.
    known_estimates: dict[int, dict[int, list[Measurement]]] | None = None
    _references: dict[int, Reference] = field(default_factory=dict)
    _fixed_policy: Policy | None = None

    @cached_property
    def monitor(self) -> int:
        """Its id in the warehouse."""
        # A name under `redact` may be a slip for any column. `record_settings` stores the rest once it is checked.
        unchecked = replace(self.config.redaction(), everything=bool(self.config.redact))
        settings = settings_without_values(self.settings, unchecked)
        return monitors.register(self.warehouse, self.config.name, settings, self.config.file)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The monitor file as it may be stored and shown: no secrets, and no values of redacted columns."""
        settings = self.config.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return settings_without_values(settings, self.config.redaction())

    @cached_property
    def redaction(self) -> Redaction:
        """What is taken out of everything before it is stored."""
        stored = self.stored()
        return self.config.redaction(stored.redaction_key).with_personal(stored.personal)

    @cached_property
    def engine(self) -> Engine:
        return engine_for(self.config, self.config.source if self.data is None else self.data, labels=self.labels)

    def stored(self) -> sa.Row[Any]:
        """Its row in the table of monitors."""
        monitor = self.monitor
        with self.warehouse.reading() as connection:
            return monitors.get(connection, monitor)

    def policy(self) -> Policy:
        """The rules as they stand now."""
        if self._fixed_policy:
            return self._fixed_policy
        monitor = self.monitor
        with self.warehouse.reading() as connection:
            accepts = references.list_accepts(connection, monitor)
            records = Records(
                columns=references.measured_columns(connection, monitor),
                validities=references.validities(connection, monitor),
                silenced=set(actions.silences(connection, monitor)),
                accepted=[Accepted(accept.valid_from, accept.subjects) for accept in accepts],
                redaction=monitors.redaction_for(monitors.get(connection, monitor), self.config.redact),
            )
        return Policy(self.config, records)

    def fix_policy(self) -> None:
        """Do not read the rules again. This is for a warehouse in which nobody else can act."""
        self._fixed_policy = self.policy()

    def record_settings(self) -> None:
        """Each state of the monitor file goes into the audit trail, so that a report can show what was in force."""
        query = sa.select(tables.actions.c.detail).filter_by(monitor_id=self.monitor, action="settings")
        settings = settings_without_values(self.settings, self.redaction)
        with self.warehouse.writing(self.monitor) as connection:
            if connection.scalar(query.order_by(tables.actions.c.id.desc()).limit(1)) != settings:
                actions.record(connection, self.monitor, "settings", None, None, detail=settings)
                monitors.update(connection, self.monitor, settings=settings)

    def reference(self, version: int) -> Reference:
        if version not in self._references:
            monitor = self.monitor
            with self.warehouse.reading() as connection:
                self._references[version] = references.load(connection, monitor, version)
        return self._references[version]

    def forget_references(self) -> None:
        """Call this after the stored ones have been rewritten."""
        self._references.clear()

    def forget_redaction(self) -> None:
        """Call this after more columns have been found to be personal."""
        vars(self).pop("redaction", None)

    def validities(self) -> list[Validity]:
        monitor = self.monitor
        with self.warehouse.reading() as connection:
            return references.validities(connection, monitor)

    def staged_versions(self) -> list[str]:
        """The model versions that have a reference of their own."""
        return sorted({validity.model_version for validity in self.validities() if validity.model_version})

    def latest_windows(self, count: int = 1) -> list[int]:
        """The last windows that have run, in rising order."""
        monitor = self.monitor
        with self.warehouse.reading() as connection:
            return evidence.latest_windows(connection, monitor, count)
