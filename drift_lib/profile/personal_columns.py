"""Finding the columns that hold emails, or phone, card or account numbers. They are redacted without being asked."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from drift_lib.personal import LEAST_ACCOUNT_DIGITS, is_personal, personal_share
from drift_lib.profile.bins import Bins
from drift_lib.profile.kinds.categories import CategoryBins
from drift_lib.profile.kinds.numbers import NumberBins
from drift_lib.profile.reference import Column, Reference
from drift_lib.profile.survey import EXACT_LIMIT, SEGMENT, Survey

LEAST_SHARE_OF_TEXTS = 0.5  # Below it, only the values that look personal are hidden.
LEAST_SHARE_OF_NUMBERS = 0.8  # Amounts of ten digits look like phone numbers, but have shorter ones among them.
TRIED_VALUES = 200  # of a column, which gives its share to within a few points
_LEAST_CARD_DIGITS = 14
_GREATEST_PLACEHOLDER = 1  # 0 and -1 often stand for no number


def in_surveys(surveys: Mapping[str, Survey], amounts: Collection[str]) -> set[str]:
    """`amounts` are the columns that the user has declared to be numbers."""
    named = ((key.removeprefix(SEGMENT), survey) for key, survey in surveys.items())
    return {name for name, survey in named if name not in amounts and _is_personal_survey(name, survey)}


def in_reference(reference: Reference) -> set[str]:
    """For a reference of a release that kept all values, and whose rows may be gone."""
    layout = reference.layout
    found = {
        name
        for name, segments in layout.segments.items()
        if _are_personal_texts(name, {segment.value: 1 for segment in segments})
    }
    features = set(layout.features) - set(reference.settings.bins)
    found |= {name for name in features if _is_personal_feature(name, layout.bins[name], reference.columns[name])}
    return found - {layout.version_column}


def _is_personal_feature(name: str, bins: Bins, column: Column) -> bool:
    if type(bins) is CategoryBins:
        return _are_personal_texts(name, dict.fromkeys(bins.known, 1))
    return type(bins) is NumberBins and _is_personal_histogram(name, column)


def _is_personal_survey(name: str, survey: Survey) -> bool:
    if sum(survey.words.values()) >= survey.cells.counts.sum():
        return _are_personal_texts(name, survey.words)
    if survey.fractions or survey.durations:
        return False
    if survey.long_integers and survey.cells.low[0] >= EXACT_LIMIT:
        return personal_share(name, _tried(survey.long_integers)) >= LEAST_SHARE_OF_NUMBERS
    return _are_personal_numbers(name, survey.cells.low, are_exact=True)


def _is_personal_histogram(name: str, column: Column) -> bool:
    """The mean of a bin stands for its values. It has their length and their start, but not their check digit."""
    if (column.sums % 1).any():
        return False
    has_rows = column.fine > 0
    return _are_personal_numbers(name, column.sums[has_rows] / column.fine[has_rows], are_exact=False)


def _are_personal_texts(name: str, rows_by_value: Mapping[str, int]) -> bool:
    return personal_share(name, _tried(rows_by_value)) >= LEAST_SHARE_OF_TEXTS


def _tried(rows_by_value: Mapping[str, int]) -> dict[str, int]:
    """Sorting makes the choice of values the same in whatever order the rows came."""
    texts = sorted(rows_by_value)
    return {texts[index]: rows_by_value[texts[index]] for index in _spread(len(texts))}


def _are_personal_numbers(name: str, numbers: np.ndarray, are_exact: bool) -> bool:
    numbers = numbers[np.abs(numbers) > _GREATEST_PLACEHOLDER]
    tried = numbers[_spread(len(numbers))].tolist()
    if not tried or max(tried) < 10 ** (LEAST_ACCOUNT_DIGITS - 1):  # as in most columns
        return False
    personal = [any(is_personal(name, text) for text in _spellings(number, are_exact)) for number in tried]
    return bool(np.mean(personal) >= LEAST_SHARE_OF_NUMBERS)


def _spellings(number: float, is_exact: bool) -> Iterable[str]:
    text = f"{number:.0f}"
    if is_exact or len(text) < _LEAST_CARD_DIGITS:
        return [text]
    return (f"{text[:-1]}{check_digit}" for check_digit in range(10))


def _spread(count: int) -> list[int]:
    """Indices from the whole of a list."""
    return list(np.linspace(0, count - 1, min(count, TRIED_VALUES)).astype(int))
