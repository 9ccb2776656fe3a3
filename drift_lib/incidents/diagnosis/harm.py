"""The playbook's questions on labels: what do they say, or when will they, and what does it cost?"""

import math
from dataclasses import dataclass, field

from drift_lib import catalog
from drift_lib.facts import statements as facts
from drift_lib.facts.incident import Evidence, Member
from drift_lib.facts.statements import Figure, Remark, Statement
from drift_lib.findings import Finding
from drift_lib.incidents.context import IncidentContext
from drift_lib.incidents.diagnosis.signs import Sign
from drift_lib.labels import harm
from drift_lib.labels.harm import Figures
from drift_lib.model import RAISED
from drift_lib.policy.policy import ModelFacts
from drift_lib.series import MODEL, WHOLE, Slice
from drift_lib.warehouse import evidence, tables
from drift_lib.warehouse.keys import in_slices

MOST_WINDOWS = 14  # that are taken together
SHOWN_EVIDENCE = 3
MOSTLY_UNFORETOLD = 0.7  # of the change in the label rate, on a log scale
HUGE_RISE = 10


@dataclass
class Outcome:
    statements: list[Statement]
    cost: list[Statement] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    final: bool = False  # there are labels enough to judge by, and the first of the windows is mature
    worse: bool = False  # the model ranks or predicts worse
    warns: bool = False  # a skill or an error is past its warning band in one of the windows
    fall: Figure | None = None  # the skill that fell, or the error that rose
    expected: bool = False  # the scores alone foretold the fall, so what they mean has not changed
    odds: float | None = None  # the factor by which the labels' odds have left the scores, if they have
    foretold: bool = False  # the scores account for much of the change in the label rate
    early: bool = False  # the odds rest on one window or pool, within which the change may have begun
    matures: int | None = None
    signs: list[Sign] = field(default_factory=list)  # that the labels themselves are broken


def outcome(context: IncidentContext, members: list[Member]) -> Outcome:
    policy = context.policy
    if policy.model is None or policy.label_maturity is None or "performance" not in policy.layers:
        return Outcome([Remark("no_labels")])
    performance = [member for member in members if member.role == "performance"]
    paged = min(performance, key=lambda member: not member.is_whole, default=None)
    first = paged.since if paged else min(member.since for member in members)
    found = _findings(context, paged, first)
    actual = _figures([finding for _, finding in found if finding.series.variant != "estimated"])
    estimated = _figures([finding for _, finding in found if finding.series.variant == "estimated"])
    is_young = first in evidence.layer_windows(context.connection, context.monitor, "performance", provisional=True)
    is_known = any(metric in actual for metric in _judged_metrics())
    matures = policy.calendar.end(first) + policy.label_maturity

    result = Outcome([], final=is_known and not is_young, matures=matures)
    result.evidence = [each for each in found if each.finding.status in ("warning", "critical")][-SHOWN_EVIDENCE:]
    _note_harm(result, policy.model, found, actual, estimated)
    _note_odds(result, actual)
    result.signs = _broken_labels(policy.model, found, actual) if paged else []

    rows = paged.target.slice if paged else WHOLE
    result.statements.append(facts.LabelsShow(rows, _shown(actual)) if is_known else Remark("too_few_labels"))
    if result.odds:
        result.statements.append(facts.OddsMoved(result.odds))
    if is_young:
        result.statements.append(facts.Provisional(first, matures))
        if _shown(estimated):
            result.statements.append(facts.EstimateShows(_shown(estimated)))
    result.cost = _cost(found, rows)
    return result


def _note_harm(result: Outcome, model: ModelFacts, found: list[Evidence], actual: Figures, estimated: Figures) -> None:
    skills = harm.judged(harm.SKILL, model.task.name, actual)
    losses = harm.judged(harm.LOSS, model.task.name, actual)
    fallen = [skill for skill in skills if _is_worse(skill, found)]
    # Every run looks again, so a small fall counts only once the judge, which knows how windows scatter, has raised it.
    raised = {finding.series.metric for _, finding in found if finding.status in RAISED}
    fallen = [
        figure
        for figure in fallen
        if figure.metric in raised or figure.usual - figure.value >= 2 * harm.least_fall(figure)
    ]
    result.warns = any(figure.metric in raised for figure in [*skills, *losses])
    if fallen:
        result.worse = True
        result.fall = fallen[0]
        result.expected = all(
            f.metric in estimated and not harm.has_fallen(f, estimated[f.metric].value) for f in fallen
        )
    else:
        result.fall = next(filter(harm.has_risen, losses), None)
        result.worse = result.fall is not None


