"""Whatever goes wrong, every window is judged in the end, each fault pages once, and a failing run says so."""

import os

import pytest

from tests.schedule import mishaps


@pytest.mark.parametrize("seed", range(40 if os.environ.get("SOAK") else 3))
def test_cron(tmp_path, drift, set_clock, seed):
    def run(file, number):
        set_clock(mishaps.morning_after(number))
        return drift("run", file)[0] == 0

    mishaps.play(tmp_path, None, seed, 18, run)
