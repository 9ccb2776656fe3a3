"""What lies behind a finding: its bands in words, and the bins of its column."""

from typing import Any

from drift_lib.judge.distribution_findings import moved_bins
from drift_lib.model import Finding
from drift_lib.profile.profile import Profile, WindowProfile
from drift_lib.profile.reference import Reference
from drift_lib.stats.divergences import shares


def bins_of(
    finding: Finding, reference: Reference, profile: WindowProfile, redacted: tuple[str, ...]
) -> list[dict[str, Any]]:
    """Each bin's share in the reference and in the window, and its part of their JSD in bits."""
    layout = reference.layout
    lines = [reference.segment(name) for name in (None, *layout.segment_names)]
    if finding.subject not in layout.bins or finding.segment not in lines or reference.version not in profile.versions:
        return []
    part: Profile = profile.parts[profile.versions.index(reference.version)]
    where = (lines.index(finding.segment), layout.coarse[finding.subject])
    was, now = reference.counts[where], part.counts(layout, layout.segment_names)[where]
    return moved_bins(reference.labels(finding.subject, redacted), shares(was), shares(now))
