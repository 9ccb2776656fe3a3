"""Champion and challenger: two model versions on the windows that they shared."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from drift_lib.dashboard import charts, queries
from drift_lib.dashboard.charts import Chart, Line
from drift_lib.dashboard.queries import History, LayerState, Series
from drift_lib.dashboard.scope import Scope
from drift_lib.model import Finding
from drift_lib.profile.layout import segment_name

MOST_PAIRS = 3
METRICS = ["roc_auc", "mae", "accuracy", "precision", "recall", "f1", "rmse", "bias", "log_loss", "brier_score"]
METRICS += ["business_value_per_row"]
_Z95 = 1.959964
Leaders = dict[int, str | None]  # for each window, the one of `Scope.wholes` that had most of its rows


class Figure(NamedTuple):
    value: float
    error: float

    @property
    def low(self) -> float:
        return self.value - _Z95 * self.error

    @property
    def high(self) -> float:
        return self.value + _Z95 * self.error


class Compared(NamedTuple):
    metric: str
    unit: str
    windows: int
    provisional: bool
    champion: Figure
    challenger: Figure

    @property
    def difference(self) -> Figure:
        """The versions scored different rows, so their errors are independent."""
        old, new = self.champion, self.challenger
        return Figure(new.value - old.value, math.hypot(old.error, new.error))

    def shown(self, figure: Figure, sign: str = "") -> tuple[str, str]:
        """A value and the half width of its interval, to as many decimals as the metric's errors warrant."""
        scale = 100 if self.unit == "share" else 1
        margin = scale * _Z95 * self.difference.error
        decimals = min(max(1 - math.floor(math.log10(margin)), 0), 6) if margin > 0 else 3
        return f"{scale * figure.value:{sign},.{decimals}f}", f"{scale * _Z95 * figure.error:,.{decimals}f}"


@dataclass(frozen=True)
class Pair:
    champion: str
    challenger: str
    scope: Scope  # from the first window that they shared to the last
    rows: tuple[int, int]
    metrics: list[Compared]
    charts: list[Chart]


def traffic(scope: Scope) -> dict[str, dict[int, float]]:
    """The rows of each model version in each window that it had any, in the order in which they came."""
    rows: dict[str, dict[int, float]] = {}
    for history in queries.histories(scope, "schema", metric="version_rows").values() if scope.version_column else ():
        for window, finding in history.items():
            if finding.value and finding.detail:
                rows.setdefault(finding.detail["version"], {})[window] = finding.value
    return dict(sorted(rows.items(), key=lambda item: (min(item[1]), -item[1][min(item[1])])))


def leaders(scope: Scope) -> Leaders:
    if len(scope.wholes) == 1:
        return {}
    totals: dict[int, Counter[str | None]] = defaultdict(Counter)
    for version, windows in traffic(scope).items():
        segment = segment_name(str(scope.version_column), version)
        for window, rows in windows.items():
            totals[window][segment if segment in scope.wholes else None] += int(rows)
    return {window: counts.most_common(1)[0][0] for window, counts in totals.items()}


def led(found: dict[Series, History], leading: Leaders) -> dict[Series, History]:
    """One time line across retrainings: each window's finding is that of the reference that had most of its rows."""
    # Volume belongs to the main reference, whichever leads.
    taken = {
        (f.subject, f.metric, w) for each in found.values() for w, f in each.items() if leading.get(w) == f.segment
    }
    joined: dict[Series, History] = {}
    for about, history in found.items():
        mine = {
            w: f for w, f in history.items() if leading.get(w) == f.segment or (f.subject, f.metric, w) not in taken
        }
        joined.setdefault(about._replace(segment=None), {}).update(mine)
    return {about: history for about, history in joined.items() if history}


def pairs(scope: Scope, states: dict[int, LayerState]) -> list[Pair]:
    """Each version against the earlier one that had most of the traffic when it came. The latest come first."""
    rows = traffic(scope)
    names, found = list(rows), []
    for place, challenger in enumerate(names[1:], 1):
        arrival = min(rows[challenger])
        champion = max(names[:place], key=lambda name: rows[name].get(arrival, 0))
        if shared := sorted(rows[champion].keys() & rows[challenger].keys()):
            found.append((champion, challenger, shared))
    return [_pair(scope, states, rows, *each) for each in found[::-1][:MOST_PAIRS]]


def _pair(
    whole: Scope,
    states: dict[int, LayerState],
    rows: dict[str, dict[int, float]],
    champion: str,
    challenger: str,
    shared: list[int],
) -> Pair:
    scope, names = whole.over(shared[0], shared[-1]), (champion, challenger)
    segments = [segment_name(str(scope.version_column), name) for name in names]
    # Both get the same weights, lest a growing share of traffic set one's Monday against the other's Friday.
    weights = {w: 1 / (1 / rows[champion][w] + 1 / rows[challenger][w]) for w in shared}
    measured = queries.histories(scope, "performance", segment=segments, metric=METRICS)
    compared: list[Compared] = []
    drawn: list[Chart | None] = []
    for metric in METRICS:
        sides: list[History] = [{}, {}]
        for about, history in measured.items():
            if about.metric == metric:
                sides[segments.index(str(about.segment))] |= {w: f for w, f in history.items() if _usable(f)}
        both = [window for window in shared if all(window in side for side in sides)]
        mature = [window for window in both if window in states and not states[window].provisional]
        if used := mature or both:
            unit = sides[0][used[0]].unit
            old, new = (_mean([(side[window], weights[window]) for window in used]) for side in sides)
            compared.append(Compared(metric, unit, len(used), not mature, old, new))
            if not drawn:
                drawn.append(_chart(scope, "Performance, with 95% intervals", metric, unit, names, sides))
    shares = [
        {
            w: Finding(
                name, None, None, "traffic", "share", rows[name][w] / sum(r.get(w, 0) for r in rows.values()), "ok", 0
            )
            for w in shared
        }
        for name in names
    ]
    drawn.append(_chart(scope, "Traffic", "share of rows", "share", names, shares))
    old_rows, new_rows = (int(sum(rows[name][window] for window in shared)) for name in names)
    return Pair(champion, challenger, scope, (old_rows, new_rows), compared, [each for each in drawn if each])


def _usable(finding: Finding) -> bool:
    return finding.status != "insufficient" and finding.value is not None and finding.sampling is not None


def _mean(weighed: list[tuple[Finding, float]]) -> Figure:
    total = sum(weight for _, weight in weighed)
    value = sum((finding.value or 0) * weight for finding, weight in weighed)
    return Figure(value / total, math.hypot(*((finding.sampling or 0) * weight for finding, weight in weighed)) / total)


def _chart(
    scope: Scope, title: str, metric: str, unit: str, names: tuple[str, str], sides: list[History]
) -> Chart | None:
    # The judge's bands belong to one version's reference, and would read as if they were for both.
    plain = [{w: Finding(*f[:6], "ok", *f[7:10]) for w, f in side.items()} for side in sides]
    lines = [Line(*each, interval=True) for each in zip(names, ("value", "estimate"), plain, strict=True)]
    return charts.chart(scope, title, Series("", None, None, metric, unit), lines)
