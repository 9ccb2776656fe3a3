"""Where a reference's rows come from. An origin is plain data, since the reference stores it.

`main` is the engine of the monitor's own source.
"""

from typing import Any

from drift_lib.engine import Engine, engine_for
from drift_lib.errors import UserError
from drift_lib.judge.planned import Planned
from drift_lib.model import Span
from drift_lib.profile.fold import Fold
from drift_lib.profile.layout import Layout
from drift_lib.windows import now

MOST_WINDOWS = 100_000  # in a reference or a backfill
Origin = dict[str, Any]  # `path` of a staged file, or `training` for the monitor's own; and `windows`, if it is dated


def engine_of(main: Engine, origin: Origin) -> Engine:
    if not origin.get("path") and not origin.get("training"):
        return main
    what = origin.get("path") or main.config.reference.source
    return engine_for(main.config, what, dated="windows" in origin, labels=main.labels)


def spans_of(origin: Origin) -> list[Span] | None:
    return [Span(*each) for each in origin["windows"]] if "windows" in origin else None


def configured(main: Engine) -> Origin:
    """The monitor file's own reference."""
    wanted, calendar = main.config.reference, main.config.calendar
    origin: Origin = {"training": True} if wanted.source else {}
    if wanted.first is None or wanted.last is None:
        return origin
    span = calendar.span(wanted.first, wanted.last)
    if span.end > now():
        raise range_error(main, origin | {"windows": [span]}, "reaches into the future")
    return dated(main, span, origin)


def dated(main: Engine, span: Span, origin: Origin | None = None) -> Origin:
    """The windows of a span, cut to fit it, less those that are excluded or planned."""
    calendar, planned, origin = main.config.calendar, Planned(main.config), origin or {}
    excluded = [calendar.span(dates.first, dates.last) for dates in main.config.reference.exclude]
    spans = [
        Span(max(window, span.start), min(calendar.end(window), span.end))
        for window in windows_in(engine_of(main, origin | {"windows": []}), span)
        if not planned.at(window)
    ]
    kept = [each for each in spans if not any(out.start < each.end and each.start < out.end for out in excluded)]
    if not kept:
        raise range_error(main, origin | {"windows": [span]}, "has no rows outside its excluded and planned dates")
    return origin | {"windows": kept}


def windows_in(engine: Engine, span: Span) -> list[int]:
    calendar = engine.config.calendar
    if calendar.unit == "snapshot":
        return engine.snapshots(span)
    first = calendar.floor(span.start)
    if (span.end - first) / (calendar.end(first) - first) > MOST_WINDOWS:
        raise UserError(f"That range has more than {MOST_WINDOWS:,} windows, which is the limit. Choose a shorter one.")
    return calendar.windows(span)


def filled(engine: Engine, spans: list[Span] | None) -> dict[Span, int]:
    """The spans that have rows, and how many. An undated source counts as one span."""
    found = engine.fold(Fold({None: Layout({}, sampled=False)}, spans)).profiles
    return {spans[place] if spans else Span(0, 0): profile.rows for (place, _), profile in found.items()}


def range_error(main: Engine, origin: Origin, problem: str) -> UserError:
    spans = spans_of(origin)
    if spans is None:
        return UserError(f"The reference's source {problem}.")

    def dates(span: Span) -> str:
        return " to ".join(str(main.config.calendar.local(moment).date()) for moment in (span.start, span.end - 1))

    extent = engine_of(main, origin).extent()
    found = f"The data runs from {dates(extent)}." if extent else "The source has no row with a readable timestamp."
    return UserError(f"The reference range {dates(Span(spans[0].start, spans[-1].end))} {problem}. {found}")
