"""The model's outputs: their distribution, how often each class is predicted, and how sure the model is."""

from collections.abc import Collection, Sequence

import numpy as np

from drift_lib.layers import univariate
from drift_lib.model import MIN_ROWS, Measurement
from drift_lib.profile.layout import segment_name
from drift_lib.profile.profile import Profile
from drift_lib.profile.reference import Reference
from drift_lib.stats.divergences import js_divergence


def measure(
    reference: Reference, profiles: Sequence[Profile], smoothing: float, redacted: Collection[str] = ()
) -> list[list[Measurement]]:
    """As for features, the judge takes the JSD of each output from the profile."""
    outputs = reference.layout.outputs
    if not outputs:
        return [[] for _ in profiles]
    found = univariate.measure(reference, profiles, smoothing, redacted, outputs.columns)
    for measurements, profile in zip(found, profiles, strict=True):
        measurements += _decisions(reference, outputs.columns, isinstance(outputs.threshold, str), profile)
        measurements += _by_version(reference, outputs.columns, profile)
    return found


def _decisions(reference: Reference, columns: list[str], varying: bool, profile: Profile) -> list[Measurement]:
    if profile.predictions is None or profile.predictions[0] < MIN_ROWS:
        return []
    rows, entropy, squares, *predicted = profile.predictions.tolist()
    usual = [None] * len(profile.predictions)
    if reference.predictions is not None and reference.predictions[0]:
        usual = (reference.predictions / reference.predictions[0]).tolist()
    error = float(np.sqrt(max(squares / rows - (entropy / rows) ** 2, 1e-12) / rows))
    found = [Measurement(columns[0], None, "uncertainty", "bits", entropy / rows, "ok", rows, error, usual[1])]
    for name, count, share in zip(columns, predicted, usual[3:], strict=True):
        # A threshold that varies is a policy: the rate that follows from it is shown, and not judged.
        weighed = None if varying else rows
        found.append(Measurement(name, None, "predicted_rate", "share", count / rows, "ok", weighed, None, share))
    return found


def _by_version(reference: Reference, columns: list[str], profile: Profile) -> list[Measurement]:
    """Versions that share the main reference are judged together, and shown apart."""
    layout, found = reference.layout, []
    for version, rows in sorted(profile.versions.items() if reference.model_version is None else ()):
        segment = segment_name(str(layout.version_column), version)
        for name in columns if segment not in layout.segment_names else ():
            where = layout.coarse[name]
            value = float(js_divergence(reference.counts[0, where], profile.segments[segment][where]))
            found.append(
                Measurement(name, segment, "js_divergence", "bits", value, "ok" if rows >= MIN_ROWS else "insufficient")
            )
    return found
