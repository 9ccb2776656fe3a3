"""Where a reference's rows come from. An origin is plain data, since the reference stores it."""

from typing import Any

from drift_lib.engine import Engine, engine_for
from drift_lib.errors import UserError
from drift_lib.judge.planned import Planned
from drift_lib.model import Span
from drift_lib.pipeline.job import Job
from drift_lib.profile.fold import Fold
from drift_lib.profile.layout import Layout
from drift_lib.windows import now

MOST_WINDOWS = 100_000  # in a reference or a backfill
Origin = dict[str, Any]  # `path` of a staged file, or `training` for the monitor's own; and `windows`, if it is dated


def engine_of(job: Job, origin: Origin) -> Engine:
    if not origin.get("path") and not origin.get("training"):
        return job.engine
    what = origin.get("path") or job.config.reference.source
    return engine_for(job.config, what, dated="windows" in origin, labels=job.labels)


def spans_of(origin: Origin) -> list[Span] | None:
    return [Span(*each) for each in origin["windows"]] if "windows" in origin else None


def configured(job: Job) -> Origin:
    """The monitor file's own reference."""
    wanted, calendar = job.config.reference, job.config.calendar
    origin: Origin = {"training": True} if wanted.source else {}
    if wanted.first is None or wanted.last is None:
        return origin
    span = calendar.span(wanted.first, wanted.last)
    if span.end > now():
        raise range_error(job, origin | {"windows": [span]}, "reaches into the future")
    return dated(job, span, origin)


def dated(job: Job, span: Span, origin: Origin | None = None) -> Origin:
    """The windows of a span, cut to fit it, less those that are excluded or planned."""
    calendar, planned, origin = job.config.calendar, Planned(job.config), origin or {}
    excluded = [calendar.span(dates.first, dates.last) for dates in job.config.reference.exclude]
    spans = [
        Span(max(window, span.start), min(calendar.end(window), span.end))
        for window in windows_in(engine_of(job, origin | {"windows": []}), span)
        if not planned.at(window)
    ]
    kept = [each for each in spans if not any(out.start < each.end and each.start < out.end for out in excluded)]
    if not kept:
        raise range_error(job, origin | {"windows": [span]}, "has no rows outside its excluded and planned dates")
    return origin | {"windows": kept}


def windows_in(engine: Engine, span: Span) -> list[int]:
    calendar = engine.config.calendar
    if calendar.unit == "snapshot":
        return engine.snapshots(span)
    first = calendar.floor(span.start)
    if (span.end - first) / (calendar.end(first) - first) > MOST_WINDOWS:
        raise UserError(f"That range has more than {MOST_WINDOWS:,} windows, which is the limit. Choose a shorter one.")
    return calendar.windows(span)


def filled(engine: Engine, spans: list[Span] | None) -> list[Span]:
    """The spans that have rows. An undated source counts as one span."""
    found = engine.fold(Fold({None: Layout({}, sampled=False)}, spans)).profiles
    return [spans[place] if spans else Span(0, 0) for place, _ in found]


def range_error(job: Job, origin: Origin, problem: str) -> UserError:
    spans = spans_of(origin)
    if spans is None:
        return UserError(f"The reference's source {problem}.")

    def dates(span: Span) -> str:
        return " to ".join(str(job.config.calendar.local(moment).date()) for moment in (span.start, span.end - 1))

    extent = engine_of(job, origin).extent()
    found = f"The data runs from {dates(extent)}." if extent else "The source has no row with a readable timestamp."
    return UserError(f"The reference range {dates(Span(spans[0].start, spans[-1].end))} {problem}. {found}")
