"""The playbook: five questions in order, and then the kind of incident and the next step."""

from drift_lib import wording
from drift_lib.incidents import faults, harm
from drift_lib.incidents.advice import next_step
from drift_lib.incidents.grouping import CONSEQUENCES, HANDED_OVER, TOGETHER
from drift_lib.incidents.messages import OF_LABELS, listed, name
from drift_lib.incidents.scene import Scene
from drift_lib.judge.troubles import SAME_EVENT
from drift_lib.model import Finding, Kind, Trouble
from drift_lib.warehouse.incidents import Answer, Diagnosis, Evidence, Member

MOST_EVIDENCE = 12
SUSPECT = 1.3  # times its warning band, which chance alone rarely gives
_ORDER = ("failure", "labels", "input", "performance", "score", "classifier")


def diagnose(scene: Scene, members: list[Member], broken: int | None = None) -> Diagnosis:
    """`broken` is another open incident that is a pipeline fault."""
    paged = sorted([member for member in members if member.ended != HANDED_OVER] or members, key=_rank)
    members = sorted(paged + _suspects(scene, paged), key=_rank)
    ranked, roles = _ranked(scene, members), {member.role for member in members}
    signs, labels = faults.signs(scene, members), harm.outcome(scene, members)
    scores = [member for member in members if member.role == "score"]
    inputs_moved = bool(roles & {"input", "classifier"}) or (bool(scores) and _inputs_stir(scene, scores[0]))
    if not signs and not inputs_moved:
        signs = labels.signs
    if not signs and not inputs_moved and any(not member.slow for member in scores):
        text = "The scores moved, and no input that is watched did"
        signs = [faults.Sign(scores[0].subject, text, "Look for a deploy, or a change in how the model is served.")]
    judged = "performance" in roles
    inputs_moved |= judged and labels.foretold and not labels.worse
    moved_score = bool(scores) or bool(scene.raised("prediction", scene.latest))

    kind: Kind
    if signs:
        kind = "pipeline_fault"
    elif judged and labels.worse and not (inputs_moved and (labels.expected or _regresses(scene))):
        kind = "concept_drift"
    elif judged and not labels.worse and (labels.odds or (not inputs_moved and _rate_moved(ranked))):
        kind = "prior_shift"
    else:
        kind = "covariate_drift" if inputs_moved else "unknown"
    step, advice = next_step(scene, kind, signs, labels, ranked, judged, moved_score)
    if broken and step in ("consider retraining", "recalibrate", "move the threshold"):
        step, advice = "fix the data", f"Mend the pipeline fault of incident {broken} first, which may be the cause."

    answers = [
        Answer("Is the pipeline at fault?", [f"{s.text.rstrip('.')}." for s in signs[:MOST_EVIDENCE]] or [_NO_SIGN]),
        Answer("How much is sampling noise?", _noise(ranked)),
        Answer("Where is it?", _whereabouts(scene, members), ranked[:MOST_EVIDENCE]),
        Answer("What do the labels say?", labels.lines, labels.evidence),
        Answer("What does it cost?", labels.cost + _decisions(scene, members) or [_NO_COST]),
    ]
    important = any(member.subject in scene.config.important for member in members)
    minor = kind == "covariate_drift" and not (moved_score or judged or important)
    if kind in OF_LABELS:
        began = min(member.since for member in paged if member.role == "performance")
        members = [member for member in paged if scene.after(member.since, began) <= TOGETHER]
        ranked = sorted(ranked, key=lambda each: each.layer != "performance")
    changes = _changes(signs, ranked)
    if (
        kind == "concept_drift"
        and labels.fall
        and not any("roc_auc" in each or "accuracy" in each for each in changes[:1])
    ):
        changes = [*labels.fall, *changes[:2]]
    title, odds = _title(paged if kind == "unknown" else members), labels.odds if kind == "prior_shift" else None
    return Diagnosis(kind, title, changes, step, advice, answers, judged and labels.worse, minor, odds)


_NO_SIGN = "No sign of it in the schema, volume, nulls, units or model version."
_NO_COST = "Not known. With labels and `model.business`, this gives the gain or loss."


def _rank(member: Member) -> tuple[int, bool]:
    return _ORDER.index(member.role), bool(member.segment)


def _suspects(scene: Scene, members: list[Member]) -> list[Member]:
    """Sudden changes that only warn so far. An effect may page in its first window, and its cause in the second."""
    window = max(member.paged for member in members)
    if scene.after(window, scene.latest) >= SAME_EVENT or all(member.slow for member in members):
        return []
    inputs = {member.subject for member in members if member.role not in CONSEQUENCES}
    keys = {member.key for member in members} | scene.in_trouble
    found = {
        (layer, finding.subject): scene.member(layer, Trouble(finding.subject, None, window, window, False))
        for each in ("schema", "univariate", "prediction")
        for _, layer, finding in scene.raised(each, window)
        if finding.baseline == "recent" and (finding.excess or 0) >= SUSPECT and finding.segment is None
        if (layer, finding.subject, None) not in keys and (not inputs or finding.subject in inputs)
    }
    return list(found.values())


