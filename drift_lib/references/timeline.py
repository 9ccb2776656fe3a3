"""Keeping a reference stored for every stretch of time in which some accepts are in force.

Fitted references and accepts are the facts. What is made of them here is made again whenever either changes, so no
accept can be lost by another one, by a refit or by an edit.
"""

from collections.abc import Sequence
from itertools import pairwise

import sqlalchemy as sa

from drift_lib.policy.validity import is_within
from drift_lib.references.overlay import lay_over
from drift_lib.warehouse import references
from drift_lib.warehouse.references import Accept, Recipe

Dates = tuple[int, int | None]  # from a window on, and until another if there is an end


def refresh(connection: sa.Connection, monitor: int) -> None:
    """Must run in a transaction of the monitor's."""
    accepts = {accept.id: accept for accept in references.list_accepts(connection, monitor, superseded=False)}
    wanted: dict[Recipe, Dates] = {}
    for model_version, base in references.fitted(connection, monitor).items():
        own = [accept for accept in accepts.values() if accept.model_version == model_version]
        wanted |= {Recipe(base, ids): dates for ids, dates in combinations(own).items()}

    stored = references.overlaid(connection, monitor)
    references.retire(
        connection, monitor, [validity.version for recipe, validity in stored.items() if recipe not in wanted]
    )
    for recipe, dates in wanted.items():
        if recipe in stored:
            references.set_dates(connection, monitor, stored[recipe].version, *dates)
            continue
        reference = references.load(connection, monitor, recipe.base)
        for number in recipe.accepts:
            reference = lay_over(reference, references.load_accepted_rows(connection, number), accepts[number].subjects)
        references.save(connection, monitor, reference, recipe)
        references.set_dates(connection, monitor, reference.version, *dates)


def combinations(accepts: Sequence[Accept]) -> dict[tuple[int, ...], Dates]:
    """Each set of accepts that is ever in force together, from its first window to the end of its last.

    Where two such stretches overlap, the one that begins later has the further accepts, and it takes precedence.
    """
    ends = {accept.valid_until for accept in accepts if accept.valid_until is not None}
    moments = sorted(ends | {accept.valid_from for accept in accepts})
    dates: dict[tuple[int, ...], Dates] = {}
    for start, end in pairwise([*moments, None]):
        assert start is not None
        ids = tuple(accept.id for accept in accepts if is_within(start, accept.valid_from, accept.valid_until))
        if ids:
            first, _ = dates.get(ids, (start, end))
            dates[ids] = first, end
    return dates
