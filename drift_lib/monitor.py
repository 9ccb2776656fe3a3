"""A monitor, from Python. Every command that takes a monitor file is a call of one of these methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import sqlalchemy as sa

from drift_lib import config as monitor_file
from drift_lib.errors import UserError, suggestion
from drift_lib.incidents import acting, reading
from drift_lib.model import LAYERS, Finding, Layer, Span, Status, Trouble, worst
from drift_lib.pipeline import accepting, fitting, history, runs, steps
from drift_lib.pipeline.explaining import bins_of
from drift_lib.pipeline.job import Job, Progress
from drift_lib.profile.reference import Reference
from drift_lib.warehouse import Warehouse, evidence, references, summaries, verdicts
from drift_lib.warehouse.incidents import Incident
from drift_lib.windows import Moment, now

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Result:
    """What a run or a backfill found. Windows are named as people write them, in the monitor's time zone."""

    statuses: dict[str, Status]
    pages: list[tuple[str, Layer, str, str | None]]  # window, layer, subject, segment
    waiting: bool = False  # nothing was judged, as `ready` says that the window is not complete yet

    @property
    def status(self) -> Status:
        return worst(*self.statuses.values())


class Explained(NamedTuple):
    layer: Layer
    finding: Finding
    bins: list[dict[str, Any]]  # for a JSD against the reference: each bin's two shares and its part, in bits


