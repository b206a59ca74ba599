"""Tables with a column for each date, SKU or location, turned into a row for each cell."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from app.files import evidence
from app.files.columns import Layout
from app.files.dates import are_dates, parse_dates
from app.files.errors import BadTable, refuse_above
from app.files.grid import Cells, Grid
from app.files.headers import TOTAL, says
from app.files.inquiry import Inquiry
from app.files.numbers import CURRENCY, figures
from app.files.periods import without_measures
from app.files.spec import TableSpec

_SUMMARY = r"\b(average|avg|mean|ytd|sum|min|max|qtr ?\d|q\d)\b"


def spread_field(grid: Grid, layout: Layout, spec: TableSpec, inquiry: Inquiry) -> str:
    """The field that the cells hold. Under dates, it is a flag if they are words such as True, and else a number."""
    if layout.across != "date":
        return str(spec.units)
    if (given := inquiry.options.values) and given not in spec.wide:
        remedy = f"Choose one of: {', '.join(spec.wide)}."
        raise BadTable(f"A table of {spec.name} has no {given}.", remedy, field="values")
    spelt = grid.texts.str.contains(r"(?i)^(true|false|yes|no)$")
    field = given or spec.wide[int(grid.any(spelt, layout.spread).any())]
    if field == spec.units and not given and grid.any(grid.texts.str.contains(CURRENCY), layout.spread).any():
        choices = {"values=price": "they are prices", "values=quantity": "they are units, despite the sign"}
        inquiry.ask("values", "The cells under the dates are money, and sales are counted in units.", choices)
    return field


def ask_about_unread_dates(grid: Grid, layout: Layout, inquiry: Inquiry) -> None:
    """A column of numbers among the dates, if it is no total, is a period whose sales would be lost."""
    for cells in map(grid.column, layout.others if layout.across == "date" else []):
        beside = cells.column == layout.spread[0] - 1 and re.search("[0-9]", cells.header)
        if (beside or cells.column > layout.spread[0]) and evidence.has_figures(cells):
            is_total = re.search(TOTAL, cells.header) or says(cells.header, _SUMMARY) or evidence.is_money(cells)
            is_total = is_total or any(are_dates(without_measures([cells.header])))  # A date's sales beside its units
            if not is_total and not np.allclose(figures(cells), sum(figures(grid.column(at)) for at in layout.spread)):
                doubt = f"The column {cells.header!r} stands among dates. If it is one, head it as 2026-03-31."
                inquiry.ask(cells.header, doubt, {f"ignore={cells.header}": "it is no date"})


def lengthen(grid: Grid, layout: Layout, field: str, inquiry: Inquiry, timezone: str) -> tuple[Grid, Layout]:
    """One row for each cell. Empty columns at the end are a template's future, and are dropped."""
    filled = [at for at in layout.spread if grid.column(at).filled.any()]
    if not filled:
        raise BadTable(f"Every column of a {layout.across} is empty.", "Fill in at least one.")
    columns = [at for at in layout.spread if at <= filled[-1]]
    refuse_above("max_rows", len(grid.rows) * len(columns), "values")
    labels, places = pl.Series([grid.header[at] for at in columns]), np.arange(len(columns), dtype=np.uint32)
    if layout.across == "date":
        top = replace(grid, header=[""], rows=np.full(len(columns), grid.header_row), codes=[places], texts=labels)
        labels = parse_dates(Cells(top, 0, "date"), inquiry, timezone).cast(pl.String)
    kept = [at for name, at in layout.fields.items() if name != field] + list(layout.addends)
    long = replace(
        grid,
        header=[*(grid.header[at] for at in kept), layout.across, field],
        rows=np.repeat(grid.rows, len(columns)),
        codes=[
            *(np.repeat(grid.codes[at], len(columns)) for at in kept),
            np.tile(places + len(grid.texts), len(grid.rows)),
            np.column_stack([grid.codes[at] for at in columns]).ravel(),
        ],
        texts=pl.concat([grid.texts, labels]),
        typed=grid.typed.extend_constant(True, len(labels)),
    )
    fields = {name: kept.index(at) for name, at in layout.fields.items() if name != field}
    addends = {kept.index(at): name for at, name in layout.addends.items()}
    return long, Layout(fields | {layout.across: len(kept), field: len(kept) + 1}, addends)
