"""A binary model's errors and its calibration, group by group."""

from collections.abc import Iterator

import numpy as np

from drift_lib.profile.groups import Division, Groups
from drift_lib.series import Group
from drift_lib.stats import metrics, parity
from drift_lib.stats.metrics import Estimate
from drift_lib.stats.predictions import predicted_classes
from drift_lib.tasks.outcomes import Outcomes


def by_group(groups: Groups, rows: Outcomes) -> Iterator[tuple[Group, str, Estimate]]:
    """The metrics of each group that has rows, by their names in the catalog. Every row has a label."""
    if not groups:
        return
    predicted = predicted_classes(rows.scores, rows.threshold)[:, 0]
    positive = rows.label == 1
    are_probabilities = metrics.are_probabilities(rows.scores)
    for division in groups.divisions():
        group_of_row = division.group_of_cell[rows.cell]
        caught = _rates(division, group_of_row, predicted, rows.weight * positive)
        wronged = _rates(division, group_of_row, predicted, rows.weight * ~positive)
        by_metric = {
            "true_positive_rate": caught.estimates(),
            "true_positive_gap": parity.gaps_to_best(caught, sign=1),
            "false_positive_rate": wronged.estimates(),
            "false_positive_gap": parity.gaps_to_best(wronged, sign=-1),
        }
        for index in np.unique(group_of_row[group_of_row >= 0]):
            group = division.groups[index]
            yield from ((group, metric, estimates[index]) for metric, estimates in by_metric.items())
            members = np.flatnonzero(group_of_row == index)
            if are_probabilities:
                of_group = (rows.scores[members, 0], positive[members], rows.weight[members])
                error = metrics.calibration_error(*of_group)
                yield group, "calibration_error", error._replace(enough=bool(caught.is_large[index]))
                yield group, "group_odds_ratio", metrics.odds_ratio_with_error(*of_group)


def _rates(division: Division, group_of_row: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> parity.Rates:
    """The share of positive decisions among the rows that have a weight."""
    hits, totals, squares = (
        np.bincount(group_of_row + 1, each, len(division.groups) + 1)[1:]
        for each in (weights * predicted, weights, weights**2)
    )
    return parity.rates(hits, totals, rows=totals**2 / np.maximum(squares, np.finfo(float).tiny))
