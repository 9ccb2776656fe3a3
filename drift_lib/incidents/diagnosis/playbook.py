"""The playbook: five questions in order, and then the kind of incident and the next step."""

from dataclasses import replace
from math import inf

from drift_lib.catalog import LAYERS
from drift_lib.facts import statements as facts
from drift_lib.facts.incident import (
    ABOUT_LABELS,
    CONSEQUENCES,
    HANDED_OVER,
    TOGETHER,
    Answer,
    Diagnosis,
    Evidence,
    Member,
)
from drift_lib.facts.statements import Changed, Remark, Statement
from drift_lib.findings import ActiveAlert, Finding
from drift_lib.incidents.context import IncidentContext
from drift_lib.incidents.diagnosis import faults, harm
from drift_lib.incidents.diagnosis.advice import Situation, kind_of, next_step
from drift_lib.judge.alerts import SAME_EVENT
from drift_lib.series import Layer, Subject

MOST_EVIDENCE = 12
MOST_CHANGES = 3  # in a message, and of each kind in an answer
SUSPECT = 1.3  # times its warning band, which chance alone rarely gives
_ORDER = ("failure", "labels", "input", "performance", "score", "classifier")
_CHANGES_TO_THE_MODEL = ("consider retraining", "recalibrate", "move the threshold")


def diagnose(context: IncidentContext, members: list[Member], open_fault: int | None = None) -> Diagnosis:
    """`open_fault` is another open incident that is a pipeline fault."""
    paged = sorted([member for member in members if member.ended != HANDED_OVER] or members, key=_rank)
    members = sorted(paged + _suspects(context, paged), key=_rank)
    ranked = _ranked(context, members)
    situation = _situation(context, members, ranked)
    labels = situation.labels
    kind = kind_of(situation, context.policy.model)
    step, advice = next_step(kind, situation, context.policy.model)
    if open_fault and step in _CHANGES_TO_THE_MODEL:  # labels say little of a model whose inputs are broken
        step, advice = "fix the data", facts.MendIncidentFirst(open_fault)

    answers = _answers(context, members, ranked, situation)
    important = any(context.policy.of(member.subject).important for member in members)
    minor = kind == "covariate_drift" and not (situation.score_moved or situation.performance_paged or important)
    if kind in ABOUT_LABELS:
        members = _since_performance(context, paged)
        ranked = sorted(ranked, key=lambda evidence: evidence.finding.series.layer != "performance")
    changes = _changes(situation.signs, ranked)
    if kind == "concept_drift" and labels.fall and not _leads_with_skill(changes):
        changes = [facts.MetricFell(labels.fall), *changes][:MOST_CHANGES]
    return Diagnosis(
        kind=kind,
        title=_title(paged if kind == "unknown" else members),
        changes=changes,
        step=step,
        advice=advice,
        answers=answers,
        harm=situation.performance_paged and labels.worse,
        minor=minor,
        odds=labels.odds if kind == "prior_shift" else None,
    )


def _situation(context: IncidentContext, members: list[Member], ranked: list[Evidence]) -> Situation:
    roles = {member.role for member in members}
    metrics = {finding.series.metric for _, finding in ranked}
    scores = [member for member in members if member.role == "score"]
    labels = harm.outcome(context, members)
    inputs_moved = bool(roles & {"input", "classifier"}) or (bool(scores) and _inputs_stir(context, scores[0]))
    signs = faults.signs(context, members)
    if not signs and not inputs_moved:
        signs = labels.signs or _scores_alone(scores)
    performance_paged = "performance" in roles
    return Situation(
        signs=signs,
        labels=labels,
        performance_paged=performance_paged,
        inputs_moved=inputs_moved or (performance_paged and labels.foretold and not labels.worse),
        score_watched="prediction" in context.policy.layers,
        score_moved=bool(scores or context.raised("prediction", context.latest)),
        label_rate_moved="label_rate" in metrics,
        has_new_categories="new_category_share" in metrics,
    )


def _scores_alone(scores: list[Member]) -> list[faults.Sign]:
    if all(member.slow for member in scores):
        return []
    return [faults.Sign(scores[0].subject, Remark("scores_moved_alone"), Remark("check_serving"))]


def _answers(
    context: IncidentContext, members: list[Member], ranked: list[Evidence], situation: Situation
) -> list[Answer]:
    signs = [sign.statement for sign in situation.signs[:MOST_EVIDENCE]]
    sampled = _one_each([finding for _, finding in ranked if finding.sampling])
    noise: list[Statement] = [facts.SamplingNoise(finding) for finding in sampled[:MOST_CHANGES]]
    labels = situation.labels
    return [
        Answer("pipeline", signs or [Remark("no_fault")]),
        Answer("noise", noise or [Remark("counted_exactly")]),
        Answer("where", _locations(context, members), ranked[:MOST_EVIDENCE]),
        Answer("labels", labels.statements, labels.evidence),
        Answer("cost", labels.cost + _decisions(context, members) or [Remark("cost_unknown")]),
    ]


def _rank(member: Member) -> tuple[int, bool]:
    return _ORDER.index(member.role), not member.is_whole


def _since_performance(context: IncidentContext, members: list[Member]) -> list[Member]:
    """Without those that began well before the model's performance moved."""
    began = min(member.since for member in members if member.role == "performance")
    return [member for member in members if context.windows_between(member.since, began) <= TOGETHER]


