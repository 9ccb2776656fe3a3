from itertools import product
from types import SimpleNamespace
from typing import get_args

import pytest

from drift_lib.layers import column_types
from drift_lib.model import ColumnType
from drift_lib.series import WHOLE


@pytest.mark.parametrize(("was", "now"), list(product(get_args(ColumnType), repeat=2)))
def test_a_type_has_changed_only_if_it_is_another(was, now):
    reference = SimpleNamespace(types={"x": was}, whole=WHOLE)
    found = column_types.measure(reference, SimpleNamespace(rows=1, types={"x": [now]}))
    same = was == now or {was, now} == {"number", "boolean"}
    assert [each.series.metric for each in found[1:]] == ([] if same else ["type_changed"])
