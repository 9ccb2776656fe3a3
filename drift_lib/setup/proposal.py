"""The monitor that some data suggests, with questions for what the data cannot tell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from zoneinfo import available_timezones

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError, suggestion
from drift_lib.setup import roles
from drift_lib.setup.columns import Column, Progress, look
from drift_lib.setup.schedule import Schedule, rows_over_time, schedule
from drift_lib.sources import Clock, open_source
from drift_lib.sources.date_text import AmbiguousDateOrder
from drift_lib.sources.timestamps import instants
from drift_lib.windows import DAY, HOUR

NONE = "none"
_ORDERS = {"day": "%d/%m/%Y", "month": "%m/%d/%Y"}


class Question(NamedTuple):
    key: str  # timestamp, timezone, order, score or label
    text: str
    guess: str | None  # None where a guess would be a gamble
    choices: Sequence[str]


Ask = Callable[[Question], str | None]


@dataclass(frozen=True)
class Proposal:
    source: SourceConfig
    timestamp: str
    timezone: str
    schedule: Schedule
    id: str | None
    features: list[str]
    categorical: list[str]
    segments: list[str]  # the first is proposed, and the others mentioned
    left_out: dict[str, list[str]]  # by reason
    model: dict[str, Any]
    labels: dict[str, Any]


def propose(
    source: SourceConfig, ask: Ask = lambda question: question.guess, progress: Progress = lambda rows: None
) -> Proposal:
    """Without `ask`, every question gets its best guess."""
    columns = look(open_source(source), progress)
    clock = _clock(columns, ask)
    text = "Which time zone is the data in, such as Europe/Lisbon?"
    timezone = _answer(ask, Question("timezone", text, "UTC", ["UTC", *sorted(available_timezones())]))
    try:
        counts = rows_over_time(open_source(source, Clock(clock.name, timezone)), progress)
    except AmbiguousDateOrder as error:
        text = f"In {clock.name!r}, does the day or the month come first?"
        if (order := ask(Question("order", text, None, list(_ORDERS)))) not in _ORDERS:
            raise error from None
        source = source.model_copy(update={"time_format": _ORDERS[str(order)]})
        counts = rows_over_time(open_source(source, Clock(clock.name, timezone)), progress)
    plan = schedule(counts, timezone, len(clock.counts))

    rest = [column for column in columns if column is not clock]
    key = next(iter(roles.identifiers(rest, clock if plan.window == "snapshot" else None)), None)
    rest = [column for column in rest if column is not key]
    model = _model(rest, ask)
    used = {model.get("score"), model.get("prediction"), model.get("version"), *model.get("scores", {}).values()}
    rest = [column for column in rest if column.name not in used]
    text = "Which column holds the true outcome?"
    label = _choose(ask, "label", text, roles.labels(rest, model.get("task", "")), rest)
    labels = _labels(label, rest, model) if label else {}
    rest = [column for column in rest if column.name not in (labels.get("column"), labels.get("arrived"))]

    periods = _periods(clock, source, HOUR if plan.window == "hour" else DAY)
    features: list[Column] = []
    left_out: dict[str, list[str]] = {}
    for column in rest:
        if reason := roles.why_no_feature(column, periods, label):
            left_out.setdefault(reason, []).append(column.name)
        else:
            features.append(column)
    if not features and not model:
        raise UserError(f"Besides {clock.name!r}, the data has no column of numbers or categories to watch.")
    return Proposal(
        source=source,
        timestamp=clock.name,
        timezone=timezone,
        schedule=plan,
        id=key.name if key else None,
        features=[column.name for column in features],
        categorical=[column.name for column in features if roles.is_code(column)],
        segments=[column.name for column in roles.segments(features, plan.rows)],
        left_out=left_out,
        model=model,
        labels=labels,
    )


def _answer(ask: Ask, question: Question) -> str:
    answer = str(ask(question))
    if answer not in question.choices:
        raise UserError(f"{answer!r} cannot be the {question.key}.{suggestion(answer, question.choices)}")
    return answer


def _choose(ask: Ask, key: str, text: str, likely: list[Column], possible: list[Column]) -> Column | None:
    by_name = {column.name: column for column in [*likely, *possible]}
    return by_name.get(_answer(ask, Question(key, text, likely[0].name if likely else NONE, [*by_name, NONE])))


def _clock(columns: list[Column], ask: Ask) -> Column:
    likely = roles.timestamps(columns)
    by_name = {column.name: column for column in [*likely, *columns]}
    text = "Which column tells when a row was scored?"
    if len(likely) > 1:
        text += f" These hold times: {', '.join(column.name for column in likely)}."
    question = Question("timestamp", text, likely[0].name if likely else None, list(by_name))
    if (answer := ask(question)) is None:
        raise UserError(
            f"No column looks like a timestamp; the columns are {', '.join(list(by_name)[:40])}. Name one with "
            "--timestamp, or use `drift compare` for data that has none."
        )
    return by_name[_answer(lambda _: answer, question)]


def _periods(clock: Column, source: SourceConfig, seconds: int) -> Any:
    try:
        times = instants(clock.text, "UTC", source.time_format)
    except AmbiguousDateOrder:  # the sample lacks the rows that settled it, and either order groups the rows alike
        times = instants(clock.text, "UTC", _ORDERS["day"])
    return times // (seconds * 10**6)


def _model(columns: list[Column], ask: Ask) -> dict[str, Any]:
    model: dict[str, Any]
    text = "Which column holds the model's score or prediction?"
    if scores := roles.class_scores(columns):
        model = {"task": "multiclass", "scores": scores}
    elif output := _choose(ask, "score", text, roles.outputs(columns), [c for c in columns if c.is_numeric]):
        task, key = ("binary", "score") if roles.is_probability(output) else ("regression", "prediction")
        model = {"task": task, key: output.name}
    else:
        return {}
    version = roles.version(columns)
    return model | ({"version": version.name} if version else {})


def _labels(label: Column, columns: list[Column], model: dict[str, Any]) -> dict[str, Any]:
    arrived = roles.arrival(columns)
    positive = roles.positive_class(label) if model.get("task") == "binary" else None
    settings = {"column": label.name, "positive": positive, "arrived": arrived.name if arrived else None}
    return {key: value for key, value in settings.items() if value is not None}
