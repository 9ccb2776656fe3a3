"""A frozen reference: its bins, what its rows looked like on them, and how they moved from window to window."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from drift_lib.model import Span
from drift_lib.packing import pack, stored
from drift_lib.profile.layout import Layout, segment_name
from drift_lib.profile.profile import ABSENT, Profile
from drift_lib.profile.sample import Sample


@stored
@dataclass(frozen=True, eq=False)
class Column:
    """One column in the reference's rows. It stands alone, so that a refit can replace it and keep the others."""

    fine: np.ndarray
    sums: np.ndarray
    unreadable: int
    windows: np.ndarray  # in order; none if the reference has no timestamps
    whole: np.ndarray  # the coarse counts of each of those windows
    segments: dict[str, np.ndarray]  # each segment's coarse counts
    segment_history: dict[str, np.ndarray]  # and those for each window

    @staticmethod
    def of(name: str, layout: Layout, total: Profile, history: dict[int, Profile], counts: np.ndarray) -> "Column":
        """`counts` holds the `Profile.counts` of each window of the history."""
        fine, coarse, segments = layout.fine[name], layout.coarse[name], layout.segment_names
        none = np.zeros(layout.coarse_size, np.int64)
        return Column(
            total.fine[fine],
            total.sums[fine],
            int(total.unreadable[list(layout.bins).index(name)]),
            np.array(list(history), np.int64),
            counts[:, 0, coarse],
            {segment: total.segments.get(segment, none)[coarse] for segment in segments},
            {segment: counts[:, 1 + place, coarse] for place, segment in enumerate(segments)},
        )


@stored
@dataclass(eq=False)
class Reference:
    layout: Layout
    columns: dict[str, Column]
    rows: int
    types: dict[str, str | None]  # the columns that every window must have, and their types where known
    others: list[str]  # the rest of the columns that its rows had
    left_out: dict[str, str]  # features that drift is not measured on, and why
    sample: Sample | None
    predictions: np.ndarray | None  # as in a profile
    keys: dict[str, str] = field(default_factory=dict)  # by subject; the judge starts afresh when one changes
    history: dict[str, list[Any]] = field(default_factory=dict)  # by layer: each window and its measurements
    clumping: float = 0.0  # of a usual window's sample; 0 if it has no windows
    settings: dict[str, Any] = field(default_factory=dict)  # the keys of the monitor file that shaped it
    origin: dict[str, Any] = field(default_factory=dict)  # where the rows of its latest fit came from
    label_origin: dict[str, Any] = field(default_factory=dict)  # and those that performance is compared with
    model_versions: list[str] = field(default_factory=list)  # that its rows came from
    model_version: str | None = None  # that it was staged for
    version: int = 0

    @property
    def span(self) -> Span | None:
        windows = self.origin.get("windows")
        return Span(windows[0][0], windows[-1][1]) if windows else None

    @cached_property
    def counts(self) -> np.ndarray:
        """As `Profile.counts`, for the layout's segments."""
        layout = self.layout
        columns = [self.columns[name] for name in layout.bins]
        none = np.zeros(0, np.int64)
        whole = layout.coarsen(np.concatenate([none, *(column.fine for column in columns)]))
        segments = [np.concatenate([none, *(c.segments[name] for c in columns)]) for name in layout.segment_names]
        return np.stack([whole, *segments])

    def segment(self, name: str | None) -> str | None:
        """A segment's name in findings. Rows of a model version with a reference of its own are named after it."""
        if self.model_version is None:
            return name
        version = segment_name(str(self.layout.version_column), self.model_version)
        return version if name is None else f"{version}, {name}"

    def labels(self, name: str, redacted: tuple[str, ...] = ()) -> list[str]:
        labels = self.layout.bins[name].labels
        if name not in redacted:
            return labels
        return [*labels[:2], *(f"bin {place}" for place in range(1, len(labels) - 1))]


def stored_type(found: list[str]) -> str | None:
    """The one type that a column had throughout, if it did."""
    kinds = [kind for kind in found if kind != ABSENT]
    return kinds[0] if len(kinds) == 1 else None


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(pack(parts)).hexdigest()[:12]