class Monitor:
    """`settings` is the path of a monitor file, or its keys as a dict. `data` and `labels` may be data frames."""

    def __init__(
        self,
        settings: str | PathLike[str] | dict[str, Any],
        warehouse: str | None = None,
        *,
        data: Any = None,
        labels: Any = None,
        progress: Progress | None = None,
    ) -> None:
        if isinstance(settings, dict):
            stand_in = {"source": {"path": "."}} if data is not None else {}
            if labels is not None and "labels" in settings:
                settings = settings | {"labels": {"source": {"path": "."}} | settings["labels"]}
            self.config, self._path = monitor_file.parse(stand_in | settings, Path.cwd()), None
        else:
            self.config, self._path = monitor_file.load(Path(settings)), str(Path(settings).resolve())
        self._url, self._frames, self._progress = warehouse, (data, labels), progress

    def fit(
        self, reference: str | PathLike[str] | None = None, version: str | None = None, by: str | None = None
    ) -> Reference:
        """Freeze the file's reference, or one from another file. With `version`, stage it for that model version."""
        job = self.job()
        if version is not None:
            fitting.ensure(job)
        return fitting.fit(job, None if reference is None else str(reference), version, by)

    def run(self, window: Moment | None = None, as_of: Moment | None = None, notify: bool = True) -> Result:
        """Judge the window that holds a date or time, by default the last complete one, and notify."""
        job, calendar = self.job(), self.config.calendar
        span = None if window is None else calendar.span(window)
        windows = steps.due(job, span)
        if not windows and span is not None:
            problem = "has no snapshot" if calendar.unit == "snapshot" else "is in no complete window yet"
            raise UserError(f"{window} {problem}.")
        complete = all(steps.is_complete(job, each) for each in windows)
        if not complete and now() < steps.deadline(job, windows[-1]):
            return Result({}, [], waiting=True)
        if windows:
            runs.run(job, windows, self._end_of(as_of), not complete, notify)
        elif notify:  # there is no new snapshot: it may be overdue, and a channel may be back
            steps.decide(job, [], notify)
            steps.deliver(job)
            steps.heartbeat(job)
        return self._result(job, windows)

    def backfill(self, first: Moment | None = None, last: Moment | None = None, as_of: Moment | None = None) -> Result:
        """Judge many windows and notify nobody: by default, from the reference's end to the data's."""
        job, calendar = self.job(), self.config.calendar
        if first is not None and last is not None:
            span = calendar.span(first, last)
        else:
            extent = calendar.covered(job.engine.extent() or Span(0, 0))
            own = self.config.reference.last if self.config.reference.source is None else None
            start = calendar.span(first).start if first else calendar.span(own).end if own else extent.start
            start = start if first else max(start, history.first_whole(job))
            span = Span(start, calendar.span(last).end if last else extent.end)
        windows = steps.due(job, span) if span.start < span.end else []
        if not windows:
            raise UserError("There is no complete window in that range. Give one with --from and --to.")
        runs.backfill(job, windows, self._end_of(as_of))
        return self._result(job, windows)

    def accept(
        self,
        since: Moment,
        subjects: Sequence[str] = (),
        until: Moment | None = None,
        by: str | None = None,
        why: str | None = None,
    ) -> list[Reference]:
        """Make the rows since a date the new normal of some subjects, or of all, from the next window on."""
        return accepting.accept(
            self._known(), self.config.calendar.span(since).start, subjects, self._end_of(until), by, why
        )

    def incidents(self, resolved: bool = True) -> list[Incident]:
        """Those that are not resolved first, and then the newest."""
        with self._warehouse.reading() as connection:
            return reading.list_incidents(connection, self.config.name, resolved)

    def ack(self, incident: int, by: str | None = None, why: str | None = None) -> Incident:
        """Say that someone has an incident in hand. It still pages if it gets worse."""
        if incident not in [each.id for each in self.incidents()]:
            raise UserError(f"{self.config.name} has no incident {incident}.")
        return acting.acknowledge(self._warehouse, incident, by, why)

    def silence(
        self, until: Moment, subjects: str | Sequence[str] = (), by: str | None = None, why: str | None = None
    ) -> datetime:
        """Open no incident on some subjects, or on any, until a date, a time, or for a duration. "now" ends it."""
        job = self._known()
        names = [subjects] if isinstance(subjects, str) else subjects
        end = acting.silence(job.warehouse, job.monitor, self.config.calendar, until, names, by, why)
        return self.config.calendar.local(end)

    def deliver(self) -> int:
        """Send the messages that are due, as every run does, and tell how many."""
        return steps.deliver(self._known())

    def backtest(self) -> list[tuple[Layer, Trouble]]:
        """The pages that the stored windows would have caused under the present settings. Writes nothing."""
        return sorted(history.backtest(self._known()), key=lambda page: page[1].paged)

    def prune(self, before: Moment, by: str | None = None) -> int:
        """Drop the profiles and unremarkable findings of the windows before a date, and tell how many there were."""
        return history.prune(self._known(), self.config.calendar.span(before).start, by)

    def explain(self, window: Moment | None = None, subject: str | None = None) -> list[Explained]:
        """All findings of one subject in a window, by default the last; or with no subject, those that are raised."""
        job, calendar = self._known(), self.config.calendar
        with job.warehouse.reading() as connection:
            span = Span(-(2**62), 2**62) if window is None else calendar.span(window)
            starts = evidence.latest_windows(connection, job.monitor, before=span.end)
            if not starts or calendar.end(starts[0]) <= span.start:
                raise UserError(f"{self.config.name} has not run for {window or 'any window'}.")
            profile = evidence.load_profiles(connection, job.monitor, starts).get(starts[0])
            found = [
                (layer, f)
                for layer in LAYERS
                for _, f in verdicts.findings(connection, job.monitor, layer, *starts * 2)
            ]
        if subject and subject not in (known := {finding.subject for _, finding in found}):
            raise UserError(f"That window has no finding on {subject!r}.{suggestion(subject, known)}")
        wanted = [
            each for each in found if each[1].subject == subject or (not subject and each[1].status in summaries.RAISED)
        ]

        def bins(finding: Finding) -> list[dict[str, Any]]:
            if not profile or (finding.metric, finding.baseline) != ("js_divergence", "reference"):
                return []
            return bins_of(finding, job.reference(finding.reference_version), profile, self.config.redact)

        return [Explained(layer, finding, bins(finding)) for layer, finding in wanted]

    def view(self, name: str = "findings") -> "pd.DataFrame":
        """This monitor's rows of a public view, such as `findings`, `window_status` or `pages`."""
        import pandas as pd

        with self._warehouse.reading() as connection:
            if name not in sa.inspect(connection).get_view_names():
                raise UserError(f"The warehouse has no view {name!r}.")
            query = sa.select(sa.text("*")).select_from(sa.table(name)).where(sa.column("monitor") == self.config.name)
            frame = pd.read_sql(query, connection)
        if "provisional" in frame:
            frame["provisional"] = frame["provisional"].astype(bool)
        if "window_start" in frame:
            frame["window_start"] = pd.to_datetime(frame["window_start"], utc=True)
            frame = frame.sort_values("window_start", kind="stable", ignore_index=True)
        return frame

    def job(self) -> Job:
        """For the steps of `drift_lib.pipeline`. Each sees the source as it is then."""
        job = Job(self.config, self._warehouse, self._path, *self._frames)
        job.progress = self._progress or job.progress
        return job

    @cached_property
    def _warehouse(self) -> Warehouse:
        return Warehouse(self._url)

    def _known(self) -> Job:
        with self._warehouse.reading() as connection:
            if references.find_monitor(connection, self.config.name) is None:
                raise UserError(f"The warehouse has no history of {self.config.name}. Run `drift backfill` first.")
        return self.job()

    def _end_of(self, moment: Moment | None) -> int | None:
        return None if moment is None else self.config.calendar.span(moment).end

    def _result(self, job: Job, windows: list[int]) -> Result:
        if not windows:
            return Result({}, [])
        label = self.config.calendar.label
        with job.warehouse.reading() as connection:
            statuses = summaries.statuses(connection, job.monitor, windows[0], windows[-1])
            pages = summaries.pages_between(connection, job.monitor, windows[0], windows[-1])
        return Result({label(w): status for w, status in statuses.items()}, [(label(w), *rest) for w, *rest in pages])  # type: ignore[misc]
