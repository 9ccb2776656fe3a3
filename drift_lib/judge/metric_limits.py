"""The floors and ceilings under `alerts.metrics`. A figure must be past one by more than chance explains.

Each window adds z - 1/2 to the pressure on a limit, where z is how many standard errors the figure is past it. This is
Page's CUSUM (1954). One clear window pages at once, and small ones page when together they are as clear.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import sqrt

from drift_lib import catalog
from drift_lib.catalog.metrics import JSD
from drift_lib.findings import Finding
from drift_lib.judge.alerts import Alarm
from drift_lib.judge.phases import CALM_WINDOWS
from drift_lib.judge.tracker import Judged
from drift_lib.measurements import Measured
from drift_lib.model import Limit, Status, worst
from drift_lib.policy.policy import WindowPolicy
from drift_lib.records import stored
from drift_lib.series import Series, Slice
from drift_lib.stats.metrics import rows_of_share

ALLOWANCE = 0.5  # standard errors in each window
PAGING_PRESSURE = 5.0
WARNING_Z = 2.5
_WITHOUT_ERROR = PAGING_PRESSURE / 2 + ALLOWANCE  # the z of a figure that has no interval, so that two windows page
_MOST_RELIEF = PAGING_PRESSURE / CALM_WINDOWS  # in one window, so that a figure which swings does not page anew


@stored
@dataclass
class Pressure:
    level: float = 0.0
    paging: bool = False  # until the level is back at 0


Pressures = dict[Series, Pressure]


def apply(
    findings: list[Finding],
    measured: Measured,
    wholes: Collection[Slice],
    state: Pressures,
    policy: WindowPolicy,
) -> Judged:
    """`state` is brought up to this window. A figure that rests on the first labels is not held to a limit."""
    measurements = [each for part in measured.parts.values() for each in part]
    early = {each.series for each in measurements if each.is_early}
    biases = {each.series: each.bias for each in measurements}
    limits = policy.monitor.metric_limits
    judged = []
    began = set()
    for finding in findings:
        series = finding.series
        limit = limits.of(series, wholes)
        if limit and _can_be_held_to_it(finding) and series not in early and not policy.of(series).excuse:
            key = series._replace(variant="") if series.variant == "pooled" else series
            pressure = state.setdefault(key, Pressure())
            was_paging = pressure.paging
            finding = _judged(finding, biases.get(series, 0), limit, pressure)
            if pressure.paging and not was_paging:
                began.add(key)
        judged.append(finding)

    for key, pressure in list(state.items()):
        if not pressure.level or not limits.still_hold(key):
            del state[key]
    return Judged(judged, [Alarm(key.target, broke=int(key in began)) for key in state if state[key].paging])


def _can_be_held_to_it(finding: Finding) -> bool:
    is_against_recent = finding.series.metric == JSD and finding.baseline == "recent"
    # A group may be small in every window. Its rates have sound errors all the same, so their evidence adds up.
    counts = finding.status != "insufficient" or catalog.metric(finding.series).role == "fairness"
    return finding.value is not None and counts and not is_against_recent


def _judged(finding: Finding, bias: float, limit: Limit, pressure: Pressure) -> Finding:
    assert finding.value is not None
    value = finding.value
    sides = [(bound, sign) for bound, sign in ((limit.low, -1), (limit.high, 1)) if bound is not None]
    bound, sign = max(sides, key=lambda side: side[1] * (value - side[0]))
    past = sign * (value - bound)
    error = _error_at(finding, bound)
    z = (past - max(sign * bias, 0)) / error if error else _WITHOUT_ERROR * (1 if past > 0 else -1)

    step = max(z - ALLOWANCE, -_MOST_RELIEF) if pressure.paging else z - ALLOWANCE
    pressure.level = min(max(pressure.level + step, 0), PAGING_PRESSURE)
    pressure.paging = pressure.level >= PAGING_PRESSURE or (pressure.paging and pressure.level > 0)

    status: Status = "critical" if pressure.paging and past > 0 else "warning" if z >= WARNING_Z else "ok"
    if status == "ok" or worst(status, finding.status) == finding.status:
        return finding
    detail = replace(finding.detail, floor=bound) if sign < 0 else replace(finding.detail, ceiling=bound)
    return finding._replace(status=status, detail=detail)


def _error_at(finding: Finding, bound: float) -> float | None:
    """The standard error that the figure would have if it lay at the bound. A share near 0 or 1 has a smaller one."""
    value = finding.value
    error = finding.sampling
    if value is None or finding.low is None or not error:
        return None
    if finding.unit not in ("share", "auc") or not 0 < bound < 1:
        return error
    rows = float(rows_of_share(value, error))
    return max(error, sqrt(bound * (1 - bound) / rows))
