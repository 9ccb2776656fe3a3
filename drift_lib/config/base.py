"""What every section of a monitor file shares."""

import os
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from drift_lib.errors import UserError
from drift_lib.windows import parse_duration, parse_moment


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        defer_build=True,  # a command pays only for the validators that it uses
        hide_input_in_errors=True,  # a value may be a secret
        populate_by_name=True,
        use_attribute_docstrings=True,
    )


def expand(text: str) -> str:
    """Replace each `${NAME}` with that environment variable."""

    def variable_value(match: re.Match[str]) -> str:
        name = match[1]
        if name not in os.environ:
            raise UserError(f"The environment variable {name} is not set.")
        return os.environ[name]

    return re.sub(r"\$\{(\w+)\}", variable_value, text)


def _parsed(parse: Callable[[str], Any]) -> BeforeValidator:
    """Make a validator that parses text, and reports a `UserError` in the way that pydantic collects."""

    def validate(value: Any) -> Any:
        if isinstance(value, date | timedelta):
            return value
        try:
            return parse(str(value))
        except UserError as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(validate)


Duration = Annotated[timedelta, _parsed(parse_duration), WithJsonSchema({"type": "string", "examples": ["2h", "30d"]})]
When = Annotated[datetime | date, _parsed(parse_moment)]
# A list of names, which may be written without brackets if it has only one.
Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": ["string", "integer"]}}),
]
# A secret keeps its `${NAME}` until it is used. Declare its field with `repr=False, exclude=True`, so that it is
# neither shown nor stored.
Secret = str


class Dates(Section):
    """An inclusive range, or one date."""

    first: When = Field(alias="from")
    last: When = Field(alias="to")

    @model_validator(mode="before")
    @classmethod
    def _one_date(cls, value: Any) -> Any:
        return {"from": value, "to": value} if isinstance(value, str | date) else value
