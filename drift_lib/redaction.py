"""Keeping some values out of everything that is stored or shown.

Those are all values of a redacted column, and any value of another column that looks personal.

A record that can hold a column's values has a method `redacted(redaction)`, which returns the record without them.
`Redaction.apply` finds those records at any depth. So the same call serves a new measurement, a message that is
about to be sent, and what was stored before the column was redacted.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar
from urllib.parse import unquote

from drift_lib.column_names import normal_name
from drift_lib.errors import DriftError
from drift_lib.personal import is_personal

Item = TypeVar("Item")
Amount = TypeVar("Amount", int, float)

WITHHELD_VALUE = "(withheld)"

_PARTITION_FOLDER = re.compile(r"(?<=[/\\])([^/\\=]+)=([^/\\]*)(?=[/\\])")  # as in rows/country=NA/0.parquet
_HASH_BYTES = 8  # two of a reference's 50,000 categories then collide about once in ten billion references
_PSEUDONYM_DIGITS = 8  # enough to tell apart the 250 values of a segment column


@dataclass(frozen=True)
class Redaction:
    columns: frozenset[str] = frozenset()  # as `normal_name` spells them
    key: str = ""  # the monitor's secret, with which values are hashed
    everything: bool = False  # it is not known which columns were meant, so all are covered
    personal: frozenset[str] = frozenset()  # those of `columns` whose values were found to look personal
    revealed: frozenset[str] = frozenset()  # the columns whose values are shown however they look

    @staticmethod
    def of(columns: Iterable[str], key: str, revealed: Iterable[str] = ()) -> "Redaction":
        return Redaction(frozenset(map(normal_name, columns)), key, revealed=frozenset(map(normal_name, revealed)))

    def with_personal(self, columns: Iterable[str]) -> "Redaction":
        personal = frozenset(map(normal_name, columns)) - self.revealed
        return replace(self, columns=self.columns | personal, personal=self.personal | personal)

    def covers(self, column: str) -> bool:
        return self.everything or normal_name(column) in self.columns

    def reveals(self, column: str) -> bool:
        return normal_name(column) in self.revealed

    def finds_personal(self, column: str) -> bool:
        return normal_name(column) in self.personal

    def hides(self, column: str, value: str) -> bool:
        return self.covers(column) or (not self.reveals(column) and is_personal(column, value))

    def tally(self, column: str, by_value: dict[str, Amount]) -> dict[str, Amount]:
        """Rows or shares by value, with those of the hidden values added up under one name."""
        shown: dict[str, Amount] = {}
        for value, amount in by_value.items():
            name = WITHHELD_VALUE if self.hides(column, value) else value
            shown[name] = shown.get(name, 0) + amount
        return shown

    def in_paths(self, message: str) -> str:
        """The path of a file that cannot be read may spell out a value, in the name of a partition's folder."""

        def shown(folder: re.Match[str]) -> str:
            is_hidden = self.hides(unquote(folder[1]), unquote(folder[2]))
            return f"{folder[1]}={WITHHELD_VALUE}" if is_hidden else folder[0]

        return _PARTITION_FOLDER.sub(shown, message)

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        """Hide the values in the paths of any error that passes, since a terminal or a log will show it."""
        try:
            yield
        except DriftError as error:
            error.args = (self.in_paths(str(error)),)
            raise

    def apply(self, item: Item) -> Item:
        """A copy without the hidden values. A record whose `redacted` returns None leaves its list."""
        redacted: Item = self._copy(item)
        return redacted

    def _copy(self, item: Any) -> Any:
        if item is None or isinstance(item, str | int | float):
            return item
        if hasattr(item, "redacted"):
            item = item.redacted(self)
        if isinstance(item, list):
            copies = zip(item, map(self._copy, item), strict=True)
            return [copy for member, copy in copies if copy is not None or member is None]
        if isinstance(item, dict):
            return {self._copy(key): self._copy(value) for key, value in item.items()}
        if isinstance(item, tuple):
            members = map(self._copy, item)
            return type(item)(*members) if hasattr(item, "_fields") else tuple(members)
        if is_dataclass(item) and not isinstance(item, type):
            return replace(item, **{field.name: self._copy(getattr(item, field.name)) for field in fields(item)})
        return item


NO_REDACTION = Redaction()  # of whole columns. Values that look personal are still hidden


def pseudonym(value: str, key: str) -> str:
    return f"#{keyed_hash(value, key)[:_PSEUDONYM_DIGITS]}"


def keyed_hash(value: str, key: str) -> str:
    return hashlib.blake2b(value.encode(), key=key.encode(), digest_size=_HASH_BYTES).hexdigest()
