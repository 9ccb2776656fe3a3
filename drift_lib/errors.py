"""Errors that the faces show as one plain message."""

from collections.abc import Iterable
from difflib import get_close_matches


class DriftError(Exception):
    """Something failed. The command exits with status 1."""


class UserError(DriftError):
    """A mistake that the user can mend. The message names the cause and the cure; the command exits with 2."""


class NoSuchWindow(UserError):
    """Someone asked for a window that cannot be judged. The monitor itself is in order."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, if any is near."""
    near = get_close_matches(name, list(known), n=1)
    return f" Did you mean {near[0]!r}?" if near else ""
