"""A YAML file as dicts, lists and text, with the line of each key.

YAML's own guesses at types are left out, since they turn the country NO into false and the zip code 01234 into 668.
Which values are numbers is for the keys to say.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000  # with every alias written out
MAX_DEPTH = 20

Place = tuple[str | int, ...]  # the keys and list positions that lead to a value

_NULLS = ("", "~", "null", "Null", "NULL")
_QUOTE = "Check the indentation, and put quotes around a value that has {, [, *, %, # or a colon in it."


class Unreadable(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Document:
    value: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    problems: list[tuple[int, str]] = field(default_factory=list)


def read_document(text: str) -> Document:
    try:
        return _Builder(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))).build()
    except yaml.MarkedYAMLError as error:
        # Not the error's own text, which quotes the line and so any secret in it.
        mark = error.context_mark if "flow" in str(error.context) or "scanning" in str(error.context) else None
        mark = mark or error.problem_mark
        line = mark.line if mark else 0
        tabbed = any(row.lstrip(" ").startswith("\t") for row in text.split("\n")[line : line + 2])
        cure = "Indent with spaces, not tabs." if tabbed else _QUOTE
        raise Unreadable(line + 1, f"This is not valid YAML: {error.problem}. {cure}") from None
    except yaml.YAMLError:
        raise Unreadable(1, "The file has control characters in it. Save it as plain UTF-8 text.") from None


class _Builder:
    """Works from the parser's events, so that the limits apply before anything large or deep is made."""

    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.document = Document()
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.count = self.deepest = 0

    def build(self) -> Document:
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self.events), ())
                if self.document.value is not None and value is not None:
                    raise Unreadable(
                        event.start_mark.line + 1 if event.start_mark else 1,
                        "A second document begins here. Give it its own file.",
                    )
                self.document.value = self.document.value if value is None else value
        return self.document

    def _value(self, event: Any, place: Place) -> Any:
        line, before = event.start_mark.line + 1, self.count
        self.document.lines.setdefault(place, line)
        is_alias = isinstance(event, yaml.AliasEvent)
        if is_alias and event.anchor not in self.anchors:
            raise Unreadable(line, f"A value that begins with * must name an anchor above it. {_QUOTE}")
        value, size, depth = self.anchors[event.anchor] if is_alias else (None, 1, 0)
        self.count += size + len(getattr(event, "value", "")) // 100
        if self.count > MAX_VALUES or len(place) + depth > MAX_DEPTH:
            raise Unreadable(line, f"The file is past the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels.")
        outer, self.deepest = self.deepest, len(place) + depth
        if isinstance(event, yaml.ScalarEvent):
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*place, number)) for number, item in enumerate(self._members())]
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(place)
        if event.anchor and not is_alias:
            self.anchors[event.anchor] = value, self.count - before, self.deepest - len(place)
        self.deepest = max(outer, self.deepest)
        return value

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for event in self._members():
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise Unreadable(line, f"A key must be a plain name. {_QUOTE}")
            key = event.value
            first = self.document.lines.setdefault((*place, key), line)
            if key in own:
                self.document.problems.append((line, f"`{key}` is already given on line {first}. Keep one of them."))
            own.setdefault(key, self._value(next(self.events), (*place, key)))
        merged = own.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise Unreadable(self.document.lines[(*place, "<<")], "`<<` takes the alias of a section.")
            own |= {key: value for key, value in defaults.items() if key not in own}
        return own
