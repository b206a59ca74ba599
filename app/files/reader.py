"""The one way in for a user's table, whatever its kind and however it was saved."""

from dataclasses import replace

import numpy as np
import polars as pl

from app.files.dates import parse_dates
from app.files.errors import BadTable, refuse_above
from app.files.formats import read_grid
from app.files.grid import Cells, Grid
from app.files.headers import Layout, arrange, recognise
from app.files.non_data_rows import drop_non_data_rows
from app.files.numbers import NOT_KNOWN, parse_numbers
from app.files.spec import Column, Reading, ReadOptions, Table, TableSpec

LONGEST_TEXT = 200
PREVIEW_ROWS = 5
TRUE, FALSE = r"(?i)^(true|yes|y|t|1([.,]0+)?)$", r"(?i)^(false|no|n|f|0([.,]0+)?)$"


def read_table(data: bytes, spec: TableSpec, options: ReadOptions, timezone: str) -> Table:
    """The typed rows of a CSV, xlsx, Parquet or JSON table, gzipped or not. A wide table comes back long."""
    grid = read_grid(data, lambda header: len(recognise(header, spec, options)), options)
    layout = arrange(grid.header, spec, options)
    grid, notes = drop_non_data_rows(grid, layout, spec)
    if not len(grid.rows):
        raise BadTable("The table has a header and no rows.", "Send at least one row.")
    _refuse_overflow(grid)
    if grid.header_row > 1:
        notes.insert(0, f"The header is row {grid.header_row}, and the rows above it were skipped.")
    reading = Reading(
        format=grid.format,
        encoding=grid.encoding,
        layout="wide" if layout.dates else "long",
        rows=len(grid.rows),
        columns={name: grid.header[at] for name, at in (layout.fields | layout.categories).items()},
        ignored=[grid.header[at] for at in layout.ignored],
        notes=notes,
    )
    if layout.dates:
        values = _wide_field(grid, layout, spec, options)
        reading.columns[values] = f"{grid.header[layout.dates[0]]} to {grid.header[layout.dates[-1]]}"
        grid, layout = _lengthen(grid, layout, values, options, timezone)
    rows = _parse(grid, layout, spec, options, timezone)
    reading.preview = rows.head(PREVIEW_ROWS).cast({pl.Date: pl.String}).to_dicts()
    return Table(rows, reading)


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


def _wide_field(grid: Grid, layout: Layout, spec: TableSpec, options: ReadOptions) -> str:
    """The field that the columns of dates hold: a flag if the cells are words such as True, else a number."""
    if options.values and options.values not in spec.wide:
        remedy = f"Choose one of: {', '.join(spec.wide)}."
        raise BadTable(f"A table of {spec.name} has no {options.values}.", remedy, field="values")
    spelt = grid.texts.str.contains(r"(?i)^(true|false|yes|no)$")
    return options.values or spec.wide[int(grid.any(spelt, layout.dates).any())]


def _lengthen(grid: Grid, layout: Layout, values: str, options: ReadOptions, timezone: str) -> tuple[Grid, Layout]:
    """One row for each cell under a date. Empty columns at the end are a template's future, and are dropped."""
    filled = [at for at in layout.dates if grid.any(grid.texts.is_not_null(), [at]).any()]
    if not filled:
        raise BadTable("Every column of dates is empty.", "Fill in at least one.")
    columns = [at for at in layout.dates if at <= filled[-1]]
    refuse_above("max_rows", len(grid.rows) * len(columns), "values")
    labels = pl.Series([grid.header[at] for at in columns])
    places = np.arange(len(columns), dtype=np.uint32)
    header = Cells(replace(grid, rows=np.full(len(columns), grid.header_row), codes=[places], texts=labels), 0, "date")
    dates = parse_dates(header, options.date_order, timezone).cast(pl.String)
    kept = {name: at for name, at in layout.fields.items() if name != values}
    codes = [
        *(np.repeat(grid.codes[at], len(columns)) for at in kept.values()),
        np.tile(places + len(grid.texts), len(grid.rows)),
        np.column_stack([grid.codes[at] for at in columns]).ravel(),
    ]
    long = replace(
        grid,
        rows=np.repeat(grid.rows, len(columns)),
        codes=codes,
        texts=pl.concat([grid.texts, dates]),
        typed=grid.typed.extend_constant(True, len(dates)),
    )
    return long, Layout({name: at for at, name in enumerate([*kept, "date", values])}, {}, [], [])


def _parse(grid: Grid, layout: Layout, spec: TableSpec, options: ReadOptions, timezone: str) -> pl.DataFrame:
    found = {
        column: Cells(grid, layout.fields[column.name], column.name)
        for column in spec.columns
        if column.name in layout.fields
    }
    numeric = {column: cells for column, cells in found.items() if column.kind == "number"}
    numbers = dict(zip(numeric, parse_numbers(list(numeric.values()), options.decimal), strict=True))
    parsed = [pl.Series("row", grid.rows)]
    for column, cells in found.items():
        if column.kind == "number":
            values = _within_bounds(cells, numbers[column], column)
        elif column.kind == "date":
            values = parse_dates(cells, options.date_order, timezone)
        elif column.kind == "flag":
            values = _flags(cells)
        else:
            values = _texts(cells, as_enum=column.kind == "code")
        if column.required:
            cells.refuse(values.is_null(), "is missing", "Fill it in, or remove the row.")
        parsed.append(cells.spread(values))
    for name, at in layout.categories.items():
        cells = Cells(grid, at, name)
        parsed.append(cells.spread(cells.texts.str.replace_all("\0", "").str.head(LONGEST_TEXT)))
    return pl.DataFrame(parsed)


def _within_bounds(cells: Cells, values: pl.Series, column: Column) -> pl.Series:
    if column.minimum is not None:
        cells.refuse(values < column.minimum, "is too low", f"Send {column.minimum:g} or more.")
    if column.maximum is not None:
        cells.refuse(values > column.maximum, "is too high", f"Send {column.maximum:g} or less.")
    return values


def _flags(cells: Cells) -> pl.Series:
    texts = cells.texts.set(cells.texts.str.contains(NOT_KNOWN).fill_null(False), None)
    true = texts.str.contains(TRUE)
    cells.refuse(~true & ~texts.str.contains(FALSE), "is neither true nor false", "Write true or false, or 1 or 0.")
    return true


def _texts(cells: Cells, as_enum: bool) -> pl.Series:
    texts = cells.texts
    cells.refuse(texts.str.contains("\0"), "holds a NUL character", "Remove it.")
    cells.refuse(texts.str.len_chars() > LONGEST_TEXT, "is too long", f"Keep it to {LONGEST_TEXT} characters.")
    return texts.cast(pl.Enum(texts.drop_nulls().unique().sort())) if as_enum else texts
