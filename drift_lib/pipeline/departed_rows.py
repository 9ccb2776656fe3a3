"""Keeping the performance of windows whose rows leave the source before their labels mature."""

from drift_lib.catalog.metrics import COVERAGE
from drift_lib.details import Detail
from drift_lib.job import Job
from drift_lib.labels.scoring import Scoring
from drift_lib.measurements import Measurement
from drift_lib.references import origins
from drift_lib.series import Layer
from drift_lib.warehouse import evidence

Parts = dict[int, list[Measurement]]  # a window's measurements, by the version of the reference

_NEVER_JUDGED = (
    "The rows left the source before enough of their labels could be judged."
    " Keep the rows for longer than `labels.maturity`, or shorten that."
)


def last_measured(job: Job, layer: Layer, row_counts: dict[int, int], joined: dict[int, Parts]) -> dict[int, Parts]:
    """Return what is stored for each window that had rows, and of which the source now has none."""
    unjoined = [window for window, rows in row_counts.items() if rows and not _has_rows(joined.get(window, {}))]
    if not unjoined:
        return {}
    spans = [job.config.calendar.bounds(window) for window in sorted(unjoined)]
    present = origins.rows_by_window(job.engine, spans)
    with job.warehouse.reading() as connection:
        measured = evidence.load_measured(connection, job.monitor, layer, spans[0].start, spans[-1].start)
    stored = {each.window: each.parts for each in measured}
    return {span.start: stored.get(span.start, {}) for span in spans if span not in present}


def as_final(parts: Parts, version: int, scoring: Scoring) -> Parts:
    """Add a warning, under this version of the reference, if the window's performance never had a verdict."""
    warning = Measurement(scoring.series("labels_unusable"), 1, detail=Detail(note=_NEVER_JUDGED))
    verdicts = (scoring.model.spec.headline, warning.series.metric)
    from_labels = [each for part in parts.values() for each in part if each.series.variant != "estimated"]
    if any(each.series.metric in verdicts and each.enough for each in from_labels):
        return parts
    return parts | {version: [*parts.get(version, []), warning]}


def coverages(parts: Parts) -> list[Measurement]:
    return [each for part in parts.values() for each in part if each.series.metric == COVERAGE]


def _has_rows(parts: Parts) -> bool:
    return any(each.detail and each.detail.labels is not None for each in coverages(parts))
