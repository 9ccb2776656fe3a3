"""Opening, escalating and resolving incidents.

It works from what is in trouble now, and not from what has just paged, so that a repeated run changes nothing and
a fault that a backfill found is announced by the next live run.
"""

from collections.abc import Iterator
from dataclasses import replace
from uuid import uuid4

from drift_lib.incidents import grouping, messages, notices, routing
from drift_lib.incidents.diagnosis import diagnose
from drift_lib.incidents.grouping import CONSEQUENCES, SOON, Group
from drift_lib.incidents.scene import Scene
from drift_lib.judge.faults import CALM_WINDOWS
from drift_lib.judge.troubles import SAME_EVENT
from drift_lib.model import Kind, Layer, Trouble
from drift_lib.warehouse import actions, incidents, tables
from drift_lib.warehouse.incidents import Incident, Member
from drift_lib.windows import now

ACCEPTED, CORRECTED, NORMAL, DROPPED = "accepted", "data corrected", "back to normal", "no longer monitored"
RESTATED_ODDS = 1.5  # a recalibration that was paged is corrected when it proves this far off
_URGENCY: dict[Kind, int] = {
    "unknown": 0,
    "covariate_drift": 0,
    "prior_shift": 1,
    "concept_drift": 2,
    "pipeline_fault": 3,
}


def reconcile(scene: Scene, new_pages: list[tuple[Layer, Trouble]]) -> list[Incident]:
    """Bring incidents and the outbox in line with the verdicts. Returns the incidents that opened or escalated."""
    current = set(scene.troubles)
    over = [scene.member(*page) for page in new_pages if page not in current]
    recent = _recent(scene, [trouble.paged for _, trouble in (*scene.troubles, *new_pages)])
    groups = [Group(incident.members, incident) for incident in reversed(recent) if incident.state != "resolved"]
    arrivals = [
        scene.member(layer, trouble)
        for layer, trouble in scene.troubles
        if not any((layer, trouble.subject, whole) in scene.in_trouble for whole in _wholes(trouble.segment))
        if not _follow(scene, recent, layer, trouble)
    ]
    # A fault that a rewrite or a backfill found, and that the latest window does not have, wakes nobody.
    faded = [member for member in arrivals if not scene.shows(member)]
    over += [member for member in faded if member.paged in {page.paged for _, page in new_pages}]
    arrivals = [member for member in arrivals if member not in faded]
    # What calms down in this very window still takes in what it led to. What was corrected or accepted does not.
    endings = [(member, _ending(scene, member)) for group in groups for member in group.active]
    for member, ending in endings:
        member.ended = None if ending == NORMAL else ending
    ended = [group for group in groups if _resolution(group)]
    groups = [group for group in groups if group not in ended]

    told = [member for incident in recent for member in incident.members] + arrivals
    over = [new for new in over if not any(_retells(scene, old, new) for old in told)]
    revealed = [member for member in over if _labels_revealed(scene, member)]
    grouping.place(scene, groups, arrivals + revealed)
    for member, ending in endings:
        member.ended = member.ended or ending
    ended += [group for group in groups if group.incident and not group.joined and _resolution(group)]
    groups = [group for group in groups if group not in ended]

    for group in ended:
        _resolve(scene, group)
    paged = list(_update(scene, groups))
    covered = [member for group in groups for member in group.members]
    notices.warn(scene, covered, [member for member in over if member not in revealed])
    return paged


def _wholes(segment: str | None) -> set[str | None]:
    """What speaks for a segment when it is in trouble too: the window, or the model version that it is part of."""
    return set() if segment is None else {None, segment.partition(", ")[0]} - {segment}


def _recent(scene: Scene, pages: list[int]) -> list[Incident]:
    """Those that are open, and those that may have announced one of these pages."""
    columns, reach = tables.incidents.c, int(min(pages, default=scene.latest) - SOON * scene.stride)
    wanted = (columns.state != "resolved") | (columns.last_window >= reach)
    return incidents.load(scene.connection, columns.monitor_id == scene.monitor, wanted)


def _follow(scene: Scene, recent: list[Incident], layer: Layer, trouble: Trouble) -> bool:
    """Bring a trouble's member up to date, and tell whether it has one."""
    for incident in recent:
        for old in reversed(incident.members):
            if old.key != (layer, trouble.subject, trouble.segment) or old.ended == grouping.HANDED_OVER:
                continue
            if incident.state == "resolved":
                if incident.resolution == ACCEPTED and old.paged == trouble.paged:
                    return True
            elif old.paged == trouble.paged or (old.slow <= trouble.slow and _moved(scene, old, trouble)):
                old.since, old.paged, old.seen, old.ended = trouble.since, trouble.paged, scene.latest, None
                return True
    return False


def _moved(scene: Scene, old: Member, new: Trouble | Member) -> bool:
    """Whether a page is an announced one, to which restated windows have given another date."""
    reach = SOON if old.role == "performance" else SAME_EVENT
    near = scene.after(old.paged, new.since) <= reach and scene.after(new.paged, old.since) <= reach
    return (near and not scene.still_paged(old)) or (new.since <= old.paged and old.since <= new.paged)


