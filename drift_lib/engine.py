"""Every pass over rows. Nothing but summaries comes out, so another engine can make the same passes elsewhere."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from drift_lib.config import MonitorConfig
from drift_lib.errors import UserError
from drift_lib.model import ColumnType, Measurement, Span
from drift_lib.profile.fold import MICROSECONDS, Fold, Folded, fold, rows_of
from drift_lib.profile.survey import Survey, survey
from drift_lib.sources import UNDATED, Batch, Clock, Source, open_source
from drift_lib.windows import DAY

if TYPE_CHECKING:
    from drift_lib.labels.join import Joined
    from drift_lib.labels.reading import Join
    from drift_lib.layers.rules import Check

MOST_SNAPSHOTS = 5000  # in one span


class Engine:
    """Reads on this machine. `dated` is false for a source that needs no timestamp, such as a training file."""

    def __init__(self, config: MonitorConfig, what: Any, dated: bool = True, labels: Any = None) -> None:
        self.config, self.what, self.dated = config, what, dated
        self.labels = config.labels and config.labels.source if labels is None else labels

    @cached_property
    def source(self) -> Source:
        config = self.config
        return open_source(self.what, Clock(config.timestamp, config.timezone) if self.dated else None, config.id)

    def columns(self) -> dict[str, ColumnType]:
        return self.source.columns()

    def stamps(self, windows: Sequence[Span]) -> list[str | None]:
        return self.source.stamps(windows)

    def true_rows(self, windows: Sequence[Span]) -> list[int] | None:
        return self.source.true_rows(windows)

    def extent(self) -> Span | None:
        """From the first row's time to the last one's."""
        ends = [(times.min(), times.max()) for times in self._seconds(None) if len(times)]
        return Span(int(np.min(ends)), int(np.max(ends)) + 1) if ends else None

    def snapshots(self, span: Span) -> list[int]:
        found: set[int] = set()
        for times in self._seconds(span):
            found.update(np.unique(times).tolist())
            check_snapshots(self.config, len(found))
        return sorted(found)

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
        batches = self._batches([*columns, *segments, *([name] if name else [])], windows)
        return survey(
            (rows_of(each, windows, name, staged, version) for each in batches), columns, categorical, segments
        )

    def fold(self, plan: Fold) -> Folded:
        return fold(plan, self._batches(plan.columns, plan.windows))

    def check(self, rules: Sequence["Check"], windows: list[Span]) -> list[list[Measurement]]:
        from drift_lib.layers import contract

        return contract.measure(
            rules, self._batches([name for rule in rules for name in rule.columns], windows), windows
        )

    def join(self, join: "Join", earliest: float = -np.inf, first: int = 0) -> Iterator["Joined"]:
        """`earliest` is the least lag that the reference's labels had, which bounds how far back labels are read."""
        from drift_lib.labels.join import joined

        labels, config = join.labels, self.config
        rows = self._batches(join.row_columns, join.windows)
        if self.labels is None or (not self.dated and labels.column in self.columns()):
            return joined(join, rows, None, first)
        source = open_source(self.labels, Clock(labels.arrived, config.timezone) if labels.arrived else None)
        span = None
        if join.windows and labels.arrived:
            length = join.windows[0].end - join.windows[0].start
            # Labels that come well before their rows, as cancellations do before a stay, have no bound.
            start = join.windows[0].start - 2 * DAY if earliest >= -length - DAY else -(2**33)
            span = Span(start, max(min(join.as_of, join.windows[-1].end + labels.matures_in), start + 1))
        return joined(
            join, rows, source.batches(list(dict.fromkeys([*config.join_keys, *join.label_columns])), span), first
        )

    def _batches(self, columns: Sequence[str], windows: Sequence[Span] | None) -> Iterator[Batch]:
        span = Span(windows[0].start, windows[-1].end) if windows else None
        return self.source.batches(list(dict.fromkeys(columns)), span)

    def _seconds(self, span: Span | None) -> Iterator[np.ndarray]:
        return (batch.times[batch.times != UNDATED] // MICROSECONDS for batch in self.source.batches([], span))


def engine_for(config: MonitorConfig, what: Any, dated: bool = True, labels: Any = None) -> Engine:
    return Engine(config, what, dated, labels)


def check_snapshots(config: MonitorConfig, count: int) -> None:
    if count > MOST_SNAPSHOTS:
        raise UserError(
            f"{config.timestamp!r} has more than {MOST_SNAPSHOTS:,} values, and each would be a snapshot."
            " Give all rows of a scoring run one timestamp, or use `window: day`."
        )