def _suspects(context: IncidentContext, members: list[Member]) -> list[Member]:
    """Sudden changes that only warn so far. An effect may page in its first window, and its cause in the second."""
    window = max(member.paged for member in members)
    if context.windows_between(window, context.latest) >= SAME_EVENT or all(member.slow for member in members):
        return []
    inputs = {member.subject for member in members if member.role not in CONSEQUENCES}
    known = {member.target for member in members} | context.alerting
    raised = [finding for layer in LAYERS for _, finding in context.raised(layer, window)]
    targets = dict.fromkeys(finding.series.target for finding in filter(_is_suspect, raised))
    return [
        context.member_for(ActiveAlert(target, window, window, slow=False))
        for target in targets
        if target not in known and (not inputs or target.subject in inputs)
    ]


def _is_suspect(finding: Finding) -> bool:
    return finding.baseline == "recent" and (finding.excess or 0) >= SUSPECT and finding.series.slice.is_whole


def _inputs_stir(context: IncidentContext, score: Member) -> bool:
    """Inputs that only warn can still explain a score. A sudden one needs them to be sudden too."""
    raised = [finding for window in {score.since, score.paged} for _, finding in context.raised("univariate", window)]
    same_rows = [f for f in raised if f.series.slice.is_whole or f.series.slice == score.target.slice]
    return any(score.slow or finding.baseline == "recent" for finding in same_rows)


def _ranked(context: IncidentContext, members: list[Member]) -> list[Evidence]:
    """Causes before consequences, wholes before segments, and then by how far each is past its band."""

    def order(pair: tuple[Member, Evidence]) -> tuple[float, ...]:
        member, (_, finding) = pair
        return *_rank(member), finding.status == "warning", not finding.detail.values, -(finding.excess or inf)

    pairs = [(member, evidence) for member in members for evidence in context.evidence_for(member)]
    return [evidence for _, evidence in sorted(pairs, key=order)]


def _one_each(findings: list[Finding]) -> list[Finding]:
    """The first on each subject."""
    firsts: dict[Subject, Finding] = {}
    for finding in findings:
        firsts.setdefault(finding.series.subject, finding)
    return list(firsts.values())


def _changes(signs: list[faults.Sign], ranked: list[Evidence]) -> list[Statement]:
    """One for each subject, and if that leaves room, the further bins that moved."""
    first_signs: dict[Subject, Statement] = {}
    for sign in signs:
        first_signs.setdefault(sign.subject, sign.statement)
    leading = _one_each([finding for _, finding in ranked])
    drifted = [finding for finding in leading if finding.series.subject not in first_signs]
    further_bins = [
        Changed(finding._replace(detail=replace(finding.detail, bins=[share])))
        for finding in drifted
        for share in (finding.detail.bins or [])[1:]
    ]
    scores = [Changed(finding) for finding in leading if finding.series.layer == "prediction"]
    changes: list[Statement] = []
    for change in (
        *first_signs.values(),
        *map(Changed, drifted),
        *(s.statement for s in signs),
        *further_bins,
        *scores,
    ):
        if len(changes) < MOST_CHANGES and change not in changes:
            changes.append(change)
    return changes


def _leads_with_skill(changes: list[Statement]) -> bool:
    first = changes[0] if changes else None
    return isinstance(first, Changed) and first.finding.series.metric in ("roc_auc", "accuracy")


def _title(members: list[Member]) -> Statement:
    leading = [member for member in members if member.role == members[0].role]
    whole = {member.subject for member in leading if member.is_whole}
    return facts.About([member.actor for member in leading if member.is_whole or member.subject not in whole])


def _locations(context: IncidentContext, members: list[Member]) -> list[Statement]:
    by_subject: dict[tuple[Subject, Layer], list[Member]] = {}
    for member in members:
        by_subject.setdefault((member.subject, member.target.layer), []).append(member)
    locations = [_location(context, same) for same in list(by_subject.values())[:MOST_EVIDENCE]]
    if len(by_subject) > len(locations):
        locations.append(facts.AndMore(len(by_subject) - len(locations)))
    return locations


def _location(context: IncidentContext, members: list[Member]) -> Statement:
    """`members` have one subject and layer, and the whole window comes first if it is among them."""
    first = members[0]
    raised = [finding for _, finding in context.raised(first.target.layer, first.paged)]
    # A model version may be judged apart, and is then not among the rows that the whole stands for.
    parts = [f for f in raised if f.series.subject == first.subject and f.series.slice.is_subgroup]
    parts = sorted((f for f in parts if not f.series.slice.version), key=lambda finding: -(finding.excess or 0))
    return facts.Location(
        layer=first.target.layer,
        subject=first.subject,
        slices=[] if first.is_whole else [member.target.slice for member in members],
        clearest=[finding.series.slice for finding in parts] if first.is_whole else [],
        since=min(member.since for member in members),
        slow=first.slow,
        ended=first.ended if all(member.ended for member in members) else None,
    )


def _decisions(context: IncidentContext, members: list[Member]) -> list[Statement]:
    """What the model now does differently, which is known before any label is."""
    window = max(member.paged for member in members)
    rates = [finding for _, finding in context.findings_of("prediction", "predicted_rate", window, window)]
    furthest = sorted(rates, key=lambda finding: -(finding.excess or 0))[:MOST_CHANGES]
    of_class = len(context.policy.outputs) > 1
    return [facts.PredictedRate(finding, of_class) for finding in furthest if finding.usual is not None]
