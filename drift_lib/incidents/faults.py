"""The playbook's first question: is the pipeline at fault?

People do not change their behaviour by a factor of exactly 100, or all at once to one value. These are the marks
that a broken job leaves, and that drift in the world does not.
"""

import math
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

import numpy as np

from drift_lib import wording
from drift_lib.incidents.scene import Scene
from drift_lib.profile.bins import FIRST_ORDERED, MISSING, UNSEEN, NumberBins
from drift_lib.profile.reference import Reference
from drift_lib.warehouse.incidents import Evidence, Member

EARLIER = 7  # windows before a fault that show what was normal then
MOST_INSPECTED = 20  # features of one incident
FAR_OUT = 0.05  # of rows outside the reference's range: more than a shift of a few standard deviations gives
HUGE_FACTOR = 5
# A mild shift of a skewed column is a rescaling too, so a small factor counts only if it is a known one.
_FACTORS = {1.609: "miles and kilometres", 2.205: "pounds and kilograms", 2.54: "inches and centimetres"}
_FACTORS |= {3.281: "feet and metres", 3.785: "gallons and litres"}
_CURES = {
    "late": "Find out why the load is late.",
    "no_rows": "Find out why the load brought no rows.",
    "stale_copy": "Find out why the job wrote the last snapshot again.",
    "row_count": "Check that the load is complete, and that it ran once.",
    "twin_row_share": "Look for a load that ran twice.",
    "repeated_id_share": "Look for a load that ran twice, or a join that repeats rows.",
    "layer_failed": "Mend what stops the layer: the monitor is blind there.",
    "label_coverage": "Check the job that delivers labels.",
}
Fine = tuple[np.ndarray, np.ndarray]  # a column's counts and sums by fine bin; the last is for missing values


class Sign(NamedTuple):
    subject: str
    text: str
    cure: str


def signs(scene: Scene, members: list[Member]) -> list[Sign]:
    found = [sign for member in members for sign in _broken_rules(scene, member)]
    sudden = {m.subject: m for m in members if m.role == "input" and not m.slow and m.segment is None}
    shapes = [s for member in list(sudden.values())[:MOST_INSPECTED] for s in _misshapen(scene, member)]
    blanked = {sign.subject for sign in shapes if "(missing)" in sign.text}
    found = shapes + [sign for sign in found if sign.subject not in blanked or "null_share" not in sign.text]
    return list(dict.fromkeys([*found[:1], *_deploys(scene, members), *found[1:]]))


def _cure(subject: str) -> str:
    return f"Check the job that produces {subject}."


def _broken_rules(scene: Scene, member: Member) -> Iterator[Sign]:
    if member.role not in ("failure", "labels") and (member.layer, member.role) != ("schema", "input"):
        return
    found = [each.finding for each in scene.behind(member.layer, member)]
    for finding in [each for each in found if each.status != "warning"] or found:
        if finding.metric == "new_category_share" or (member.role == "labels" and finding.metric not in _CURES):
            continue
        if finding.metric != "out_of_range_share" or (finding.value or 0) >= FAR_OUT:
            text = wording.change(finding)
            if member.role == "failure":
                text = f"The {member.layer} layer keeps failing: {(finding.detail or {}).get('note')}"
            yield Sign(member.subject, text, _CURES.get(finding.metric, _cure(member.subject)))


def _deploys(scene: Scene, members: list[Member]) -> Iterator[Sign]:
    """Model versions whose first rows came as the scores broke."""
    scores = [member for member in members if member.role == "score" and not member.slow]
    if not scores or not scene.config.version_column:
        return
    start, earlier = scores[0].since, scene.before(scores[0].since, EARLIER)
    rows = scene.findings("schema", min([start, *earlier]), scores[0].paged, metric="version_rows")
    firsts: dict[str, Evidence] = {}
    for each in rows:
        firsts.setdefault((each.finding.detail or {})["version"], each)
    for version, (window, _, finding) in firsts.items():
        if (window > earlier[0] if earlier else (finding.detail or {})["unstaged"]) and scene.after(window, start) <= 3:
            cure = f"Roll back {version}, or if it is right, stage its reference with `drift fit --version`."
            yield Sign(scores[0].subject, f"It began with the deploy of {version} on {scene.label(window)}", cure)


