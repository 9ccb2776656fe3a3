import logging

import pytest

from tests.settings.shop import Shop


@pytest.fixture
def open_shop(tmp_path, caplog):
    """Makes a `Shop` on the test's own warehouse. Its outputs include all that the package logs."""
    caplog.set_level(logging.DEBUG, logger="drift_lib")
    return lambda **settings: Shop(tmp_path, caplog, **settings)
