from itertools import product

import numpy as np
import pytest
from scipy import stats

from drift_lib.catalog.judging import BandRule
from drift_lib.judge import persistence
from drift_lib.judge.band import recent_bands, student
from drift_lib.judge.baseline import CellBaseline
from drift_lib.judge.budget import Thresholds
from drift_lib.judge.slow_drift import Distance, Needed, SlowDrift
from drift_lib.policy.policy import Persistence
from tests.judge.cells import checks_of

ONE = np.ones(1)
NEEDED = Needed(windows=5 * ONE, evidence=10 * ONE)
Z = Thresholds(Persistence(2, 3), 5, NEEDED, False, lasting=3 * ONE, single=5 * ONE, warning=4 * ONE)


def bands(sampling=0.01, least=0.0, **learned):
    checks = checks_of()
    baseline = CellBaseline.blank(checks, slots=1, lag=2)
    for name, value in ({"count": 160, "movement": 0.03} | learned).items():
        getattr(baseline, name)[:] = value
    return recent_bands(baseline, checks, Z, sampling * ONE, 0, least * ONE)


@pytest.mark.parametrize(("z", "freedom"), [(2, 30), (3, 60), (4, 100)])
def test_the_widening_for_an_estimated_spread_is_students(z, freedom):
    assert student(z, freedom) == pytest.approx(stats.t.isf(stats.norm.sf(z), freedom), rel=0.015)


def test_the_spread_adds_sampling_to_movement():
    assert bands().spread == pytest.approx(0.2)
    assert bands().warning == pytest.approx(4 * 0.2, rel=0.03)


def test_no_band_is_narrower_than_the_least_effect():
    found = bands(sampling=1e-9, movement=0, least=0.1)
    assert found.warning == found.lasting == 0.1 and found.at_once == BandRule().huge


@pytest.mark.parametrize("doubt", [{"count": 30}, {"autocorrelation": 0.6}, {"unsettled": 0.02}, {"quick": 0.4}])
def test_each_kind_of_doubt_widens_the_band(doubt):
    assert bands(**doubt).lasting > bands().lasting


@pytest.mark.parametrize(("needed", "of"), [(1, 1), (2, 3), (3, 4), (8, 8)])
def test_persistence_counts_the_last_windows(needed, of):
    for history in product([False, True], repeat=8):
        streak = np.zeros(1, np.uint8)
        for is_past in history:
            streak = persistence.extended(streak, is_past)
        expected = sum([*history, True][-of:]) >= needed
        assert persistence.would_last(streak, Persistence(needed, of)) == expected


def windows_until_critical(sizes, deviation):
    drift, checks = SlowDrift.blank(1), checks_of(rule=BandRule(small=0.03))
    for number, size in enumerate(sizes, 1):
        drift.add(checks, Distance(size * ONE, deviation**2 * ONE), 0.1 * ONE, NEEDED, np.ones(1, bool))
        if drift.is_critical[0]:
            return number
    return None


def test_a_sustained_loss_needs_more_windows_the_noisier_they_are():
    assert windows_until_critical([0.2] * 30, deviation=0.01) == 5
    assert windows_until_critical([0.2] * 30, deviation=0.2) == 20  # each window's log likelihood ratio is 0.5


def test_neither_a_few_wild_windows_nor_a_small_loss_is_sustained():
    assert windows_until_critical([9, 9, 9, 9, 0, 0] + [0] * 30, deviation=0.01) is None
    assert windows_until_critical([0.09] * 300, deviation=0.01) is None
