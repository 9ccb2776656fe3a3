"""The fold from batches of rows to profiles. It is the same for a file, a SQL cursor and a Spark partition."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from drift_lib.model import Span
from drift_lib.parallel import mapped
from drift_lib.profile.counting import profiles_of
from drift_lib.profile.layout import Layout
from drift_lib.profile.profile import Profile
from drift_lib.profile.rows import places, rows_of
from drift_lib.profile.sample import SAMPLE_ROWS
from drift_lib.sources.base import UNDATED, Batch


@dataclass(frozen=True)
class Fold:
    layouts: dict[str | None, Layout]  # by model version; None takes the rows of all other versions
    windows: list[Span] | None  # in order. None: all rows make one window
    sample_rows: int = SAMPLE_ROWS

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for layout in self.layouts.values() for name in layout.columns))


class Folded(NamedTuple):
    profiles: dict[tuple[int, str | None], Profile]  # by the window's place in the fold, and model version
    undated: int = 0


def fold(plan: Fold, batches: Iterable[Batch]) -> Folded:
    return reduce(add_folded, mapped(lambda batch: _batch(plan, batch), batches), Folded({}))


def add_folded(total: Folded, part: Folded) -> Folded:
    for key, profile in part.profiles.items():
        total.profiles[key] = total.profiles[key].__iadd__(profile) if key in total.profiles else profile
    return Folded(total.profiles, total.undated + part.undated)


def _batch(plan: Fold, batch: Batch) -> Folded:
    staged = [version for version in plan.layouts if version is not None]
    profiles: dict[tuple[int, str | None], Profile] = {}
    for version, layout in plan.layouts.items():
        part = rows_of(batch, plan.windows, layout.version_column, staged, version)
        if len(part.times):
            found = profiles_of(layout, part, places(plan.windows, part.times), plan.sample_rows)
            profiles |= {(index, version): profile for index, profile in found}
    return Folded(profiles, int((batch.times == UNDATED).sum()) if plan.windows else 0)
