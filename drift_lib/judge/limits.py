"""A measurement as a finding, before any band is learned: with its 95% interval, and judged by its fixed limit."""

from dataclasses import replace

from drift_lib import catalog
from drift_lib.details import NO_DETAIL
from drift_lib.findings import Finding
from drift_lib.measurements import Measurement
from drift_lib.model import Limit, Status

_Z95 = 1.959964
_FROM_ZERO_TO_ONE = ("share", "auc")


def as_finding(measurement: Measurement, reference_version: int) -> Finding:
    series, value, rows, error, usual, enough, detail, limit, unit, *_ = measurement
    metric = catalog.metric(series)
    unit = unit or metric.unit
    detail = detail or NO_DETAIL
    status: Status = "ok" if enough else "insufficient"
    limit = limit or metric.limit
    if enough and limit and value is not None and _is_outside(value, limit):
        status = limit.severity
        detail = replace(detail, note=detail.note or metric.note)

    if value is not None and error is None and rows and unit == "share":
        error = (max(value * (1 - value), 1 / rows) / rows) ** 0.5  # binomial, and as for one row if there is none
    low, high = _interval(value, error, unit)
    return Finding(
        series, None, unit, value, status, reference_version, low, high, usual, sampling=error, detail=detail
    )


def _interval(value: float | None, error: float | None, unit: str) -> tuple[float | None, float | None]:
    if value is None or error is None:
        return None, None
    low = value - _Z95 * error
    high = value + _Z95 * error
    return (max(low, 0), min(high, 1)) if unit in _FROM_ZERO_TO_ONE else (low, high)


def _is_outside(value: float, limit: Limit) -> bool:
    return (limit.low is not None and value < limit.low) or (limit.high is not None and value > limit.high)
