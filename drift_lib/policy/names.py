"""The names by which people mean subjects, in a monitor file or a command."""

from collections.abc import Iterable

from drift_lib.column_names import normal_name
from drift_lib.series import BUILT_IN_SUBJECTS, Subject


class SubjectNames:
    """`row_count`, `model` and `all` are the built-in subjects, unless the monitor has a column of that name.

    In brackets, as in `(model)`, they always are.
    """

    def __init__(self, columns: Iterable[str]) -> None:
        columns = sorted(columns)
        self._subjects = {subject.name: subject for subject in BUILT_IN_SUBJECTS}
        self._subjects |= {column: Subject.of(column) for column in columns}
        self._subjects |= {f"({subject.name})": subject for subject in BUILT_IN_SUBJECTS}
        self._alike = {normal_name(column): Subject.of(column) for column in columns}

    def resolve(self, name: str) -> Subject:
        """As in a source, a column is found whatever its case and spacing. An unknown name is taken for a column."""
        return self._subjects.get(name) or self._alike.get(normal_name(name)) or Subject.of(name)

    def spell(self, subject: Subject) -> str:
        """A name that `resolve` reads back as this subject."""
        is_shadowed = subject.kind != "column" and self.resolve(subject.name) != subject
        return f"({subject.name})" if is_shadowed else subject.name

    def listed(self, subjects: Iterable[Subject] | None) -> str | None:
        """For the record of an action. None stands for all subjects, there as here."""
        return None if subjects is None else ", ".join(map(self.spell, subjects))
