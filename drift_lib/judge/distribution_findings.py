"""The judge's reading of distributions, as findings on their JSD."""

from typing import Any

import numpy as np

from drift_lib.judge.checks import Checks, share_of
from drift_lib.judge.distributions import Distributions
from drift_lib.judge.tracking import Against, Reading
from drift_lib.model import Finding, Status
from drift_lib.stats.divergences import NATS_PER_BIT, js_parts, js_sampling

BITS_PER_SQUARE = 1 / (8 * NATS_PER_BIT)  # a cell that moves by h adds about h squared times this to the JSD
_STATUSES: tuple[Status, ...] = ("ok", "warning", "critical", "insufficient")


def findings(
    plan: Distributions, checks: Checks, reading: Reading, counts: np.ndarray, redacted: tuple[str, ...]
) -> list[list[Finding]]:
    """For each check: against the reference, and against recent windows. A segment with no rows has none."""
    reference = plan.reference
    columns, segments = np.array(plan.pairs).T
    rows, reference_rows = plan.rows(counts), plan.rows(plan.counts)
    now = counts / np.maximum(rows, 1)[:, plan.column]
    frozen = plan.counts / np.maximum(reference_rows, 1)[:, plan.column]
    occupied = plan.rows((plan.counts > 0) | (counts > 0))
    sampling = js_sampling(occupied, reference_rows, rows)[segments, columns]
    size = rows[segments, columns]
    shown = ((size > 0) | (segments == 0)).tolist()
    found: list[list[Finding]] = [[] for _ in plan.pairs]

    for baseline, against in (("reference", reading.reference), ("recent", reading.recent)):
        usual = share_of(plan.bins_of(against.expected))
        usual /= np.maximum(plan.rows(usual), 1e-12)[:, plan.column]
        was = frozen if baseline == "reference" else np.nan_to_num(usual)
        parts = js_parts(was, now)
        known = (size > 0) & (plan.rows(was)[segments, columns] > 0.5)
        value = np.where(known, np.minimum(plan.rows(parts)[segments, columns], 1), np.nan)
        judged = reading.seen & known
        excess, warning_at = _band(checks, against, against.warning, value)
        past, critical_at = _band(checks, against, against.critical, value)
        if against.lasting is not None:
            critical_at = _band(checks, against, against.lasting, value)[1]
        status = np.where(judged, (excess >= 1).astype(int) + (past >= 1), 3)
        # What a usual window shows: its slot's own pattern, sampling, and the movement of each bin.
        offset = plan.rows(js_parts(was, np.nan_to_num(usual)))[segments, columns]
        scatter = plan.rows(plan.bins_of(against.spread) ** 2 * (usual > 0))[segments, columns] * BITS_PER_SQUARE
        numbers = [offset + scatter, warning_at, np.maximum(critical_at, warning_at), excess, offset]
        numbers.append(np.minimum(offset + 2.5 * scatter, warning_at))
        table = np.vstack([value, np.where(judged, numbers, np.nan), sampling]).T
        for place, (line, code, history) in enumerate(
            zip(table.tolist(), status.tolist(), reading.history.tolist(), strict=True)
        ):
            if not shown[place]:
                continue
            column, segment = plan.pairs[place]
            name, detail = plan.names[column], None
            if code in (1, 2):
                where = (segment, slice(plan.firsts[column], plan.firsts[column] + plan.sizes[column]))
                detail = {"bins": moved_bins(reference.labels(name, redacted), was[where], now[where], 3)}
            jsd, typical, warns, pages, far, low, high, noise = [
                number if number == number else None for number in line
            ]
            about = (name, reference.segment(plan.segments[segment]), baseline, "js_divergence", "bits")
            verdict = (jsd, _STATUSES[code], reference.version, None, None, typical, warns, pages, far)
            found[place].append(Finding._make((*about, *verdict, low, high, noise, int(history), detail)))
    return found


def moved_bins(labels: list[str], was: np.ndarray, now: np.ndarray, most: int | None = None) -> list[dict[str, Any]]:
    """Each bin's two shares and its part of the JSD in bits, the largest part first."""
    parts = js_parts(was, now)
    return [
        {
            "bin": labels[i],
            "was": round(float(was[i]), 6),
            "now": round(float(now[i]), 6),
            "part": round(float(parts[i]), 8),
        }
        for i in np.argsort(-parts, kind="stable")[:most]
        if was[i] > 1e-6 or now[i] > 0
    ]


def _band(checks: Checks, against: Against, band: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far the furthest cell is towards a band, and the JSD at which a change of this shape would reach it."""
    ratios = np.nan_to_num(np.abs(against.miss) / band)
    ratio = checks.most(ratios)
    width = -checks.most(np.where(ratios == ratio[checks.owner], -np.nan_to_num(band, nan=np.inf, posinf=1e3), -1e3))
    short = value + (1 - ratio**2) * width**2 * BITS_PER_SQUARE
    return ratio, np.where(ratio >= 1, value / np.maximum(ratio, 1) ** 2, np.minimum(short, 1))
