"""What the labels had shown by the end of a window. It lets the judge end an alarm on a change that does no harm."""

import sqlalchemy as sa

from drift_lib import catalog
from drift_lib.job import Job
from drift_lib.labels import harm
from drift_lib.policy.policy import Policy
from drift_lib.warehouse import evidence
from drift_lib.warehouse.tables import layers

MOST_WINDOWS = 14  # the latest mature ones, which are taken together


def show_no_harm(connection: sa.Connection, monitor: int, policy: Policy, window: int, windows: int) -> bool:
    """Of the last `windows` up to `window`, only those count that were mature then, so any order of runs agrees."""
    if policy.model is None or policy.label_maturity is None or "performance" not in policy.layers:
        return False
    calendar = policy.calendar
    starts = evidence.latest_windows(connection, monitor, windows, before=window + 1)
    mature = [start for start in starts if calendar.end(start) + policy.label_maturity <= calendar.end(window)]
    if not mature:
        return False
    first = mature[-MOST_WINDOWS:][0]
    readings = [
        harm.Reading(each.series, each.value - each.bias, each.usual, each.error or 0, catalog.metric(each.series).unit)
        for measured in evidence.load_measured(connection, monitor, "performance", first, mature[-1])
        if not measured.provisional
        for part in measured.parts.values()
        for each in part
        if each.enough and each.value is not None and each.usual is not None
        if each.series.slice.is_whole and each.series.variant != "estimated"
        if not each.detail or (each.detail.pooled_from or starts[0]) >= starts[0]
    ]
    return harm.shows_none(readings, policy.model.task.name)


def still_read(connection: sa.Connection, job: Job, window: int) -> sa.ColumnElement[bool]:
    """A condition for the stored measurements that `show_no_harm` may read for this window or a later one."""
    if job.config.labels is None:
        return sa.false()
    mature_then = evidence.latest_windows(connection, job.monitor, MOST_WINDOWS, window - job.config.labels.matures_in)
    return (layers.c.layer == "performance") & (layers.c.window_start >= min(mature_then, default=0))
