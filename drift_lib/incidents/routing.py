"""Which channels get a message, and when."""

from collections.abc import Mapping

from drift_lib.config.notify import Channel, Hours
from drift_lib.facts.incident import Incident, MessageFacts
from drift_lib.incidents import messages
from drift_lib.incidents.context import IncidentContext
from drift_lib.model import Kind
from drift_lib.warehouse import outbox
from drift_lib.warehouse.outbox import Message, Occasion
from drift_lib.windows import Calendar, now


def channels_for(channels: Mapping[str, Channel], kind: Kind) -> list[str]:
    """An incident of no known kind that no channel asks for goes to all, since it may be anyone's."""
    asking = [name for name, channel in channels.items() if not channel.kinds or kind in channel.kinds]
    return list(channels) if kind == "unknown" and not asking else asking


def outage_channels(channels: Mapping[str, Channel]) -> list[str]:
    """A monitor that cannot run fails every channel, so all are told if none takes pipeline faults."""
    return channels_for(channels, "pipeline_fault") or list(channels)


def held_until(calendar: Calendar, channel: Channel, minor: bool) -> int | None:
    """When a channel's hours next begin, if a message must wait for them."""
    if not (minor and channel.hours):
        return None
    moment = calendar.local(now())
    start = Hours.parse(channel.hours).next(moment)
    return int(start.timestamp()) if start > moment else None


def page(context: IncidentContext, incident: Incident, event: Occasion, news: messages.News | None = None) -> None:
    """To the channels for its kind, and to those that were told of it as another kind."""
    wanted = {*_channels_of(context, incident), *_last_messages(context, incident)}
    _queue_page(context, incident, [name for name in context.policy.channels if name in wanted], event, news)


def catch_up(context: IncidentContext, incident: Incident) -> None:
    """Tell the channels that were added since it opened, or that its present kind belongs to."""
    told = _last_messages(context, incident)
    untold = [name for name in _channels_of(context, incident) if name not in told]
    _queue_page(context, incident, untold if incident.state == "open" else [], "opened", None)


def resolve(context: IncidentContext, incident: Incident) -> None:
    """To the channels that got the page. It waits behind a page that is held, and wakes nobody for a minor one."""
    policy = context.policy
    told = _last_messages(context, incident)
    for name, channel in policy.channels.items():
        if name in told:
            behind_page = told[name].held_until if told[name].state == "queued" else None
            own_wait = held_until(policy.calendar, channel, incident.diagnosis.minor)
            held = max(filter(None, (behind_page, own_wait)), default=None)
            queue(context, name, "resolved", incident.key, messages.resolved(policy, incident), held, incident.id)


def queue(
    context: IncidentContext,
    channel: str,
    event: Occasion,
    key: str,
    facts: MessageFacts,
    held: int | None,
    incident: int | None = None,
) -> None:
    title, body = context.renderer.message(facts)
    message = Message(channel, event, key, title, body, facts, context.latest, incident, held)
    outbox.add(context.connection, context.monitor, message)


def _channels_of(context: IncidentContext, incident: Incident) -> list[str]:
    channels = context.policy.channels
    return outage_channels(channels) if incident.is_outage else channels_for(channels, incident.kind)


def _queue_page(
    context: IncidentContext, incident: Incident, channels: list[str], event: Occasion, news: messages.News | None
) -> None:
    policy = context.policy
    minor = incident.diagnosis.minor
    told = _last_messages(context, incident) if news else {}
    for name in channels:
        held = held_until(policy.calendar, policy.channels[name], minor)
        is_told = name in told
        page = messages.page(policy, incident, news if is_told or not news else news._replace(told=None))
        queue(context, name, event, incident.key, page, held, incident.id)
    if not minor:
        outbox.release(context.connection, incident.id)


def _last_messages(context: IncidentContext, incident: Incident) -> dict[str, Message]:
    """Each channel's last message on an incident."""
    queued = outbox.messages(context.connection, incident_id=incident.id)
    return {message.channel: message for message in queued if message.state != "orphaned"}
