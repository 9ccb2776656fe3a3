"""Making a monitor of the sound keys of a faulty file, so that `drift check` can try those too. It is never run."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from difflib import get_close_matches
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from drift_lib.config.document import Place
from drift_lib.config.monitor import Inconsistent, MonitorConfig
from drift_lib.config.problems import KeyProblem, explain, keys_of, path_in_file

# What takes the place of a required key that is missing or faulty. Nothing is read from these.
_STAND_INS = {"name": "unnamed", "source": {"path": "."}, "timestamp": "", "reference": {"source": {"path": "."}}}
# Without one of these keys, others conflict that are in order, as `labels` does without `model`.
_RELIED_ON = {"model", "labels", "id", "engine", "source"}
_LIKENESS = 0.75  # from 0 to 1: an unknown key that is this close to a known one is taken for a slip

Prepare = Callable[[dict[str, Any]], dict[str, Any]]


class Mended(NamedTuple):
    config: MonitorConfig
    problems: list[KeyProblem]
    damaged: set[str]  # the top-level keys that have lost something, and so no longer say what was meant
    respelled: dict[Place, Place]  # each key that was taken for a slip, and what it was taken for


def mend(settings: dict[str, Any], known_problems: list[KeyProblem], prepare: Prepare) -> Mended:
    """Respell or remove faulty keys until the rest is valid.

    Pydantic checks a section as a whole only once its keys are valid, so each round may show further problems.
    """
    draft = _Draft(deepcopy(settings), list(known_problems))
    draft.remove([problem.path for problem in known_problems])
    while True:
        try:
            config = MonitorConfig.model_validate(draft.settings)
            return Mended(config, draft.problems, draft.damaged, draft.respelled)
        except ValidationError as error:
            draft.note(error)
            draft.repair(error.errors())
            draft.settings = prepare(draft.settings)  # a respelled key may now be one that holds a path or a number


class _Draft:
    def __init__(self, settings: dict[str, Any], problems: list[KeyProblem]) -> None:
        self.settings = settings
        self.problems = problems
        self.damaged: set[str] = set()
        self.respelled: dict[Place, Place] = {}

    def note(self, error: ValidationError) -> None:
        """Add the problems that are the file's own, and not the result of a repair."""
        is_conflict = any(isinstance(_cause(details), Inconsistent) for details in error.errors())
        if is_conflict and self.damaged & _RELIED_ON:
            return
        for problem in explain(error, self.settings):
            top_key = problem.path[0] if problem.path else None
            follows_from_repair = top_key in self.damaged and not is_conflict
            if problem not in self.problems and not follows_from_repair:
                self.problems.append(problem)

    def repair(self, errors: list[ErrorDetails]) -> None:
        locations = [details["loc"] for details in errors if details["type"] == "extra_forbidden"]
        unknown = {path_in_file(self.settings, location): location for location in locations}
        for path, location in unknown.items():
            self._respell(path, keys_of(location[:-1]))
        if unknown:  # which may have mended the others, such as a key that was missing
            return
        faulty: list[Place] = []
        for details in errors:
            if isinstance(cause := _cause(details), Inconsistent):
                faulty += [(conflict.key,) for conflict in cause.conflicts]
            else:
                faulty.append(path_in_file(self.settings, details["loc"]) or details["loc"][:1])
        # A list or a union reports its members' errors as its own too.
        self.remove([path for path in faulty if not any(_is_within(other, path) for other in faulty)])

    def remove(self, paths: list[Place]) -> None:
        # From the last item of a list to the first, so that the indexes of the others hold.
        for path in sorted(set(paths), key=lambda path: [(isinstance(step, str), step) for step in path], reverse=True):
            with suppress(KeyError):  # one that is missing
                del self._section(path[:-1])[path[-1]]
            self.damaged.add(str(path[0]))
        for key in self.damaged & _STAND_INS.keys():
            self.settings.setdefault(key, deepcopy(_STAND_INS[key]))

    def _respell(self, path: Place, known_keys: list[str]) -> None:
        """An unknown key that is like no known one is dropped. It meant nothing, so nothing is damaged."""
        section = self._section(path[:-1])
        value = section.pop(path[-1])
        absent = [key for key in known_keys if key not in section]
        if meant := get_close_matches(str(path[-1]).lower(), absent, n=1, cutoff=_LIKENESS):
            section[meant[0]] = value
            self.respelled[path] = (*path[:-1], meant[0])

    def _section(self, path: Place) -> Any:
        section: Any = self.settings
        for step in path:
            section = section[step]
        return section


def _cause(details: ErrorDetails) -> Any:
    """What one of our own validators raised, if one did."""
    return details.get("ctx", {}).get("error")


def _is_within(inner: Place, outer: Place) -> bool:
    return len(inner) > len(outer) and inner[: len(outer)] == outer
