"""Single numbers as cells: volume, shares, the classifier's AUC, and the model's performance."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

import numpy as np

from drift_lib import catalog
from drift_lib.judge.checks import CheckKey, Checks, Observed, PastCells, angle, by_cell, nudge, share_of
from drift_lib.measurements import Measurement
from drift_lib.series import Slice

LARGE_LOSS = 0.25  # of a model's skill above chance. A smaller loss that comes slowly only warns
_BEND = 25  # a count's noise is that of Poisson below about this many rows, and a share of the count above


def _rate_scale(usual: np.ndarray) -> np.ndarray:
    """Divided by this, a change in a rate's angle is about its relative change: 1% to 3% is large."""
    return np.sqrt(np.where(np.isnan(usual), 0.1, np.clip(np.minimum(usual, 1 - usual), 1e-6, 0.5)))


class Scalars:
    """A layer's measurements against one reference. Lists of formulas are in the order of the catalog's `Scale`."""

    def __init__(self, keys: list[CheckKey], history: Sequence[tuple[int, dict[CheckKey, Measurement]]]) -> None:
        """`history` has the reference's own windows."""
        self.keys = keys
        self._history = history
        self.judgings = [judging for key in keys if (judging := catalog.metric(key.series).judging)]
        self.kept_when_ok = [catalog.metric(key.series).kept_when_ok for key in keys]
        self._scale = np.array([judging.scale for judging in self.judgings])

    def checks(self, first: dict[CheckKey, Measurement], whole: Slice, are_brief: bool) -> Checks:
        """`first` tells what the reference as a whole showed, for the checks that it has no windows of.

        `are_brief` tells that the windows are days or hours, in which one large customer can sway the labels.
        """
        segments = max(len({key.series.slice for key in self.keys}) - 1, 1)  # which share as much as the whole has
        rules = []
        for key, judging in zip(self.keys, self.judgings, strict=True):
            rule = judging.rule
            if key.series.slice != whole:
                rule = rule._replace(weight=rule.weight / segments)
            if are_brief and rule.huge_in_a_day and key.series.variant != "pooled":
                rule = rule._replace(huge=rule.huge_in_a_day)
            if judging.chance is not None and (usual_values := self._usual_in_reference(key)):
                skill = median(usual_values) - judging.chance
                rule = rule._replace(large=max(LARGE_LOSS * skill, rule.small))
            rules.append(rule)
        usual = {key: each._replace(value=each.usual) for key, each in first.items()}
        start = self.observe(usual).value
        return Checks(self.keys, np.ones(len(self.keys), int), by_cell(rules), start, 0 * start, self._windows)

    def observe(self, found: dict[CheckKey, Measurement]) -> Observed:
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

    def _usual_in_reference(self, key: CheckKey) -> list[float]:
        return [usual for _, found in self._history if key in found and (usual := found[key].usual) is not None]

    def _table(self, found: dict[CheckKey, Measurement]) -> np.ndarray:
        lines: list[Any] = [
            (m.value, m.rows, m.error, m.usual) if (m := found.get(key)) else (None,) * 4 for key in self.keys
        ]
        return np.array(lines, float).T

    def in_units(self, cells: np.ndarray, found: dict[CheckKey, Measurement]) -> np.ndarray:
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

    def _windows(self, wanted: np.ndarray) -> Iterator[PastCells]:
        if self._history:
            observed = np.array([self.observe(found) for _, found in self._history])[..., wanted]
            windows = np.array([window for window, _ in self._history])
            yield PastCells(np.flatnonzero(wanted), windows, Observed(*observed.transpose(1, 0, 2)))
