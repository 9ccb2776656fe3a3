"""Numbers as spreadsheets write them, such as 1.234,5 and $1,234.50, rewritten in plain form."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from drift_lib.errors import UserError

_GAP = r"[ '\x{2019}\x{a0}\x{202f}\x{2009}]"
_CURRENCY = r"[$\x{20ac}\x{a3}\x{a5}\x{20b9}]"
_SEPARATORS = (b",", b" ", b"'")
_SIGNS = (b"$", b"%", b"(", b"\xc2", b"\xe2")  # the last two begin the UTF-8 of such as the euro sign
_UNDRESS = (
    (rf"^([-(]?){_CURRENCY}{_GAP}?|{_GAP}?{_CURRENCY}$", r"\1"),
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
    (r"^\x{2212}", "-"),
    (rf"{_GAP}?%$", "e-2"),
)
_GROUPS = {".": ",", ",": r"\."}
_FORMS = {
    mark: rf"^[-+]?((\d+|[1-9]\d{{0,2}}(({group}\d\d)*({group}\d{{3}})+|({_GAP}\d{{3}})+))([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?$"
    for mark, group in _GROUPS.items()
}
_LOOK = 1000  # cells that tell whether a column is one of numbers


class Numerals:
    """The numbers of one file. `whole` reads it afresh, in case a value such as 1,234 must be settled by the rest."""

    def __init__(
        self, where: str, delimiter: str, decimal: str | None, whole: Callable[[], Iterable[pa.RecordBatch]]
    ) -> None:
        self.where, self.delimiter, self.decimal, self.whole = where, delimiter, decimal, whole
        self.marks: dict[str, str] = {}  # the decimal mark of each column that has shown one
        self.read_through = False

    def plain(self, name: str, column: pa.Array) -> pa.Array:
        usual = "." if self.delimiter == "," else None
        doubtful_dots = (self.decimal or self.marks.get(name, usual)) != "." and _holds(column, (b".",))
        if not (doubtful_dots or _holds(column, _SEPARATORS) or _signed(column)) or not _numeric(column):
            return column
        if (self.decimal or self.marks.get(name)) == "," and not doubtful_dots:
            with suppress(pa.ArrowInvalid):  # the usual case, without the patterns
                swapped = pc.replace_substring(column, ",", ".")
                swapped.cast(pa.float64())
                return swapped
        text = _undressed(column)
        fits = self._note(name, text)
        doubtful = pc.and_(pc.and_(*fits.values()), pc.match_substring_regex(text, "[.,]"))
        mark = self.decimal or self.marks.get(name)
        if not mark and doubtful.true_count:
            mark = self._settle(name, text.filter(doubtful)[0].as_py())
        # Where a value fits both marks, the column's own is applied last and wins.
        for each in [self.decimal] if self.decimal else sorted(_FORMS, key=lambda each: each == mark):
            digits = pc.replace_substring(pc.replace_substring_regex(text, f"{_GAP}|{_GROUPS[each]}", ""), ",", ".")
            column = pc.if_else(fits[each], digits, column)
        return column

    def _note(self, name: str, text: pa.Array) -> dict[str, pa.Array]:
        """Which cells can be read with each decimal mark. The mark that reads more becomes the column's."""
        fits = {mark: pc.match_substring_regex(text, form) for mark, form in _FORMS.items()}
        if fits["."].true_count != fits[","].true_count:
            self.marks.setdefault(name, max(fits, key=lambda mark: fits[mark].true_count))
        return fits

    def _settle(self, name: str, example: str) -> str:
        for chunk in () if self.read_through else self.whole():
            for other, column in zip(chunk.schema.names, chunk.columns, strict=True):
                if other not in self.marks and _holds(column, (b".", b",")) and _numeric(column):
                    self._note(other, _undressed(column))
            if name in self.marks:
                return self.marks[name]
        self.read_through = True
        shown = set(self.marks.values())
        if len(shown) == 1:
            return shown.pop()
        if "." in example and not shown and self.delimiter != ";":
            return "."
        raise UserError(
            f"In {self.where}, {example!r} in the column {name!r} could have a decimal mark or a thousands separator. "
            'Say which mark is the decimal one under `source`: `decimal: ","` or `decimal: "."`.'
        )


def _holds(column: pa.Array, marks: tuple[bytes, ...]) -> bool:
    content = bytes(column.buffers()[2] or b"")
    return any(mark in content for mark in marks)


def _signed(column: pa.Array) -> bool:
    return _holds(column, _SIGNS) or bool(pc.ends_with(column, "-").true_count)


def _numeric(column: pa.Array) -> bool:
    first = column.drop_null()[:_LOOK]
    first = first.filter(pc.invert(pc.match_substring_regex(first, r"(?i)^\s*(|-|#?n/?a|nan|null|none|\\n)\s*$")))
    return bool(2 * pc.match_substring_regex(_undressed(first), "|".join(_FORMS.values())).true_count > len(first))


def _undressed(column: pa.Array) -> pa.Array:
    column = pc.utf8_trim_whitespace(column)
    if _signed(column):
        for pattern, replacement in _UNDRESS:
            column = pc.replace_substring_regex(column, pattern, replacement)
    return column
