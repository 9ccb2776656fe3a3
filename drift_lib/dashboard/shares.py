"""A column's shares by bin, from the stored profiles: in one window, in those before it, and over time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from drift_lib import wording
from drift_lib.dashboard.grids import MOST_CELLS, Cell
from drift_lib.dashboard.scope import Scope
from drift_lib.judge.checks import angle
from drift_lib.model import MIN_ROWS
from drift_lib.profile.bins import FIRST_ORDERED
from drift_lib.profile.reference import Reference
from drift_lib.stats.divergences import js_parts, shares
from drift_lib.warehouse import evidence, references, tables

RECENT_WINDOWS = 14
PROFILE_BYTES = 12_000_000  # that one feature unpacks. A profile holds every column, so a wide monitor shows fewer
MOST_REFERENCES = 3
_STEPS = (0.06, 0.15, 0.35)  # of a bin's movement, as Cohen's h, at which its shade deepens


class Bin(NamedTuple):
    label: str
    reference: float
    recent: float | None
    current: float
    part: float  # of the JSD against the reference, in bits
    cells: list[Cell]


@dataclass(frozen=True)
class Shares:
    bins: list[Bin]
    rows: int
    reference_rows: int
    recent_windows: int
    new_values: dict[str, int]
    drawn: list[str]  # the windows that the cells stand for


def shares_of(
    scope: Scope, name: str, segment: str | None, window: int, version: int, calm: list[int]
) -> Shares | None:
    """`calm` are the earlier windows that may count as recent. None if the window's profile is gone."""
    known = {version: references.load(scope.connection, scope.id, version)}
    reference = known[version]
    size = sa.select(sa.func.length(tables.windows.c.profile)).filter_by(monitor_id=scope.id, window_start=window)
    packed = scope.connection.scalar(size)
    if not packed or (line := _line(reference, name, segment)) is None:
        return None
    room = min(max(PROFILE_BYTES // packed, 10), MOST_CELLS)
    recent = calm[-min(RECENT_WINDOWS, room // 2) :]
    spread = np.linspace(0, len(scope.windows) - 1, min(room, len(scope.windows))).round().astype(int)
    drawn = [scope.windows[place] for place in spread]

    counts: dict[int, np.ndarray] = {}
    new_values: dict[str, int] = {}
    for start in sorted({window, *recent, *drawn}, reverse=True):
        for profile in evidence.load_profiles(scope.connection, scope.id, [start]).values():
            for other, part in zip(profile.versions, profile.parts, strict=True):
                same_model = scope.references[other - 1].model_version == reference.model_version
                if other not in known and same_model and len(known) < MOST_REFERENCES:
                    known[other] = references.load(scope.connection, scope.id, other)
                place = _line(known[other], name, segment) if other in known else None
                if place is not None and known[other].labels(name) == reference.labels(name):
                    layout = known[other].layout
                    counts[start] = part.counts(layout, layout.segment_names)[place, layout.coarse[name]]
                    new_values = part.new_values.get(name, {}) if start == window else new_values
    if window not in counts:
        return None

    frozen = reference.counts[line, reference.layout.coarse[name]]
    was, now = shares(frozen), shares(counts[window])
    before = [counts[start] for start in recent if start in counts]
    lately = shares(np.sum(before, axis=0)) if before else None
    history = [shares(counts[w]) if w in counts and counts[w].sum() >= MIN_ROWS else None for w in drawn]
    labels, parts = [scope.calendar.label(start) for start in drawn], js_parts(was, now) * bool(now.any())
    used = was + sum(counts.values()) > 0
    bins = [
        Bin(
            label,
            float(was[i]),
            None if lately is None else float(lately[i]),
            float(now[i]),
            float(parts[i]),
            [
                _cell(when, was[i], None if each is None else each[i])
                for when, each in zip(labels, history, strict=True)
            ],
        )
        for i, label in enumerate(reference.labels(name, scope.redacted))
        if i < FIRST_ORDERED or used[i]
    ]
    named = new_values if name not in scope.redacted and segment in scope.wholes else {}
    return Shares(bins, int(counts[window].sum()), int(frozen.sum()), len(before), named, labels)


def _line(reference: Reference, name: str, segment: str | None) -> int | None:
    """A segment's place in a reference's counts, if it has that segment and that column."""
    lines = [reference.segment(each) for each in (None, *reference.layout.segment_names)]
    return lines.index(segment) if segment in lines and name in reference.layout.bins else None


def _cell(window: str, was: float, now: float | None) -> Cell:
    if now is None:
        return Cell("none", f"{window}: too few rows, or no profile on these bins")
    moved = float(angle(now) - angle(was))
    depth = sum(abs(moved) >= step for step in _STEPS)
    shade = f"{'more' if moved > 0 else 'less'}{depth}" if depth else "calm"
    return Cell(shade, f"{window}: {wording.percent(now)}, and {wording.percent(was)} in the reference")
