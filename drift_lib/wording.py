"""Findings in words, the same in the terminal, in messages and on pages. The text is plain, and not yet escaped."""

from typing import Any

from drift_lib.model import Finding

_SILENT_UNITS = ("auc", "flag", "note", "statistic", "score", "ratio")  # the metric's name says it all


def percent(share: float) -> str:
    hundred = 100 * share
    if 0 < hundred < 0.005:
        return "<0.01%"
    digits = 0 if hundred in (0, 100) or 9.95 <= hundred <= 99.5 else 1 if 0.95 <= hundred < 99.95 else 2
    return f"{hundred:.{digits}f}%"


def amount(value: float | None, unit: str) -> str:
    if value is None:
        return "n/a"
    if unit == "share":
        return percent(value)
    number = (
        f"{value:,.0f}" if unit == "rows" or abs(value) >= 1000 else f"{value:.3f}" if unit == "auc" else f"{value:.3g}"
    )
    return number if unit in _SILENT_UNITS else f"{number} {unit.replace('_', ' ')}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def where(subject: str, segment: str | None) -> str:
    return subject if segment is None else f"{subject} in {segment}"


def moved(subject: str, each: dict[str, Any]) -> str:
    """One bin of a finding's detail, such as "merchant=crypto 0% -> 2.1%"."""
    name = each["bin"]
    ranged = name.startswith(("(", "< ", "> ", "bin ")) or " to " in name
    return f"{f'{subject} {name}:' if ranged else f'{subject}={name}'} {percent(each['was'])} -> {percent(each['now'])}"


def change(finding: Finding) -> str:
    """What a finding says has changed, in one short line."""
    detail, subject = finding.detail or {}, finding.subject
    inside = "" if finding.segment is None else f" in {finding.segment}"
    if detail.get("bins"):
        return moved(subject, detail["bins"][0]) + inside
    if detail.get("values") and finding.metric == "new_category_share":
        name, share = next(iter(detail["values"].items()))
        return moved(subject, {"bin": name, "was": 0, "now": share}) + inside
    if "note" in detail:
        named = f" They are: {', '.join(list(detail['values'])[:3])}." if detail.get("values") else ""
        return f"{where(subject, finding.segment)}: {detail['note']}{named}"
    if (rule := finding.metric.removeprefix("contract_")) != finding.metric:
        return f"{subject} breaks its contract ({rule}) in {percent(finding.value or 0)} of rows"
    if "relied_on" in detail:
        by = f", by {', '.join(detail['relied_on'])}" if detail["relied_on"] else ""
        how = (
            "features go together differently"
            if finding.metric == "joint_roc_auc"
            else "rows differ from the reference"
        )
        return f"{how}{inside}{by} (classifier {finding.metric} {amount(finding.value, finding.unit)})"
    name = finding.metric if finding.metric == subject else f"{subject} {finding.metric}"
    usual = "" if finding.usual is None else f"{amount(finding.usual, finding.unit)} -> "
    return f"{name} {usual}{amount(finding.value, finding.unit)}{inside}"


def explanation(finding: Finding) -> list[str]:
    """The value, the usual range, the bands and where they came from, and what sampling alone would give."""
    unit, detail = finding.unit, finding.detail or {}
    against = {"reference": " against the reference", "recent": " against recent windows"}.get(
        str(finding.baseline), ""
    )
    verdict = f": {finding.status}" if finding.status != "ok" or finding.warning_at is not None else ""
    lines = [f"{finding.metric}{against} is {amount(finding.value, unit)}{verdict}."]
    if finding.low is not None:
        lines.append(f"Its 95% interval is {amount(finding.low, unit)} to {amount(finding.high, unit)}.")
    if finding.usual_high is not None:
        lines.append(f"The usual range is {amount(finding.usual_low, unit)} to {amount(finding.usual_high, unit)}.")
    if finding.warning_at is not None:
        bands = f"It warns at {amount(finding.warning_at, unit)} and is critical at {amount(finding.critical_at, unit)}"
        lines.append(f"{bands}, {_basis(finding.history)}.")
    if finding.sampling is not None:
        verb = "give" if finding.metric == "js_divergence" else "move it by"
        lines.append(f"Sampling alone would {verb} about {amount(finding.sampling, unit)}.")
    if "planned" in detail:
        lines.append(f"This window is planned ({detail['planned']}), so it neither pages nor teaches the baseline.")
    return lines + ([detail["note"]] if "note" in detail else [])


def _basis(history: int | None) -> str:
    if history is None:
        return "as the monitor file sets"
    if history == 0:
        return "from sampling noise and a least effect size, as there is no history yet"
    return f"from this window's size and the movement in {counted(history, 'earlier window')}"
