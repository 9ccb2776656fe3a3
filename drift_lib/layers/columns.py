"""The inferred contract: every window has the reference's columns, with their types. Great Expectations checks it."""

from functools import lru_cache

from drift_lib.layers import expectations
from drift_lib.model import ALL, Measurement
from drift_lib.profile.profile import ABSENT, Profile
from drift_lib.profile.reference import Reference

# Booleans pass for numbers and back, since many databases have none.
_DTYPES = {"number": "float64", "boolean": "float64", "text": "object", "time": "datetime64[s]", "other": "complex128"}
_STAND_INS = {"object": "text", "datetime64[s]": "2025-01-01"}
_NAMES = {"object": ["str"], "datetime64[s]": ["datetime64[s]", "datetime64"]}  # as the releases of GX know them


def measure(reference: Reference, profile: Profile) -> list[Measurement]:
    """A profile records each column's stored types over all rows, so one stand-in row for each schema is enough."""
    return list(_check(_schema(reference, profile))) if profile.rows else []


def differs(reference: Reference, profile: Profile) -> bool:
    """Whether `measure` could find anything, for callers who would rather not wait for Great Expectations to load."""
    return any(expected != found for _, expected, found in _schema(reference, profile))


def _schema(reference: Reference, profile: Profile) -> tuple[tuple[str, str | None, str | None], ...]:
    schema = []
    for name, expected in reference.types.items():
        found = profile.types.get(name, [])
        wrong = [kind for kind in found if expected and _DTYPES.get(kind) != _DTYPES[expected]]
        schema.append((name, expected, ABSENT if ABSENT in found else wrong[0] if wrong else expected))
    return tuple(schema)


@lru_cache(maxsize=64)
def _check(schema: tuple[tuple[str, str | None, str | None], ...]) -> tuple[Measurement, ...]:
    import pandas as pd

    gx = expectations.library().expectations
    present = [(name, expected, found) for name, expected, found in schema if found != ABSENT]
    dtypes = {name: _DTYPES[found or "text"] for name, _, found in present}
    frame = pd.DataFrame({name: pd.Series([_STAND_INS.get(kind, 0)], dtype=kind) for name, kind in dtypes.items()})
    # One expectation speaks for all columns with the same pair of types: each costs GX several milliseconds.
    pairs = {(expected, found): name for name, expected, found in present if expected}
    columns, *types = expectations.validate(
        frame,
        [
            gx.ExpectTableColumnsToMatchSet(column_set=[name for name, _, _ in schema], exact_match=False),
            *(
                gx.ExpectColumnValuesToBeInTypeList(
                    column=name, type_list=_NAMES.get(_DTYPES[expected], [_DTYPES[expected]])
                )
                for (expected, _), name in pairs.items()
            ),
        ],
    )
    failed = {pair for pair, result in zip(pairs, types, strict=True) if not result.success}
    missing = sorted(columns.result.get("details", {}).get("mismatched", {}).get("missing", []))
    broken = [_broken(name, "column_missing", "The column is missing.") for name in missing] + [
        _broken(name, "type_changed", f"Its type is {found}, and was {expected}.")
        for name, expected, found in present
        if (expected, found) in failed
    ]
    return (Measurement(ALL, None, "columns_as_expected", "columns", len(schema) - len(broken)), *broken)


def _broken(name: str, metric: str, note: str) -> Measurement:
    return Measurement(name, None, metric, "flag", 1, "critical", detail={"note": note})
