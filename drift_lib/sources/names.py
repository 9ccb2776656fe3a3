"""Finding the requested columns among those that a table has."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from drift_lib.column_names import normal_name
from drift_lib.errors import UserError, suggestion

MAX_COLUMNS = 5000  # a wider table is far more likely a misread file than a model's features
_NAMES_IN_MESSAGE = 40  # more would bury the message


def match(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Map each wanted column to its name among `names`, leaving out those that are absent.

    An exact match wins. Otherwise the names may differ in letter case and stray spaces.
    """
    wanted = list(wanted)
    present = set(names)
    inexact: defaultdict[str, list[str]] = defaultdict(list)
    for name in present.difference(wanted):
        inexact[normal_name(name)].append(name)

    stored_names = {}
    for name in wanted:
        candidates = [name] if name in present else sorted(inexact[normal_name(name)])
        if len(candidates) > 1:
            raise UserError(f"{name!r} could be the column {candidates[0]!r} or {candidates[1]!r}. Write it exactly.")
        if candidates:
            stored_names[name] = candidates[0]
    return stored_names


def roots_of(name: str) -> list[str]:
    """The columns of which a dotted name may be a field, the longest first: a.b.c gives a.b and a."""
    return [name[:index] for index in range(len(name) - 1, 0, -1) if name[index] == "."]


def root_of(name: str, names: Sequence[str]) -> str | None:
    """The column among `names` of which a dotted name would be a field, as the table spells it."""
    return next(iter(match(roots_of(name), names).values()), None)


def with_fields_for_roots(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """The wanted columns, with each nested one replaced by its fields."""
    fields = defaultdict(list)
    for name in names:
        for root in roots_of(name):
            fields[root].append(name)
    present = set(names)
    expanded = (each for name in wanted for each in ([name] if name in present else fields.get(name, [name])))
    return list(dict.fromkeys(expanded))


def as_requested(names: Sequence[str], stored_names: dict[str, str]) -> tuple[str, ...]:
    """Respell a table's names as they were requested. `stored_names` is a result of `match`."""
    requested_names: dict[str, str] = {}
    for requested, stored in stored_names.items():
        requested_names.setdefault(stored, requested)
    return tuple(requested_names.get(name, name) for name in names)


def check_names(names: Sequence[str], where: str) -> None:
    """Refuse a table that has too many columns, or two of one name. `where` is what the message calls the table."""
    if len(names) > MAX_COLUMNS:
        raise UserError(f"{where} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer.")
    for name, count in Counter(names).items():
        if count > 1:
            raise UserError(f"{where} has {count} columns named {name!r}. Give each a name of its own.")


def require(name: str, role: str, names: Sequence[str], where: str) -> str:
    """Return a column's name as the table spells it, or refuse the table if it has no such column."""
    stored_names = match([name], names)
    if name in stored_names:
        return stored_names[name]
    listed = ", ".join(names[:_NAMES_IN_MESSAGE])
    if len(names) > _NAMES_IN_MESSAGE:
        listed += f" and {len(names) - _NAMES_IN_MESSAGE} more"
    raise UserError(f"{where} has no {role} column {name!r}; its columns are {listed}.{suggestion(name, names)}")
