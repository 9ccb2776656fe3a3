"""Finding the rows that a reference is made from. `main` is always the engine of the monitor's own source."""

from dataclasses import replace

from drift_lib.engine import Engine
from drift_lib.engines import engine_for
from drift_lib.errors import UserError
from drift_lib.model import Span
from drift_lib.policy.planned import PlannedDays
from drift_lib.profile.fold import Fold
from drift_lib.profile.layout import Layout
from drift_lib.profile.reference import Origin
from drift_lib.windows import now

MOST_WINDOWS = 100_000  # in a reference or a backfill
UNDATED_ROWS = Span(0, 0)  # stands for the one window of a source that has no timestamps


def engine_of(main: Engine, origin: Origin) -> Engine:
    if origin.is_main_source:
        return main
    rows = origin.path or main.config.reference.source
    return engine_for(main.config, rows, dated=origin.windows is not None, labels=main.labels)


def configured(main: Engine) -> Origin:
    """The monitor file's own reference."""
    wanted = main.config.reference
    training = wanted.source is not None
    if wanted.first is None or wanted.last is None:
        return Origin(training=training)
    span = main.config.calendar.span(wanted.first, wanted.last)
    if span.end > now():
        raise range_error(main, Origin(training=training, windows=[span]), "reaches into the future")
    return dated(main, span, training)


def dated(main: Engine, span: Span, training: bool = False) -> Origin:
    """The windows of a span, cut to fit it, less those that are excluded or planned."""
    calendar = main.config.calendar
    planned = PlannedDays(main.config)
    excluded = [calendar.span(dates.first, dates.last) for dates in main.config.reference.exclude]
    whole = Origin(training=training, windows=[span])
    windows = []
    for start in windows_in(engine_of(main, whole), span):
        window = Span(max(start, span.start), min(calendar.end(start), span.end))
        if not planned.at(start) and not any(out.start < window.end and window.start < out.end for out in excluded):
            windows.append(window)
    # Only whole windows teach the judge. But if most have a brief event, their other rows are what there is.
    untouched = [window for window in windows if planned.ordinary_parts(window) == [window]]
    parts = [part for window in windows for part in planned.ordinary_parts(window)]
    kept = untouched if 2 * len(untouched) >= len(windows) else parts
    if not kept:
        raise range_error(main, whole, "has no rows outside its excluded and planned dates")
    return replace(whole, windows=kept)


def windows_in(engine: Engine, span: Span) -> list[int]:
    calendar = engine.config.calendar
    if calendar.unit == "snapshot":
        return engine.snapshots(span)
    first = calendar.floor(span.start)
    if (span.end - first) / (calendar.end(first) - first) > MOST_WINDOWS:
        raise UserError(f"That range has more than {MOST_WINDOWS:,} windows, which is the limit. Choose a shorter one.")
    return calendar.windows(span)


def rows_by_window(engine: Engine, windows: list[Span] | None) -> dict[Span, int]:
    """Of the windows that have any."""
    profiles = engine.fold(Fold({None: Layout({}, sampled=False)}, windows)).profiles
    return {windows[index] if windows else UNDATED_ROWS: profile.rows for (index, _), profile in profiles.items()}


def range_error(main: Engine, origin: Origin, problem: str) -> UserError:
    if origin.span is None:
        return UserError(f"The reference's source {problem}.")

    dates = _dates(main, origin.span)
    return UserError(f"The reference range {dates} {problem}. {describe_the_data(engine_of(main, origin))}")


def describe_the_data(engine: Engine) -> str:
    extent = engine.extent()
    if extent is None:
        return "The source has no row with a readable timestamp."
    return f"The data runs from {_dates(engine, extent)}."


def _dates(engine: Engine, span: Span) -> str:
    return " to ".join(str(engine.config.calendar.local(moment).date()) for moment in (span.start, span.end - 1))