def _regresses(scene: Scene) -> bool:
    """A regression has no estimate to tell its error on new inputs from a change in what they mean."""
    return bool(scene.config.model and scene.config.model.task == "regression")


def _inputs_stir(scene: Scene, score: Member) -> bool:
    """Inputs that only warn can still explain a score. A sudden one needs them to be sudden too."""
    found = [each.finding for window in {score.since, score.paged} for each in scene.raised("univariate", window)]
    return any(each.segment in (None, score.segment) and (score.slow or each.baseline == "recent") for each in found)


def _rate_moved(ranked: list[Evidence]) -> bool:
    return any(each.finding.metric.endswith("label_rate") for each in ranked)


def _ranked(scene: Scene, members: list[Member]) -> list[Evidence]:
    """Causes before consequences, wholes before segments, and then by how far each is past its band."""
    found = [(member, each) for member in members for each in scene.behind(member.layer, member)]

    def weight(pair: tuple[Member, Evidence]) -> tuple[float, ...]:
        member, finding = pair[0], pair[1].finding
        names_values = "values" in (finding.detail or {})
        rank = _ORDER.index(member.role), bool(finding.segment), finding.status == "warning", not names_values
        return *rank, -(finding.excess or 1e9)

    return [each for _, each in sorted(found, key=weight)]


def _one_each(ranked: list[Evidence]) -> list[Evidence]:
    firsts: dict[str, Evidence] = {}
    for each in ranked:
        firsts.setdefault(each.finding.subject, each)
    return list(firsts.values())


def _changes(signs: list[faults.Sign], ranked: list[Evidence]) -> list[str]:
    """One for each subject, and if that leaves room, the further bins that moved."""
    firsts = {sign.subject: sign.text for sign in reversed(signs)}
    drifted = [each.finding for each in _one_each(ranked) if each.finding.subject not in firsts]
    further = [
        wording.change(finding._replace(detail={"bins": [each]}))
        for finding in drifted
        for each in (finding.detail or {}).get("bins", [])[1:]
    ]
    texts = [sign.text for sign in signs if firsts[sign.subject] == sign.text]
    texts += [*map(wording.change, drifted), *(sign.text for sign in signs), *further]
    texts += [wording.change(each.finding) for each in _one_each(ranked) if each.layer == "prediction"]
    return list(dict.fromkeys(texts))[:3]


def _title(members: list[Member]) -> str:
    leading = [member for member in members if member.role == members[0].role]
    if leading[0].role == "failure":
        return f"{listed([member.layer for member in leading])} cannot run"
    whole = {member.subject for member in leading if member.segment is None}
    return listed([name(member) for member in leading if member.segment is None or member.subject not in whole])


def _noise(ranked: list[Evidence]) -> list[str]:
    def line(finding: Finding) -> str:
        about, unit = f"{wording.where(finding.subject, finding.segment)}: {finding.metric}", finding.unit
        noise = f"{wording.amount(finding.sampling, unit)}"
        verb = "give" if finding.metric == "js_divergence" else "move it by"
        return f"{about} is {wording.amount(finding.value, unit)}, and sampling alone would {verb} about {noise}."

    lines = [line(each.finding) for each in _one_each([each for each in ranked if each.finding.sampling])[:3]]
    return lines or ["None: this is counted, and not estimated from a sample."]


def _whereabouts(scene: Scene, members: list[Member]) -> list[str]:
    by_subject: dict[tuple[str, str], list[Member]] = {}
    for member in members:
        by_subject.setdefault((member.subject, member.layer), []).append(member)
    lines = []
    for (subject, layer), some in by_subject.items():
        place = "" if some[0].segment is None else f" in {listed([str(member.segment) for member in some])}"
        parts = [each.finding for each in scene.raised(some[0].layer, some[0].paged, subject) if each.finding.segment]
        # A staged model version is judged apart, and is not among the rows that the whole stands for.
        parts = [each for each in parts if not str(each.segment).startswith(f"{scene.config.version_column}=")]
        if parts and not place:
            furthest = sorted(parts, key=lambda finding: -(finding.excess or 0))
            place = f", most clearly in {listed([str(finding.segment) for finding in furthest])}"
        since = scene.label(min(member.since for member in some))
        when = f"slow drift, large since {since}" if some[0].slow else f"since {since}"
        ended = f"; {some[0].ended}" if all(member.ended for member in some) else ""
        lines.append(f"{subject}{place} ({layer}): {when}{ended}.")
    more = len(lines) - MOST_EVIDENCE
    return lines[:MOST_EVIDENCE] + [f"And {more} more."] * (more > 0)


def _decisions(scene: Scene, members: list[Member]) -> list[str]:
    """What the model now does differently, which is known before any label is."""
    window = max(member.paged for member in members)
    rates = [each.finding for each in scene.findings("prediction", window, window, metric="predicted_rate")]
    return [
        f"{wording.where('The model', each.segment)} predicts"
        f" {each.subject if len(scene.outputs) > 1 else 'a positive'} for"
        f" {wording.amount(each.value, 'share')} of rows, against a usual {wording.amount(each.usual, 'share')}."
        for each in sorted(rates, key=lambda each: -(each.excess or 0))[:3]
        if each.usual is not None
    ]
