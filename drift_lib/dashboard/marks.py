"""What happened beside the data, to be marked on time lines: incidents, events, references and model versions."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from drift_lib.dashboard import queries, versions
from drift_lib.dashboard.scope import Scope
from drift_lib.model import ROW_COUNT
from drift_lib.warehouse.incidents import Incident


class Happening(NamedTuple):
    kind: str
    tag: str  # short enough to stand on a chart
    text: str
    first: int
    last: int


class Mark(NamedTuple):
    what: Happening
    when: str
    x: float
    width: float
    tagged: bool  # there is room for its tag


def marks(scope: Scope, incidents: Iterable[Incident]) -> list[Mark]:
    happened = [Happening("incident", f"#{each.id}", each.title, each.since, each.since) for each in incidents]
    happened += [*_events(scope), *_references(scope), *_versions(scope)]
    width, end, found, free = 100 / len(scope.windows), scope.calendar.end(scope.windows[-1]), [], 0.0
    for each in sorted(happened, key=lambda each: each.first):
        if each.first < end and each.last >= scope.windows[0]:
            first, last = scope.place(each.first), scope.place(each.last)
            days = dict.fromkeys(scope.calendar.label(scope.calendar.floor(at)) for at in (each.first, each.last))
            x = round(first * width, 2)
            found.append(Mark(each, " to ".join(days), x, round((last - first + 1) * width, 2), x >= free))
            free = x + 2.5 * len(each.tag) + 1 if x >= free else free
    return found


def _events(scope: Scope) -> Iterator[Happening]:
    for event in scope.settings.get("events", ()):
        start, end = scope.calendar.span(event["from"], event["to"])
        moves = f", expected to move {', '.join(event['subjects'])}" if event.get("subjects") else ""
        yield Happening("event", "E", f"Planned: {event.get('name', 'event')}{moves}", start, end - 1)


def _references(scope: Scope) -> Iterator[Happening]:
    starts = {(each.valid_from, each.version) for each in scope.references if each.valid_from is not None}
    # One that was fitted afresh has no date of its own: it is in force from the first window judged against it.
    for history in queries.histories(scope, "schema", subject=ROW_COUNT, metric=ROW_COUNT).values():
        for (_, old), (window, new) in pairwise(history.items()):
            if new.reference_version != old.reference_version:
                starts.add((window, new.reference_version))
    for window, version in sorted(starts):
        yield Happening("reference", f"R{version}", f"Reference {version} takes over", window, window)


def _versions(scope: Scope) -> Iterator[Happening]:
    rows = versions.traffic(scope)
    for version, windows in rows.items():
        for before, window in pairwise(scope.windows):
            if window in windows and before not in windows and any(before in each for each in rows.values()):
                yield Happening("version", version[:8], f"Model version {version} gets traffic", window, window)
