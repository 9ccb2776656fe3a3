"""Which column plays which part, going by names and values. Each function gives its best guess first."""

from typing import Any

import numpy as np

from drift_lib.setup.columns import Column

_SCORED = r"ts|timestamp|time|date|datetime|(event|scored|scoring|predict\w*|inference|request)_(at|on|ts|time\w*|date)"
_LATER = r".*(label|updat|modif|status|resol|closed|birth|dob|expir|due|loaded|ingest|end).*"
_ARRIVED = r".*(label|outcome|resolved).*"
_OUTCOMES = r"(fraud|churn|cancel|default|convert|conversion|click|spam|chargeback|approv|surviv|readmit|purchas)[a-z]*"
_LABEL = r"(\w+_)?(label|target|outcome|actual|ground_truth)|y|y_true|(true|actual)_\w+"
_SCORE = r"(\w+_)?(score|prob|proba|probability|propensity)(_\w+)?|p|p_\w+|\w+_p"
_PREDICTION = r"(\w+_)?(pred|predicted|prediction|forecast|yhat|y_hat)(_\w+)?"
_CODE = (
    r"(\w+_)?(id|code|zip|zipcode|postcode|type|category|sku|mcc)|agent|company|store|merchant|region|country|branch"
)
_GROUPS = r"(\w+_)?(country|region|market|segment|platform|device|channel|tier|plan|site|city)(_\w+)?"
_DATE_PART = r"(\w*date_)?(year|month|quarter|week|week_number|week_of_year|day|day_of_month|day_of_year)"
_PLAIN_CLASSES = ({"0", "1"}, {"true", "false"}, {"yes", "no"})
_SEGMENT_ROWS = 30


def timestamps(columns: list[Column]) -> list[Column]:
    def merit(column: Column) -> tuple[Any, ...]:
        complete = column.filled >= 0.99 * len(column.text)
        return not column.named(_LATER), column.named(_SCORED), complete, column.named("created.*"), len(column.counts)

    return sorted((column for column in columns if column.is_time), key=merit, reverse=True)


def identifiers(columns: list[Column], snapshot: Column | None) -> list[Column]:
    """With the timestamp of snapshots, an id need only be unique within each."""

    def identifies(column: Column) -> bool:
        if column.filled < len(column.text) or column.is_time:
            return False
        named = column.named(r"(\w+_)?(id|uuid|key)")
        if named and snapshot:
            return len(np.unique(snapshot.codes * len(column.text) + column.codes)) >= 0.999 * column.filled
        if named or not column.is_unique:
            return named and column.is_unique
        if column.is_numeric:  # a row number
            return column.is_whole and column.filled > 20 and bool((np.diff(column.finite) > 0).all())
        return not column.has(" ")

    return sorted(filter(identifies, columns), key=lambda column: not column.named(r"(\w+_)?(id|uuid)"))


def is_probability(column: Column) -> bool:
    return column.is_numeric and column.finite.min() >= 0 and column.finite.max() <= 1


def outputs(columns: list[Column]) -> list[Column]:
    scores = [column for column in columns if column.named(_SCORE) and is_probability(column) and not column.is_whole]
    scores.sort(key=lambda column: (not column.named(r"score|(model|pred)\w*|\w+_1"), len(column.words)))
    return scores + [
        c for c in columns if c.named(_PREDICTION) and c.is_numeric and c not in scores and len(c.counts) > 20
    ]


def class_scores(columns: list[Column]) -> dict[str, str]:
    """Three or more columns such as p_cat, which add up to 1, by their classes."""
    for prefix in ("p", "prob", "proba", "probability", "score", "pred"):
        group = [column for column in columns if column.named(rf"{prefix}_\w+") and is_probability(column)]
        if len(group) > 2 and (np.abs(sum(column.numbers for column in group) - 1) < 0.02).mean() > 0.9:
            return {column.name[len(prefix) :].lstrip("_-. "): column.name for column in group}
    return {}


def labels(columns: list[Column], task: str) -> list[Column]:
    def fits(column: Column) -> bool:
        classes = len(column.counts)
        return {"binary": classes == 2, "multiclass": 2 <= classes <= 1000, "regression": column.is_numeric}.get(
            task, True
        )

    named = [column for column in columns if column.named(_LABEL) and not column.is_time]
    outcomes = [column for column in columns if column.named(rf"((is|has|was|did)_)?{_OUTCOMES}(_flag)?")]
    found = [*named, *(column for column in outcomes if len(column.counts) == 2)]
    return [column for column in found if fits(column) and not column.named(_PREDICTION)]


def positive_class(label: Column) -> str | None:
    """The rarer class, unless the labels themselves say which is positive."""
    if not label.counts or any({value.lower() for value in label.counts} <= plain for plain in _PLAIN_CLASSES):
        return None
    return list(label.counts)[-1]


def arrival(columns: list[Column]) -> Column | None:
    return next((column for column in columns if column.named(_ARRIVED) and column.is_time), None)


def version(columns: list[Column]) -> Column | None:
    return next(
        (column for column in columns if column.named("model(_version|_id)?") and len(column.counts) <= 50), None
    )


def is_code(column: Column) -> bool:
    """Whether its numbers are only names."""
    return column.is_whole and (column.named(_CODE) or column.has(r"^0\d"))


def segments(features: list[Column], rows_in_window: float) -> list[Column]:
    def divides(column: Column) -> bool:
        if (column.is_numeric and not is_code(column)) or not 2 <= len(column.counts) <= 12:
            return False
        return list(column.counts.values())[1] / len(column.text) * rows_in_window >= _SEGMENT_ROWS

    return sorted(filter(divides, features), key=lambda column: (not column.named(_GROUPS), len(column.counts)))


def why_no_feature(column: Column, periods: np.ndarray, label: Column | None) -> str | None:
    """`periods` numbers each row's day, or its hour if windows are hours."""
    if column.stored == "other":
        return "neither numbers nor categories"
    if column.is_time or column.stored == "time":
        return "a date or time"
    if column.named(_PREDICTION):
        return "an output of the model"
    if (not column.is_numeric or is_code(column)) and column.filled > 50 and len(column.counts) > 0.5 * column.filled:
        return "ids or free text"
    if column.named(_DATE_PART) or _follows(column, periods):
        return "follows the calendar, so it would always drift"
    if label and _gives_away(column, label):
        return "gives the label away"
    return None


def _follows(column: Column, periods: np.ndarray) -> bool:
    count = len(np.unique(periods))
    if len(column.counts) < 2 or len(periods) < 5 * count:
        return False
    return len(np.unique(periods * (len(column.counts) + 1) + column.codes)) == count


def _gives_away(column: Column, label: Column) -> bool:
    """Whether guessing the label from this column alone is almost never wrong."""
    if not 2 <= len(column.counts) <= min(50, label.filled // 20) or not 2 <= len(label.counts) <= 50:
        return False
    table = np.zeros((len(column.counts) + 1, len(label.counts) + 1), np.int64)
    np.add.at(table, (column.codes, label.codes), 1)
    known = table[:, :-1]
    return bool(known.sum() - known.max(axis=1).sum() < 0.02 * (known.sum() - known.sum(axis=0).max()))
