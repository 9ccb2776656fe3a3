"""Which reference is in force for which rows."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple


class Validity(NamedTuple):
    """The model version and the windows that a reference is for. One that was fitted has no dates."""

    version: int
    model_version: str | None
    valid_from: int | None
    valid_until: int | None

    def applies_to(self, window: int) -> bool:
        return is_within(window, self.valid_from, self.valid_until)


def is_within(window: int, start: int | None, end: int | None) -> bool:
    return (start is None or start <= window) and (end is None or window < end)


def in_force(validities: Iterable[Validity], window: int) -> dict[str | None, int]:
    """The version of the reference for each model version, the main one first. Of several, the latest to begin wins."""
    applying = [validity for validity in validities if validity.applies_to(window)]
    applying.sort(key=lambda each: (each.model_version or "", -inf if each.valid_from is None else each.valid_from))
    return {validity.model_version: validity.version for validity in applying}
