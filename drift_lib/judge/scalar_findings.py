"""Measurements as findings: as they stand, or with the judge's reading of them."""

from typing import Any

import numpy as np

from drift_lib.judge.scalars import Scalars
from drift_lib.judge.tracking import Reading
from drift_lib.model import Finding, Measurement, Status
from drift_lib.profile.reference import Reference

_Z95 = 1.959964


def as_finding(measured: Measurement, reference: Reference) -> Finding:
    """With its 95% interval, where it has an error."""
    subject, segment, metric, unit, value, status, rows, error, usual, detail = measured
    low = high = None
    if value is not None and error is None and rows and unit == "share":
        error = (max(value * (1 - value), 1 / rows) / rows) ** 0.5
    if value is not None and error is not None:
        low, high = value - _Z95 * error, value + _Z95 * error
        if unit in ("share", "auc"):
            low, high = max(low, 0), min(high, 1)
    about = (subject, reference.segment(segment), None, metric, unit)
    return Finding(*about, value, status, reference.version, low, high, usual, sampling=error, detail=detail)


def findings(
    plan: Scalars,
    found: dict[str, Measurement],
    cell: np.ndarray,
    reading: Reading,
    baseline: str,
    reference: Reference,
) -> list[list[Finding]]:
    """One for each check that was measured, with the bands of whichever baseline has the nearer."""
    recent, frozen = both = reading.recent, reading.reference
    direction = np.array([kind.rule.direction for kind in plan.kinds])
    ratios = [np.fmax(np.abs(each.miss) / each.warning, 0) for each in both]
    critical = (np.abs(recent.miss) >= recent.critical) | (np.abs(frozen.miss) >= frozen.critical)
    miss = np.where(ratios[1] > ratios[0], frozen.miss, recent.miss)
    side = np.select([miss != 0, direction != 0, cell < recent.expected], [np.sign(miss), direction, -1], 1)
    # Bands are counted from where the miss is, which allows for small counts and for past levels.
    origins = [
        np.where(each.miss != 0, side * (cell - each.miss), np.maximum(side * cell, side * each.expected))
        for each in both
    ]

    def band(*widths: Any) -> np.ndarray:
        return side * np.fmin(*(origin + width for origin, width in zip(origins, widths, strict=True)))

    bands = [band(recent.warning, frozen.warning), band(recent.critical, frozen.lasting)]
    usual = [recent.expected + deviations * recent.spread for deviations in (0, -2, 2)]
    table = np.vstack([plan.in_units(np.array([*bands, *usual]), found), np.maximum(*ratios)]).T.tolist()
    results: list[list[Finding]] = [[] for _ in plan.keys]
    for place, key in enumerate(plan.keys):
        if key in found:
            warning_at, critical_at, typical, low, high, excess = (x if x == x else None for x in table[place])
            status: Status = "critical" if critical[place] else "warning" if (excess or 0) >= 1 else "ok"
            plain = as_finding(found[key], reference)
            results[place].append(
                plain._replace(
                    baseline=baseline,
                    status=status,
                    usual=typical if plain.usual is None or baseline == "recent" else plain.usual,
                    warning_at=warning_at,
                    critical_at=critical_at,
                    excess=excess,
                    usual_low=low,
                    usual_high=high,
                    history=int(reading.history[place]),
                )
            )
    return results
