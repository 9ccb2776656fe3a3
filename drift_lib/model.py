"""The nouns that the layers, the judge, the warehouse and the faces share.

A window is known by its start, and every other moment by the same measure: whole seconds since 1970, in UTC.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, NamedTuple, get_args

Layer = Literal["schema", "univariate", "multivariate", "prediction", "performance"]
Status = Literal["insufficient", "ok", "warning", "error", "critical"]
Kind = Literal["pipeline_fault", "covariate_drift", "prior_shift", "concept_drift", "unknown"]
ColumnType = Literal["number", "text", "boolean", "time", "other"]

LAYERS: tuple[Layer, ...] = get_args(Layer)
STATUSES: tuple[Status, ...] = get_args(Status)  # from least to most severe

ROW_COUNT, MODEL, ALL = "row_count", "model", "all"  # the subjects that are not columns
MIN_ROWS = 20  # a window or segment with fewer rows gets no verdict on drift
MOST_EDGES = 100
COLUMN_UNITS = "column_units"  # the unit of a metric, such as a mean, that is on its column's own scale


class Span(NamedTuple):
    """A half-open stretch of time."""

    start: int
    end: int


class Measurement(NamedTuple):
    """One number from a layer. The judge weighs those that carry `rows`; the rest keep the status they come with."""

    subject: str
    segment: str | None
    metric: str
    unit: str
    value: float | None
    status: Status = "ok"
    rows: float | None = None  # how many independent rows it rests on
    error: float | None = None  # its standard error
    usual: float | None = None  # the reference's own value; for late labels, at this window's age
    detail: dict[str, Any] | None = None


class Finding(NamedTuple):
    """A measurement with its verdict. Bands and ranges are in the unit of the value."""

    subject: str
    segment: str | None
    baseline: str | None
    metric: str
    unit: str
    value: float | None
    status: Status
    reference_version: int
    low: float | None = None  # the value's 95% interval
    high: float | None = None
    usual: float | None = None
    warning_at: float | None = None
    critical_at: float | None = None
    excess: float | None = None  # how far from usual, as a multiple of the distance to the warning band
    usual_low: float | None = None
    usual_high: float | None = None
    sampling: float | None = None  # how far sampling alone would move the value
    history: int | None = None  # windows that the bands were learned from; None when the user fixed them
    detail: dict[str, Any] | None = None


class Trouble(NamedTuple):
    """A subject that has paged and is not yet back to normal."""

    subject: str
    segment: str | None
    since: int  # the first window that showed it
    paged: int  # the window of its latest page
    slow: bool  # slow drift that has become large, and no sudden change


@dataclass
class Measured:
    """What one layer found in one window: measurements by the version of the reference that they were made against."""

    window: int
    parts: dict[int, list[Measurement]] = field(default_factory=dict)
    provisional: bool = False  # more rows or labels are still to come
    error: str | None = None


@dataclass
class Verdict:
    """What the judge says of one layer in one window."""

    window: int
    layer: Layer
    status: Status
    findings: list[Finding] = field(default_factory=list)
    troubles: list[Trouble] = field(default_factory=list)

    @property
    def pages(self) -> list[Trouble]:
        return [trouble for trouble in self.troubles if trouble.paged == self.window]


def worst(*statuses: Status) -> Status:
    return max(statuses, key=STATUSES.index, default="insufficient")


def without_values(detail: dict[str, Any] | None) -> dict[str, Any] | None:
    """What is left of a finding's detail when its column is redacted."""
    return {key: each for key, each in (detail or {}).items() if key not in ("bins", "values")} or None


def edges_problem(name: str, edges: Sequence[float]) -> str | None:
    """What is wrong with the bin edges that a user gave, if anything."""
    if 2 <= len(edges) <= MOST_EDGES and all(low < high for low, high in pairwise(edges)):
        return None
    return f"the edges of {name!r} must be 2 to {MOST_EDGES} numbers that rise"
