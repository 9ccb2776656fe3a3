"""What every section of a monitor file shares."""

import os
import re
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
        defer_build=True,
        hide_input_in_errors=True,
        populate_by_name=True,
        use_attribute_docstrings=True,
    )


def expand(text: str) -> str:
    """Replace each `${NAME}` with that environment variable."""

    def read(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise UserError(f"The environment variable {match[1]} is not set.")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", read, text)


def _parsed(parse: Any) -> BeforeValidator:
    def check(value: Any) -> Any:
        try:
            return value if isinstance(value, date | timedelta) else parse(str(value))
        except UserError as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(check)


Duration = Annotated[timedelta, _parsed(parse_duration), WithJsonSchema({"type": "string", "examples": ["2h", "30d"]})]
When = Annotated[datetime | date, _parsed(parse_moment)]
Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": ["string", "integer"]}}),
]
Secret = str  # keeps its `${NAME}` until it is used; its field is left out of `repr` and of stored settings


class Dates(Section):
    """An inclusive range, or one date."""

    first: When = Field(alias="from")
    last: When = Field(alias="to")

    @model_validator(mode="before")
    @classmethod
    def _one_date(cls, value: Any) -> Any:
        return {"from": value, "to": value} if isinstance(value, str | date) else value
