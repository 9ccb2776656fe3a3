"""What goes wrong around a model. Each breakage lasts a few days, and the model scores the broken rows.

The stream ends in a decay: the inputs stay as they are, and the labels follow them less.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from models import Model, Stream

FAULT_DAYS, DAYS_APART, DECAY_DAYS = 4, 18, 28
DECAYED = 0.5  # the share of labels that go to other rows of their day
NUMERIC = ("other_unit", "blanked", "defaulted", "capped", "sentinel", "swapped", "broken_join", "in_one_slice")
CATEGORICAL = ("renamed", "stuck", "feed_lost")
WHOLE = ("loaded_twice", "wrong_model")


@dataclass(frozen=True)
class Fault:
    kind: str
    words: list[str]  # a message with any of these names the fault
    day: int
    harm: float  # the share of the model's skill that it costs, or of the rows that are lost or repeated
    in_time: int = 3  # windows
    diagnosis: str = "pipeline_fault"


def plant(
    stream: Stream, rows: pd.DataFrame, model: Model, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[Fault]]:
    """Columns that the model relies on are broken more often than the others."""
    reference = rows[rows.day < 0]
    skill, reliance = model.skill(reference), model.reliance(reference)
    chance = reliance / reliance.sum() + 0.3 / len(reliance)
    decay = rows.day.max() + 1 - DECAY_DAYS
    days = range(7, decay - DAYS_APART - 7, DAYS_APART)
    faults = []
    for slot, kind in zip(days, rng.permutation([*NUMERIC, *CATEGORICAL, *WHOLE]), strict=False):
        day = slot + int(rng.integers(4))
        during = rows.day.between(day, day + FAULT_DAYS - 1)
        clean = rows[during]
        names = [
            name
            for name in (stream.categorical if kind in CATEGORICAL else stream.numeric)
            if clean[name].nunique() > 1
        ]
        if len(clean) < 100 or len(names) < (2 if kind == "swapped" else 1):
            continue
        columns = [
            str(name) for name in rng.choice(names, min(2, len(names)), False, chance[names] / chance[names].sum())
        ]
        broken, words = _broken(str(kind), clean, columns, model, reliance, rng)
        if broken.equals(clean):
            continue
        harm = abs(len(broken) / len(clean) - 1) or (model.loss(broken).mean() - model.loss(clean).mean()) / skill
        faults.append(Fault(str(kind), words, day, float(harm)))
        rows = pd.concat([rows[~during], broken], ignore_index=True)
    mixed = (rows.day >= decay) & (rng.random(len(rows)) < DECAYED)
    rows = rows.assign(label=rows.label.mask(mixed, rows.label[mixed].groupby(rows.day).transform(rng.permutation)))
    faults.append(Fault("decay", ["model", "labels", "Labels"], int(decay), DECAYED, DECAY_DAYS, "concept_drift"))
    return rows.sort_values("ts", kind="stable", ignore_index=True), faults


def _broken(
    kind: str, rows: pd.DataFrame, columns: list[str], model: Model, reliance: pd.Series, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[str]]:
    name, values, draw = columns[0], rows[columns[0]], rng.random(len(rows))
    if kind == "loaded_twice":
        return pd.concat([rows, rows]), ["row_count", "twice", "twin_row_share"]
    if kind == "wrong_model":  # one that was trained while its best feature was empty
        best = reliance.idxmax()
        blind = model.training.assign(**{best: rng.permutation(model.training[best])})
        return Model(model.stream, blind).scored(rows), ["output", "scores", "predictions"]
    if kind == "swapped":
        return model.scored(rows.assign(**{name: rows[columns[1]], columns[1]: values})), columns
    if kind in CATEGORICAL:
        first, second = values.value_counts().index[:2]
        if kind == "feed_lost":
            return rows[values != second], [name, "row_count"]
        values = (
            values.mask(values == first, f"{first} ".upper())
            if kind == "renamed"
            else pd.Series(first, rows.index, object)
        )
    elif kind == "other_unit":
        values = values * rng.choice([1.609, 0.4536, 100])
    elif kind == "blanked":
        values = values.mask(draw < 0.25)
    elif kind == "defaulted":
        values = values.mask(draw < 0.25, 0.0)
    elif kind == "sentinel":
        values = values.mask(draw < 0.10, -999.0)
    elif kind == "capped":
        values = values.clip(upper=values.quantile(0.6))
    elif kind == "broken_join":  # each day's values go to the wrong rows, so the column alone looks normal
        values = values.groupby(rows.day).transform(rng.permutation)
    elif kind == "in_one_slice":  # one producer, which the monitor does not list as a segment, sends another unit
        shares = pd.concat({each: rows[each].value_counts(normalize=True) for each in model.stream.categorical})
        column, value = (shares - 0.25).abs().idxmin()
        values = values.mask(rows[column] == value, values * 3.281)
    return model.scored(rows.assign(**{name: values})), [name]
