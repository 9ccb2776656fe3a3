"""Reading windows into profiles, as many in one scan as memory allows."""

import logging
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from drift_lib.model import Span
from drift_lib.pipeline.job import Job
from drift_lib.profile.fold import Fold
from drift_lib.profile.layout import Layout
from drift_lib.profile.profile import Profile, WindowProfile
from drift_lib.profile.sample import EXACT_IDS, SAMPLE_ROWS, versions_per_id
from drift_lib.warehouse import references

SCAN_BYTES = 120_000_000  # of profiles in the making
SCAN_ROWS = 20_000_000  # so that an interrupted backfill loses little
log = logging.getLogger(__name__)


def chunks(spans: Sequence[Span], layout: Layout, rows: float | None) -> Iterator[list[Span]]:
    """`rows` is about how many a window has, if that is known."""
    each = 8 * (2 * len(layout.coarse_of_fine) + layout.coarse_size * len(layout.segment_names))
    each += 1000 * len(layout.bins)  # the measurements that follow
    if layout.sampled:
        each += int(2 * min(rows or SAMPLE_ROWS, SAMPLE_ROWS) * (len(layout.features) + 16))
        each += int(16 * min(rows or EXACT_IDS / 20, EXACT_IDS)) if layout.ids else 0
    size = max(min(SCAN_BYTES // max(each, 1), int(SCAN_ROWS / (rows or 1))), 1)
    return (list(spans[first : first + size]) for first in range(0, len(spans), size))


def scan(job: Job, windows: Sequence[int], late: Collection[int] = ()) -> Iterator[list[WindowProfile]]:
    """The profiles of these windows, in order, each against the references in force for it."""
    known, calendar = job.validities(), job.config.calendar
    for applying, run in groupby(windows, lambda window: references.in_force(known, window)):
        used = {version: job.reference(each.version) for version, each in applying.items()}
        main = used[None]
        layouts = {version: reference.layout for version, reference in used.items()}
        usual = main.rows / len(main.origin["windows"]) if main.span else None
        for spans in chunks([Span(window, calendar.end(window)) for window in run], main.layout, usual):
            found, undated = job.engine.fold(Fold(layouts, spans))
            counted = job.engine.true_rows(spans)
            if undated:
                log.warning(
                    "%s rows have a null or unreadable %s, and are in no window.", undated, job.config.timestamp
                )
            profiles = []
            for place, span in enumerate(spans):
                parts, scorings = {main.version: Profile.empty(main.layout)}, scorings_of(found, place, layouts)
                for version, reference in used.items():
                    if (place, version) in found:
                        parts[reference.version] = found.pop((place, version)).for_storage(job.config.redact)
                rows = counted[place] if counted else sum(part.rows for part in parts.values())
                about = (rows, undated, span.start in late, scorings)
                profiles.append(WindowProfile(span.start, list(parts), list(parts.values()), *about))
            yield profiles


def scorings_of(found: dict[tuple[int, str | None], Profile], place: int, layouts: dict[str | None, Layout]) -> float:
    """How many model versions score each id of one window of a fold."""
    if not layouts[None].version_column:
        return 1.0
    return versions_per_id(found[place, version].ids for version in layouts if (place, version) in found)
