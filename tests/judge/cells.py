"""Checks of one cell each, for trying the judge's parts on plain numbers."""

import numpy as np

from drift_lib.catalog.judging import BandRule
from drift_lib.judge.baseline import CellBaseline, Lesson
from drift_lib.judge.checks import CheckKey, Checks, by_cell
from drift_lib.series import Series, Subject


def checks_of(count=1, rule=BandRule()):  # noqa: B008
    keys = [CheckKey("fit", Series("schema", Subject.of(f"x{index}"), "null_share")) for index in range(count)]
    return Checks(keys, np.ones(count, int), by_cell([rule] * count), np.zeros(count), np.zeros(count), lambda _: [])


def taught(values, sampling=0.0001, spread=1.0, slots=1, lag=0):
    """A baseline that has learned from each line of `values` in turn."""
    count = values.shape[1]
    baseline = CellBaseline.blank(checks_of(count), slots, lag)
    for index, line in enumerate(values):
        slot = index % slots
        miss = line - baseline.offset(slot) - baseline.level
        lesson = Lesson(line, np.full(count, sampling), np.full(count, slot), miss, np.full(count, spread))
        baseline.learn(lesson, np.ones(count, bool))
    return baseline
