"""The playbook's first question: is the pipeline at fault?

People do not change their behaviour by a factor of exactly 100, or all at once to one value. These are the marks
that a broken job leaves, and that drift in the world does not.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from drift_lib import catalog
from drift_lib.catalog.metrics import VERSION_ROWS
from drift_lib.details import BinShare
from drift_lib.facts import statements as facts
from drift_lib.facts.incident import Evidence, Member
from drift_lib.facts.statements import MendCause, Statement
from drift_lib.findings import Finding
from drift_lib.incidents.context import IncidentContext
from drift_lib.profile.bins import FIRST_ORDERED, Bins
from drift_lib.profile.reference import Reference
from drift_lib.series import Subject
from drift_lib.stats import shape_changes
from drift_lib.stats.shape_changes import Histogram

EARLIER = 7  # windows before a fault that show what was normal then
LEAST_EARLIER = 3  # with fewer of them, the reference stands in
MOST_INSPECTED = 20  # features of one incident
FAR_OUT = 0.05  # of rows outside the reference's range: more than a shift of a few standard deviations gives
DEPLOY_WINDOWS = 3  # from a version's first rows to a break in the scores, for the deploy to be blamed


class Sign(NamedTuple):
    subject: Subject
    statement: Statement
    cure: Statement


def signs(context: IncidentContext, members: list[Member]) -> list[Sign]:
    sudden = {
        member.subject: member for member in members if member.role == "input" and member.is_whole and not member.slow
    }
    shapes = [sign for member in list(sudden.values())[:MOST_INSPECTED] for sign in _misshapen(context, member)]
    went_missing = {sign.subject for sign in shapes if isinstance(sign.statement, facts.WentMissing)}
    rules = [
        _broken_rule(context, member, finding)
        for member in members
        for finding in _broken_rules(context, member)
        if finding.series.metric != "null_share" or member.subject not in went_missing
    ]
    ordered = shapes + rules
    ordered[1:1] = _deploys(context, members)
    return [sign for index, sign in enumerate(ordered) if sign not in ordered[:index]]


def _broken_rules(context: IncidentContext, member: Member) -> Iterator[Finding]:
    checks_data = catalog.LAYERS[member.target.layer].checks_data
    if member.role not in ("failure", "labels") and not (checks_data and member.role == "input"):
        return
    raised = [finding for _, finding in context.evidence_for(member)]
    for finding in [finding for finding in raised if finding.status != "warning"] or raised:
        metric = catalog.metric(finding.series)
        if member.role != "input":
            is_fault = metric.role == member.role
        elif metric.name == "out_of_range_share":
            is_fault = (finding.value or 0) >= FAR_OUT
        else:
            is_fault = metric.suggests in (None, "pipeline_fault")
        if is_fault:
            yield finding


def _broken_rule(context: IncidentContext, member: Member, finding: Finding) -> Sign:
    statement: Statement = facts.Changed(finding)
    if member.role == "failure":
        statement = facts.LayerFailed(member.target.layer, str(finding.detail.note), repeatedly=True)
    elif member.paged > context.latest:
        statement = facts.SnapshotOverdue(context.latest)
    return Sign(member.subject, statement, MendCause(finding.series))


def _deploys(context: IncidentContext, members: list[Member]) -> Iterator[Sign]:
    """Model versions whose first rows came as the scores broke."""
    score = next((member for member in members if member.role == "score" and not member.slow), None)
    if score is None or not (context.policy.model and context.policy.model.has_versions):
        return
    earlier = context.windows_before(score.since, EARLIER)
    first_rows: dict[str, Evidence] = {}
    for rows in context.findings_of("schema", VERSION_ROWS, min([score.since, *earlier]), score.paged):
        first_rows.setdefault(str(rows.finding.detail.version), rows)
    for version, (window, finding) in first_rows.items():
        is_new = window > earlier[0] if earlier else finding.detail.unstaged
        if is_new and context.windows_between(window, score.since) <= DEPLOY_WINDOWS:
            yield Sign(score.subject, facts.Deployed(version, window), facts.RollBack(version))


def _misshapen(context: IncidentContext, member: Member) -> Iterator[Sign]:
    """Against the windows just before, since real data may have left its reference long ago."""
    evidence = context.evidence_for(member)
    if member.subject.kind != "column" or not evidence or not evidence[0].finding.reference_version:
        return
    name = member.subject.column
    reference = context.reference(evidence[0].finding.reference_version)
    if name not in reference.layout.bins:
        return
    by_window = _histograms(context, reference, name, [*context.windows_before(member.since, EARLIER), member.paged])
    if (now := by_window.pop(member.paged, None)) is None:
        return
    frozen = Histogram(reference.columns[name].fine, reference.columns[name].sums)
    earlier = list(by_window.values()) if len(by_window) >= LEAST_EARLIER else [frozen]
    local = context.policy.calendar.local
    same_weekday = [
        by_window[window] for window in by_window if local(window).weekday() == local(member.paged).weekday()
    ]
    if statement := _shape_change(name, reference.layout.bins[name], frozen, earlier, same_weekday, now):
        yield Sign(member.subject, statement, facts.CheckProducer(name))


def _histograms(context: IncidentContext, reference: Reference, name: str, windows: list[int]) -> dict[int, Histogram]:
    where = reference.layout.fine[name]
    histograms = {}
    for window, profile in context.profiles(windows).items():
        part = profile.by_reference.get(reference.version)
        if part and part.fine[where].any() and not profile.late:
            histograms[window] = Histogram(part.fine[where], part.sums[where])
    return histograms


def _shape_change(
    name: str, bins: Bins, frozen: Histogram, earlier: list[Histogram], same_weekday: list[Histogram], now: Histogram
) -> Statement | None:
    """Missing values come first, since whatever else has vanished may only have gone missing."""
    counts = np.array([histogram.counts for histogram in earlier])
    if missing := shape_changes.rise_in_missing(counts, now.counts, bins.missing_code):
        return facts.WentMissing(name, missing.was, missing.now)
    if bins.ordered and (spike := shape_changes.spike(counts, now.counts)):
        return facts.StuckAtOneValue(name, spike.was, spike.now)
    if bins.ordered and (rescaling := shape_changes.rescaling(frozen, earlier, same_weekday, now)):
        return facts.UnitChanged(name, rescaling.factor, rescaling.units)
    coarse = np.array([np.bincount(bins.coarse, line, len(bins.labels)) for line in (*counts, now.counts)])
    if gone := shape_changes.vanished(coarse[:-1], coarse[-1], FIRST_ORDERED):
        return facts.ValueVanished(
            name, BinShare(bins.labels[gone.bin], gone.was, gone.now, kind=bins.kind_of(gone.bin))
        )
    return None
