from itertools import product
from types import SimpleNamespace
from typing import get_args

import pytest

from drift_lib.layers import columns
from drift_lib.model import ColumnType


@pytest.mark.parametrize(("was", "now"), list(product(get_args(ColumnType), repeat=2)))
def test_a_type_has_changed_only_if_it_is_another(was, now):
    found = columns.measure(SimpleNamespace(types={"x": was}), SimpleNamespace(rows=1, types={"x": [now]}))
    same = was == now or {was, now} == {"number", "boolean"}
    assert [each.metric for each in found[1:]] == ([] if same else ["type_changed"])
