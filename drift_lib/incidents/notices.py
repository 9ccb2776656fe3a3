"""Warnings: what is worth knowing and wakes nobody. Each is said once, in at most one message a window."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from drift_lib import wording
from drift_lib.config.notify import named
from drift_lib.incidents import messages, routing
from drift_lib.incidents.scene import Scene
from drift_lib.model import Finding, Kind, Layer
from drift_lib.warehouse import outbox
from drift_lib.warehouse.connection import upsert
from drift_lib.warehouse.incidents import Member
from drift_lib.warehouse.outbox import Message
from drift_lib.warehouse.tables import notices, results

FORGOTTEN = 14  # windows without a warning, after which it is new again


class Notice(NamedTuple):
    key: str
    text: str
    kind: Kind
    minor: bool
    seen: int | None  # None if it is never said again


def warn(scene: Scene, covered: list[Member], past: list[Member]) -> None:
    """`covered` are part of an open incident. `past` are faults in old windows that are over."""
    connection, mine = scene.connection, notices.c.monitor_id == scene.monitor
    connection.execute(notices.delete().where(mine, notices.c.seen < int(scene.latest - FORGOTTEN * scene.stride)))
    said = {row.key: row.said for row in connection.execute(notices.select().where(mine))}
    # What an incident has announced is not repeated as a warning while it fades.
    keys = (_key(member.subject, broken) for member in covered for broken in (False, True))
    said |= {key: said.get(key) or 0 for key in keys}
    found = {each.key: each for each in reversed([*_versions(scene), *_past(scene, past), *_raised(scene)])}
    rows = [each._asdict() | {"monitor_id": scene.monitor, "said": said.get(key)} for key, each in found.items()]
    upsert(connection, notices, rows)

    stored = connection.execute(notices.select().where(mine).order_by(notices.c.minor, notices.c.key)).all()
    waiting = [row for row in stored if row.said is None]
    if not waiting or None in scene.silences or any(row.said == scene.latest for row in stored):
        return
    connection.execute(notices.update().where(mine, notices.c.said.is_(None)).values(said=scene.latest))
    for name, channel in named(scene.config.notify).items():
        some: list[Any] = [row for row in waiting if name in routing.channels_for(scene.config, row.kind)]
        if some and channel.severity == "warning":
            title, body = messages.warning(scene.config, scene.latest, [row.text for row in some])
            held = routing.held_until(scene.config, channel, all(row.minor for row in some))
            key = f"{scene.config.name}-warnings-{scene.latest}"
            outbox.add(connection, scene.monitor, Message(name, "warning", key, title, body, scene.latest, None, held))


def _raised(scene: Scene) -> Iterator[Notice]:
    """Of the latest window, and of the earlier ones that labels have restated."""
    found = [each for layer in scene.layers for each in scene.raised(layer, scene.latest)]
    if scene.labelled:
        found += scene.findings("performance", min(scene.labelled), scene.latest, results.c.status == "warning")
    found.sort(key=lambda each: (bool(each.finding.segment), -each.window, -(each.finding.excess or 0)))
    for window, layer, finding in found:
        if finding.metric == "layer_failed":
            text = f"The {layer} layer failed: {(finding.detail or {}).get('note')}"
            yield Notice(f"failure {layer}", text, "pipeline_fault", False, scene.latest)
        elif not scene.is_silenced(finding.subject):
            text = wording.change(finding) + ("" if window == scene.latest else f" on {scene.label(window)}")
            yield _notice(scene, _key(finding.subject, _kind(layer, finding) == "pipeline_fault"), text, layer, finding)


def _past(scene: Scene, members: list[Member]) -> Iterator[Notice]:
    for member in sorted(members, key=lambda member: bool(member.segment)):
        for _, layer, finding in (
            scene.behind(member.layer, member)[:1] if not scene.is_silenced(member.subject) else ()
        ):
            text = f"On {scene.label(member.paged)}, and over since: {wording.change(finding)}"
            yield _notice(scene, f"past {member.since} {member.subject}", text, layer, finding)


def _versions(scene: Scene) -> Iterator[Notice]:
    for each in scene.findings("schema", scene.latest, scene.latest, metric="version_rows"):
        detail = each.finding.detail or {}
        if detail["unstaged"]:
            text = f"Model version {detail['version']} has no staged reference, and is judged against the current one."
            yield Notice(f"version {detail['version']}", text, "unknown", False, None)


def _key(subject: str, broken: bool) -> str:
    """Nulls in a feature are new, however long it has drifted."""
    return f"{'schema' if broken else 'drift'} {subject}"


def _kind(layer: Layer, finding: Finding) -> Kind:
    if layer == "schema" and finding.metric not in ("new_category_share", "out_of_range_share"):
        return "pipeline_fault"
    if layer == "performance":
        return "prior_shift" if finding.metric.endswith("label_rate") else "concept_drift"
    return "covariate_drift"


def _notice(scene: Scene, key: str, text: str, layer: Layer, finding: Finding) -> Notice:
    kind = _kind(layer, finding)
    minor = kind == "covariate_drift" and finding.subject not in (*scene.outputs, *scene.config.important)
    return Notice(key, text, kind, minor, scene.latest)
