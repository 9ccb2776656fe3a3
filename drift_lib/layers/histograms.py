"""The main measurement of the univariate and prediction layers: counts by bin, and their divergence from the reference.

The judge is handed the counts as well as the divergence, since it follows each bin's share through time.
"""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from drift_lib.catalog import LAYERS
from drift_lib.measurements import Histograms
from drift_lib.profile.profile import Profile
from drift_lib.profile.reference import Reference
from drift_lib.series import Layer
from drift_lib.stats.divergences import js_parts, js_sampling


def histogram_columns(layer: Layer, reference: Reference) -> list[str]:
    """The columns whose distributions a layer measures."""
    layout = reference.layout
    return {"features": layout.features, "outputs": layout.output_columns, None: []}[LAYERS[layer].histograms]


class HistogramLayout:
    """Where some columns' bins lie in a line of counts. Every array has the bins, or the columns, on its last axis."""

    def __init__(self, reference: Reference, names: list[str]) -> None:
        self.reference = reference
        self.names = names
        ranges = [reference.layout.coarse[name] for name in names]
        self._taken = np.concatenate([np.arange(where.start, where.stop) for where in ranges])
        self.sizes = np.array([where.stop - where.start for where in ranges])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.column_of_bin = np.repeat(np.arange(len(names)), self.sizes)
        self.reference_counts = reference.counts[:, self._taken]

    @cached_property
    def reference_shares(self) -> np.ndarray:
        return self.shares(self.reference_counts)

    def bins_of(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column] + self.sizes[column])

    def totals(self, by_bin: np.ndarray) -> np.ndarray:
        """The sum over each column's bins."""
        return np.add.reduceat(by_bin, self.starts, axis=-1)

    def shares(self, counts: np.ndarray) -> np.ndarray:
        return counts / np.maximum(self.totals(counts), 1)[..., self.column_of_bin]

    def divergence(self, was: np.ndarray, now: np.ndarray) -> np.ndarray:
        """Each column's Jensen-Shannon divergence between two sets of shares, in bits."""
        return np.minimum(self.totals(js_parts(was, now)), 1)

    def measure(self, profile: Profile, ordinary: Profile | None = None, excused: Collection[str] = ()) -> Histograms:
        """The `excused` columns are counted in `ordinary`, which has the window's rows outside an event."""
        counts = profile.counts(self.reference.layout)[:, self._taken]
        if ordinary and excused:
            is_excused = np.array([name in excused for name in self.names])[self.column_of_bin]
            counts = np.where(is_excused, ordinary.counts(self.reference.layout)[:, self._taken], counts)
        # A column that is not there has one finding, in the schema layer, and no distribution.
        is_absent = np.array([profile.lacks(name) for name in self.names])
        if is_absent.any():
            counts[:, is_absent[self.column_of_bin]] = 0
        bins_in_use = self.totals((self.reference_counts > 0) | (counts > 0))
        clumping = None
        if profile.sample and self.reference.clumping:
            clumping = profile.sample.clumping / self.reference.clumping
        return Histograms(
            counts,
            self.divergence(self.reference_shares, self.shares(counts)),
            js_sampling(bins_in_use, self.totals(self.reference_counts), self.totals(counts)),
            clumping,
        )