def _misshapen(scene: Scene, member: Member) -> Iterator[Sign]:
    """Against the windows just before, since real data may have left its reference long ago."""
    name, behind = member.subject, scene.behind(member.layer, member)
    if not behind or not behind[0].finding.reference_version:
        return
    reference = scene.reference(behind[0].finding.reference_version)
    if name not in reference.layout.bins:
        return
    stored = scene.profiles([*scene.before(member.since, EARLIER), member.paged])
    where = reference.layout.fine[name]
    parts = {
        window: (part.fine[where], part.sums[where])
        for window, profile in stored.items()
        for version, part in zip(profile.versions, profile.parts, strict=True)
        if version == reference.version and part.fine[where].any() and not profile.late
    }
    if member.paged not in parts:
        return
    now, column = parts.pop(member.paged), reference.columns[name]
    earlier = list(parts.values()) if len(parts) >= 3 else [(column.fine, column.sums)]
    weekday = scene.config.calendar.local(member.paged).weekday()
    alike = [parts[w] for w in parts if scene.config.calendar.local(w).weekday() == weekday]
    counts = np.array([each[0] for each in earlier])
    text = (
        _blanked(reference, name, counts, now[0])
        or _spike(reference, name, counts, now[0])
        or _unit(reference, name, earlier, alike or earlier, now)
        or _vanished(scene, reference, name, counts, now[0])
    )
    if text:
        yield Sign(name, text, _cure(name))


def _blanked(reference: Reference, name: str, earlier: np.ndarray, now: np.ndarray) -> str | None:
    """It comes first, since whatever else has vanished may only have gone missing."""
    missing = reference.layout.bins[name].coarse == MISSING
    was, share = float(earlier[:, missing].sum() / earlier.sum()), float(now[missing].sum() / now.sum())
    return wording.moved(name, {"bin": "(missing)", "was": was, "now": share}) if share >= was + 0.15 else None


def _unit(reference: Reference, name: str, earlier: list[Fine], alike: list[Fine], now: Fine) -> str | None:
    """`alike` are those of the earlier windows that fell on the same day of the week."""
    if not isinstance(reference.layout.bins[name], NumberBins):
        return None
    means, sums = [_mean(each) for each in (*earlier, now)], reference.columns[name].sums[:-1]
    steady = np.std(means[:-1]) < 0.1 * abs(median(means[:-1]))
    usual = median(means[:-1] if steady else map(_mean, alike))
    if abs(sums.sum()) < 0.9 * np.abs(sums).sum() or usual * means[-1] <= 0:  # a mean near zero has no factor
        return None
    factor = float(means[-1] / usual)
    size = max(factor, 1 / factor)
    doubt = float(np.clip(3 * np.std(means[:-1]) / abs(usual), 0.05, 0.1))
    known = next((units for each, units in _FACTORS.items() if abs(math.log(size / each)) <= doubt), None)
    if size < HUGE_FACTOR and not known:
        return None
    return f"{name} is {wording.amount(factor, 'ratio')} times its usual size, as if its unit changed" + (
        f" ({known}?)" if known else ""
    )


def _mean(column: Fine) -> float:
    counts, sums = column
    return float(sums[:-1].sum() / max(counts[:-1].sum(), 1))


def _spike(reference: Reference, name: str, earlier: np.ndarray, now: np.ndarray) -> str | None:
    """Many rows at one value, such as a default or a cap. Only a column with many values can show that."""
    if not isinstance(reference.layout.bins[name], NumberBins) or (earlier.sum(0) > 0).sum() < 20:
        return None
    was, share = earlier.sum(0)[:-1] / earlier.sum(), now[:-1] / now.sum()
    gains = np.maximum(share - was, 0)
    top = int(gains.argmax())
    inner = np.flatnonzero(was)[[0, -1]]
    if gains[top] < 0.12 or share[top] < 4 * was[top] or gains[top] < 0.4 * gains.sum() or now[top] < 15:
        return None
    # A plain shift piles rows up in the wide bins at the ends too, and spills over them.
    if not inner[0] < top < inner[1] and (gains[top] < 0.6 * gains.sum() or gains[[0, -1]].sum() > 0.01):
        return None
    return f"{name} is stuck at about one value: {wording.percent(was[top])} -> {wording.percent(share[top])} of rows"


def _vanished(scene: Scene, reference: Reference, name: str, earlier: np.ndarray, now: np.ndarray) -> str | None:
    """Values that every earlier window had in plenty, and that this one has none of."""
    bins, labels = reference.layout.bins[name], reference.labels(name, scene.config.redact)
    coarse = np.array([np.bincount(bins.coarse, counts, len(labels)) for counts in (*earlier, now)])
    shares = coarse / coarse.sum(1, keepdims=True)
    usual = np.median(shares[:-1], 0)
    gone = (coarse[-1] == 0) & (shares[:-1].min(0) > 0) & (usual >= 0.05) & (usual * now.sum() >= 10)
    gone[[MISSING, UNSEEN]] = False
    if not gone.any():
        return None
    top = int(np.where(gone, usual, 0)[FIRST_ORDERED:].argmax()) + FIRST_ORDERED
    return wording.moved(name, {"bin": labels[top], "was": float(usual[top]), "now": 0}) + ": it has vanished"