def _retells(scene: Scene, old: Member, new: Member) -> bool:
    if (old.subject, old.role) != (new.subject, new.role) or old.segment not in (None, new.segment):
        return False
    return _moved(scene, old, new) or abs(scene.after(old.paged, new.paged)) <= SAME_EVENT


def _labels_revealed(scene: Scene, member: Member) -> bool:
    """As against a page that comes of running an old window again."""
    if member.role != "performance" or not scene.config.labels:
        return False
    mature = scene.config.calendar.end(member.paged) + scene.config.labels.matures_in
    restated = member.paged in scene.labelled and member.paged not in scene.profiled
    return restated or scene.after(mature, scene.latest) <= 1


def _ending(scene: Scene, member: Member) -> str | None:
    troubled = member.key in scene.in_trouble
    if troubled and scene.shows(member):
        member.seen = scene.latest
        return None
    if member.awaited:
        return CORRECTED if scene.latest > member.seen else None
    if not scene.is_watched(member):
        return DROPPED
    for start, subjects in actions.acceptances(scene.connection, scene.monitor):
        if member.paged < start <= scene.latest and member.subject in (subjects or [member.subject]):
            return ACCEPTED
    if troubled:
        return None
    if member.role != "performance":
        return CORRECTED if scene.was_rewritten(member) else NORMAL
    if scene.still_paged(member):  # it was over by the time that labels showed it
        return NORMAL if scene.latest > member.seen else None
    # Young windows are restated in every run, and a verdict that hovers must not flap.
    if member.paged in scene.profiled and member.paged < scene.latest:
        return CORRECTED
    return NORMAL if scene.after(member.seen, scene.latest) >= CALM_WINDOWS else None


def _resolution(group: Group) -> str | None:
    """Accepting the inputs accepts what they do to the score and the classifier, but not harm to the model."""
    causes = [member for member in group.members if member.role not in CONSEQUENCES] or group.members
    endings = {member.ended for member in causes}
    harmed = bool(group.incident and group.incident.diagnosis.harm) and any(
        m.role == "performance" for m in group.active
    )
    if None in endings or (group.active and (ACCEPTED not in endings or harmed)):
        return None
    return next((each for each in (ACCEPTED, CORRECTED, DROPPED) if each in endings), NORMAL)


def _resolve(scene: Scene, group: Group) -> None:
    incident = group.incident
    assert incident
    incident.resolution = _resolution(group)
    incident.state, incident.resolved_at, incident.last_window = "resolved", now(), scene.latest
    _record(scene, incident, "resolved", f"{str(incident.resolution).capitalize()}.")
    routing.resolve(scene, incident)


def _update(scene: Scene, groups: list[Group]) -> Iterator[Incident]:
    """Yields those that page."""
    for group in groups:
        # Labels say little of a model whose inputs are broken.
        others = [each.incident for each in groups if each is not group and each.incident]
        broken = next((each.id for each in others if each.kind == "pipeline_fault"), None)
        incident = group.incident
        if incident is None:
            diagnosis = diagnose(scene, group.members, broken)
            incident = Incident(scene.config.name, uuid4().hex, group.members, diagnosis, scene.latest, now())
            group.incident = incident
            _record(scene, incident, "opened", messages.headline(incident))
            routing.page(scene, incident, "opened")
            yield incident
            continue
        incident.last_window = scene.latest
        quiet = not group.joined and all(map(scene.is_silenced, incident.subjects))
        if not quiet and (reason := _revise(scene, group, incident, broken)):
            incident.state, incident.acknowledged_at, incident.acknowledged_by = "open", None, None
            _record(scene, incident, "escalated", reason)
            routing.page(scene, incident, "escalated", reason)
            yield incident
            continue
        incidents.save(scene.connection, scene.monitor, incident)
        if not quiet:
            routing.catch_up(scene, incident)


def _revise(scene: Scene, group: Group, incident: Incident, broken: int | None) -> str | None:
    """Diagnose an open incident again, and tell why it must page again, if it must."""
    old, new = incident.diagnosis, diagnose(scene, group.members, broken)
    if group.joined:
        text = _named(group.joined)
        incidents.add_event(scene.connection, incident.id, scene.latest, "joined", f"{text}.")
    elif _URGENCY[new.kind] < _URGENCY[old.kind] or new.harm < old.harm or not new.changes:
        return None  # evidence that fades as the fault ends does not change what it was
    moved = old.odds and new.odds and max(new.odds / old.odds, old.odds / new.odds) >= RESTATED_ODDS
    incident.diagnosis = new if moved else replace(new, odds=old.odds or new.odds)
    if new.kind != old.kind:
        text = f"Now diagnosed as {messages.KINDS[new.kind].lower()}."
        if _URGENCY[new.kind] > _URGENCY[old.kind]:
            return text
        incidents.add_event(scene.connection, incident.id, scene.latest, "diagnosed", text)
    if new.harm > old.harm:
        return "Labels confirm that the model does worse."
    if moved:
        return "More labels have changed the recalibration."
    return f"It broke anew: {_named(group.news)}." if group.news else None


def _named(members: list[Member]) -> str:
    return messages.listed([messages.name(member) for member in members])


def _record(scene: Scene, incident: Incident, event: str, text: str) -> None:
    incidents.save(scene.connection, scene.monitor, incident)
    incidents.add_event(scene.connection, incident.id, scene.latest, event, text)
