"""Finding numbers' bins several times as fast as `numpy.searchsorted` does.

An even grid is laid over the edges. A number's grid cell takes one multiplication to find, and a table tells how many
edges lie below that cell. One or two comparisons then pass the edges inside the cell.
"""

import numpy as np

GRID_CELLS = 8192  # so many that few cells hold two edges, and so few that the table stays in the processor's cache
_MARGIN_CELLS = 4  # on each side, so that the outer edges lie inside the grid


class EdgeSearch:
    def __init__(self, edges: np.ndarray) -> None:
        self._edges = edges
        self._padded_edges = np.append(edges, np.inf)
        # The outermost edges are passed over, so that one wild value cannot stretch the grid.
        low, high = edges[[1, -2] if len(edges) > 4 else [0, -1]]
        with np.errstate(over="ignore"):
            self._origin = low - (high - low) / GRID_CELLS * _MARGIN_CELLS
            self._cells_per_unit = min((GRID_CELLS - 2 * _MARGIN_CELLS) / max(high - low, 1e-300), 1e300)

        edges_inside = np.bincount(self._cells(edges), minlength=GRID_CELLS + 1)
        self._edges_below = np.cumsum(edges_inside) - edges_inside
        self._comparisons = 2 if (edges_inside == 2).sum() > 2 else 1
        crowded = edges_inside > self._comparisons
        self._crowded = crowded if crowded.any() else None

    def find(self, numbers: np.ndarray) -> np.ndarray:
        """How many edges are at or below each number."""
        cells = self._cells(numbers)
        codes = self._edges_below.take(cells, mode="wrap")  # "wrap" skips the check of bounds
        for _ in range(self._comparisons):
            codes += numbers >= self._padded_edges.take(codes, mode="wrap")
        if self._crowded is not None:
            unsure = np.flatnonzero(self._crowded.take(cells, mode="wrap"))
            codes[unsure] = np.searchsorted(self._edges, numbers[unsure], "right")
        return codes

    def _cells(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            cells = numbers - self._origin
            cells *= self._cells_per_unit
        return np.clip(cells, 0, GRID_CELLS, out=cells).astype(np.intp)
