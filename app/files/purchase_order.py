"""A purchase or transfer order as a workbook that prints on a page's width, and says nothing of Restock's working."""

import io
from datetime import date

import polars as pl
import xlsxwriter

from app.files.writer import refuse_long_sheet

_WIDTHS = {"Item": 22, "Description": 34, "Deliver to": 18}
_MONEY = {"Unit price": "#,##0.00##", "Amount": "#,##0.00"}


def workbook(title: str, heading: dict[str, str | date], lines: pl.DataFrame) -> bytes:
    """`lines` has the columns to print. If `Amount` is one, it is added up."""
    top = len(heading) + 3
    refuse_long_sheet(top + len(lines) + 2)
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet(title), book.add_format({"bold": True})
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        day = book.add_format({"num_format": "yyyy-mm-dd", "align": "left"})
        sheet.write(0, 0, title, book.add_format({"bold": True, "font_size": 16}))
        for row, (label, value) in enumerate(heading.items(), 2):
            sheet.write(row, 0, label, bold)
            sheet.write(row, 1, value, day if isinstance(value, date) else None)
        for at, column in enumerate(lines):
            side = "right" if column.dtype.is_numeric() else "left"
            style = book.add_format({"num_format": _MONEY.get(column.name, "General"), "text_wrap": True})
            sheet.set_column(at, at, _WIDTHS.get(column.name, 14))
            sheet.write(top, at, column.name, book.add_format({"bold": True, "bottom": 1, "align": side}))
            sheet.write_column(top + 1, at, column.to_list(), day if column.dtype == pl.Date else style)
        if "Amount" in lines:
            total = book.add_format({"bold": True, "top": 1, "num_format": _MONEY["Amount"]})
            label = "Total of the priced lines" if lines["Amount"].null_count() else "Total"
            cells = [label, *[None] * (lines.width - 2), round(lines["Amount"].sum(), 2)]
            sheet.write_row(top + len(lines) + 1, 0, cells, total)
        sheet.hide_gridlines(2)
        sheet.repeat_rows(top)
        sheet.fit_to_pages(1, 0)
        sheet.set_footer("&CPage &P of &N")
    return file.getvalue()
