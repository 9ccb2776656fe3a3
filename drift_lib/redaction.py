"""Keeping the values of some columns out of everything that is stored or shown.

A record that can hold a column's values has a method `redacted(redaction)`, which returns the record without them.
`Redaction.apply` finds those records at any depth. So the same call serves a new measurement, a message that is
about to be sent, and what was stored before the column was redacted.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar

from drift_lib.column_names import normal_name

Item = TypeVar("Item")

_HASH_BYTES = 8  # two of a reference's 50,000 categories then collide about once in ten billion references
_PSEUDONYM_DIGITS = 8  # enough to tell apart the 250 values of a segment column


@dataclass(frozen=True)
class Redaction:
    columns: frozenset[str] = frozenset()  # as `normal_name` spells them
    key: str = ""  # the monitor's secret, with which values are hashed
    everything: bool = False  # it is not known which columns were meant, so all are covered

    @staticmethod
    def of(columns: Iterable[str], key: str) -> "Redaction":
        return Redaction(frozenset(map(normal_name, columns)), key)

    def covers(self, column: str) -> bool:
        return self.everything or normal_name(column) in self.columns

    def pseudonym(self, value: str) -> str:
        return f"#{keyed_hash(value, self.key)[:_PSEUDONYM_DIGITS]}"

    def apply(self, item: Item) -> Item:
        """A copy without the covered columns' values. A record whose `redacted` returns None leaves its list."""
        if not self.columns and not self.everything:
            return item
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


NO_REDACTION = Redaction()


def keyed_hash(value: str, key: str) -> str:
    return hashlib.blake2b(value.encode(), key=key.encode(), digest_size=_HASH_BYTES).hexdigest()
