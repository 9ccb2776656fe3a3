"""The incident of a monitor that cannot do its work. It needs no reference and no verdict, as there may be none."""

from typing import NamedTuple
from uuid import uuid4

from drift_lib.facts.incident import NORMAL, Answer, Diagnosis, Incident, Member
from drift_lib.facts.statements import Remark, RunFailed
from drift_lib.incidents import lifecycle, messages, routing
from drift_lib.incidents.context import IncidentContext
from drift_lib.policy.policy import Policy
from drift_lib.series import ALL, Target
from drift_lib.warehouse import actions, incidents
from drift_lib.windows import now

_DOWN = Remark("monitor_is_down")
_PARTLY_DOWN = Remark("some_windows_unread")
_RARE_RUNS = ("week", "month")  # with these windows, the next run is too far off to wait for


class Outage(NamedTuple):
    error: str  # which may be stored and sent
    may_pass: bool  # as a source that is down may, and a wrong path will not
    is_partial: bool = False  # the latest window was read, and an earlier one could not be


def record(context: IncidentContext, outage: Outage) -> Incident | None:
    """Note that a run has failed, and page if that is due. Returns the incident if it has opened or escalated."""
    connection = context.connection
    if actions.is_retired(connection, context.monitor):
        return None
    failed_before = actions.is_down(connection, context.monitor)
    if not failed_before:
        actions.record(connection, context.monitor, "outage", None, outage.error)
    if context.policy.is_silenced:
        return None
    if incident := open_incident(context):
        return _update(context, incident, outage)
    if outage.may_pass and not failed_before and context.policy.calendar.unit not in _RARE_RUNS:
        _warn(context, outage)
        return None
    incident = incident_for(context.policy, outage)
    lifecycle.announce(context, incident)
    return incident


def end(context: IncidentContext) -> None:
    """Note that a run has worked. A run of some earlier window does not show that the latest can be read."""
    shows_recovery = context.on_schedule or context.latest in context.profiled
    if shows_recovery and actions.is_down(context.connection, context.monitor):
        actions.record(context.connection, context.monitor, "recovery", None, None)
        if incident := open_incident(context):
            lifecycle.resolve(context, incident, NORMAL)


def open_incident(context: IncidentContext) -> Incident | None:
    return next((each for each in incidents.unresolved(context.connection, context.monitor) if each.is_outage), None)


def incident_for(policy: Policy, outage: Outage) -> Incident:
    window = _window_of_now(policy)
    member = Member(Target("schema", ALL), window, window, slow=False, role="outage", seen=window)
    return Incident(policy.monitor, uuid4().hex, [member], _diagnosis(outage), window, now())


def _diagnosis(outage: Outage) -> Diagnosis:
    failure = RunFailed(outage.error)
    return Diagnosis(
        kind="pipeline_fault",
        title=_PARTLY_DOWN if outage.is_partial else _DOWN,
        changes=[failure],
        step="fix the monitor",
        advice=Remark("catches_up_later"),
        answers=[Answer("pipeline", [failure])],
    )


def _update(context: IncidentContext, incident: Incident, outage: Outage) -> Incident | None:
    """Keep the latest error, and page again if a monitor that still read its latest windows no longer does."""
    has_worsened = incident.diagnosis.title == _PARTLY_DOWN and not outage.is_partial
    incident.diagnosis = _diagnosis(outage)
    if has_worsened:
        lifecycle.escalate(context, incident, RunFailed("It now judges no window at all."))
        return incident
    incidents.save(context.connection, context.monitor, incident, context.renderer)
    routing.catch_up(context, incident)
    return None


def _warn(context: IncidentContext, outage: Outage) -> None:
    policy = context.policy
    facts = messages.first_failure(policy, _window_of_now(policy), outage.error)
    for name in routing.outage_channels(policy.channels):
        if policy.channels[name].severity == "warning":
            routing.queue(context, name, "warning", uuid4().hex, facts, held=None)


def _window_of_now(policy: Policy) -> int:
    return policy.calendar.floor(now())
