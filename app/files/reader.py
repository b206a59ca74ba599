"""The one way in for a user's table, whatever its kind and however it was saved."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from app.files import erp_exports, periods, values, wide
from app.files.blanks import settle_blanks
from app.files.columns import UNNAMED, Layout, arrange
from app.files.errors import BadTable
from app.files.formats import UNICODE, WESTERN, read_grid
from app.files.grid import Cells, Grid
from app.files.headers import TOTAL, letters, named_fields
from app.files.inquiry import Inquiry
from app.files.non_data_rows import drop_non_data_rows
from app.files.options import ReadOptions
from app.files.spec import Reading, Table, TableSpec, Upload


def read_table(upload: Upload, spec: TableSpec, timezone: str) -> Table:
    """The typed rows of a table in any format, or a refusal that holds every question that it raises."""
    with Inquiry(upload) as inquiry:
        return with_rows(table := read_rows(inquiry, spec, timezone), table.rows, inquiry)


def read_rows(inquiry: Inquiry, spec: TableSpec, timezone: str) -> Table:
    """For a kind of table that adds questions of its own, and then calls `with_rows`. A wide table comes back long."""
    grid = erp_exports.without_group_headings(_grid(inquiry, spec), inquiry)
    _refuse_empty(grid)
    inquiry.recall(_lasting_headers(grid.header, spec))
    _answer_for_known_exports(grid.header, spec, inquiry)
    grid = periods.with_whole_dates(_with_every_column_named(grid), spec, inquiry)
    unwanted = {
        *inquiry.options.ignore,
        *(name for field in inquiry.options.columns for name in inquiry.options.headers_of(field)),
    }
    dates = [] if "date" in inquiry.options.columns else periods.date_headers(grid.header, spec)
    dates = [at for at in dates if grid.header[at] not in unwanted]
    inquiry.headers = [name for at, name in enumerate(grid.header) if name and at not in set(dates)]
    grid = periods.with_years(grid, dates, inquiry)
    layout = arrange(grid, spec, inquiry, dates)
    grid = drop_non_data_rows(grid, layout, spec, inquiry)
    _refuse_overflow(grid)
    _refuse_empty(grid)
    _refuse_empty(grid := settle_blanks(grid, layout, spec, inquiry))
    grid = erp_exports.with_plain_codes(grid, layout, inquiry)
    grid = erp_exports.without_unset_zeros(grid, layout, inquiry)
    reading, others = _reading(grid, layout), [grid.column(at) for at in layout.others]
    if spec.units == "quantity" and "status" in layout.fields:
        others.append(Cells(grid, layout.fields["status"], "status"))
    totalled = "of totals" in inquiry.left_out or any(re.search(TOTAL, name) for name in grid.header)
    if layout.spread:
        wide.ask_about_unread_dates(grid, layout, inquiry)
        field = wide.spread_field(grid, layout, spec, inquiry)
        reading.columns[field] = f"{grid.header[layout.spread[0]]} to {grid.header[layout.spread[-1]]}"
        grid, layout = wide.lengthen(grid, layout, field, inquiry, timezone)
    rows = values.parse(grid, layout, spec, inquiry, timezone)
    rows = rows.with_columns(pl.lit(1.0).alias(str(spec.units))) if layout.ones else rows
    return Table(rows, reading, others, totalled)


def with_rows(table: Table, rows: pl.DataFrame, inquiry: Inquiry) -> Table:
    """The table with its final rows, and the whole account of its reading."""
    notes = [
        *inquiry.notes,
        *(f"Rows {reason} were left out: {count:,}." for reason, count in inquiry.left_out.items()),
    ]
    account = {"notes": notes, "left_out": dict(inquiry.left_out), "remembered": list(inquiry.remembered)}
    reading = table.reading.model_copy(update=account | {"to_remember": inquiry.to_remember()})
    return replace(table, rows=rows, reading=reading)


def _lasting_headers(header: Sequence[str], spec: TableSpec) -> list[str]:
    """The headers that next month's export will have too: not those of dates, nor others that name a year."""
    dates = set(periods.date_headers(header, spec))
    return [
        name
        for at, name in enumerate(header)
        if name and at not in dates and not (dates and re.search(f"{TOTAL}|[0-9]", name))
    ]


