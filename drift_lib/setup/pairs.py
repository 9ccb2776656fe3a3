"""Choosing a model's output and its label together. Names put the pairs in order, and the values may overrule that."""

from dataclasses import dataclass
from functools import cached_property

from drift_lib.setup.columns import ColumnSample
from drift_lib.setup.labels import Outputs, likely_labels, paired, related_flags
from drift_lib.setup.outputs import is_made_from
from drift_lib.setup.role_names import EVENT_FLAG, LABEL
from drift_lib.setup.targets import is_target
from drift_lib.stats.skill import Skill, rank_correlation, skill, skill_of_classes, where_both

_MOST_OUTPUTS_TRIED = 10  # each takes a pass over all columns
_CLEAR_LEAD = 1.25  # the ratio of rank correlations. Two versions of one model are closer, and their names then decide


@dataclass(frozen=True)
class Pair:
    outputs: Outputs
    label: ColumnSample
    others: list[ColumnSample]  # all columns but the outputs

    @cached_property
    def skill(self) -> Skill:
        if len(self.outputs) > 1:
            return skill_of_classes((score.numbers, self.label.where(name)) for name, score in self.outputs.items())
        return skill(*paired(self.label, self.outputs))

    @cached_property
    def is_borne_out(self) -> bool:
        """Whether the values alone would make this column the label."""
        return len(self.outputs) == 1 and is_target(self.label, *paired(self.label, self.outputs), self.others)

    @cached_property
    def closeness(self) -> float:
        return rank_correlation(*where_both(*paired(self.label, self.outputs)))


def ranked_labels(others: list[ColumnSample], outputs: Outputs) -> list[ColumnSample]:
    """The likely labels of these outputs, best first."""
    pairs = [Pair(outputs, label, others) for label in likely_labels(others, outputs)]
    best = next((pair for pair in pairs[1:] if _overrules(pair, pairs[0])), None)
    return [pair.label for pair in sorted(pairs, key=lambda pair: pair is not best)]


def ranked_outputs(
    likely: list[ColumnSample], columns: list[ColumnSample], label: ColumnSample | None
) -> list[ColumnSample]:
    """`likely`, with the one first that the values speak for. The label may be known."""
    if len(likely) < 2:
        return likely
    first = _best_pair(likely[0], columns, label)
    if not first and _is_tied_to_a_flag(likely[0], columns):
        return likely
    for output in likely[1:_MOST_OUTPUTS_TRIED]:
        rival = _best_pair(output, columns, label)
        if rival and (_overrules(rival, first) if first else rival.is_borne_out):
            return sorted(likely, key=lambda column: column is not output)
    return likely


def _best_pair(output: ColumnSample, columns: list[ColumnSample], label: ColumnSample | None) -> Pair | None:
    outputs = {output.name: output}
    others = [column for column in columns if column is not output]
    labels = [label] if label else ranked_labels(others, outputs)
    return Pair(outputs, labels[0], others) if labels else None


def _is_tied_to_a_flag(output: ColumnSample, columns: list[ColumnSample]) -> bool:
    """A decision on it, or a flag that goes with it, bears out a score whose label is not in the data."""
    outputs = {output.name: output}
    flags = [column for column in columns if column.is_flag and column is not output]
    return bool(related_flags(flags, outputs)) or any(is_made_from(flag, outputs) for flag in flags)


def _overrules(rival: Pair, first: Pair) -> bool:
    if rival.skill is not Skill.PREDICTS or first.skill is Skill.UNKNOWN:
        return False
    if first.skill is Skill.CHANCE:
        return True
    # A model's inputs go with its score and its label too, so one may pass for either on its name.
    has_label_name = rival.label is first.label or rival.label.name_matches(f"{LABEL}|{EVENT_FLAG}")
    is_closer = rival.closeness >= _CLEAR_LEAD * first.closeness
    return has_label_name and is_closer and rival.is_borne_out and not first.is_borne_out
