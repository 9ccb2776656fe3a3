"""The playbook's questions on labels: what do they say, or when will they, and what does it cost?"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from drift_lib import wording
from drift_lib.incidents.faults import Sign
from drift_lib.incidents.scene import Scene
from drift_lib.layers.performance import ESTIMATED, POOLED
from drift_lib.model import MODEL, Finding
from drift_lib.warehouse import evidence, tables
from drift_lib.warehouse.incidents import Evidence, Member
from drift_lib.warehouse.summaries import RAISED

MOST_WINDOWS = 14  # that are taken together
LEAST_FALL = 0.03  # in AUC or accuracy
LEAST_RISE = 1.1  # of a regression's error
LEAST_ODDS = 1.25  # a smaller factor on the odds is no reason to recalibrate
HUGE_RISE = 10
_SHOWN = ("roc_auc", "accuracy", "mae", "label_rate", "precision", "recall")


class Figure(NamedTuple):
    """A metric over the incident's windows."""

    value: float
    usual: float
    error: float
    unit: str
    windows: int  # or pools

    @property
    def fell(self) -> bool:
        return self.usual - self.value >= max(LEAST_FALL, 2.5 * self.error)

    def __str__(self) -> str:
        return f"{wording.amount(self.usual, self.unit)} -> {wording.amount(self.value, self.unit)}"


@dataclass
class Outcome:
    lines: list[str]
    cost: list[str] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    known: bool = False  # there are labels enough to judge by
    final: bool = False  # and the first of the windows is mature
    worse: bool = False  # the model ranks or predicts worse
    fall: list[str] = field(default_factory=list)  # for a classifier: by how much
    expected: bool = False  # and the scores alone foretold as much, so what they mean has not changed
    odds: float | None = None  # the factor by which the labels' odds have left the scores, if they have
    foretold: bool = False  # the scores account for much of the change in the label rate
    early: bool = False  # that rests on one window or pool, within which the change may have begun
    matures: str | None = None
    signs: list[Sign] = field(default_factory=list)  # that the labels themselves are broken


def outcome(scene: Scene, members: list[Member]) -> Outcome:
    labels, since = scene.config.labels, min(member.since for member in members)
    if not labels or "performance" not in scene.layers:
        return Outcome(["The monitor has no labels, so harm to the model cannot be measured."])
    paged = min((m for m in members if m.role == "performance"), key=lambda m: bool(m.segment), default=None)
    found = _windows(scene, paged, since)
    figures = _figures(found)
    first = paged.since if paged else since
    young = evidence.layer_windows(scene.connection, scene.monitor, "performance", provisional=True)
    result = Outcome([], evidence=[each for each in found if each.finding.status in ("warning", "critical")][-3:])
    result.matures = (
        scene.config.calendar.local(scene.config.calendar.end(first) + labels.matures_in).date().isoformat()
    )
    result.known = any(name in figures for name in ("roc_auc", "accuracy", "mae", "label_rate"))
    result.final = result.known and first not in young

    fallen = [name for name in ("roc_auc", "accuracy") if name in figures and figures[name].fell]
    if scene.config.model and scene.config.model.task == "binary":  # its accuracy follows the share of positives
        fallen = [name for name in fallen if name == "roc_auc"]
    # Every run looks again, so a small fall counts only once the judge, which knows how windows scatter, has raised it.
    raised = {each.metric.removeprefix(POOLED) for _, _, each in found if each.status in RAISED}
    fallen = [name for name in fallen if name in raised or figures[name].usual - figures[name].value >= 2 * LEAST_FALL]
    error = figures.get("mae")
    result.fall = [f"model {name} {figures[name]}" for name in fallen[:1]]
    result.worse = bool(fallen) or bool(
        error and error.value >= max(LEAST_RISE * error.usual, error.usual + 2.5 * error.error)
    )
    estimates = [(figures[name], figures.get(ESTIMATED + name)) for name in fallen]
    result.expected = bool(fallen) and all(e and not real._replace(usual=e.value).fell for real, e in estimates)
    odds, rate = figures.get("odds_ratio"), figures.get("label_rate")
    if odds and rate and odds.usual > 0 and odds.value > 0:
        factor, noise = odds.value / odds.usual, odds.error / odds.value
        result.odds = factor if abs(math.log(factor)) >= max(math.log(LEAST_ODDS), 3.5 * noise) else None

        result.early = odds.windows < 2
        # One window that has just paged is likely a high one, so it must show more than that the odds have moved.
        foretold = abs(math.log(factor)) < 0.7 * abs(math.log(max(rate.value, 1e-9) / max(rate.usual, 1e-9)))
        result.foretold = foretold and (result.early or not result.odds)
        result.odds = None if result.foretold else result.odds
    result.signs = _broken(found, figures) if paged else []
    inside = f" in {paged.segment}" if paged and paged.segment else ""
    if result.known:
        shown = ", ".join(f"{name} {figures[name]}" for name in _SHOWN if name in figures)
        result.lines.append(f"Labels{inside} show {shown}.")
    else:
        result.lines.append("Too few labels have come to judge these windows.")
    if result.odds:
        result.lines.append(f"The odds of a positive are {result.odds:.2f} times what the scores say.")
    if not result.final and first in young:
        result.lines.append(f"This is provisional: the labels of {scene.label(first)} are mature on {result.matures}.")
        if guesses := [f"{name} {figures[ESTIMATED + name]}" for name in _SHOWN if ESTIMATED + name in figures]:
            result.lines.append(f"An estimate from the scores alone, blind to concept drift: {', '.join(guesses)}.")
    if gains := [each.finding for each in found if each.finding.metric.removeprefix(POOLED) == "business_gain"]:
        gains = [each for each in gains if each.metric == gains[0].metric]
        total = sum(each.value or 0 for each in gains)
        size = wording.amount(abs(total), gains[0].unit)
        result.cost.append(
            f"{size} {'lost' if total < 0 else 'gained'}{inside} against the reference, on the labels so far."
        )
    return result


