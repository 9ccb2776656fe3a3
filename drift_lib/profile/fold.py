"""The fold from batches of rows to profiles. It is the same for a file, a SQL cursor and a Spark partition."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from drift_lib.model import Span
from drift_lib.parallel import mapped
from drift_lib.profile.counting import profiles_of
from drift_lib.profile.layout import Layout
from drift_lib.profile.profile import Profile
from drift_lib.profile.rows import VersionFilter, rows_of, window_indices
from drift_lib.profile.sample import SAMPLE_ROWS
from drift_lib.sources.base import UNDATED, Batch


@dataclass(frozen=True)
class Fold:
    """What to count: a description of a pass over rows, which any engine can carry out."""

    layouts: dict[str | None, Layout]  # by model version; None takes the rows of all other versions
    windows: list[Span] | None  # in order. None: all rows make one window
    sample_rows: int = SAMPLE_ROWS

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for layout in self.layouts.values() for name in layout.columns))


class Folded(NamedTuple):
    profiles: dict[tuple[int, str | None], Profile]  # by the window's index in the fold, and model version
    undated: int = 0


def fold(plan: Fold, batches: Iterable[Batch]) -> Folded:
    profiles: dict[tuple[int, str | None], Profile] = {}
    undated = 0
    for part in mapped(lambda batch: _fold_batch(plan, batch), batches):
        undated += part.undated
        for key, profile in part.profiles.items():
            if key in profiles:
                profiles[key] += profile
            else:
                profiles[key] = profile
    return Folded(profiles, undated)


def _fold_batch(plan: Fold, batch: Batch) -> Folded:
    staged = [version for version in plan.layouts if version is not None]
    profiles: dict[tuple[int, str | None], Profile] = {}
    for version, layout in plan.layouts.items():
        rows = rows_of(batch, plan.windows, VersionFilter(layout.version_column, staged, version))
        if len(rows.times):
            by_window = profiles_of(layout, rows, window_indices(plan.windows, rows.times), plan.sample_rows)
            profiles |= {(index, version): profile for index, profile in by_window.items()}
    return Folded(profiles, int((batch.times == UNDATED).sum()) if plan.windows else 0)
