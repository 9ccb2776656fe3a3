"""A sheet of an Excel workbook.

It is handed on as CSV, since people lay out both alike, with titles, units, totals and numbers that are typed as text.
"""

import csv
from dataclasses import dataclass, fields
from functools import lru_cache
from io import BytesIO, StringIO
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from drift_lib.config.source import SourceConfig
from drift_lib.errors import UserError, suggestion
from drift_lib.sources.delimited import DelimitedPart
from drift_lib.sources.store_errors import reason
from drift_lib.sources.stored_file import File

_CACHED_SHEETS = 2  # the two sides of a comparison, each of which is read several times
_EXACT_DIGITS = 15  # Excel keeps no more of a number


@dataclass(frozen=True)
class _SheetAsCsv(File):
    content: bytes = b""

    def open(self) -> Any:
        return pa.BufferReader(self.content)


def open_sheet(file: File, config: SourceConfig) -> DelimitedPart:
    of_file = {field.name: getattr(file, field.name) for field in fields(file)}
    as_csv = _SheetAsCsv(**of_file, content=_as_csv(file, config.sheet))
    return DelimitedPart(as_csv, config.model_copy(update={"delimiter": ",", "decimal": None, "encoding": "utf-8"}))


@lru_cache(maxsize=_CACHED_SHEETS)
def _as_csv(file: File, sheet_name: str | None) -> bytes:
    with file.reading():
        with file.open() as stream:
            stored = BytesIO(stream.read())
        try:
            rows = _rows(CalamineWorkbook.from_filelike(stored), sheet_name, file.path)
        except CalamineError as error:
            raise UserError(
                f"{file.path} is cut short, damaged or not xlsx ({reason(error)}). Save it again."
            ) from None
    text = StringIO()
    csv.writer(text).writerows(map(_as_written, row) for row in rows)
    return text.getvalue().encode()


def _rows(workbook: CalamineWorkbook, sheet_name: str | None, path: str) -> list[list[Any]]:
    if sheet_name is None:
        names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    elif sheet_name in workbook.sheet_names:
        names = [sheet_name]
    else:
        raise UserError(f"{path} has no sheet {sheet_name!r}.{suggestion(sheet_name, workbook.sheet_names)}")
    loaded = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    filled = [sheet for sheet in loaded if sheet.height]
    # Beside a table, a sheet with one column is notes.
    sheets = [sheet for sheet in filled if sheet.width > 1] or filled
    if len(sheets) > 1:
        listed = ", ".join(repr(sheet.name) for sheet in sheets)
        raise UserError(f"{path} has the sheets {listed}. Name the one to read as `sheet` under `source`.")
    # Empty rows at the top are kept, so that `skip_rows` and messages count rows as Excel does.
    return sheets[0].to_python(skip_empty_area=False) if sheets else []


def _as_written(cell: Any) -> Any:
    """Excel stores every number as a float, but an id or a year is written without a decimal point."""
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 10**_EXACT_DIGITS
    return int(cell) if is_whole else cell
