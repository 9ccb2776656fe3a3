"""Every pass over rows. Nothing but summaries comes out, so another engine can make the same passes elsewhere."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from operator import iadd
from typing import TYPE_CHECKING, Any

import numpy as np

from drift_lib.config import MonitorConfig
from drift_lib.config.source import NO_DATABASE, SourceConfig
from drift_lib.errors import UserError
from drift_lib.model import ColumnType, Measurement, Span
from drift_lib.profile.fold import Fold, Folded, fold
from drift_lib.profile.rows import MICROSECONDS, rows_of
from drift_lib.profile.survey import Survey, survey
from drift_lib.sources import UNDATED, Batch, Clock, Source, open_source
from drift_lib.windows import DAY

if TYPE_CHECKING:
    from drift_lib.labels.join import Joined
    from drift_lib.labels.reading import Join
    from drift_lib.layers.rules import Check

MOST_SNAPSHOTS = 5000  # in one span

Summarize = Callable[[Iterable[Batch]], dict[Any, Any]]
Work = Callable[[Iterator["Joined"], range], Iterable[Any]]  # on those of a run of places that have rows


class Engine:
    """Reads on this machine. `dated` is false for a source that needs no timestamp, such as a training file."""

    def __init__(self, config: MonitorConfig, what: Any, dated: bool = True, labels: Any = None) -> None:
        self.config, self.what, self.dated = config, what, dated
        self.labels = config.labels and config.labels.source if labels is None else labels

    @cached_property
    def source(self) -> Source:
        config = self.config
        return self._open(self.what, Clock(config.timestamp, config.timezone) if self.dated else None, config.id)

    def columns(self) -> dict[str, ColumnType]:
        return self.source.columns()

    def stamps(self, windows: Sequence[Span]) -> list[str | None]:
        return self.source.stamps(windows)

    def true_rows(self, windows: Sequence[Span]) -> list[int] | None:
        return self.source.true_rows(windows)

    def extent(self) -> Span | None:
        """From the first row's time to the last one's."""

        def ends(batches: Iterable[Batch]) -> dict[str, list[int]]:
            found = [int(end) for times in _seconds(batches) if len(times) for end in (times.min(), times.max())]
            return {"ends": [min(found), max(found)]} if found else {}

        found = self._summed(ends, [], None, lambda mine, theirs: [min(mine + theirs), max(mine + theirs)])
        return Span(found["ends"][0], found["ends"][1] + 1) if found else None

    def snapshots(self, span: Span) -> list[int]:
        config = self.config
        found = self._summed(
            lambda batches: {"times": _distinct(config, _seconds(batches))},
            [],
            [span],
            lambda *both: _distinct(config, both),
        )
        return list(found.get("times", ()))

    def survey(
        self,
        columns: Sequence[str],
        categorical: Collection[str],
        segments: Sequence[str],
        windows: list[Span] | None,
        version: str | None,
        staged: list[str],
    ) -> dict[str, Survey]:
        """Of the rows of one model version, or with None, of those that are not among the `staged`."""
        name = self.config.version_column if staged else None

        def look(batches: Iterable[Batch]) -> dict[str, Survey]:
            mine = (rows_of(each, windows, name, staged, version) for each in batches)
            return survey(mine, columns, categorical, segments)

        return self._summed(look, [*columns, *segments, *([name] if name else [])], windows)

    def fold(self, plan: Fold) -> Folded:
        return fold(plan, self._batches(plan.columns, plan.windows))

    def check(self, rules: Sequence["Check"], windows: list[Span]) -> list[list[Measurement]]:
        from drift_lib.layers import contract

        return contract.measure(rules, self._batches([name for rule in rules for name in rule.reads], windows), windows)

    def join(self, join: "Join", work: Work, runs: Sequence[range], earliest: float = -np.inf) -> Iterable[Any]:
        """What `work` makes of the joined windows. Both may cross between processes, the results in packed form.

        `runs` are adjoining stretches of places that can be worked on apart. `earliest` is the least lag that the
        reference's labels had, which bounds how far back labels are read.
        """
        from drift_lib.labels.join import joined

        rows, wanted = self._batches(join.row_columns, join.windows), self._labels_for(join, earliest)
        labels = wanted and wanted[0].batches(*wanted[1:])
        return work(joined(join, rows, labels, runs[0].start), range(runs[0].start, runs[-1].stop))

    def _labels_for(self, join: "Join", earliest: float) -> tuple[Source, list[str], Span | None] | None:
        """What to read of the labels' own source. None if the labels are in the rows."""
        labels, config = join.labels, self.config
        if self.labels is None or (not self.dated and labels.column in self.columns()):
            return None
        source = self._open(self.labels, Clock(labels.arrived, config.timezone) if labels.arrived else None, ())
        span = None
        if join.windows and labels.arrived:
            length = join.windows[0].end - join.windows[0].start
            # Labels that come well before their rows, as cancellations do before a stay, have no bound.
            start = join.windows[0].start - 2 * DAY if earliest >= -length - DAY else -(2**33)
            span = Span(start, max(min(join.as_of, join.windows[-1].end + labels.matures_in), start + 1))
        return source, list(dict.fromkeys([*config.join_keys, *join.label_columns])), span

    def _open(self, what: Any, clock: Clock | None, key: Sequence[str]) -> Source:
        if isinstance(what, SourceConfig) and what.in_catalog:
            raise UserError(f"In a source, {NO_DATABASE}.")
        return open_source(what, clock, key)

    def _summed(
        self, summarize: Summarize, columns: Sequence[str], windows: Sequence[Span] | None, add: Any = iadd
    ) -> dict[Any, Any]:
        """An engine that summarizes the rows in parts uses `add` on two values with the same key."""
        return summarize(self._batches(columns, windows))

    def _batches(self, columns: Sequence[str], windows: Sequence[Span] | None) -> Iterator[Batch]:
        return self.source.batches(list(dict.fromkeys(columns)), span_of(windows))


def engine_for(config: MonitorConfig, what: Any, dated: bool = True, labels: Any = None) -> Engine:
    engine = Engine(config, what, dated, labels)
    if not in_spark(config, what) and not in_spark(config, engine.labels):
        return engine
    from drift_lib.spark.engine import SparkEngine, SparkJoinEngine

    return (SparkEngine if in_spark(config, what) else SparkJoinEngine)(config, what, dated, labels)


def in_spark(config: MonitorConfig, what: Any) -> bool:
    """A training file or labels at a plain path are read here, since executors may not see this machine's disk."""
    if not isinstance(what, SourceConfig):
        return type(what).__module__.startswith("pyspark.sql")
    return config.engine == "spark" and (what is config.source or what.in_catalog or "://" in (what.path or ""))


def span_of(windows: Sequence[Span] | None) -> Span | None:
    return Span(windows[0].start, windows[-1].end) if windows else None


def _seconds(batches: Iterable[Batch]) -> Iterator[np.ndarray]:
    return (batch.times[batch.times != UNDATED] // MICROSECONDS for batch in batches)


def _distinct(config: MonitorConfig, parts: Iterable[Any]) -> list[int]:
    found: set[int] = set()
    for times in parts:
        found.update(np.unique(times).tolist())
        if len(found) > MOST_SNAPSHOTS:
            raise UserError(
                f"{config.timestamp!r} has more than {MOST_SNAPSHOTS:,} values, and each would be a snapshot."
                " Give all rows of a scoring run one timestamp, or use `window: day`."
            )
    return sorted(found)
