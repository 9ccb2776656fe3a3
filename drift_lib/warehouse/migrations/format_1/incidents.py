"""Incidents, their time lines, warnings, silences and messages.

Their words were stored, and no facts can be had from those. Each line is kept as it is, with the columns whose
values it may hold, so that it is withheld if one of those is redacted later.
"""

import re
from dataclasses import dataclass
from typing import Any

from drift_lib.warehouse.migrations.format_1.documents import Record, write
from drift_lib.warehouse.migrations.format_1.findings import Findings
from drift_lib.warehouse.migrations.format_1.keys import Keys
from drift_lib.warehouse.migrations.format_1.store import NewColumns, Store

_QUESTIONS = ("pipeline", "noise", "where", "labels", "cost")  # in the order of a diagnosis's answers
_BULLET = "- "
_LAST_MOMENT = 32_503_680_000  # the year 3000. A silence could be stored with an end that no date can show
_UNKNOWN_LABELS = " They are: "  # the one line that listed values without naming their column
_NOTICE_KEY = re.compile(r"(?P<topic>schema|drift|past -?\d+) (?P<subject>.*)", re.DOTALL)


@dataclass(frozen=True)
class Texts:
    keys: Keys
    redacted: set[str]  # the columns whose values were already kept out of the words

    def naming(self, text: str) -> Record:
        """Words whose only values are those of segments: a title, advice, or an entry of a time line."""
        return Record("Text", {"text": text, "quotes": sorted(self._segment_columns(text))})

    def telling(self, text: str) -> Record:
        """Words on what has changed, which may hold values of any column that they name."""
        named = {name for name in self.keys.columns if name in text and re.search(_as_word(name), text)}
        if _UNKNOWN_LABELS in text:
            named |= set(self.keys.label_columns)
        return Record("Text", {"text": text, "quotes": sorted((named - self.redacted) | self._segment_columns(text))})

    def _segment_columns(self, text: str) -> set[str]:
        return {name for name in self.keys.columns if f"{name}=" in text and re.search(f"{_as_word(name)}=", text)}


def _as_word(name: str) -> str:
    return rf"(?<!\w){re.escape(name)}(?!\w)"


def convert_incidents(store: Store, findings: Findings, texts: Texts) -> None:
    def convert(row: Any) -> NewColumns:
        members = [_member(findings.keys, member) for member in row.members]
        return {"facts": write({"members": members, "diagnosis": _diagnosis(row.diagnosis, findings, texts)})}

    store.rewrite("incidents", convert)
    store.rewrite("incident_events", lambda row: {"facts": write(texts.naming(row.text))})


def _member(keys: Keys, old: dict[str, Any]) -> Record:
    course = dict(old)
    target = keys.target(course.pop("layer"), course.pop("subject"), course.pop("segment"))
    return Record("Member", {"target": target} | course)


def _diagnosis(old: dict[str, Any], findings: Findings, texts: Texts) -> Record:
    answers = []
    for question, answer in zip(_QUESTIONS, old["answers"], strict=True):
        evidence = [
            Record("Evidence", [window, findings.finding(layer, finding)])
            for window, layer, finding in answer["evidence"]
        ]
        statements = [texts.telling(line) for line in answer["lines"]]
        answers.append(Record("Answer", {"question": question, "statements": statements, "evidence": evidence}))
    new = {
        "title": texts.naming(old["title"]),
        "changes": [texts.telling(line) for line in old["changes"]],
        "advice": texts.naming(old["advice"]),
        "answers": answers,
    }
    return Record("Diagnosis", old | new)


def convert_messages(store: Store, texts: Texts) -> None:
    def statement(line: str) -> Record:
        if line.startswith(_BULLET):
            return Record("Bullet", {"item": texts.telling(line.removeprefix(_BULLET))})
        return texts.naming(line)

    def convert(row: Any) -> NewColumns:
        facts = {"title": texts.naming(row.title), "lines": [statement(line) for line in row.body.split("\n")]}
        return {"facts": write(Record("MessageFacts", facts))}

    store.rewrite("outbox", convert)


def convert_notices(store: Store, texts: Texts) -> None:
    """Their keys change, so they are all taken out and put back."""
    notices = store.table("notices")
    rows = [
        row._asdict() | {"key": _notice_key(texts.keys, row.key), "facts": write(texts.telling(row.text))}
        for row in store.rows("notices")
    ]
    if rows:
        store.connection.execute(notices.delete().where(store.of_monitor("notices")))
        store.connection.execute(notices.insert(), rows)


def _notice_key(keys: Keys, old: str) -> str:
    if not (match := _NOTICE_KEY.fullmatch(old)):  # it is about a layer or a model version
        return old
    subject = keys.meanings(match["subject"])[0]
    return f"{match['topic']} {subject.kind} {subject.column}"


def convert_silences(store: Store, keys: Keys) -> None:
    actions = store.table("actions")
    store.rewrite("actions", lambda _: {"until": _LAST_MOMENT}, actions.c.until > _LAST_MOMENT)
    store.rewrite(
        "actions",
        lambda row: {"subject_kind": keys.meanings(row.subject)[0].kind},
        actions.c.action == "silence",
        actions.c.subject.is_not(None),
    )
