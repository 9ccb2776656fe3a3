import numpy as np
import pytest
from scipy.stats import binom

from drift_lib.stats.excess_distance import excess_distance


@pytest.mark.parametrize("seed", range(5))
def test_it_equals_the_distance_less_its_exact_mean_by_chance(seed):
    random = np.random.default_rng(seed)
    was, now = random.poisson([[random.uniform(1, 50)], [random.uniform(0.2, 5)]], (2, 60))
    chance = now.sum() / (was + now).sum()

    def distance(in_now, rows):
        return np.abs(in_now / now.sum() - (rows - in_now) / was.sum()) / 2

    possible = np.arange((was + now).max() + 1)[:, None]
    by_chance = (binom.pmf(possible, was + now, chance) * distance(possible, was + now)).sum()
    expected = (distance(now, was + now).sum() - by_chance) / (1 - by_chance)
    assert excess_distance(was, now).value == pytest.approx(expected)


@pytest.mark.parametrize("rows", [100, 3000])
def test_its_error_covers_two_samples_of_one_distribution(rows):
    random = np.random.default_rng(0)
    shares = random.dirichlet(np.ones(300))
    found = [excess_distance(random.multinomial(3000, shares), random.multinomial(rows, shares)) for _ in range(200)]
    scores = np.array([each.value / each.error for each in found])
    assert abs(scores.mean()) < 0.3 and 0.7 < scores.std() < 1.2
