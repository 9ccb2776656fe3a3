"""The second step of a run: running one layer, and storing its measurements or its failure."""

import logging
from collections.abc import Sequence

from drift_lib.catalog import LAYERS
from drift_lib.errors import DriftError
from drift_lib.job import Job
from drift_lib.measurements import Measured
from drift_lib.pipeline import measuring
from drift_lib.pipeline.outages import plain
from drift_lib.profile.profile import WindowProfile
from drift_lib.series import Layer
from drift_lib.warehouse import evidence

log = logging.getLogger(__name__)


def measure(
    job: Job,
    layer: Layer,
    windows: Sequence[int],
    as_of: int | None = None,
    profiles: list[WindowProfile] | None = None,
) -> list[Measured]:
    """Run a layer, and store and return what it found. If it fails, that is stored as its result and raised again."""
    try:
        measured = _measured(job, layer, windows, as_of, profiles)
        if job.redaction.columns:  # Single values are hidden where they are read, which spares this slow search.
            measured = job.redaction.apply(measured)
    except Exception as error:
        _store(job, layer, [Measured(window, error=plain(job.config, error)) for window in windows])
        raise
    _store(job, layer, measured)
    return measured


def measure_where_failed(job: Job, layer: Layer, before: int, as_of: int | None = None) -> list[Measured]:
    """Run a layer that works again on the earlier windows in which it failed. Those have been reported already."""
    with job.warehouse.reading() as connection:
        failed = [window for window in evidence.failed_windows(connection, job.monitor, [layer]) if window < before]
    try:
        return measure(job, layer, failed, as_of) if failed else []
    except DriftError as error:
        log.warning("The %s layer still fails since %s: %s", layer, job.config.calendar.label(failed[0]), error)
        return []


def _measured(
    job: Job, layer: Layer, windows: Sequence[int], as_of: int | None, profiles: list[WindowProfile] | None
) -> list[Measured]:
    if LAYERS[layer].joins_labels:
        from drift_lib.pipeline import labelling

        return labelling.measure(job, layer, windows, as_of)
    if profiles is None:
        with job.warehouse.reading() as connection:
            stored = evidence.load_profiles(connection, job.monitor, windows)
        profiles = [stored[window] for window in windows]
    return measuring.measure(job, layer, profiles)


def _store(job: Job, layer: Layer, measured: list[Measured]) -> None:
    with job.warehouse.writing(job.monitor) as connection:
        evidence.save_measured(connection, job.monitor, layer, measured)
