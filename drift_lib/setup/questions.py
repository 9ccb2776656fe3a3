"""The questions that `drift init` asks about what the data cannot settle."""

from collections.abc import Callable, Sequence
from typing import NamedTuple
from zoneinfo import available_timezones

from drift_lib.errors import UserError, suggestion
from drift_lib.setup.columns import ColumnSample

_NO_COLUMN = "none"
_NAMES_IN_MESSAGE = 40  # more would bury the message


class Question(NamedTuple):
    key: str  # timestamp, timezone, order, id, score or label
    text: str
    guess: str | None  # None where the data gives no ground for one
    choices: Sequence[str]


Ask = Callable[[Question], str | None]


def ask_timestamp(ask: Ask, likely: list[ColumnSample], possible: list[ColumnSample]) -> ColumnSample:
    by_name = {column.name: column for column in [*likely, *possible]}
    text = "Which column tells when a row was scored?"
    if len(likely) > 1:
        text += f" These hold times: {', '.join(column.name for column in likely)}."
    question = Question("timestamp", text, likely[0].name if likely else None, list(by_name))
    answer = ask(question)
    if answer is None:
        names = ", ".join(question.choices[:_NAMES_IN_MESSAGE])
        raise UserError(
            f"No column looks like a timestamp; the columns are {names}. Name one with "
            "--timestamp, or use `drift compare` for data that has none."
        )
    return by_name[_checked(answer, question)]


def ask_timezone(ask: Ask) -> str:
    text = "Which time zone is the data in, such as Europe/Lisbon?"
    question = Question("timezone", text, "UTC", ["UTC", *sorted(available_timezones())])
    return _checked(ask(question), question)


def ask_optional_column(
    ask: Ask, key: str, text: str, likely: list[ColumnSample], possible: list[ColumnSample]
) -> ColumnSample | None:
    """Ask for a column that the data may not have. The guess is the first of the likely ones."""
    by_name = {column.name: column for column in [*likely, *possible]}
    question = Question(key, text, likely[0].name if likely else _NO_COLUMN, [*by_name, _NO_COLUMN])
    return by_name.get(_checked(ask(question), question))


def _checked(answer: str | None, question: Question) -> str:
    text = str(answer)
    if text not in question.choices:
        choices = ", ".join(question.choices[:_NAMES_IN_MESSAGE])
        hint = suggestion(text, question.choices) or f" The choices include {choices}."
        raise UserError(f"{text!r} cannot be the {question.key}.{hint}")
    return text
