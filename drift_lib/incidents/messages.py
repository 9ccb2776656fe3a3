"""The words of a message, short enough for a phone. They are plain text: each channel escapes them its own way."""

import re
from collections.abc import Sequence

from drift_lib import wording
from drift_lib.config import MonitorConfig
from drift_lib.incidents.reading import link
from drift_lib.model import ALL, ROW_COUNT, Kind
from drift_lib.warehouse.incidents import Incident, Member

KINDS: dict[Kind, str] = {
    "pipeline_fault": "Pipeline fault",
    "covariate_drift": "Covariate drift",
    "prior_shift": "Prior shift",
    "concept_drift": "Concept drift",
    "unknown": "Cause not yet known",
}
OF_LABELS = ("prior_shift", "concept_drift")  # the kinds that are about the labels, whatever the inputs did before
MOST_WARNINGS = 5
_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")


def line(text: str, most: int = 140) -> str:
    """On one line, so that a value can neither start a header nor pose as a line of the message."""
    text = _BREAKS.sub(" ", text)
    return text if len(text) <= most else f"{text[: most * 2 // 3]}...{text[-(most // 3 - 3) :]}"


def listed(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names) if len(names) <= 3 else f"{', '.join(names[:2])} and {len(names) - 2} more"


def name(member: Member) -> str:
    names = {"labels": "labels", "classifier": "how the features go together", "performance": "model performance"}
    subject = {ROW_COUNT: "volume", ALL: f"the {member.layer} layer"}.get(member.subject, member.subject)
    return wording.where(names.get(member.role, subject), member.segment)


def headline(incident: Incident) -> str:
    return f"{KINDS[incident.kind]}: {incident.title}"


def page(config: MonitorConfig, incident: Incident, reason: str | None = None) -> tuple[str, str]:
    """A title and a body. `reason` is why it pages again."""
    diagnosis = incident.diagnosis
    labelled = [each.since for each in incident.members if each.role == "performance" and incident.kind in OF_LABELS]
    since = config.calendar.label(min(labelled, default=incident.since))
    title = f"[{config.name}] {'Escalated. ' if reason else ''}{headline(incident)}, since {since}"
    lines = [line(reason)] if reason else []
    lines += [f"- {line(change)}" for change in diagnosis.changes]
    lines.append(line(f"Next: {diagnosis.step}. {diagnosis.advice}", 200))
    return line(title), "\n".join([*lines, *_contacts(config), link(incident.id)])


def resolve(config: MonitorConfig, incident: Incident) -> tuple[str, str]:
    first, last = (config.calendar.label(each) for each in (incident.since, incident.last_window))
    title = f"[{config.name}] Resolved, {incident.resolution}. {headline(incident)}"
    return line(title), f"It began with {first}, and is over as of {last}.\n{link(incident.id)}"


def warning(config: MonitorConfig, window: int, texts: list[str]) -> tuple[str, str]:
    title = f"[{config.name}] {wording.counted(len(texts), 'new warning')} at {config.calendar.label(window)}"
    lines = [f"- {line(text, 200)}" for text in texts[:MOST_WARNINGS]]
    lines += [f"- and {len(texts) - MOST_WARNINGS} more"] if len(texts) > MOST_WARNINGS else []
    return title, "\n".join([*lines, "These page nobody. `drift explain` has the details."])


def test(config: MonitorConfig) -> tuple[str, str]:
    return f"[{config.name}] Test message", "\n".join(["This channel works. Nothing is wrong.", *_contacts(config)])


def _contacts(config: MonitorConfig) -> list[str]:
    return [
        line(f"{name}: {text}", 500) for name, text in (("Owner", config.owner), ("Runbook", config.runbook)) if text
    ]
