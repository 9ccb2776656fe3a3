"""Reading one column's counts by bin out of the stored profiles."""

from typing import NamedTuple

import numpy as np

from drift_lib.dashboard.stored_monitor import StoredMonitor
from drift_lib.profile.reference import Reference
from drift_lib.series import Slice
from drift_lib.warehouse import evidence, references

MOST_REFERENCES = 3  # that one page loads, since each can be megabytes


class WindowCounts(NamedTuple):
    counts: np.ndarray  # the rows in each bin
    new_values: dict[str, int]  # the rows of each value that the reference never had


class BinCounts:
    """The counts of a column in one slice, on the bins of one reference.

    A window that was profiled for another reference counts too, if that one has the same bins.
    """

    def __init__(self, monitor: StoredMonitor, column: str, rows: Slice, reference_version: int) -> None:
        self._monitor = monitor
        self._column = column
        self._rows = rows
        self._reference = references.load(monitor.connection, monitor.id, reference_version)
        self._loaded = {reference_version: self._reference}

    @property
    def labels(self) -> list[str]:
        return self._stored_labels(self._reference)

    def of_reference(self) -> np.ndarray | None:
        """None if the reference lacks the column or the slice."""
        if not self._is_counted_in(self._reference):
            return None
        return self._pick(self._reference, self._reference.counts)

    def of_window(self, window: int) -> WindowCounts | None:
        """None if the window has no profile on these bins."""
        profile = evidence.load_profiles(self._monitor.connection, self._monitor.id, [window]).get(window)
        if profile is None:
            return None
        for version, part in profile.by_reference.items():
            reference = self._load(version)
            if reference is not None and self._has_same_bins(reference):
                counts = self._pick(reference, part.counts(reference.layout))
                return WindowCounts(counts, part.new_values.get(self._column, {}))
        return None

    def _load(self, version: int) -> Reference | None:
        is_same_model = self._monitor.references[version].model_version == self._reference.model_version
        if is_same_model and version not in self._loaded and len(self._loaded) < MOST_REFERENCES:
            self._loaded[version] = references.load(self._monitor.connection, self._monitor.id, version)
        return self._loaded.get(version)

    def _is_counted_in(self, reference: Reference) -> bool:
        return self._column in reference.layout.bins and self._rows in reference.slices

    def _has_same_bins(self, reference: Reference) -> bool:
        return self._is_counted_in(reference) and self._stored_labels(reference) == self._stored_labels(self._reference)

    def _stored_labels(self, reference: Reference) -> list[str]:
        return reference.layout.bins[self._column].labels

    def _pick(self, reference: Reference, counts: np.ndarray) -> np.ndarray:
        """`counts` has a line for each of the reference's slices, with the bins of all columns side by side."""
        return counts[reference.slices.index(self._rows), reference.layout.coarse[self._column]]
