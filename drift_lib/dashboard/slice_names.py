"""The names by which an address means a slice, as in `segment=country=NA`."""

from collections import Counter
from collections.abc import Sequence

from drift_lib.series import Slice


class SliceNames:
    """A name is looked up among a monitor's slices and never taken apart, so a value may hold any character.

    Slices that read alike are spelled by their keys.
    """

    def __init__(self, slices: Sequence[Slice]) -> None:
        self._uses = Counter(rows.name for rows in slices)
        self._slices = {rows.name: rows for rows in slices}
        self._slices |= {rows.to_text(): rows for rows in slices}

    def resolve(self, name: str) -> Slice | None:
        """None if the monitor has no such slice."""
        return self._slices.get(name)

    def spell(self, rows: Slice) -> str | None:
        """A name that `resolve` reads back as this slice. The whole window needs none."""
        is_ambiguous = self._uses[rows.name] > 1
        return rows.to_text() if is_ambiguous else rows.name
