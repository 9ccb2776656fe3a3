"""The kinds of column, as the catalog lists them. Loading them also lets their bins be unpacked."""

from pkgutil import resolve_name

from drift_lib.catalog.column_kinds import COLUMN_KINDS
from drift_lib.profile.bins import Bins

KINDS: list[type[Bins]] = [resolve_name(path) for path in COLUMN_KINDS]
