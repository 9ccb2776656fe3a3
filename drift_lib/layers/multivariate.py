"""How well a classifier tells a window's rows from the reference's, and on which features it relies."""

from collections.abc import Sequence

import numpy as np

from drift_lib.model import ALL, Measurement
from drift_lib.profile.bins import FIRST_ORDERED, MISSING, NumberBins
from drift_lib.profile.profile import Profile
from drift_lib.profile.reference import Reference
from drift_lib.stats import normal
from drift_lib.stats.classifier import DomainClassifier
from drift_lib.stats.divergences import shares

MIN_ROWS = 100  # half of them train, and half of them test
MOST_TERMS = 1500  # past this many, each feature brings one term, as the cost grows with their square


def measure(reference: Reference, profiles: Sequence[Profile]) -> list[list[Measurement]]:
    features = reference.layout.features
    classifier = None
    if features and reference.sample:
        terms = [_terms(reference, name) for name in features]
        if sum(map(len, terms)) > MOST_TERMS:
            terms = [table[:1] for table in terms]
        classifier = DomainClassifier(reference.sample.rows, terms)
    return [_measure(classifier, features, profile) for profile in profiles]


def _measure(classifier: DomainClassifier | None, features: list[str], profile: Profile) -> list[Measurement]:
    sample = profile.sample if profile.rows >= MIN_ROWS else None
    found = classifier.separate(sample.rows) if classifier and sample else None
    if not found:
        return [Measurement(ALL, None, "roc_auc", "auc", None, "insufficient")]
    ranked = np.argsort(-found.reliance, kind="stable")[:5]
    relied = {features[i]: round(float(found.reliance[i]), 3) for i in ranked if found.reliance[i] >= 0.05}
    return [
        Measurement(ALL, None, metric, "auc", auc, "ok", profile.rows, found.error, 0.5, {"relied_on": relied})
        for metric, auc in (("roc_auc", found.auc), ("joint_roc_auc", found.joint_auc))
    ]


def _terms(reference: Reference, name: str) -> np.ndarray:
    """What stands for a feature in products with others: rank and extremeness, or its commonest categories."""
    part = shares(reference.counts[0, reference.layout.coarse[name]])
    flags = np.eye(len(part))
    if isinstance(reference.layout.bins[name], NumberBins):
        scores = np.append(np.zeros(FIRST_ORDERED), normal.bin_scores(part[FIRST_ORDERED:]))
        lines = [scores, np.abs(scores)] if (part > 0).sum() > 3 else [scores]
        lines += [flags[MISSING]] if part[MISSING] >= 0.02 else []
    else:
        common = np.argsort(-part, kind="stable")[: np.clip((part >= 0.05).sum(), 1, 6)]
        lines = list(flags[common[:1] if (part > 0).sum() == 2 else common])
    centred = np.array(lines) - (np.array(lines) @ part)[:, None]
    return centred / np.maximum(np.sqrt(centred**2 @ part), 0.1)[:, None]
