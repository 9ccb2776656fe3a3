"""Judging the distributions of a reference's features or outputs, window after window."""

import numpy as np

from drift_lib.judge.distribution_findings import findings
from drift_lib.judge.distributions import Distributions
from drift_lib.judge.memory import Memory
from drift_lib.judge.tracker import Judged, MemoryName, Occasion, Tracker
from drift_lib.layers.histograms import HistogramLayout
from drift_lib.measurements import Histograms
from drift_lib.policy.policy import Policy
from drift_lib.series import Layer

MOST_CLUMPING = 4  # times the usual: a fault that makes all rows alike must not excuse itself


class DistributionJudge:
    def __init__(self, policy: Policy, layer: Layer, layout: HistogramLayout, early: bool) -> None:
        self._plan = Distributions(layer, layout)
        name = MemoryName(f"{layout.reference.version} distributions", early)
        self._tracker = Tracker(policy, layer, layout.reference, name, self._plan.checks())

    def judge(self, memories: list[Memory], measured: Histograms, occasion: Occasion) -> Judged:
        observed = self._plan.observe(measured.counts)
        if measured.clumping is not None:
            # A group booking is one event and not sixty, so a window with such groups tells less than its size says.
            observed = observed._replace(variance=observed.variance * np.clip(measured.clumping, 1, MOST_CLUMPING))
        assessment = self._tracker.step(memories, observed, occasion)
        by_check = findings(self._plan, self._tracker.checks, assessment, measured)
        return self._tracker.collect(by_check, assessment, occasion.policy)
