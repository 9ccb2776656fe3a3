"""The profile: a summary of some rows, which adds up with that of any others on the same layout."""

from dataclasses import dataclass, field, replace

import numpy as np

from drift_lib.packing import stored
from drift_lib.profile.bins import MOST_NEW_VALUES, merged, most_common
from drift_lib.profile.layout import Layout
from drift_lib.profile.sample import Sample

ABSENT = "absent"  # among a column's types: some rows did not have the column
SHOWN_NEW_VALUES = 10


@stored
@dataclass(eq=False)
class Profile:
    rows: int
    fine: np.ndarray  # the rows in each fine bin of each column
    sums: np.ndarray  # the sum of their values
    unreadable: np.ndarray  # for each column
    infinite: np.ndarray
    segments: dict[str, np.ndarray] = field(default_factory=dict)  # the rows in each coarse bin
    versions: dict[str, int] = field(default_factory=dict)  # the rows of each model version
    predictions: np.ndarray | None = None  # rows scored, the sum of their entropy and of its square, rows by class
    extremes: np.ndarray | None = None  # of each column: minus its least value and its greatest; the rows at each
    new_values: dict[str, dict[str, int]] = field(default_factory=dict)
    types: dict[str, list[str]] = field(default_factory=dict)  # as stored, of the columns that were read
    others: list[str] = field(default_factory=list)  # the source's other columns
    sample: Sample | None = None
    ids: Sample | None = None  # only while folding
    bad_thresholds: int = 0  # rows whose threshold is missing, or is no probability though their score is
    repeated_ids: float | None = None  # the share of rows whose id an earlier row had

    @staticmethod
    def empty(layout: Layout) -> "Profile":
        size, columns = len(layout.coarse_of_fine), len(layout.bins)
        return Profile(0, np.zeros(size, np.int64), np.zeros(size), *np.zeros((2, columns), np.int64))

    def __iadd__(self, other: "Profile") -> "Profile":
        """`other` may end up sharing its parts with this one."""
        self.rows += other.rows
        for name in ("fine", "sums", "unreadable", "infinite", "predictions", "bad_thresholds"):
            setattr(self, name, _sum(getattr(self, name), getattr(other, name)))
        if self.extremes is None or other.extremes is None:
            self.extremes = other.extremes if self.extremes is None else self.extremes
        else:
            ends, rows = np.stack([self.extremes, other.extremes], 1)
            self.extremes = np.stack([ends.max(0), (rows * (ends == ends.max(0))).sum(0)])
        for mine, theirs in ((self.segments, other.segments), (self.versions, other.versions)):
            for name, counts in theirs.items():
                mine[name] = _sum(mine.get(name), counts)  # type: ignore[assignment]
        for name, found in other.new_values.items():
            self.new_values[name] = merged(self.new_values.get(name, {}), found, MOST_NEW_VALUES)
        if self.types != other.types:
            names = self.types | other.types
            self.types = {name: sorted({*self.types.get(name, []), *other.types.get(name, [])}) for name in names}
        if self.others != other.others:
            self.others = sorted({*self.others, *other.others})
        for name in ("sample", "ids"):
            mine, theirs = getattr(self, name), getattr(other, name)
            setattr(self, name, mine.__iadd__(theirs) if mine and theirs else mine or theirs)
        return self

    def for_storage(self, redacted: tuple[str, ...] = ()) -> "Profile":
        """Without ids and extreme values, and without values so rare that they could be someone's own."""
        ids = self.ids.settled().weights if self.ids else np.zeros(0)
        shown = {
            name: {
                value[:200]: count
                for value, count in most_common(found, SHOWN_NEW_VALUES).items()
                if count >= 3 or len(found) <= SHOWN_NEW_VALUES
            }
            for name, found in sorted(self.new_values.items())
            if name not in redacted
        }
        return replace(
            self,
            new_values=shown,
            sample=self.sample and self.sample.for_storage(),
            ids=None,
            extremes=None if self.extremes is None else np.stack([np.zeros_like(self.extremes[1]), self.extremes[1]]),
            repeated_ids=float(1 - len(ids) / ids.sum()) if len(ids) else None,
        )

    def counts(self, layout: Layout, segments: list[str]) -> np.ndarray:
        """A line of coarse counts for the whole, and then one for each of these segments."""
        none = np.zeros(layout.coarse_size, np.int64)
        return np.stack([layout.coarsen(self.fine), *(self.segments.get(name, none) for name in segments)])


@stored
@dataclass(eq=False)
class WindowProfile:
    """One window: a profile for each reference that its rows are judged against, the monitor's main one first."""

    window: int
    versions: list[int]  # of those references
    parts: list[Profile]
    rows: int  # in the source, which is more than were read if it is sampled
    undated: int = 0  # rows that the scan met and could not place in any window
    late: bool = False  # the source had not called it complete
    versions_per_id: float = 1.0

    @property
    def volume(self) -> int:
        """A row that a challenger scores too counts once."""
        return round(self.rows / self.versions_per_id)


def _sum(first: np.ndarray | int | None, second: np.ndarray | int | None) -> np.ndarray | int | None:
    return second if first is None else first if second is None else first + second
