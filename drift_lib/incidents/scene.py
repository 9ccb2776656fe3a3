"""What a live run knows when it decides: the judge's stored verdicts, and what people have done."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from drift_lib.config import MonitorConfig
from drift_lib.incidents.status import statuses, stride
from drift_lib.judge.planned import Planned
from drift_lib.labels.baseline import COVERAGE
from drift_lib.model import ROW_COUNT, Finding, Layer, Trouble
from drift_lib.profile.profile import WindowProfile
from drift_lib.profile.reference import Reference
from drift_lib.warehouse import actions, evidence, verdicts
from drift_lib.warehouse.incidents import Evidence, Member, Role
from drift_lib.warehouse.summaries import RAISED
from drift_lib.warehouse.tables import pages, results, series, verdict_changes
from drift_lib.windows import now

_BLINDING = ("layer_failed", "late", "no_rows")  # a window with one of these may have no finding on any column
_ROLES: dict[Layer, Role] = {"multivariate": "classifier", "prediction": "score", "performance": "performance"}


@dataclass
class Scene:
    connection: sa.Connection  # in the judge's transaction
    monitor: int
    config: MonitorConfig
    reference: Callable[[int], Reference]
    profiled: Sequence[int]  # the windows whose rows this run read
    labelled: Sequence[int]  # and those whose labels it read
    _raised: dict[tuple[Layer, int], dict[str, list[Evidence]]] = field(default_factory=dict)
    _profiles: dict[int, WindowProfile] = field(default_factory=dict)

    @cached_property
    def latest(self) -> int:
        return max(evidence.latest_windows(self.connection, self.monitor), default=0)

    @cached_property
    def stride(self) -> float:
        return stride(self.connection, self.monitor, self.config.calendar)

    @cached_property
    def silences(self) -> dict[str | None, int]:
        return actions.silences(self.connection, self.monitor)

    @cached_property
    def troubles(self) -> list[tuple[Layer, Trouble]]:
        found = [(each, verdicts.latest_troubles(self.connection, self.monitor, each)) for each in self.layers]
        troubles = [(layer, trouble) for layer, latest in found if latest for trouble in latest[1]]
        if self.awaited is None:
            return troubles
        others = [(layer, trouble) for layer, trouble in troubles if trouble.subject != ROW_COUNT]
        return [*others, ("schema", Trouble(ROW_COUNT, None, self.awaited, self.awaited, False))]

    @cached_property
    def awaited(self) -> int | None:
        """The usual time of a snapshot that this run looked for, and that is overdue. No window can tell of it."""
        if self.config.window != "snapshot" or self.profiled:
            return None
        due, usual = statuses(self.connection, self.config.name)[0].due_at, int(self.latest + self.stride)
        planned = Planned(self.config)
        while due and any(plan.closed for plan in planned.at(usual)):
            due, usual = int(due + self.stride), int(usual + self.stride)
        return usual if due is not None and now() > due else None

    @cached_property
    def in_trouble(self) -> set[tuple[Layer, str, str | None]]:
        return {(layer, trouble.subject, trouble.segment) for layer, trouble in self.troubles}

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self.config.active_layers

    @property
    def outputs(self) -> list[str]:
        return self.config.model.outputs if self.config.model else []

    def label(self, window: int) -> str:
        return self.config.calendar.label(window)

    def after(self, first: int, second: int) -> int:
        """By how many windows the second comes after the first."""
        return round((second - first) / self.stride)

    def is_silenced(self, subject: str) -> bool:
        return None in self.silences or subject in self.silences

    def member(self, layer: Layer, trouble: Trouble) -> Member:
        metrics = {each.finding.metric for each in self.behind(layer, trouble) if each.finding.status != "warning"}
        role = _ROLES.get(layer, "input")
        if "layer_failed" in metrics:
            role = "failure"
        elif COVERAGE in metrics:
            role = "labels"
        elif trouble.subject in self.outputs and metrics == {"out_of_range_share"}:
            role = "score"
        return Member(layer, *trouble, role, self.latest)

    def behind(self, layer: Layer, page: Trouble | Member) -> list[Evidence]:
        """The raised findings of a page."""
        if page.paged > self.latest:
            note = {"note": f"No snapshot has come since that of {self.label(self.latest)}."}
            late = Finding(ROW_COUNT, None, None, "late", "flag", 1, "critical", 0, detail=note)
            return [Evidence(page.paged, layer, late)]
        return [each for each in self.raised(layer, page.paged, page.subject) if each.finding.segment == page.segment]

    def raised(self, layer: Layer, window: int, subject: str | None = None) -> list[Evidence]:
        if (layer, window) not in self._raised:
            self._raised[layer, window] = {}
            for each in self.findings(layer, window, window, results.c.status.in_(RAISED)):
                self._raised[layer, window].setdefault(each.finding.subject, []).append(each)
        found = self._raised[layer, window]
        return [each for some in found.values() for each in some] if subject is None else found.get(subject, [])

    def profiles(self, windows: list[int]) -> dict[int, WindowProfile]:
        unread = [window for window in windows if window not in self._profiles]
        self._profiles |= evidence.load_profiles(self.connection, self.monitor, unread)
        return {window: self._profiles[window] for window in windows if window in self._profiles}

    def findings(self, layer: Layer, first: int, last: int, *conditions: Any, **about: str) -> list[Evidence]:
        """`about` names a subject, segment or metric."""
        conditions += tuple(series.c[name] == value for name, value in about.items())
        found = verdicts.findings(self.connection, self.monitor, layer, first, last, *conditions)
        return [Evidence(window, layer, finding) for window, finding in found]

    def before(self, window: int, count: int) -> list[int]:
        return evidence.latest_windows(self.connection, self.monitor, count, window)

    def still_paged(self, member: Member) -> bool:
        """False once the window that paged has been restated as one that does not."""
        query = pages.select().filter_by(monitor_id=self.monitor, layer=member.layer, window_start=member.paged)
        query = query.filter_by(subject=member.subject, segment=member.segment or "")
        return self.connection.execute(query).first() is not None

    def shows(self, member: Member) -> bool:
        """Whether the latest window has it, as against the judge only waiting to be sure that it is over."""
        if member.paged >= self.latest or member.layer == "performance":  # whose latest windows are young
            return True
        found = [each.finding for each in self.raised(member.layer, self.latest, member.subject)]
        return any(each.segment == member.segment and each.status != "warning" for each in found)

    def was_rewritten(self, member: Member) -> bool:
        """Whether a window in which it was critical has run again, and no longer is."""
        changes = verdict_changes.c
        query = sa.select(changes.id).filter_by(monitor_id=self.monitor, reason=verdicts.RAN_AGAIN)
        query = query.where(changes.window_start >= member.since, changes.old_status == "critical")
        theirs = sa.select(series.c.id).filter_by(monitor_id=self.monitor, layer=member.layer, subject=member.subject)
        return self.connection.execute(query.where(changes.series_id.in_(theirs))).first() is not None

    def is_watched(self, member: Member) -> bool:
        """False once its layer or its column has left the monitor."""
        if member.layer not in self.layers or member.role != "input":
            return member.layer in self.layers
        wanted = (series.c.subject == member.subject) | series.c.metric.in_(_BLINDING)
        return any(self.findings(layer, self.latest, self.latest, wanted) for layer in self.layers)
