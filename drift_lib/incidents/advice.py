"""What to do first about an incident of each kind. Nothing retrains by itself."""

from drift_lib.incidents import faults, harm
from drift_lib.incidents.scene import Scene
from drift_lib.model import Kind
from drift_lib.warehouse.incidents import Evidence, Step


def next_step(
    scene: Scene,
    kind: Kind,
    signs: list[faults.Sign],
    labels: harm.Outcome,
    ranked: list[Evidence],
    judged: bool,
    moved_score: bool,
) -> tuple[Step, str]:
    if kind == "pipeline_fault":
        return "fix the data", signs[0].cure
    if kind == "prior_shift":
        step, advice = _recalibration(scene, labels.odds)
        return step, advice + " This is a first figure." * bool(labels.odds and labels.early)
    if kind == "concept_drift":
        return (
            "consider retraining",
            "The inputs no longer mean what the model learned. Rule out a change in labelling.",
        )
    if judged and labels.worse:
        return "consider retraining", "The model does worse on the rows that now come."
    if any(each.finding.metric == "new_category_share" for each in ranked):
        return "adjust rules", "The model has never seen these values. Decide how their rows are handled."
    if labels.matures and not labels.final:
        return "wait", f"Labels will show by {labels.matures} whether it hurts. Ask upstream what changed."
    if kind == "unknown":
        return "wait", "The evidence points to no one cause yet. Look for a change that is not monitored."
    if moved_score and not labels.final:
        return "adjust rules", "The scores moved too. Check what acts on them, and ask upstream what changed."
    proof = (
        "Labels show no harm" if labels.final else "The scores have not moved" if scene.outputs else "Nothing is broken"
    )
    return "do nothing", f"{proof}. If the change is expected, accept it as the new normal."


def _recalibration(scene: Scene, odds: float | None) -> tuple[Step, str]:
    model = scene.config.model
    if not odds or not model:
        return "recalibrate", "The model ranks as well as before, but the classes' shares have changed."
    advice = f"Multiply the scores' odds by {odds:.2f}"
    if isinstance(model.threshold, str):
        return "recalibrate", f"{advice}. The model ranks as well as before."
    # The raw score whose corrected probability is the old threshold.
    threshold = model.threshold / (model.threshold + odds * (1 - model.threshold))
    advice += f", or move the threshold from {model.threshold:g} to {threshold:.3g} for the old trade-off."
    return "move the threshold" if model.business else "recalibrate", advice
