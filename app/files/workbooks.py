"""Excel's workbooks, xlsx and xls, as a grid."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import cache
from typing import Literal

import fastexcel
import numpy as np
import polars as pl
import xlrd

from app.errors import TooLarge
from app.files.errors import BadTable
from app.files.grid import (
    AS_TEXT,
    LONGEST_CELL,
    MOST_TITLE_ROWS,
    Grid,
    Score,
    find_header,
    names,
    text_type,
    typed_grid,
)
from app.files.inquiry import Inquiry
from app.files.limits import BYTES_PER_CELL, WORKBOOK_TEXT_GROWTH, refuse_inflated, refuse_large, refuse_shape
from app.settings import get_settings

Sheets = Iterator[tuple[str, pl.DataFrame]]

SPARSEST, BYTES_PER_STRAY_CELL = 20, 1024
"""A sheet with a value in fewer than one cell of twenty is held to a far lower limit."""
_ENCRYPTED = 1
_CELL = r"<(?:\w+:)?c(?:\s[^>]*[^/>])?>\s*<(?:\w+:)?(?:v|is|f)\b[^<]*"
_ROW = r"""<(?:\w+:)?row\s[^>]*[^/>]>\s*<(?:\w+:)?c(?:\s+[^r\s][^>]*)?>"""


def read_workbook(kind: Literal["xlsx", "xls"], data: bytes, score: Score, inquiry: Inquiry) -> Grid:
    """The sheet that is named, or else the visible one whose header names the most fields."""
    tables = {
        name: (*find_header([names(row) for row in cells.head(MOST_TITLE_ROWS).rows()], score), cells)
        for name, cells in (_xlsx if kind == "xlsx" else _xls)(data, inquiry.options.sheet)
    }
    if not tables:
        raise BadTable("The workbook is empty.", "Send a table with a header and at least one row.")
    fields, at, cells = max(tables.values(), key=lambda table: table[0])
    if fields and len(rivals := [name for name in tables if tables[name][0] == fields]) > 1:
        doubt = f"Several sheets hold such a table: {', '.join(rivals)}. Send the workbook once for each that counts."
        _, at, cells = tables[inquiry.choose("sheet", doubt, {name: f"the sheet {name}" for name in rivals})]
    return typed_grid(kind, cells.row(at), cells[at + 1 :], [names(row) for row in cells[:at].rows()])


def _chosen(sheets: list[str], sheet: str | None) -> list[str]:
    if sheet is not None and sheet not in sheets:
        raise BadTable(f"The workbook has no sheet {sheet!r}.", f"Name one of: {', '.join(sheets)}.", field="sheet")
    return sheets if sheet is None else [sheet]


def _xlsx(data: bytes, sheet: str | None) -> Sheets:
    book = fastexcel.read_excel(_vetted(data))
    for name in _chosen(book.sheet_names, sheet):
        loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if loaded.height and (loaded.visible == "visible" or sheet):
            yield name, loaded.to_polars()


def _vetted(data: bytes) -> bytes:
    """The workbook within the limits, with its texts marked, and errors such as #DIV/0! as text and not as blanks."""
    vetted = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(vetted, "w") as copy:
        parts = {part.filename: part for part in archive.infolist() if not part.flag_bits & _ENCRYPTED}
        if not any(name.startswith("xl/") for name in parts):
            raise BadTable("The file is a zip archive, and not an xlsx workbook.", "Send the table that is in it.")
        refuse_inflated(len(data), sum(part.file_size for part in parts.values()))
        shared = b"".join(archive.read(name) for name in parts if name.lower().endswith("sharedstrings.xml"))
        lengths = _matches(shared, r"(?s)<(?:\w+:)?si(?:/>|>.*?</(?:\w+:)?si>)").str.len_bytes().to_numpy()
        cells = text = 0
        for name, part in parts.items():
            content = archive.read(part)
            if b"sheetData" in content:
                filled = _matches(content, _CELL)
                cells += _rectangle(content, filled)
                used = filled.str.extract(r"""\st=["']s["'].*>([0-9]{1,9})$""").drop_nulls().cast(pl.Int64).to_numpy()
                text += int(lengths[used[used < len(lengths)]].sum(dtype=np.int64))
                # Each cell gets its own copy of a text that they share.
                refuse_large(cells * BYTES_PER_CELL["xlsx"] + text * WORKBOOK_TEXT_GROWTH)
                content = content.replace(b' t="e">', b' t="str">').replace(b' t="e" ', b' t="str" ')
            copy.writestr(
                name, re.sub(rb"</(?:\w+:)?t>\s*</(?:\w+:)?(?:si|is)>", AS_TEXT.encode() + rb"\g<0>", content)
            )
    return vetted.getvalue()


def _matches(xml: bytes, pattern: str) -> pl.Series:
    return pl.Series([xml.decode(errors="ignore")]).str.extract_all(pattern).explode().drop_nulls()


def _rectangle(xml: bytes, filled: pl.Series) -> int:
    """The cells that a sheet takes when read as one rectangle, where a far-off cell can cost more than all the data."""
    letters = filled.str.extract(r"""\sr=["']([A-Z]{1,3})""").drop_nulls().unique()
    last = max(letters, key=lambda name: (len(name), name), default="A")
    columns = sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(last)))
    placed = pl.concat([filled, _matches(xml, _ROW)])  # A cell may leave its place to its row.
    rows = int(placed.str.extract(r"""\sr=["'][A-Z]*([0-9]{1,9})""").drop_nulls().cast(int).to_numpy().max(initial=0))
    if rows * columns > max(get_settings().max_unpacked_bytes // BYTES_PER_STRAY_CELL, SPARSEST * len(filled)):
        detail = f"A sheet reaches to column {last} and row {rows:,}, and only {len(filled):,} of its cells are filled."
        remedy = "Delete the stray cells outside the table, save the sheet as CSV, or raise RESTOCK_MAX_UNPACKED_BYTES."
        raise TooLarge(detail, remedy)
    refuse_shape("xlsx", rows, columns)
    return rows * columns


def _xls(data: bytes, sheet: str | None) -> Sheets:
    """xlrd tells texts from numbers and errors, and holds a text once however many cells share it."""
    try:
        book = xlrd.open_workbook(file_contents=data, logfile=io.StringIO(), ragged_rows=True)
    except Exception as error:  # It reports a damaged file by whatever its parser happens to raise.
        detail = f"The workbook is damaged, or has a password: {error}."
        raise BadTable(detail, "Save it again as CSV or xlsx, with no password.") from None

    @cache
    def spelt(kind: int, value: float | str) -> str | None:
        if isinstance(value, str):
            return value[:LONGEST_CELL] + AS_TEXT
        if kind == xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code.get(int(value), "#ERROR"))
        if kind == xlrd.XL_CELL_DATE and 1 <= value < 2_958_466:
            return str(xlrd.xldate_as_datetime(value, book.datemode))
        return str(bool(value)) if kind == xlrd.XL_CELL_BOOLEAN else repr(value).removesuffix(".0")

    for name in _chosen(book.sheet_names(), sheet):
        found = book.sheet_by_name(name)
        if found.nrows and (found.visibility == 0 or sheet):
            rows = [list(map(spelt, found.row_types(at), found.row_values(at))) for at in range(found.nrows)]
            columns = ([row[at] if at < len(row) else None for row in rows] for at in range(found.ncols))
            yield name, pl.DataFrame([pl.Series(str(at), cells, text_type()) for at, cells in enumerate(columns)])
