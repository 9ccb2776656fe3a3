"""Finding the columns that hold emails, or phone, card or account numbers. They are redacted without being asked."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from drift_lib.personal import (
    LEAST_ACCOUNT_DIGITS,
    has_personal_name,
    is_card,
    is_personal,
    names_a_personal_number,
    personal_share,
)
from drift_lib.profile.amounts import are_plainly_amounts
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
_PLACEHOLDERS = ("-1", "0", "1")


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


def in_whole_numbers(name: str, texts: Iterable[str], numbers: np.ndarray) -> bool:
    """`numbers` has each row's number. `texts` are the distinct ones as written, with any leading zeros."""
    tried = list(_tried({text: 1 for text in texts if text not in _PLACEHOLDERS}))
    if not _nearly_all([is_personal(name, text) for text in tried]):
        return False
    distinct, rows = _without_placeholders(*np.unique(numbers, return_counts=True))
    return _outweighs_spread(name, tried) or not are_plainly_amounts(distinct, rows)


def are_surely_identifiers(name: str, survey: Survey) -> bool:
    """Whether more than their shape says so: the column's name, or the check digit of a card."""
    numbers, rows = _without_placeholders(survey.cells.low, survey.cells.counts)
    if names_a_personal_number(name) or (has_personal_name(name) and not are_plainly_amounts(numbers, rows)):
        return True
    texts = _tried(survey.long_integers or {}) if _has_only_long_integers(survey) else _tried_numbers(numbers)
    return _nearly_all([is_card(text) for text in texts])


def _is_personal_feature(name: str, bins: Bins, column: Column) -> bool:
    if type(bins) is CategoryBins:
        return _are_personal_texts(name, dict.fromkeys(bins.known, 1))
    return type(bins) is NumberBins and _is_personal_histogram(name, column)


def _is_personal_survey(name: str, survey: Survey) -> bool:
    if sum(survey.words.values()) >= survey.cells.counts.sum():
        return _are_personal_texts(name, survey.words)
    if survey.fractions or survey.durations:
        return False
    if _has_only_long_integers(survey):
        return personal_share(name, _tried(survey.long_integers or {})) >= LEAST_SHARE_OF_NUMBERS
    return _are_personal_numbers(name, survey.cells.low, survey.cells.counts, are_exact=True)


def _has_only_long_integers(survey: Survey) -> bool:
    return bool(survey.long_integers and survey.cells.low[0] >= EXACT_LIMIT)


def _is_personal_histogram(name: str, column: Column) -> bool:
    """The mean of a bin stands for its values. It has their length and their start, but not their check digit."""
    if (column.sums % 1).any():
        return False
    has_rows = column.fine > 0
    rows = column.fine[has_rows]
    return _are_personal_numbers(name, column.sums[has_rows] / rows, rows, are_exact=False)


def _are_personal_texts(name: str, rows_by_value: Mapping[str, int]) -> bool:
    return personal_share(name, _tried(rows_by_value)) >= LEAST_SHARE_OF_TEXTS


def _tried(rows_by_value: Mapping[str, int]) -> dict[str, int]:
    """Sorting makes the choice of values the same in whatever order the rows came."""
    texts = sorted(rows_by_value)
    return {texts[index]: rows_by_value[texts[index]] for index in _spread(len(texts))}


def _are_personal_numbers(name: str, numbers: np.ndarray, rows: np.ndarray, are_exact: bool) -> bool:
    numbers, rows = _without_placeholders(numbers, rows)
    if not numbers.size or numbers.max() < 10 ** (LEAST_ACCOUNT_DIGITS - 1):  # as in most columns
        return False
    tried = _tried_numbers(numbers)
    if not _nearly_all([any(is_personal(name, each) for each in _spellings(text, are_exact)) for text in tried]):
        return False
    return _outweighs_spread(name, tried) or not are_plainly_amounts(numbers, rows)


def _outweighs_spread(name: str, tried: list[str]) -> bool:
    """Whether the numbers are to be hidden even if they are spread as amounts are."""
    return has_personal_name(name) or _nearly_all([is_card(text) for text in tried])


def _without_placeholders(numbers: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_real = np.abs(numbers) > _GREATEST_PLACEHOLDER
    return numbers[is_real], rows[is_real]


def _tried_numbers(numbers: np.ndarray) -> list[str]:
    return [f"{number:.0f}" for number in numbers[_spread(len(numbers))]]


def _nearly_all(answers: list[bool]) -> bool:
    return bool(answers) and sum(answers) >= LEAST_SHARE_OF_NUMBERS * len(answers)


def _spellings(text: str, is_exact: bool) -> Iterable[str]:
    if is_exact or len(text) < _LEAST_CARD_DIGITS:
        return [text]
    return (f"{text[:-1]}{check_digit}" for check_digit in range(10))


def _spread(count: int) -> list[int]:
    """Indices from the whole of a list."""
    return list(np.linspace(0, count - 1, min(count, TRIED_VALUES)).astype(int))
