"""Stored incidents, with their diagnoses and time lines."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from drift_lib.model import Finding, Kind, Layer
from drift_lib.warehouse.tables import incident_events, incidents, monitors
from drift_lib.windows import now

State = Literal["open", "acknowledged", "resolved"]
# `input` is a feature or the volume, `failure` a layer that keeps failing, and `labels` that they have stopped.
Role = Literal["input", "failure", "labels", "classifier", "score", "performance"]
Step = Literal[
    "fix the data", "wait", "recalibrate", "move the threshold", "adjust rules", "consider retraining", "do nothing"
]


@dataclass
class Member:
    """One of the judge's troubles, as a part of an incident."""

    layer: Layer
    subject: str
    segment: str | None
    since: int
    paged: int
    slow: bool
    role: Role
    seen: int  # the latest window when it was last in trouble
    ended: str | None = None  # how, once it has

    @property
    def key(self) -> tuple[Layer, str, str | None]:
        return self.layer, self.subject, self.segment

    @property
    def awaited(self) -> bool:
        """Whether it is a snapshot that has not come."""
        return self.paged > self.seen


class Evidence(NamedTuple):
    window: int
    layer: Layer
    finding: Finding


@dataclass(frozen=True)
class Answer:
    """To one of the playbook's questions. Its text is plain, and not yet escaped."""

    question: str
    lines: list[str]
    evidence: list[Evidence] = field(default_factory=list)


@dataclass(frozen=True)
class Diagnosis:
    kind: Kind
    title: str  # what and where
    changes: list[str]  # the three that matter most
    step: Step
    advice: str  # the step, for this incident
    answers: list[Answer]  # in the playbook's order
    harm: bool = False  # labels show that the model does worse
    minor: bool = False  # input drift that moves neither the score nor an important feature
    odds: float | None = None  # of a prior shift: the factor that was last paged


@dataclass
class Incident:
    monitor: str
    key: str
    members: list[Member]
    diagnosis: Diagnosis
    last_window: int
    opened_at: int
    id: int = 0  # until it is stored
    state: State = "open"
    acknowledged_at: int | None = None
    acknowledged_by: str | None = None
    resolved_at: int | None = None
    resolution: str | None = None  # back to normal, data corrected, accepted, or no longer monitored

    @property
    def kind(self) -> Kind:
        return self.diagnosis.kind

    @property
    def title(self) -> str:
        return self.diagnosis.title

    @property
    def since(self) -> int:
        return min(member.since for member in self.members)

    @property
    def subjects(self) -> list[str]:
        """Those that the others follow from, or all if there are none such."""
        inputs = [member for member in self.members if member.role == "input"]
        return list(dict.fromkeys(member.subject for member in inputs or self.members))


class Event(NamedTuple):
    happened_at: int
    window: int | None
    event: str  # opened, joined, escalated, diagnosed, acknowledged or resolved
    text: str


_PLAIN = ("key", "last_window", "opened_at", "state", "acknowledged_at", "acknowledged_by", "resolved_at", "resolution")


def load(connection: sa.Connection, *conditions: Any, limit: int | None = None) -> list[Incident]:
    """Those that are not resolved first, and then the newest. Conditions are on `incidents` and `monitors`."""
    query = (
        sa.select(incidents, monitors.c.name)
        .join_from(incidents, monitors, monitors.c.id == incidents.c.monitor_id)
        .where(*conditions)
        .order_by(incidents.c.state == "resolved", incidents.c.id.desc())
        .limit(limit)
    )
    return [
        Incident(
            monitor=row.name,
            members=[Member(**each) for each in row.members],
            diagnosis=_diagnosis(row.diagnosis),
            **{name: getattr(row, name) for name in ("id", *_PLAIN)},
        )
        for row in connection.execute(query)
    ]


def save(connection: sa.Connection, monitor: int, incident: Incident) -> None:
    """A new one gets its id."""
    row = {name: getattr(incident, name) for name in (*_PLAIN, "kind", "title", "since")}
    row |= {"members": [asdict(each) for each in incident.members], "diagnosis": asdict(incident.diagnosis)}
    row |= {"monitor_id": monitor, "next_step": incident.diagnosis.step}
    if incident.id:
        connection.execute(incidents.update().filter_by(id=incident.id).values(row))
    else:
        incident.id = connection.execute(incidents.insert().values(row).returning(incidents.c.id)).scalar_one()


def add_event(connection: sa.Connection, incident: int, window: int | None, event: str, text: str) -> None:
    row = {"incident_id": incident, "happened_at": now(), "window_start": window, "event": event, "text": text}
    connection.execute(incident_events.insert().values(row))


def events(connection: sa.Connection, incident: int) -> list[Event]:
    query = incident_events.select().filter_by(incident_id=incident).order_by(incident_events.c.id)
    return [Event(*row[2:]) for row in connection.execute(query)]


def _diagnosis(stored: dict[str, Any]) -> Diagnosis:
    answers = [
        Answer(each["question"], each["lines"], [Evidence(w, layer, Finding(*f)) for w, layer, f in each["evidence"]])
        for each in stored["answers"]
    ]
    return replace(Diagnosis(**stored), answers=answers)
