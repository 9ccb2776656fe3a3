"""What the layers that work from profiles are told of the monitor."""

from typing import NamedTuple


class LayerSettings(NamedTuple):
    smoothing: float  # rows added to each bin for KL and PSI, when one is empty on one side
    known_columns: frozenset[str] = frozenset()  # that the monitor file gives a role, and so are not new
    in_reference: bool = False  # the profiles are of the reference's own windows
