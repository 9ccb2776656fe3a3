"""Rewriting the numbers of a delimited file in plain form, with the decimal mark that the file itself shows."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from drift_lib.errors import UserError
from drift_lib.number_forms import contains_any, has_separators_or_symbols, readable_by_mark, rewritten, without_symbols

_MISSING = r"(?i)^\s*(|-|#?n/?a|nan|null|none|\\n)\s*$"

# For Python's `re`, and looser than the patterns of `number_forms`: digits, with any signs and separators but no words.
_NUMBER_LIKE = re.compile(r"[^\w]{0,3}\d[\d.,'\u2019\s]*([eE][-+]?\d+)?[^\w]{0,3}")

_CELLS_EXAMINED = 1000  # enough to tell whether most of a column is numbers


class NumberNormalizer:
    """Rewrites the numbers of one file, and remembers the decimal mark of each of its columns.

    `reread_file` yields the whole file again. It is called only when a value such as 1,234 is ambiguous.
    """

    def __init__(
        self, path: str, delimiter: str, declared_mark: str | None, reread_file: Callable[[], Iterable[pa.RecordBatch]]
    ) -> None:
        self.path = path
        self.delimiter = delimiter
        self.declared_mark = declared_mark
        self.reread_file = reread_file
        self.learned_marks: dict[str, str] = {}  # by column
        self.has_seen_whole_file = False

    def normalize(self, name: str, column: pa.Array) -> pa.Array:
        """Return a text column with its numbers in plain form. A column that is not mostly numbers is unchanged."""
        has_doubtful_dots = not self._dot_is_decimal(name) and contains_any(column, (b".",))
        may_need_rewriting = has_doubtful_dots or has_separators_or_symbols(column)
        if not may_need_rewriting or not _is_mostly_numbers(column):
            return column
        if self._known_mark(name) == "," and not has_doubtful_dots:
            # Most such columns hold only numbers like 12,5, and swapping the mark is far faster than the patterns.
            with suppress(pa.ArrowInvalid):
                swapped = pc.replace_substring(column, ",", ".")
                swapped.cast(pa.float64())
                return swapped
        return self._rewrite(name, column)

    def _known_mark(self, name: str) -> str | None:
        return self.declared_mark or self.learned_marks.get(name)

    def _dot_is_decimal(self, name: str) -> bool:
        mark = self._known_mark(name)
        return mark == "." if mark else self.delimiter == ","

    def _rewrite(self, name: str, column: pa.Array) -> pa.Array:
        text = without_symbols(column)
        readable = readable_by_mark(text)
        self._learn_mark(name, readable)
        column_mark = self._known_mark(name)
        if not column_mark:
            readable_both_ways = pc.and_(readable["."], readable[","])
            is_ambiguous = pc.and_(readable_both_ways, pc.match_substring_regex(text, "[.,]"))
            if is_ambiguous.true_count:
                column_mark = self._resolve_ambiguity(name, example=text.filter(is_ambiguous)[0].as_py())

        # The column's own mark is applied last, so that it wins where a value can be read both ways.
        both_marks = [",", "."] if column_mark == "." else [".", ","]
        return rewritten(column, [self.declared_mark] if self.declared_mark else both_marks)

    def _learn_mark(self, name: str, readable: dict[str, pa.Array]) -> None:
        """A column's decimal mark is the one that reads more of its cells, the first time that the two differ."""
        with_dot = readable["."].true_count
        with_comma = readable[","].true_count
        if with_dot != with_comma:
            self.learned_marks.setdefault(name, "." if with_dot > with_comma else ",")

    def _resolve_ambiguity(self, name: str, example: str) -> str:
        """Take the decimal mark from the rest of the column, or else from the other columns."""
        if not self.has_seen_whole_file:
            self._search_file_for_mark(name)
        if name in self.learned_marks:
            return self.learned_marks[name]
        other_marks = set(self.learned_marks.values())
        if len(other_marks) == 1:
            return other_marks.pop()
        # Programs that write decimal commas separate cells with semicolons, so elsewhere 1.234 is what it seems.
        if not other_marks and "." in example and self.delimiter != ";":
            return "."
        look_alike = "1.234" if "." in example else "1,234"  # an error is stored and sent, so it quotes no cell
        raise UserError(
            f"In {self.path}, the column {name!r} has a number like {look_alike!r}, "
            "which could have a decimal mark or a thousands separator. "
            'Say which mark is the decimal one under `source`: `decimal: ","` or `decimal: "."`.'
        )

    def _search_file_for_mark(self, wanted: str) -> None:
        """Learn the marks of all columns from the top of the file on, until the wanted column has shown its own."""
        for chunk in self.reread_file():
            for name, column in zip(chunk.schema.names, chunk.columns, strict=True):
                if name in self.learned_marks:
                    continue
                if contains_any(column, (b".", b",")) and _is_mostly_numbers(column):
                    self._learn_mark(name, readable_by_mark(without_symbols(column)))
            if wanted in self.learned_marks:
                return
        self.has_seen_whole_file = True


def looks_like_number(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(cell))


def with_decimal_mark(column: pa.Array, mark: str) -> pa.Array:
    """Return a text column with its numbers in plain form, supposing that this is its decimal mark."""
    return NumberNormalizer("", ",", mark, reread_file=list).normalize("", column)


def _is_mostly_numbers(column: pa.Array) -> bool:
    cells = column.drop_null()[:_CELLS_EXAMINED]
    cells = cells.filter(pc.invert(pc.match_substring_regex(cells, _MISSING)))
    is_number = pc.or_(*readable_by_mark(without_symbols(cells)).values())
    return bool(is_number.true_count > len(cells) / 2)
