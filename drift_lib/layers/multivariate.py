"""How well a classifier tells a window's rows from the reference's, and on which features it relies."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from drift_lib.details import Detail
from drift_lib.layers.settings import LayerSettings
from drift_lib.measurements import Measurement
from drift_lib.profile.bins import FIRST_ORDERED, MISSING
from drift_lib.profile.profile import Profile
from drift_lib.profile.reference import Reference
from drift_lib.series import ALL, Series
from drift_lib.stats import normal
from drift_lib.stats.classifier import DomainClassifier, Rows
from drift_lib.stats.divergences import shares

MIN_ROWS = 100  # half of them train, and half of them test
MOST_TERMS = 1500  # past this many, each feature brings one term, as the cost grows with their square
CHANCE_AUC = 0.5
MOST_NAMED_FEATURES = 5
LEAST_RELIANCE = 0.05  # for a feature to be named
# A flag for rarer rows than these would be noise in a window's sample.
LEAST_MISSING_SHARE = 0.02
LEAST_CATEGORY_SHARE = 0.05
MOST_CATEGORY_TERMS = 6
LEAST_DEVIATION = 0.1  # that a term is divided by, so that a nearly constant one is not blown up


def measure(reference: Reference, profiles: Sequence[Profile], settings: LayerSettings) -> list[list[Measurement]]:
    """The classifier uses only the features that a window has. A missing one is the schema layer's finding."""
    features = reference.layout.features
    classifier_on = cache(partial(_classifier, reference))
    measured = []
    for profile in profiles:
        present = tuple(index for index, name in enumerate(features) if not profile.lacks(name))
        measured.append(_measure(classifier_on(present), reference, profile, list(present)))
    return measured


def _classifier(reference: Reference, present: tuple[int, ...]) -> DomainClassifier | None:
    if not present or not reference.sample:
        return None
    terms = [_terms(reference, reference.layout.features[index]) for index in present]
    if sum(map(len, terms)) > MOST_TERMS:
        terms = [table[:1] for table in terms]
    return DomainClassifier(_only(reference.sample.rows, list(present)), terms)


def _only(rows: Rows, features: list[int]) -> Rows:
    return rows if len(features) == rows.codes.shape[1] else rows._replace(codes=rows.codes.take(features, axis=1))


def _measure(
    classifier: DomainClassifier | None, reference: Reference, profile: Profile, present: list[int]
) -> list[Measurement]:
    overall = Series("multivariate", ALL, "roc_auc", reference.whole)
    separation = None
    if classifier and profile.sample and profile.rows >= MIN_ROWS:
        separation = classifier.separate(_only(profile.sample.rows, present))
    if not separation:
        return [Measurement(overall, None, enough=False)]
    relied_on = {
        reference.layout.features[present[index]]: round(float(separation.reliance[index]), 3)
        for index in np.argsort(-separation.reliance, kind="stable")[:MOST_NAMED_FEATURES]
        if separation.reliance[index] >= LEAST_RELIANCE
    }
    aucs = {overall: separation.auc, overall._replace(metric="joint_roc_auc"): separation.joint_auc}
    return [
        Measurement(series, auc, profile.rows, separation.error, CHANCE_AUC, detail=Detail(relied_on=relied_on))
        for series, auc in aucs.items()
    ]


def _terms(reference: Reference, name: str) -> np.ndarray:
    """What stands for a feature in products with others. Each line gives a standardized number to each of its bins."""
    bin_shares = shares(reference.counts[0, reference.layout.coarse[name]])
    terms = np.array(_rank_terms(bin_shares) if reference.layout.bins[name].ordered else _flag_terms(bin_shares))
    centred = terms - (terms @ bin_shares)[:, None]
    return centred / np.maximum(np.sqrt(centred**2 @ bin_shares), LEAST_DEVIATION)[:, None]


def _rank_terms(bin_shares: np.ndarray) -> list[np.ndarray]:
    """The rank; how extreme it is, if there are bins enough to tell; and whether the value is missing."""
    ranks = np.append(np.zeros(FIRST_ORDERED), normal.bin_scores(bin_shares[FIRST_ORDERED:]))
    terms = [ranks]
    if np.count_nonzero(bin_shares) > 3:
        terms.append(np.abs(ranks))
    if bin_shares[MISSING] >= LEAST_MISSING_SHARE:
        terms.append(np.eye(len(bin_shares))[MISSING])
    return terms


def _flag_terms(bin_shares: np.ndarray) -> list[np.ndarray]:
    """A flag for each of the commonest categories. Of two, one says it all."""
    count = np.clip((bin_shares >= LEAST_CATEGORY_SHARE).sum(), 1, MOST_CATEGORY_TERMS)
    if np.count_nonzero(bin_shares) == 2:
        count = 1
    return list(np.eye(len(bin_shares))[np.argsort(-bin_shares, kind="stable")[:count]])