def _broken(found: list[Evidence], figures: dict[str, Figure]) -> list[Sign]:
    """The world does not lose a whole class overnight, or make a model ten times as wrong."""
    rate, error = figures.get("label_rate"), figures.get("mae")
    strange = [each for _, _, each in found if (each.metric, each.status) == ("unknown_labels", "warning")]
    texts = [wording.change(each) for each in strange[-1:]]
    if rate and rate.value in (0, 1):
        texts.append(f"All labels are of one class: label_rate {rate}")
    if error and error.value >= HUGE_RISE * error.usual > 0:
        texts.append(f"mae {error}, as if the labels' unit changed")
    return [Sign(MODEL, text, "Check the job that delivers labels, and how they are defined.") for text in texts]


def _windows(scene: Scene, paged: Member | None, since: int) -> list[Evidence]:
    """Those that paged and the raised ones after them, or with no such page, the incident's latest."""
    first = paged.since if paged else max([since, *scene.before(scene.latest, MOST_WINDOWS)[:1]])
    last = int(paged.paged + MOST_WINDOWS * scene.stride) if paged else scene.latest
    segment = paged.segment if paged else None
    if scene.config.labels and segment and segment.startswith(f"{scene.config.labels.column}="):
        segment = None  # one class of a multiclass model, which only the whole can explain
    valued = tables.results.c.value.is_not(None) & (tables.results.c.status != "insufficient")
    found = scene.findings("performance", first, last, valued, segment=segment or "")
    if not paged:
        return found
    raised = {each.window for each in found if each.finding.status != "ok"}
    return [each for each in found if each.window <= paged.paged or each.window in raised]


def _figures(found: list[Evidence]) -> dict[str, Figure]:
    """Pools take the place of single windows, which had too few labels if there are pools at all."""
    by_metric = defaultdict(list)
    for finding in (each.finding for each in found if each.finding.usual is not None):
        by_metric[finding.metric].append(finding)
    figures = {}
    for metric, some in sorted(by_metric.items(), key=lambda item: item[0].startswith(POOLED)):
        figures[metric.removeprefix(POOLED)] = (_odds if metric.endswith("odds_ratio") else _mean)(some)
    return figures


def _mean(some: list[Finding]) -> Figure:
    value, usual = fmean(each.value or 0 for each in some), fmean(each.usual or 0 for each in some)
    error = math.hypot(*(each.sampling or 0 for each in some)) / len(some)
    return Figure(value, usual, error, some[0].unit, len(some))


def _odds(some: list[Finding]) -> Figure:
    """Young windows have few labels, so each counts by what it tells. The change may have begun within the first."""
    told = [(f.value, f.usual, (f.value / f.sampling) ** 2) for f in some if f.value and f.usual and f.sampling]
    if not told:
        return Figure(0, 0, 0, some[0].unit, 0)
    later = told[1:] if sum(weight for *_, weight in told[1:]) >= told[0][2] / 2 else told
    values, usuals, weights = zip(*later, strict=True)
    value, usual = (math.exp(fmean(map(math.log, each), weights)) for each in (values, usuals))
    return Figure(value, usual, value / math.sqrt(sum(weights)), some[0].unit, len(told) if later != told else 1)
