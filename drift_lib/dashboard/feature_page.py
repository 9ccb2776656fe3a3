"""One feature, or one of the model's outputs: its bins, its findings and its segments."""

from dataclasses import dataclass
from typing import NamedTuple

from drift_lib.dashboard import charts, grids, queries
from drift_lib.dashboard.charts import Chart
from drift_lib.dashboard.queries import History, Series
from drift_lib.dashboard.scope import Scope
from drift_lib.dashboard.shares import Shares, shares_of
from drift_lib.model import STATUSES, Finding, Layer, Status, worst
from drift_lib.warehouse.summaries import RAISED

JSD = "js_divergence"


class SegmentRow(NamedTuple):
    name: str | None
    strip: list[grids.Cell]
    reference: Finding | None
    recent: Finding | None
    status: Status | None


@dataclass(frozen=True)
class FeaturePage:
    name: str
    segment: str | None
    window: str
    steps: tuple[str | None, str | None]  # the windows before and after
    status: Status
    judged: list[Finding]  # the window's JSD against each baseline
    others: list[Finding]  # the metrics that accompany it, and what the schema layer says of the column
    shares: Shares | None
    charts: list[Chart]
    segments: list[SegmentRow]


def feature_page(
    scope: Scope, name: str, window: int | None = None, segment: str | None = None, at_worst: bool = False
) -> FeaturePage | None:
    """By default, of its last window in view, or with `at_worst`, where it was furthest past its band.

    None if there is no finding on it to show.
    """
    layer: Layer = "univariate"
    if not (found := queries.histories(scope, layer, subject=name, metric=JSD)):
        layer = "prediction"
        found = queries.histories(scope, layer, subject=name, metric=JSD)
    found = {about: history for about, history in found.items() if about.baseline}
    eligible: list[str | None] = [segment] if segment else scope.wholes
    seen = [
        (start, finding.status != "insufficient", eligible.index(about.segment))
        for about, history in found.items()
        if about.segment in eligible
        for start, finding in history.items()
    ]
    if at_worst:
        every = [
            (f.segment in eligible and _raised(f), f.excess or 0, w, f.segment or "")
            for h in found.values()
            for w, f in h.items()
        ]
        if every:
            *_, window, furthest = max(every)
            return feature_page(scope, name, window, furthest or None)
    candidates = [each for each in seen if window in (None, each[0])]
    if not candidates:
        return None
    window, _, place = max(candidates)
    segment = eligible[place]
    mine = {about: history for about, history in found.items() if about.segment == segment}
    judged = sorted((each[window] for each in mine.values() if window in each), key=lambda f: f.baseline == "recent")
    recent = next((history for about, history in mine.items() if about.baseline == "recent"), {})
    calm = [w for w, f in recent.items() if w < window and f.status != "critical" and "planned" not in (f.detail or {})]

    one = scope.over(window, window)
    beside = queries.histories(one, layer, subject=name, segment=segment)
    schema = queries.histories(scope, "schema", subject=name, segment=segment)
    others = [
        history[window] for about, history in (beside | schema).items() if about.metric != JSD and window in history
    ]
    drawn = mine | {about: h for about, h in schema.items() if about.unit == "share" and any(map(_raised, h.values()))}
    drawn = dict(sorted(drawn.items(), key=lambda item: (item[0].metric != JSD, item[0].baseline == "recent")))
    starts = sorted({start for start, _, _ in seen})
    steps = (
        max((each for each in starts if each < window), default=None),
        min((each for each in starts if each > window), default=None),
    )
    label = scope.calendar.label
    return FeaturePage(
        name,
        segment,
        label(window),
        (None if steps[0] is None else label(steps[0]), None if steps[1] is None else label(steps[1])),
        worst(*(each.status for each in judged + list(filter(_raised, others)))),
        judged,
        others,
        shares_of(scope, name, segment, window, judged[0].reference_version, calm),
        [chart for about, history in drawn.items() if (chart := charts.single(scope, about, history))],
        _segments(scope, found, window),
    )


def _raised(finding: Finding) -> bool:
    return finding.status in RAISED


def _segments(scope: Scope, found: dict[Series, History], window: int) -> list[SegmentRow]:
    """The whole first, and then the worst in this window."""
    by_segment: dict[str | None, dict[str | None, History]] = {}
    for about, history in found.items():
        by_segment.setdefault(about.segment, {})[about.baseline] = history
    rows = []
    for segment, sides in by_segment.items():
        statuses: dict[int, Status] = {}
        for start, finding in (pair for history in sides.values() for pair in history.items()):
            statuses[start] = worst(statuses.get(start, "insufficient"), finding.status)
        reference, recent = (sides.get(baseline, {}).get(window) for baseline in ("reference", "recent"))
        rows.append(SegmentRow(segment, grids.strip(scope, statuses), reference, recent, statuses.get(window)))
    return sorted(
        rows,
        key=lambda row: (row.name not in scope.wholes, -STATUSES.index(row.status or "insufficient"), row.name or ""),
    )
