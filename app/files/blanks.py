"""Blank cells that stand for the value above them, and rows that are no line of the table's kind."""

from dataclasses import replace

import numpy as np

from app.files import evidence
from app.files.columns import Layout
from app.files.errors import BadTable
from app.files.grid import Cells, Grid, Mask
from app.files.headers import DOCUMENT, says
from app.files.inquiry import Inquiry
from app.files.spec import Column, TableSpec

_DESCRIPTION = r"^(line ?)?(item|product|article|material)( name| title| description)?$|description|memo"
_MEANINGS = {"above": "the same as above", "skip": "leave such rows out", "zero": "zero", "unknown": "it has none"}


def settle_blanks(grid: Grid, layout: Layout, spec: TableSpec, inquiry: Inquiry) -> Grid:
    """The grid with a value in every cell of a required field."""
    found = [(column, layout.fields[column.name]) for column in spec.columns if column.name in layout.fields]
    if unknown := set(inquiry.options.blank) - {column.name for column in spec.columns}:
        raise BadTable(f"{min(unknown)!r} is no field of {spec.name}.", "Write it as blank=date:above.", field="blank")
    measures = [at for column, at in found if column.kind in ("number", "flag")] + layout.spread
    keys = [at for column, at in found if column.required and column.kind != "number"]
    keyless = grid.any(grid.texts.is_null(), keys)
    idle = keyless & ~grid.any(grid.texts.is_not_null(), measures) if measures else np.zeros(len(grid.rows), bool)
    for column, at in found:
        filled = grid.column(at).filled
        # A report grouped by the field gives it on a row of its own, above each group.
        if column.kind != "number" and filled.any() and idle[filled].all() and not idle.all():
            grid = _filled_down(grid, at, filled, inquiry)
    inquiry.count("that are headings or notes", int(idle.sum()))
    grid = grid.keep(~idle)
    if len(grid.rows) and not spec.categories:
        grid = _with_documents_filled(grid, layout, found, inquiry)
    for column, at in found:
        if not grid.column(at).filled.all():
            grid = _settle(grid, grid.column(at), column, layout, spec, inquiry)
    return grid


def _filled_down(grid: Grid, at: int, starts: Mask, inquiry: Inquiry | None = None) -> Grid:
    """Each row takes the column's value from the latest start."""
    codes = list(grid.codes)
    codes[at] = codes[at][np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))]
    if inquiry:
        inquiry.notes.append(f"Where {grid.header[at]!r} is blank, it was taken from above.")
    return replace(grid, codes=codes)


def _with_documents_filled(grid: Grid, layout: Layout, found: list[tuple[Column, int]], inquiry: Inquiry) -> Grid:
    """What is given only on each document's first line goes for all of its lines."""
    shared = [at for column, at in found if column.kind in ("date", "text", "code") and column.name != "sku"]
    patchy = [
        at for at in (*shared, *layout.others) if not grid.column(at).filled.all() and grid.column(at).filled.any()
    ]
    if not patchy or (starts := _document_starts(grid, layout, patchy)) is None:
        return grid
    for at in [at for at in patchy if not grid.column(at).filled[~starts].any()]:
        if at in shared or not evidence.holds(grid.column(at), "number"):
            grid = _filled_down(grid, at, starts, inquiry if at in shared else None)
    return grid


def _document_starts(grid: Grid, layout: Layout, patchy: list[int]) -> Mask | None:
    """The first lines, if a column is filled exactly where a document's number changes, or is given beside a date."""
    patterns = {grid.column(at).filled.tobytes() for at in patchy}
    dated = grid.column(layout.fields["date"]).filled if "date" in layout.fields else None
    for cells in map(grid.column, layout.others):
        is_named, starts = says(cells.header, DOCUMENT), np.append(True, cells.codes[1:] != cells.codes[:-1])
        if cells.filled.all() and starts.tobytes() in patterns and (is_named or starts.sum() > 2):
            return starts
        if is_named and cells.filled[0] and cells.column in patchy and np.array_equal(cells.filled, dated):  # type: ignore[arg-type]
            return cells.filled
    return None


def _settle(grid: Grid, cells: Cells, column: Column, layout: Layout, spec: TableSpec, inquiry: Inquiry) -> Grid:
    filled, meaning = cells.filled, inquiry.options.blank.get(column.name)
    # A pivot table names each location once. Other blanks in an optional field are just that.
    given = cells.codes[filled]
    once = column.name == "location" and not spec.categories and filled[0] and len(np.unique(given)) == len(given)
    if meaning is None and column.name == "sku" and _are_no_products(grid, cells, layout):
        meaning = "skip"
    if meaning is None and (column.required or once):
        ways = (
            ("zero", "skip", "above")
            if column.kind == "number"
            else ("skip", "above")
            if column.required
            else ("above", "unknown")
        )
        choices = {f"blank={column.name}:{way}": _MEANINGS[way] for way in ways}
        more = f", as in {count:,} more" if (count := int((~filled).sum()) - 1) else ""
        inquiry.ask(column.name, f"{column.name} is missing{more}.", choices, int(grid.rows[~filled][0]))
        meaning = "zero" if column.kind == "number" else "skip"
    if meaning == "skip":
        inquiry.count(f"with no {column.name}", int((~filled).sum()))
        return grid.keep(filled)
    return _filled_down(grid, cells.column, filled, inquiry) if meaning == "above" else grid


def _are_no_products(grid: Grid, skus: Cells, layout: Layout) -> bool:
    """Whether each row with no SKU is described as something that never has one, such as a delivery charge."""
    for cells in map(grid.column, range(len(grid.header))):
        if cells.column not in layout.fields.values() and says(cells.header, _DESCRIPTION) and skus.filled.any():
            others = ~np.isin(cells.codes[~skus.filled], cells.codes[skus.filled])
            if others.all() and cells.filled[~skus.filled].all() and evidence.determines(skus, cells):
                return True
    return False
