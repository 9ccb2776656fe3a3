"""Single numbers as cells: volume, shares, the classifier's AUC, and the model's performance."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from drift_lib.judge.checks import NEVER, Checks, History, Observed, Rule, angle, by_cell, nudge, share_of
from drift_lib.judge.tracking import PLANNED, PLANNED_UNLESS_HUGE
from drift_lib.model import Layer, Measurement

SHARE, COUNT, PLAIN, FROM_USUAL, RATE, RATIO = range(6)  # scales; the last three are centred on `usual`
_BEND = 25  # a count's noise is that of Poisson below about this many rows, and a share of the count above


class Scalar(NamedTuple):
    scale: int
    rule: Rule
    planned: int = PLANNED  # what an event that names its subject does to it


_PIPELINE = Rule(sure=2, small=NEVER, large=NEVER, direction=1, yearly=False)
_MODEL = Rule(least=0.02, huge=0.04, sure=1, small=0.03, large=0.05, prior=0.015, doubt=0.01, direction=-1, weight=3)
_CLASSIFIER = Rule(least=0.06, huge=0.3, small=0.15, large=0.25, prior=0.04, doubt=0.08, direction=1)
SCALARS: dict[tuple[Layer, str], Scalar] = {
    ("schema", "row_count"): Scalar(
        COUNT,
        Rule(least=0.25, huge=1.4, sure=1.2, small=NEVER, large=NEVER, prior=0.2, doubt=3, weight=40),
        PLANNED_UNLESS_HUGE,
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
    ("performance", "label_rate"): Scalar(
        RATE, Rule(least=0.15, huge=0.4, sure=1, small=0.25, large=0.4, prior=0.1, weight=3)
    ),
    ("performance", "mae"): Scalar(RATIO, Rule(huge=0.25, sure=1, small=0.15, large=0.25, direction=1, weight=3)),
}


def scalar(layer: Layer, metric: str) -> Scalar:
    return SCALARS[layer, metric.removeprefix("pooled_")]


def _rate_scale(usual: np.ndarray) -> np.ndarray:
    """Divided by this, a change in a rate's angle is about its relative change: 1% to 3% is large."""
    return np.sqrt(np.where(np.isnan(usual), 0.1, np.clip(np.minimum(usual, 1 - usual), 1e-6, 0.5)))


class Scalars:
    """A layer's weighed measurements against one reference. `history` has the reference's windows, by key."""

    def __init__(
        self, layer: Layer, names: dict[str, Any], history: Sequence[tuple[int, dict[str, Measurement]]]
    ) -> None:
        """`names` has each key's subject, segment and metric."""
        self.keys, self._history = list(names), history
        self.names: list[tuple[str, str | None, str]] = list(names.values())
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
        share = _rate_scale(usual)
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

    def _table(self, found: dict[str, Measurement]) -> np.ndarray:
        lines: list[Any] = [
            (m.value, m.rows, m.error, m.usual) if (m := found.get(key)) else (None,) * 4 for key in self.keys
        ]
        return np.array(lines, float).T

    def in_units(self, cells: np.ndarray, found: dict[str, Measurement]) -> np.ndarray:
        """Cells in the units of a window's measurements."""
        usual = self._table(found)[3]
        share = _rate_scale(usual)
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
