"""What the judge is told of a window beside its cells, and what it makes of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Window(NamedTuple):
    start: int
    slot: int  # in the week
    turn: int | None  # of the month, if it lies in one
    excuses: np.ndarray  # each check's `Excuse`
    was_harmless: Callable[[int], bool]  # whether mature labels show no harm in this many windows up to this one


class Against(NamedTuple):
    """Cells against one baseline. A cell is past a band when the size of its `miss` reaches it."""

    expected: np.ndarray
    miss: np.ndarray
    spread: np.ndarray
    warning: np.ndarray
    critical: np.ndarray
    lasting: np.ndarray  # the critical band to show, while `critical` waits for a change to last


class Assessment(NamedTuple):
    """Apart from the first two, each field has an entry for each check."""

    recent: Against
    reference: Against
    seen: np.ndarray  # it had enough rows
    fault: np.ndarray
    slow: np.ndarray  # its slow drift is critical
    turned_slow: np.ndarray  # it did so in this window
    paged: np.ndarray  # if it paged in this window: for how many windows the change has shown. Otherwise 0
    harmless: np.ndarray  # labels have ended its alarm in this window
    history: np.ndarray  # the windows that its bands were learned from
    idle: np.ndarray