def _grid(inquiry: Inquiry, spec: TableSpec) -> Grid:
    """A remembered encoding or separator is needed to read the headers, so it is found by their bytes."""
    upload, options = inquiry.upload, inquiry.options
    mapped = {letters(name) for field in options.columns for name in options.headers_of(field)}
    seen = [set(map(letters, each.headers)) for each in upload.memory]

    def score(header: Sequence[str]) -> int:
        found = set(map(letters, header))
        # A row with a small number in it is one of data, and looking for the names of months is slow.
        could_be_wide = len(found) > 2 and not any(
            re.fullmatch(r"-?[0-9]{1,4}([.,][0-9]{1,3})?", cell) for cell in header
        )
        dates = could_be_wide and 2 * len(periods.date_headers(header, spec)) >= len(header)
        return (
            len(named_fields(header, spec)) + len(mapped & found) + dates + any(each <= found for each in seen if each)
        )

    earlier = next((each.answers for each in upload.memory if each.is_in(upload.data)), ReadOptions())
    encodings = [options.encoding] if options.encoding else [*UNICODE, earlier.encoding or WESTERN]
    lists = [column.name for column in spec.columns if column.is_list]
    grid = read_grid(inquiry, score, encodings, options.separator or earlier.separator, lists)
    if grid.encoding and not grid.encoding.startswith("utf") and not options.encoding:
        if earlier.encoding:
            inquiry.remembered.append(f"encoding={earlier.encoding}")
        else:
            inquiry.notes.append(
                f"The text was read as {WESTERN}. If letters look wrong, name another: encoding=cp1250."
            )
    if grid.header_row > 1:
        inquiry.notes.append(f"The header is row {grid.header_row}, and the rows above it were skipped.")
    return grid


def _answer_for_known_exports(header: list[str], spec: TableSpec, inquiry: Inquiry) -> None:
    present = set(map(letters, header))
    for export in spec.known:
        if present.issuperset(map(letters, export.headers)):
            inquiry.options = inquiry.options.over(export.options)


def _with_every_column_named(grid: Grid) -> Grid:
    """A column with no header is named by its number, or by the total that a pivot table puts above it."""
    header = list(grid.header)
    last = max((at for at, name in enumerate(header) if name), default=0) if grid.separator else len(header)
    for at in [at for at, name in enumerate(header) if not name and grid.column(at).filled.any()]:
        above = (row[at] for row in grid.above if at < len(row) and re.search(TOTAL, row[at]))
        header[at] = next(above, f"{UNNAMED}{at + 1}" if at < last else "")
    return replace(grid, header=header)


def _refuse_empty(grid: Grid) -> None:
    if not len(grid.rows):
        raise BadTable("The table has a header and no rows.", "Send at least one row.")


def _refuse_overflow(grid: Grid) -> None:
    """A cell past the header shows that a row was split in the wrong place, as by a decimal comma."""
    if grid.separator is None:
        return
    width = max(at for at, name in enumerate(grid.header) if name) + 1
    overflows = grid.any(grid.texts.is_not_null(), list(range(width, len(grid.codes))))
    if overflows.any():
        row = int(grid.rows[overflows][0])
        remedy = f"Put quotes around any cell that holds {grid.separator!r}, and give every column a header."
        raise BadTable(f"Row {row} has more cells than the header.", remedy, row=row)


def _reading(grid: Grid, layout: Layout) -> Reading:
    columns = {name: grid.header[at] for name, at in (layout.fields | layout.categories).items()}
    for at, name in layout.addends.items():
        columns[name] += f" + {grid.header[at]}"
    used = {*layout.fields.values(), *layout.addends, *layout.categories.values(), *layout.spread}
    return Reading(
        format=grid.format,
        encoding=grid.encoding,
        layout="wide" if layout.spread else "long",
        rows=len(grid.rows),
        columns=columns,
        ignored=[name for at, name in enumerate(grid.header) if name and at not in used],
        notes=[],
    )
