"""Single numbers as cells: volume, shares, the classifier's AUC, and the model's performance."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from drift_lib.judge.checks import NEVER, Checks, History, Observed, Rule, angle, by_cell, nudge, share_of
from drift_lib.judge.tracking import PLANNED, PLANNED_UNLESS_HUGE, Reading
from drift_lib.model import Finding, Layer, Measurement, Status

SHARE, COUNT, PLAIN, FROM_USUAL, RATE, RATIO = range(6)  # scales; the last three are centred on `usual`
_BEND = 25  # a count's noise is that of Poisson below about this many rows, and a share of the count above
_Z95 = 1.959964


class Scalar(NamedTuple):
    scale: int
    rule: Rule
    planned: int = PLANNED  # what an event that names its subject does to it


_PIPELINE = Rule(small=NEVER, large=NEVER, direction=1, yearly=False)
_MODEL = Rule(least=0.02, huge=0.04, sure=1, small=0.03, large=0.05, prior=0.015, direction=-1, weight=3)
_CLASSIFIER = Rule(least=0.06, huge=0.3, small=0.15, large=0.25, prior=0.04, direction=1)
SCALARS: dict[tuple[Layer, str], Scalar] = {
    ("schema", "row_count"): Scalar(
        COUNT, Rule(least=0.25, huge=1.4, sure=1.2, small=NEVER, large=NEVER, prior=0.2, weight=40), PLANNED_UNLESS_HUGE
    ),
    ("schema", "null_share"): Scalar(SHARE, _PIPELINE, 0),
    ("schema", "unreadable_share"): Scalar(SHARE, _PIPELINE._replace(weight=0.2), 0),
    ("schema", "repeated_id_share"): Scalar(SHARE, _PIPELINE._replace(least=0.2), 0),
    ("schema", "twin_row_share"): Scalar(SHARE, _PIPELINE._replace(least=0.7, sure=1.2, weight=5), 0),
    ("schema", "out_of_range_share"): Scalar(SHARE, _PIPELINE._replace(least=0.2, yearly=True), PLANNED_UNLESS_HUGE),
    ("schema", "new_category_share"): Scalar(SHARE, _PIPELINE._replace(least=0.15, yearly=True)),
    ("schema", "at_minimum_share"): Scalar(SHARE, _PIPELINE._replace(least=0.5), PLANNED_UNLESS_HUGE),
    ("schema", "at_maximum_share"): Scalar(SHARE, _PIPELINE._replace(least=0.5), PLANNED_UNLESS_HUGE),
    ("multivariate", "roc_auc"): Scalar(PLAIN, _CLASSIFIER._replace(least=0.08)),
    ("multivariate", "joint_roc_auc"): Scalar(PLAIN, _CLASSIFIER._replace(huge=0.2, small=0.1, large=0.15)),
    ("prediction", "predicted_rate"): Scalar(SHARE, Rule()),
    ("prediction", "uncertainty"): Scalar(RATIO, Rule(least=0.15, small=0.4, large=NEVER, prior=0.12)),
    ("performance", "roc_auc"): Scalar(FROM_USUAL, _MODEL),
    ("performance", "accuracy"): Scalar(FROM_USUAL, _MODEL),
    ("performance", "label_rate"): Scalar(RATE, Rule(0.15, 0.4, 1, 0.25, 0.4, 0.1, weight=3)),
    ("performance", "mae"): Scalar(RATIO, Rule(0.1, 0.25, 1, 0.15, 0.25, 0.08, direction=1, weight=3)),
}


def scalar(layer: Layer, metric: str) -> Scalar:
    return SCALARS[layer, metric.removeprefix("pooled_")]


def key_of(measurement: Measurement, fitted: str, stream: str | None) -> str:
    return _key(fitted, stream, *measurement[:3])


@lru_cache(maxsize=100_000)
def _key(*parts: str | None) -> str:
    return json.dumps(parts)


class Scalars:
    """A layer's weighed measurements against one reference. `history` has the reference's windows, by key."""

    def __init__(self, layer: Layer, keys: list[str], history: Sequence[tuple[int, dict[str, Measurement]]]) -> None:
        self.keys, self._history = keys, history
        self.names: list[tuple[str, str | None, str]] = [tuple(json.loads(key)[2:]) for key in keys]  # type: ignore[misc]
        self.kinds = [scalar(layer, metric) for _, _, metric in self.names]
        self._scale = np.array([kind.scale for kind in self.kinds])

    def checks(self, first: dict[str, Measurement]) -> Checks:
        """`first` tells what the reference as a whole showed, for the checks that it has no windows of."""
        segments = max(len({segment for _, segment, _ in self.names}) - 1, 1)
        rules = [
            kind.rule._replace(weight=kind.rule.weight / segments) if segment else kind.rule
            for kind, (_, segment, _) in zip(self.kinds, self.names, strict=True)
        ]
        usual = {key: each._replace(value=each.usual) for key, each in first.items()}
        start = self.observe(usual).value
        return Checks(self.keys, np.ones(len(self.keys), int), by_cell(rules), start, 0 * start, self._windows)

    def observe(self, found: dict[str, Measurement]) -> Observed:
        value, rows, error, usual = self._table(found)
        share = np.sqrt(np.clip(np.fmin(usual, 1 - usual), 1e-6, 0.5))
        with np.errstate(all="ignore"):
            cells, nudged = (
                self._scale.choose(
                    [
                        angles,
                        2 * np.arcsinh(np.sqrt((value + more) / _BEND)),
                        value,
                        value - np.nan_to_num(usual),
                        (angles - np.nan_to_num(angle(usual))) / share,
                        np.log(np.maximum(value, 1e-12) / np.where(usual > 0, usual, 1)),
                    ]
                )
                for angles, more in ((angle(value), 0), (nudge(value, rows), 1))
            )
            # A worse AUC or accuracy has a larger error, and what counts is the error that a usual one would have.
            fair = error**2 * np.nan_to_num(np.clip((1 - usual) / (1 - value), 0.5, 2), nan=1)
            choices = [1 / rows, 1 / (_BEND + value), error**2, fair, 1 / rows / share**2, (error / value) ** 2]
        return Observed(cells, np.fmax(self._scale.choose(choices), 1e-12), nudged)

    def findings(
        self, found: dict[str, Measurement], reading: Reading, baseline: str, version: int
    ) -> list[list[Finding]]:
        """One for each check that was measured, against whichever baseline's band is nearer."""
        usual = self._table(found)[3]
        recent, frozen = reading.recent, reading.reference
        direction = np.array([kind.rule.direction for kind in self.kinds])
        ratios = [np.nan_to_num(np.abs(each.miss) / each.warning) for each in (recent, frozen)]
        critical = (np.abs(recent.miss) >= recent.critical) | (np.abs(frozen.miss) >= frozen.critical)
        cell = self.observe(found).value
        miss = np.where(ratios[1] > ratios[0], frozen.miss, recent.miss)
        side = np.where(
            miss != 0, np.sign(miss), np.where(direction != 0, direction, np.where(cell < recent.expected, -1, 1))
        )

        # Bands are counted from where the miss is, which allows for small counts and for past levels.
        origins = [
            np.where(each.miss != 0, cell - each.miss, side * np.maximum(side * cell, side * each.expected))
            for each in (recent, frozen)
        ]

        def band(*widths: Any) -> np.ndarray:
            reached = [side * origin + width for origin, width in zip(origins, widths, strict=True)]
            return self._back(side * np.fmin(*reached), usual)

        table = np.vstack(
            [
                self._back(recent.expected, usual),
                band(recent.warning, frozen.warning),
                band(recent.critical, frozen.lasting),
                np.maximum(*ratios),
                self._back(recent.expected - 2 * recent.spread, usual),
                self._back(recent.expected + 2 * recent.spread, usual),
            ]
        ).T.tolist()
        results: list[list[Finding]] = []
        for place, key in enumerate(self.keys):
            if key not in found:
                results.append([])
                continue
            typical, warning_at, critical_at, excess, low, high = (x if x == x else None for x in table[place])
            status: Status = "critical" if critical[place] else "warning" if (excess or 0) >= 1 else "ok"
            plain = as_finding(found[key], version)
            results.append(
                [
                    Finding(
                        *plain[:2], baseline, *plain[3:6], status, *plain[7:10],
                        typical if plain.usual is None or baseline == "recent" else plain.usual,
                        warning_at, critical_at, excess, low, high, plain.sampling, int(reading.history[place]), plain.detail,
                    )
                ]
            )  # fmt: skip
        return results

    def _table(self, found: dict[str, Measurement]) -> np.ndarray:
        lines: list[Any] = [
            (m.value, m.rows, m.error, m.usual) if (m := found.get(key)) else (None,) * 4 for key in self.keys
        ]
        return np.array(lines, float).T

    def _back(self, cells: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """Cells in the units of their measurements."""
        share = np.sqrt(np.clip(np.fmin(usual, 1 - usual), 1e-6, 0.5))
        with np.errstate(all="ignore"):
            choices = [
                share_of(cells),
                _BEND * np.sinh(np.maximum(cells, 0) / 2) ** 2,
                np.clip(cells, 0, 1),
                np.clip(cells + np.nan_to_num(usual), 0, 1),
                share_of(cells * share + np.nan_to_num(angle(usual))),
                np.exp(cells) * np.where(usual > 0, usual, 1),
            ]
        return np.where(np.isfinite(cells), self._scale.choose(choices), np.nan)

    def _windows(self, wanted: np.ndarray) -> Iterator[History]:
        if self._history:
            observed = np.array([self.observe(found) for _, found in self._history])[..., wanted]
            windows = np.array([window for window, _ in self._history])
            yield History(np.flatnonzero(wanted), windows, Observed(*observed.transpose(1, 0, 2)))


def as_finding(measured: Measurement, version: int) -> Finding:
    """A measurement as it stands, with its 95% interval where it has an error."""
    subject, segment, metric, unit, value, status, rows, error, usual, detail = measured
    low = high = None
    if value is not None and error is None and rows and unit == "share":
        error = (max(value * (1 - value), 1 / rows) / rows) ** 0.5
    if value is not None and error is not None:
        low, high = value - _Z95 * error, value + _Z95 * error
        if unit in ("share", "auc"):
            low, high = max(low, 0), min(high, 1)
    return Finding(
        subject, segment, None, metric, unit, value, status, version, low, high, usual, sampling=error, detail=detail
    )
