import numpy as np
import pandas as pd
import pytest

from drift_lib.judge.baseline import CLIP, LEVEL_GAIN, movement_with_prior
from drift_lib.judge.month_ends import MonthEnds, turn_of
from drift_lib.windows import Calendar
from tests.judge.cells import taught


def test_the_level_is_an_exponential_moving_average():
    values = np.random.default_rng(0).normal(0.5, 0.1, (200, 3))
    expected = pd.DataFrame(values).ewm(alpha=LEVEL_GAIN, adjust=False).mean().iloc[-1]
    assert taught(values).level == pytest.approx(expected.to_numpy())


def test_the_movement_is_the_variance_that_sampling_does_not_explain():
    values = np.random.default_rng(0).normal(0, np.hypot(0.2, 0.1), (600, 200))
    miss_variance = (0.2**2 + 0.1**2) * 2 / (2 - LEVEL_GAIN)  # the level has an error of its own
    assert taught(values, sampling=0.1**2).movement.mean() == pytest.approx(miss_variance - 0.1**2, rel=0.05)


def test_one_wild_window_teaches_no_more_than_a_clipped_one():
    baseline = taught(np.array([[0.0]] * 30 + [[1e6]]), spread=0.1)
    assert baseline.level[0] == pytest.approx(LEVEL_GAIN * CLIP * 0.1)


def test_a_lesson_waits_until_it_cannot_be_the_start_of_a_fault():
    values = np.array([[0.0]] * 30 + [[1.0]] * 3)
    assert taught(values[:-1], lag=2).level[0] == 0
    assert taught(values, lag=2).level[0] == pytest.approx(LEVEL_GAIN)


def test_a_weekly_pattern_is_learned_and_leaves_no_miss():
    week = np.array([0, 0, 0, 0, 0, 0.7, 0.7])
    baseline = taught(np.tile(week, 40)[:, None], slots=7)
    assert [(baseline.level + baseline.offset(slot))[0] for slot in range(7)] == pytest.approx(week, abs=0.02)


def test_the_prior_movement_gives_way_to_the_learned_one():
    movements = movement_with_prior(np.full(3, 0.25), np.array([0, 4, 28]), prior=0.1)
    assert movements[[0, 2]] == pytest.approx([0.01, 0.25]) and 0.01 < movements[1] < 0.25


def test_a_turn_of_the_month_spans_its_last_three_days_and_the_next_two():
    calendar = Calendar("day", "Asia/Tokyo")
    days = pd.date_range("2024-02-26", "2024-03-03", tz="Asia/Tokyo")
    first, *turn, last = (turn_of(calendar, int(day.timestamp())) for day in days)
    assert first is None and last is None and len(set(turn)) == 1 and None not in turn


def test_a_peak_is_a_pattern_once_two_month_ends_in_a_row_had_it():
    peaks, spread = MonthEnds.blank(3), np.full(3, 0.1)
    peaks.note(10, np.array([1.0, 1.0, 0.2]), spread)
    peaks.note(11, np.array([1.2, 0.0, 0.2]), spread)
    assert peaks.steps(12)[0].tolist() == [1.2, 0, 0]
    assert peaks.steps(None) == peaks.steps(14) == []
