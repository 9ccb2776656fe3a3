"""The inferred contract: every window has the reference's columns, with their types."""

from drift_lib.details import Detail
from drift_lib.measurements import Measurement
from drift_lib.profile.profile import ABSENT, Profile
from drift_lib.profile.reference import Reference
from drift_lib.series import ALL, Series, Subject

_INTERCHANGEABLE = {"number", "boolean"}  # since many databases have no booleans


def measure(reference: Reference, profile: Profile) -> list[Measurement]:
    """How many columns are as expected, and a flag for each that is not."""
    if not profile.rows:
        return []
    flags = [*missing_columns(reference, profile), *_changed_types(reference, profile)]
    expected = Series("schema", ALL, "columns_as_expected", reference.whole)
    return [Measurement(expected, len(reference.types) - len(flags)), *flags]


def missing_columns(reference: Reference, profile: Profile) -> list[Measurement]:
    missing = [name for name in sorted(reference.types) if ABSENT in profile.types.get(name, [])]
    return [Measurement(Series("schema", Subject.of(name), "column_missing", reference.whole), 1) for name in missing]


def _changed_types(reference: Reference, profile: Profile) -> list[Measurement]:
    flags = []
    for name, expected in reference.types.items():
        types = profile.types.get(name, [])
        if expected is None or ABSENT in types:
            continue
        if wrong := [found for found in types if found != expected and {found, expected} != _INTERCHANGEABLE]:
            series = Series("schema", Subject.of(name), "type_changed", reference.whole)
            flags.append(Measurement(series, 1, detail=Detail(note=f"Its type is {wrong[0]}, and was {expected}.")))
    return flags
