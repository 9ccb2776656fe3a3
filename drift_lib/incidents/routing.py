"""Which channels get a message, and when."""

from drift_lib.config import MonitorConfig
from drift_lib.config.notify import Channel, Hours, named
from drift_lib.incidents import messages
from drift_lib.incidents.scene import Scene
from drift_lib.model import Kind
from drift_lib.warehouse import outbox
from drift_lib.warehouse.incidents import Incident
from drift_lib.warehouse.outbox import Message, Occasion
from drift_lib.windows import now


def channels_for(config: MonitorConfig, kind: Kind) -> dict[str, Channel]:
    """An incident of no known kind that no channel asks for goes to all, since it may be anyone's."""
    every = named(config.notify)
    found = {name: channel for name, channel in every.items() if not channel.kinds or kind in channel.kinds}
    return every if kind == "unknown" and not found else found


def held_until(config: MonitorConfig, channel: Channel, minor: bool) -> int | None:
    if not (minor and channel.hours):
        return None
    moment = config.calendar.local(now())
    start = Hours.parse(channel.hours).next(moment)
    return int(start.timestamp()) if start > moment else None


def page(scene: Scene, incident: Incident, event: Occasion, reason: str | None = None) -> None:
    """To the channels for its kind, and to those that were told of it as another kind."""
    told = _told(scene, incident)
    wanted = channels_for(scene.config, incident.kind)
    for name, channel in named(scene.config.notify).items():
        if name in wanted or name in told:
            _queue(scene, incident, name, channel, event, reason)
    _release(scene, incident)


def catch_up(scene: Scene, incident: Incident) -> None:
    """Tell the channels that were added since it opened, or that its present kind belongs to."""
    told = _told(scene, incident)
    for name, channel in channels_for(scene.config, incident.kind).items():
        if name not in told and incident.state == "open":
            _queue(scene, incident, name, channel, "opened", None)
    _release(scene, incident)


def resolve(scene: Scene, incident: Incident) -> None:
    """To the channels that got the page. It waits behind a page that is held, and wakes nobody for a minor one."""
    title, body = messages.resolve(scene.config, incident)
    told = _told(scene, incident)
    for name, channel in named(scene.config.notify).items():
        if name in told:
            held = told[name].held_until if told[name].state == "queued" else None
            held = max(held or 0, held_until(scene.config, channel, incident.diagnosis.minor) or 0) or None
            message = Message(name, "resolved", incident.key, title, body, scene.latest, incident.id, held)
            outbox.add(scene.connection, scene.monitor, message)


def _told(scene: Scene, incident: Incident) -> dict[str, Message]:
    """Each channel's last message on it."""
    found = outbox.messages(scene.connection, incident_id=incident.id)
    return {message.channel: message for message in found if message.state != "orphaned"}


def _queue(scene: Scene, incident: Incident, name: str, channel: Channel, event: Occasion, reason: str | None) -> None:
    title, body = messages.page(scene.config, incident, reason)
    held = held_until(scene.config, channel, incident.diagnosis.minor)
    message = Message(name, event, incident.key, title, body, scene.latest, incident.id, held)
    outbox.add(scene.connection, scene.monitor, message)


def _release(scene: Scene, incident: Incident) -> None:
    if not incident.diagnosis.minor:
        outbox.release(scene.connection, incident.id)