def _is_worse(skill: Figure, found: list[Evidence]) -> bool:
    """The judge adds up more evidence than these windows hold, so what it calls critical needs no second proof."""
    is_critical = any(each.series.metric == skill.metric and each.status == "critical" for _, each in found)
    return harm.has_fallen(skill, skill.usual) or (is_critical and skill.usual - skill.value >= harm.least_fall(skill))


def _judged_metrics() -> list[str]:
    """For any kind of model."""
    return [metric.name for metric in catalog.metrics_of("performance") if metric.judging]


def _note_odds(result: Outcome, actual: Figures) -> None:
    odds = actual.get("odds_ratio")
    rate = actual.get("label_rate")
    if not odds or not rate or odds.usual <= 0 or odds.value <= 0:
        return
    factor = odds.value / odds.usual
    unforetold = abs(math.log(factor))
    has_moved = harm.odds_have_moved(odds)
    result.early = odds.windows < 2
    # One window that has just paged is likely a high one, so it must show more than that the odds have moved.
    change_in_rate = abs(math.log(max(rate.value, 1e-9) / max(rate.usual, 1e-9)))
    result.foretold = unforetold < MOSTLY_UNFORETOLD * change_in_rate and (result.early or not has_moved)
    result.odds = factor if has_moved and not result.foretold else None


def _broken_labels(model: ModelFacts, found: list[Evidence], actual: Figures) -> list[Sign]:
    """The world does not lose a whole class overnight, or make a model ten times as wrong."""
    unknown = [f for _, f in found if f.series.metric == "unknown_labels" and f.status == "warning"]
    statements: list[Statement] = [facts.Changed(finding) for finding in unknown[-1:]]
    if (rate := actual.get("label_rate")) and rate.value in (0, 1):
        statements.append(facts.OneClassOfLabels(rate))
    huge = [
        loss for loss in harm.judged(harm.LOSS, model.task.name, actual) if loss.value >= HUGE_RISE * loss.usual > 0
    ]
    statements += [facts.LabelUnitChanged(loss) for loss in huge[:1]]
    return [Sign(MODEL, statement, Remark("check_labels")) for statement in statements]


def _cost(found: list[Evidence], rows: Slice) -> list[Statement]:
    gains = [finding for _, finding in found if finding.series.metric == "business_gain"]
    if not gains:
        return []
    # Single windows or pools, but not both.
    total = sum(gain.value or 0 for gain in gains if gain.series.variant == gains[0].series.variant)
    return [facts.BusinessEffect(rows, total, gains[0].unit)]


def _findings(context: IncidentContext, paged: Member | None, first: int) -> list[Evidence]:
    """Of the windows that paged and the raised ones after them, or with no such page, of the incident's latest."""
    has_figure = tables.results.c.value.is_not(None) & (tables.results.c.status != "insufficient")
    if paged is None:
        first = max([first, *context.windows_before(context.latest, MOST_WINDOWS)[:1]])
        return context.findings("performance", first, context.latest, has_figure, in_slices([WHOLE]))
    rows = paged.target.slice._replace(model_class=None)  # only all classes together can explain one of them
    last = int(paged.paged + MOST_WINDOWS * context.stride)
    found = context.findings("performance", first, last, has_figure, in_slices([rows]))
    raised = {window for window, finding in found if finding.status != "ok"}
    return [each for each in found if each.window <= paged.paged or each.window in raised]


def _figures(findings: list[Finding]) -> Figures:
    return harm.figures(
        harm.Reading(each.series, each.value or 0, each.usual, each.sampling or 0, each.unit)
        for each in findings
        if each.usual is not None
    )


def _shown(figures: Figures) -> list[Figure]:
    return [figures[metric] for metric in (*_judged_metrics(), "precision", "recall") if metric in figures]
