"""The one exit for facts. They are redacted here, and then put into words."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from drift_lib.facts.incident import Answer, Event, EventKind, Incident, Member, MessageFacts, Question, State
from drift_lib.facts.statements import Ending, Statement, Step
from drift_lib.findings import Finding
from drift_lib.model import Kind
from drift_lib.redaction import Redaction
from drift_lib.render.statements import one_line, words
from drift_lib.series import Layer
from drift_lib.windows import Calendar

LONGEST_TITLE = 140  # characters, which a phone's notification still shows
LONGEST_BODY_LINE = 500  # which leaves room for a runbook's address

_QUESTIONS: dict[Question, str] = {
    "pipeline": "Is the pipeline at fault?",
    "noise": "How much is sampling noise?",
    "where": "Where is it?",
    "labels": "What do the labels say?",
    "cost": "What does it cost?",
}


class MessageText(NamedTuple):
    title: str
    body: str


class ShownEvidence(NamedTuple):
    window: int
    layer: Layer
    finding: Finding


class ShownEvent(NamedTuple):
    happened_at: int
    window: int | None
    event: EventKind
    text: str


@dataclass(frozen=True)
class ShownAnswer:
    question: str
    lines: list[str]
    evidence: list[ShownEvidence]


@dataclass(frozen=True)
class ShownDiagnosis:
    kind: Kind
    title: str
    changes: list[str]
    step: Step
    advice: str
    answers: list[ShownAnswer]
    harm: bool
    minor: bool
    odds: float | None
    notes: list[str]


@dataclass(frozen=True)
class ShownIncident:
    """An incident as people and callers of the library see it. Its fields mean what those of `Incident` do."""

    id: int
    monitor: str
    key: str
    state: State
    kind: Kind
    title: str
    headline: str  # its kind and its title
    since: int
    last_window: int
    opened_at: int
    acknowledged_at: int | None
    acknowledged_by: str | None
    resolved_at: int | None
    resolution: Ending | None
    subjects: list[str]
    members: list[Member]
    diagnosis: ShownDiagnosis


@dataclass(frozen=True)
class Renderer:
    calendar: Calendar
    redaction: Redaction

    def text(self, statement: Statement) -> str:
        return words(self.redaction.apply(statement), self.calendar)

    def lines(self, statements: list[Statement]) -> list[str]:
        """Statements that read alike, as those on a redacted column may, make one line."""
        return list(dict.fromkeys(map(self.text, statements)))

    def message(self, message: MessageFacts) -> MessageText:
        body = "\n".join(one_line(line, LONGEST_BODY_LINE) for line in self.lines(message.lines))
        return MessageText(one_line(self.text(message.title), LONGEST_TITLE), body)

    def event(self, event: Event) -> ShownEvent:
        return ShownEvent(event.happened_at, event.window, event.event, self.text(event.statement))

    def incident(self, incident: Incident) -> ShownIncident:
        facts = incident.diagnosis
        diagnosis = ShownDiagnosis(
            kind=facts.kind,
            title=self.text(facts.title),
            changes=self.lines(facts.changes),
            step=facts.step,
            advice=self.text(facts.advice),
            answers=[self._answer(answer) for answer in facts.answers],
            harm=facts.harm,
            minor=facts.minor,
            odds=facts.odds,
            notes=self.lines(facts.notes),
        )
        return ShownIncident(
            id=incident.id,
            monitor=incident.monitor,
            key=incident.key,
            state=incident.state,
            kind=incident.kind,
            title=diagnosis.title,
            headline=self.text(incident.headline),
            since=incident.since,
            last_window=incident.last_window,
            opened_at=incident.opened_at,
            acknowledged_at=incident.acknowledged_at,
            acknowledged_by=incident.acknowledged_by,
            resolved_at=incident.resolved_at,
            resolution=incident.resolution,
            subjects=[subject.name for subject in incident.subjects],
            members=self.redaction.apply(incident.members),
            diagnosis=diagnosis,
        )

    def _answer(self, answer: Answer) -> ShownAnswer:
        sentences = [f"{line.rstrip('.')}." for line in self.lines(answer.statements)]
        evidence = [
            ShownEvidence(window, finding.series.layer, finding)
            for window, finding in self.redaction.apply(answer.evidence)
        ]
        return ShownAnswer(_QUESTIONS[answer.question], sentences, evidence)


def view_columns(incident: ShownIncident) -> dict[str, Any]:
    """The columns of the public view `incidents` that hold words."""
    diagnosis = incident.diagnosis
    answers = [
        vars(answer) | {"evidence": [_evidence_json(evidence) for evidence in answer.evidence]}
        for answer in diagnosis.answers
    ]
    return {
        "title": incident.title,
        "members": [_member_json(member) for member in incident.members],
        "diagnosis": vars(diagnosis) | {"answers": answers},
    }


def _evidence_json(evidence: ShownEvidence) -> list[Any]:
    return [evidence.window, evidence.layer, list(evidence.finding.to_record().values())]


def _member_json(member: Member) -> dict[str, Any]:
    layer, subject, rows = member.target
    course = {name: value for name, value in vars(member).items() if name != "target"}
    return {"layer": layer, "subject": subject.name, "segment": rows.name} | course
