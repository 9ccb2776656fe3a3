"""Replaying history as one live run for each window, in a warehouse of its own, to see what would have been sent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from drift_lib.catalog import LAYERS
from drift_lib.config import MonitorConfig
from drift_lib.config.notify import Channel
from drift_lib.engine import Engine
from drift_lib.errors import DriftError
from drift_lib.facts.incident import Incident
from drift_lib.job import Job
from drift_lib.measurements import Measured
from drift_lib.model import Kind, Status
from drift_lib.pipeline import deciding, dry_run, layer_runs, runs
from drift_lib.pipeline.kept_judges import KeptJudge
from drift_lib.pipeline.remembered_labels import RememberingEngine
from drift_lib.pipeline.scanning import scan
from drift_lib.profile.profile import WindowProfile
from drift_lib.references import fitting
from drift_lib.series import Layer
from drift_lib.warehouse import evidence, incidents, outbox, summaries
from drift_lib.warehouse.outbox import Occasion

_HEARS_EVERYTHING = Channel(url="file:never-delivered", severity="warning")


class ReplayedMessage(NamedTuple):
    window: str  # of the run that sent it
    event: Occasion
    incident: int | None
    kind: Kind | None
    title: str
    text: str

    @property
    def is_page(self) -> bool:
        return self.event in ("opened", "escalated")


@dataclass(frozen=True)
class Replay:
    messages: list[ReplayedMessage]
    statuses: dict[str, Status]  # what each window's own run reported
    incidents: list[Incident]

    @property
    def pages(self) -> list[ReplayedMessage]:
        return [message for message in self.messages if message.is_page]

    def to_dict(self) -> dict[str, list[dict[str, object]]]:
        return {
            "messages": [message._asdict() for message in self.messages],
            "windows": [{"window": window, "status": status} for window, status in self.statuses.items()],
        }


@contextmanager
def scratch_job(config: MonitorConfig, data: Any, labels: Any) -> Iterator[Job]:
    """The monitor with an empty warehouse, and with one channel that gets every message at once."""
    with dry_run.scratch_job(config.model_copy(update={"notify": (_HEARS_EVERYTHING,)})) as job:
        job.data = data
        job.labels = labels
        yield job


def replay(job: Job, windows: Sequence[int]) -> Replay:
    """`job` must be a `scratch_job`. Its messages stay in its outbox."""
    calendar = job.config.calendar
    delay = int(job.config.delay.total_seconds())
    if job.config.labels and type(job.engine) is Engine:
        job.engine = RememberingEngine(job.engine, [calendar.bounds(window) for window in windows])
    fitting.ensure(job)
    progress = job.progress
    job.progress = lambda task, done, total: None  # the steps of one run are too short to show
    job.fix_policy()
    folds = {layer: KeptJudge(job, layer).fold for layer in job.config.active_layers}
    statuses: dict[str, Status] = {}
    for profile, measured in _measured_ahead(job, windows):
        progress("Replaying", len(statuses), len(windows))
        window = profile.window
        with job.warehouse.writing(job.monitor) as connection:
            evidence.save_profiles(connection, job.monitor, [profile], [None])
            for layer, each in measured.items():
                evidence.save_measured(connection, job.monitor, layer, [each])
        remaining = [layer for layer in job.config.active_layers if layer not in measured]
        runs.measure_layers(job, remaining, [window], as_of=calendar.end(window) + delay)
        deciding.decide(job, [window], notify=True, folds=folds)
        with job.warehouse.reading() as connection:
            statuses[calendar.label(window)] = summaries.statuses(connection, job.monitor, window, window)[window]

    with job.warehouse.reading() as connection:
        queued = outbox.messages(connection, monitor_id=job.monitor)
        opened = incidents.load(connection)
    messages = [
        ReplayedMessage(
            calendar.label(each.window_start), each.event, each.incident_id, each.facts.kind, each.title, each.body
        )
        for each in queued
    ]
    return Replay(messages, statuses, opened)


def _measured_ahead(job: Job, windows: Sequence[int]) -> Iterator[tuple[WindowProfile, dict[Layer, Measured]]]:
    """What does not depend on the day of the run is measured for many windows at once.

    A layer that fails on them is left out, so that each window's own run finds whether it fails there.
    """
    layers = [layer for layer in job.config.active_layers if not LAYERS[layer].joins_labels]
    for profiles in scan(job, windows):
        starts = [profile.window for profile in profiles]
        by_layer = {}
        for layer in layers:
            with suppress(DriftError):
                by_layer[layer] = layer_runs.measured_safely(job, layer, starts, None, profiles)
        for index, profile in enumerate(profiles):
            yield profile, {layer: measured[index] for layer, measured in by_layer.items()}
