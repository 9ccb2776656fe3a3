"""How the rows were shared among model versions, and which reference led in each window."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from drift_lib.catalog.metrics import VERSION_ROWS
from drift_lib.dashboard import queries, selection
from drift_lib.dashboard.queries import Histories
from drift_lib.dashboard.scope import Scope
from drift_lib.series import WHOLE, Series, Slice

Traffic = dict[str, dict[int, float]]  # the rows of each model version, in each window in which it had any


@dataclass(frozen=True)
class Leaders:
    """For each window, the whole slice of the reference that had most of its rows."""

    by_window: dict[int, Slice]

    def of(self, window: int) -> Slice:
        return self.by_window.get(window, WHOLE)

    def follow(self, histories: Histories) -> Histories:
        """Join time lines across retrainings: each window's finding is that of the reference that led in it."""
        measured_by_leader = {
            (_without_slice(timeline.series), window)
            for timeline, history in histories.items()
            for window in history
            if timeline.series.slice == self.of(window)
        }
        joined: Histories = {}
        for timeline, history in histories.items():
            series = _without_slice(timeline.series)
            kept = joined.setdefault(timeline._replace(series=series), {})
            for window, finding in history.items():
                # The leader does not measure everything. Volume belongs to the main reference, whichever leads.
                if timeline.series.slice == self.of(window) or (series, window) not in measured_by_leader:
                    kept[window] = finding
        return {timeline: history for timeline, history in joined.items() if history}


def traffic(scope: Scope) -> Traffic:
    """The versions are in the order in which they came. Of those that came together, the larger is first."""
    if not scope.monitor.version_column:
        return {}
    rows: Traffic = {}
    for layer in selection.data_check_layers():
        for timeline, history in queries.histories(scope, layer, queries.of_metrics([VERSION_ROWS])).items():
            version = timeline.series.slice.version
            for window, finding in history.items():
                if version and finding.value:
                    rows.setdefault(version.value, {})[window] = finding.value

    def arrival(version: str) -> tuple[int, float]:
        window = min(rows[version])
        return window, -rows[version][window]

    return {version: rows[version] for version in sorted(rows, key=arrival)}


def leaders(scope: Scope, rows_by_version: Traffic) -> Leaders:
    totals: dict[int, Counter[Slice]] = defaultdict(Counter)
    for version, rows_by_window in rows_by_version.items():
        whole = scope.monitor.version_slice(version)
        if whole not in scope.monitor.whole_slices:  # it is judged against the main reference
            whole = WHOLE
        for window, rows in rows_by_window.items():
            totals[window][whole] += int(rows)
    return Leaders({window: counts.most_common(1)[0][0] for window, counts in totals.items()})


def _without_slice(series: Series) -> Series:
    return series._replace(slice=WHOLE)
