"""Finding the columns that were asked for among those that a table has."""

from collections import Counter
from collections.abc import Iterable, Sequence

from drift_lib.errors import UserError, suggestion

MAX_COLUMNS = 5000


def loose(name: str) -> str:
    return " ".join(name.split()).casefold()


def match(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """The real name of each wanted column that is there: the same, or the only one like it but for case and spaces."""
    wanted, present = list(wanted), set(names)
    alike: dict[str, list[str]] = {}
    for name in present.difference(wanted):
        alike.setdefault(loose(name), []).append(name)
    found = {}
    for name in wanted:
        candidates = [name] if name in present else sorted(alike.get(loose(name), []))
        if len(candidates) > 1:
            raise UserError(f"{name!r} could be the column {candidates[0]!r} or {candidates[1]!r}. Write it exactly.")
        if candidates:
            found[name] = candidates[0]
    return found


def renamed(names: Sequence[str], found: dict[str, str]) -> tuple[str, ...]:
    """A table's names, with those that `match` found spelled as they were asked for."""
    asked = {real: name for name, real in reversed(found.items())}
    return tuple(asked.get(name, name) for name in names)


def check_names(names: Sequence[str], where: str) -> None:
    if len(names) > MAX_COLUMNS:
        raise UserError(f"{where} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer.")
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f"{where} has {count} columns named {name!r}. Give each a name of its own.")


def require(name: str, role: str, names: Sequence[str], where: str) -> str:
    """The real name of a column without which no row can be read."""
    found = match([name], names)
    if not found:
        listed = ", ".join(names[:40]) + (f" and {len(names) - 40} more" if len(names) > 40 else "")
        raise UserError(f"{where} has no {role} column {name!r}; its columns are {listed}.{suggestion(name, names)}")
    return found[name]
