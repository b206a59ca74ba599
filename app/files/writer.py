"""Tables as files for a spreadsheet, in which a user's text is never taken for a formula."""

import io
from typing import Literal

import polars as pl
import xlsxwriter

from app.errors import TooLarge

FileFormat = Literal["csv", "xlsx"]
MEDIA_TYPES: dict[FileFormat, str] = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
SHEET_ROWS, CELL_CHARACTERS = 1_048_575, 32_767
_FORMULA = r"^([=+\-@\t\r])"


def write_table(frame: pl.DataFrame, format: FileFormat) -> bytes:
    """A list becomes one cell, joined by spaces. In CSV, text that begins like a formula gets an apostrophe."""
    lists = [name for name, dtype in frame.schema.items() if dtype == pl.List]
    frame = frame.with_columns(pl.col(name).cast(pl.List(pl.String)).list.join(" ") for name in lists)
    frame = frame.with_columns(pl.selectors.float().fill_nan(None))
    return _csv(frame) if format == "csv" else _xlsx(frame)


def _csv(frame: pl.DataFrame) -> bytes:
    guarded = frame.with_columns(
        pl.selectors.string(include_categorical=True).cast(pl.String).str.replace(_FORMULA, "'$1")
    )
    guarded.columns = pl.Series(frame.columns, dtype=pl.String).str.replace(_FORMULA, "'$1").to_list()
    file = io.BytesIO()
    guarded.write_csv(file, float_scientific=False)
    return file.getvalue()


def refuse_long_sheet(rows: int) -> None:
    if rows > SHEET_ROWS:
        raise TooLarge(f"A sheet holds {SHEET_ROWS:,} rows, and this table has {rows:,}.", "Ask for CSV.")


def _xlsx(frame: pl.DataFrame) -> bytes:
    refuse_long_sheet(len(frame))
    frame = pl.DataFrame([piece for column in frame for piece in _in_cells(column)])
    file = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd", "remove_timezone": True}
    with xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        # Left to itself, the library makes formulas and links of some texts.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for at, column in enumerate(frame):
            sheet.set_column(at, at, max(12, len(column.name) + 2))
            sheet.write_column(1, at, column.to_list())
        sheet.freeze_panes(1, 0)
    return file.getvalue()


def _in_cells(column: pl.Series) -> list[pl.Series]:
    """A text that is too long for a cell runs on in further columns."""
    longest = column.str.len_chars().max() if column.dtype == pl.String else None
    if not isinstance(longest, int) or longest <= CELL_CHARACTERS:
        return [column]
    pieces = (
        column.str.slice(start, CELL_CHARACTERS).replace("", None) for start in range(0, longest, CELL_CHARACTERS)
    )
    return [piece.alias(f"{column.name} ({at + 1})" if at else column.name) for at, piece in enumerate(pieces)]
