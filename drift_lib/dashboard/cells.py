"""Rows of coloured cells, one cell for each window."""

from collections.abc import Mapping
from typing import NamedTuple

from drift_lib.dashboard.scope import Scope
from drift_lib.model import Status, worst

MOST_CELLS = 125  # in a row. With more windows, a cell shows the worst of a few


class Cell(NamedTuple):
    shade: str  # a class of the style sheet
    title: str
    link: str | None = None


class WindowGroup(NamedTuple):
    """The consecutive windows that one cell stands for."""

    label: str
    windows: list[int]


def window_groups(scope: Scope) -> list[WindowGroup]:
    window_count = len(scope.windows)
    cell_count = min(window_count, MOST_CELLS)
    groups = []
    for index in range(cell_count):
        start = index * window_count // cell_count
        end = (index + 1) * window_count // cell_count
        label = scope.labels[start]
        if end - start > 1:
            label += f" to {scope.labels[end - 1]}"
        groups.append(WindowGroup(label, scope.windows[start:end]))
    return groups


def status_strip(scope: Scope, statuses: Mapping[int, Status]) -> list[Cell]:
    return [_status_cell(group, statuses) for group in window_groups(scope)]


def _status_cell(group: WindowGroup, statuses: Mapping[int, Status]) -> Cell:
    known = [statuses[window] for window in group.windows if window in statuses]
    if not known:
        return Cell("none", f"{group.label}: not run")
    status = worst(*known)
    return Cell(status, f"{group.label}: {status}")
