import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import jensenshannon

from drift_lib.stats import divergences as d

pairs = st.lists(st.tuples(st.integers(0, 500), st.integers(0, 500)), min_size=2, max_size=12).map(
    lambda x: np.array(x).T
)
filled = pairs.filter(lambda pair: pair.sum(1).all())
quick = settings(max_examples=150, derandomize=True, deadline=None)


def test_worked_examples():
    assert d.js_divergence([0.6, 0.3, 0.1], [0.2, 0.5, 0.3]) == pytest.approx(0.131460, abs=1e-6)
    assert np.sqrt(d.js_divergence([0.6, 0.3, 0.1], [0.2, 0.5, 0.3])) == pytest.approx(0.362573, abs=1e-6)
    assert d.kl_divergence([0.4, 0.3, 0.2, 0.1], [0.2, 0.25, 0.3, 0.25]) * np.log(2) == pytest.approx(
        0.159233, abs=1e-6
    )
    assert d.kl_divergence([0.99, 0.01], [0.97, 0.03]) * np.log(2) == pytest.approx(0.009219, abs=1e-6)
    assert d.js_divergence([0.5, 0.5, 0], [0.5, 0, 0.5]) * np.log(2) == pytest.approx(0.346574, abs=1e-6)
    assert d.kl_divergence([0.5, 0.5, 0], [0.5, 0, 0.5]) == np.inf


@quick
@given(filled)
def test_jsd_is_scipys_and_symmetric_and_bounded(pair):
    value = d.js_divergence(*pair)
    assert value == pytest.approx(np.nan_to_num(jensenshannon(*pair, base=2)) ** 2, abs=1e-9)
    assert value == pytest.approx(d.js_divergence(*pair[::-1]))
    assert 0 <= value <= 1
    assert d.js_parts(*d.shares(pair)).sum() == pytest.approx(value)


@quick
@given(filled)
def test_kl_and_psi_are_smoothed_only_when_a_bin_is_empty_on_one_side(pair):
    used = pair[:, pair.any(0)]
    p, q = d.shares(used if used.all() else used + 0.5)
    assert d.kl_divergence(*pair, 0.5) == pytest.approx(stats.entropy(p, q, base=2), abs=1e-9)
    assert d.psi(*pair, 0.5) == pytest.approx(((p - q) * np.log(p / q)).sum(), abs=1e-9)


@quick
@given(filled)
def test_chi_square_is_scipys(pair):
    expected = stats.chi2_contingency(pair[:, pair.any(0)], correction=False).statistic
    assert d.chi_square(*pair) == pytest.approx(expected, abs=1e-7)
