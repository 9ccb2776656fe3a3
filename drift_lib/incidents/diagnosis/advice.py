"""What to do first about an incident of each kind. Nothing retrains by itself."""

from typing import NamedTuple

from drift_lib.facts.statements import Recalibrate, Remark, Statement, Step, WaitForLabels
from drift_lib.incidents.diagnosis.faults import Sign
from drift_lib.incidents.diagnosis.harm import Outcome
from drift_lib.model import Kind
from drift_lib.policy.policy import ModelFacts


class Situation(NamedTuple):
    """What the playbook's questions have shown."""

    signs: list[Sign]  # of a pipeline fault
    labels: Outcome
    performance_paged: bool
    inputs_moved: bool
    score_watched: bool
    score_moved: bool
    label_rate_moved: bool
    has_new_categories: bool


def kind_of(situation: Situation, model: ModelFacts | None) -> Kind:
    labels = situation.labels
    if situation.signs:
        return "pipeline_fault"
    if situation.performance_paged and labels.worse:
        # A regression has no estimate to tell its error on new inputs from a change in what they mean.
        inputs_explain = labels.expected or (model is not None and not model.task.classifies)
        return "covariate_drift" if situation.inputs_moved and inputs_explain else "concept_drift"
    if situation.performance_paged and (labels.odds or (situation.label_rate_moved and not situation.inputs_moved)):
        return "prior_shift"
    return "covariate_drift" if situation.inputs_moved else "unknown"


def next_step(kind: Kind, situation: Situation, model: ModelFacts | None) -> tuple[Step, Statement]:
    labels = situation.labels
    if kind == "pipeline_fault":
        return "fix the data", situation.signs[0].cure
    if kind == "prior_shift":
        return _recalibration(labels, model)
    if kind == "concept_drift":
        return "consider retraining", Remark("meaning_changed")
    if situation.performance_paged and labels.worse:
        return "consider retraining", Remark("worse_on_new_rows")
    if situation.has_new_categories:
        return "adjust rules", Remark("new_categories")
    if labels.matures and not labels.final:
        return "wait", WaitForLabels(labels.matures)
    if kind == "unknown":
        return "wait", Remark("no_one_cause")
    if labels.final:
        return "do nothing", Remark("labels_show_no_harm")
    if situation.score_moved:
        return "adjust rules", Remark("scores_moved_too")
    return "do nothing", Remark("scores_unmoved" if situation.score_watched else "nothing_broken")


def _recalibration(labels: Outcome, model: ModelFacts | None) -> tuple[Step, Statement]:
    if not labels.odds or not model:
        return "recalibrate", Remark("class_shares_changed")
    threshold = model.threshold
    if threshold is None:
        return "recalibrate", Recalibrate(labels.odds, None, None, labels.early)
    # The raw score whose corrected probability is the old threshold.
    equivalent = threshold / (threshold + labels.odds * (1 - threshold))
    step: Step = "move the threshold" if model.has_business_value else "recalibrate"
    return step, Recalibrate(labels.odds, threshold, equivalent, labels.early)
