"""A seeded part of the trials, through the command. `make soak` runs them all."""

import os
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest

pytestmark = pytest.mark.long

SEED = 11


@pytest.fixture
def trials(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks" / "trials")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return import_module("run")


def test_quiet_worlds_stay_quiet(trials):
    worlds = trials.streams.QUIET
    holds, text = trials.quiet([SEED], {"tiny": worlds["tiny"], "strays": replace(worlds["strays"], rows=1500)})
    assert holds, text


@pytest.mark.parametrize("incident", ["small_shift", "broken_pair", "concept"])
def test_an_incident_pages_in_time_and_nothing_before_it(trials, incident):
    truth, lead = trials.streams.INCIDENTS[incident], trials.streams.LEAD_DAYS
    _, pages = trials.play_payments(trials.streams.USUAL, incident, SEED)
    right = pages[pages.layer.isin(truth.layers) & (pages.subject.isin(truth.subjects) | (not truth.subjects))]
    assert lead <= pages.day.min() <= right.day.min() < lead + truth.in_time
