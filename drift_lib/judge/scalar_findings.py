"""The judge's assessment of single numbers, as findings."""

from typing import Any

import numpy as np

from drift_lib.findings import Finding
from drift_lib.judge.checks import CheckKey
from drift_lib.judge.limits import as_finding
from drift_lib.judge.scalars import Scalars
from drift_lib.judge.steps import Assessment
from drift_lib.measurements import Measurement
from drift_lib.model import Baseline, Status


def findings(
    plan: Scalars,
    found: dict[CheckKey, Measurement],
    cell: np.ndarray,
    assessment: Assessment,
    baseline: Baseline,
    reference_version: int,
) -> list[list[Finding]]:
    """One for each check that was measured, with the bands of whichever baseline has the nearer."""
    recent, frozen = both = assessment.recent, assessment.reference
    direction = np.array([judging.rule.direction for judging in plan.judgings])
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
    for index, key in enumerate(plan.keys):
        if key in found:
            warning_at, critical_at, typical, low, high, excess = (x if x == x else None for x in table[index])
            status: Status = "critical" if critical[index] else "warning" if (excess or 0) >= 1 else "ok"
            if status == "ok" and not plan.kept_when_ok[index]:
                continue
            plain = as_finding(found[key], reference_version)
            results[index].append(
                plain._replace(
                    baseline=baseline,
                    status=status,
                    usual=typical if plain.usual is None or baseline == "recent" else plain.usual,
                    warning_at=warning_at,
                    critical_at=critical_at,
                    excess=excess,
                    usual_low=low,
                    usual_high=high,
                    history=int(assessment.history[index]),
                )
            )
    return results
