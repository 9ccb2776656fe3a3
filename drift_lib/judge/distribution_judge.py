"""Judging the distributions of a reference's features or outputs, window after window."""

import numpy as np

from drift_lib.config import MonitorConfig
from drift_lib.judge.distribution_findings import findings
from drift_lib.judge.distributions import Distributions
from drift_lib.judge.memory import Memory
from drift_lib.judge.planned import Plan
from drift_lib.judge.tracker import Judged, Name, Tracker
from drift_lib.judge.tracking import PLANNED
from drift_lib.model import Layer
from drift_lib.profile.profile import Profile
from drift_lib.profile.reference import Reference

MOST_CLUMPING = 4  # times the usual: a fault that makes all rows alike must not excuse itself


class DistributionJudge:
    def __init__(
        self, config: MonitorConfig, layer: Layer, reference: Reference, names: list[str], early: bool
    ) -> None:
        self._config, self._reference = config, reference
        self._plan = plan = Distributions(reference, names)
        subjects = [(names[column], reference.segment(plan.segments[place])) for column, place in plan.pairs]
        self._tracker = Tracker(
            config, layer, Name(f"{reference.version} distributions", early), plan.checks(), subjects
        )

    def judge(self, memories: list[Memory], window: int, profile: Profile, plans: list[Plan]) -> Judged:
        tracker, layout = self._tracker, self._reference.layout
        counts = profile.counts(layout, layout.segment_names)[:, self._plan.taken]
        observed = self._plan.observe(counts)
        if profile.sample and self._reference.clumping:
            # A group booking is one event and not sixty, so a window with such groups tells less than its size says.
            clumping = np.clip(profile.sample.clumping / self._reference.clumping, 1, MOST_CLUMPING)
            observed = observed._replace(variance=observed.variance * clumping)
        planned = [PLANNED * any(plan.covers(subject) for plan in plans) for subject, _ in tracker.subjects if plans]
        reading = tracker.step(memories, observed, window, planned)
        found = findings(self._plan, tracker.checks, reading, counts, self._config.redact)
        return tracker.collect(found, reading, planned, plans)
