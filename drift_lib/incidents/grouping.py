"""Which incident a new trouble belongs to, and whether it is news there."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from drift_lib.incidents.scene import Scene
from drift_lib.judge.troubles import SAME_EVENT
from drift_lib.warehouse.incidents import Incident, Member

TOGETHER = 1  # windows between the starts of sudden troubles that are one event
SOON = 10  # windows in which slow drift or labels may show what an event did
CONSEQUENCES = ("classifier", "score", "performance")
ABRUPT = 2  # times the warning band against recent windows: more than slow drift moves a score in one step
HANDED_OVER = "part of a later incident"


@dataclass(eq=False)
class Group:
    """An open incident's members in this run, or those of one that is about to open."""

    members: list[Member]
    incident: Incident | None = None
    joined: list[Member] = field(default_factory=list)
    news: list[Member] = field(default_factory=list)  # those of them that must page

    @property
    def active(self) -> list[Member]:
        return [member for member in self.members if not member.ended]

    @property
    def causes(self) -> list[Member]:
        return [member for member in self.active if member.role not in CONSEQUENCES]


def place(scene: Scene, groups: list[Group], arrivals: Iterable[Member]) -> None:
    """Add each to a group, or a group for it. What is silenced, or follows from that alone, is left for a later run."""
    known = {member.subject for group in groups for member in group.members}
    muted: list[Member] = []
    # Causes go before their consequences, and new subjects before known ones that may have broken with them.
    for new in sorted(arrivals, key=lambda m: (m.role in CONSEQUENCES, m.subject in known, bool(m.segment), m.since)):
        if scene.is_silenced(new.subject):
            muted += [new] if new.role == "input" else []
            continue
        if new.role in ("classifier", "score"):
            inputs = [*(cause for group in groups for cause in group.causes), *muted]
            causes = [(abs(new.since - old.since), old in muted) for old in inputs if _follows(scene, new, old)]
            if causes and min(causes)[1]:
                continue
        home, news = _home(scene, groups, new)
        if home is None:
            home = Group([])
            groups.append(home)
        for group in groups:
            _make_room(group, new, group is home)
        home.members.append(new)
        home.joined.append(new)
        home.news += [new] * news


def _home(scene: Scene, groups: list[Group], new: Member) -> tuple[Group | None, bool]:
    kin = {group: [old for old in group.members if _same_thing(old, new)] for group in groups}
    if new.role in CONSEQUENCES:
        causes = [(old, group) for group in groups for old in group.causes if _follows(scene, new, old)]
        if causes:
            return min(causes, key=lambda pair: abs(new.since - pair[0].since))[1], False
    together = [group for group in groups if any(_together(scene, new, old) for old in group.active)]
    home = next((group for group in [*together, *groups] if kin[group] or group in together), None)
    if home is None:
        return next((group for group in groups if _explains(scene, new, group)), None), False
    if home in together:
        return home, not kin[home] and _was_not_told(new, home)
    return home, _is_news(scene, new, kin[home])


def _was_not_told(new: Member, group: Group) -> bool:
    """A further input is news if it broke outright after someone took the incident, or if a silence kept it back."""
    if not group.incident or new.role != "input" or new.slow or new.segment:
        return False
    return (
        new.since == new.paged and group.incident.state == "acknowledged"
    ) or new.paged <= group.incident.last_window


def _same_thing(old: Member, new: Member) -> bool:
    """`all` and `model` each stand for several things, which their roles tell apart."""
    return (old.subject, old.role) == (new.subject, new.role) and old.ended != HANDED_OVER


def _together(scene: Scene, new: Member, old: Member) -> bool:
    if new.key == old.key:
        return False
    gap = scene.after(old.since, new.since)
    if new.slow:  # its `since` is only when it had grown large
        return -SOON * old.slow <= gap <= SOON and new.role == old.role
    return not old.slow and abs(gap) <= TOGETHER


def _follows(scene: Scene, new: Member, cause: Member) -> bool:
    if cause.role != "input":
        return False
    gap = scene.after(cause.since, new.since)
    if new.slow:
        return True
    if cause.slow:
        steps = [each.finding for each in scene.behind(new.layer, new) if each.finding.baseline == "recent"]
        return new.role != "score" or all((finding.excess or 0) < ABRUPT for finding in steps)
    return -SAME_EVENT <= gap <= (SOON if new.role == "performance" else SAME_EVENT)


def _explains(scene: Scene, new: Member, group: Group) -> bool:
    """Whether a trouble belongs with consequences that showed before any cause did."""
    if group.causes or new.role in ("failure", "labels"):
        return False
    if new.role == "input":
        return any(
            _follows(scene, old, new) and (old.slow or not new.slow or _soon(scene, old, new)) for old in group.active
        )
    return any(new.slow or (new.role == "performance" and _soon(scene, old, new)) for old in group.active)


def _soon(scene: Scene, old: Member, new: Member) -> bool:
    return -SAME_EVENT <= scene.after(old.since, new.since) <= SOON


def _is_news(scene: Scene, new: Member, kin: list[Member]) -> bool:
    """A subject that breaks anew is news. One that shows in a further layer or segment is not."""
    active = [old for old in kin if not old.ended]
    if not active:
        return True
    if new.slow:
        return False
    if new.role == "performance":  # its metrics page one after another. The diagnosis tells if that is worse
        return all(scene.after(old.paged, new.since) > SOON for old in active if old.segment in (None, new.segment))
    if new.segment is not None:
        return any(old.key == new.key for old in kin) and all(old.segment is not None for old in active)
    return all(old.slow or old.key == new.key or scene.after(old.paged, new.since) > SAME_EVENT for old in active)


def _make_room(group: Group, new: Member, is_home: bool) -> None:
    """A trouble's earlier page gives way to its later one."""
    earlier = [old for old in group.members if old.key == new.key and old.paged <= new.paged]
    if is_home:
        group.members[:] = [old for old in group.members if old not in earlier]
    elif any(old.key != new.key for old in group.active):
        for old in earlier:
            old.ended = old.ended or HANDED_OVER
