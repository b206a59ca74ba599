"""Rows that a report puts among its data: blank rows, totals and repeated headers."""

import numpy as np
import polars as pl

from app.files.grid import Grid, Mask
from app.files.headers import TOTAL, Layout
from app.files.numbers import readings
from app.files.spec import TableSpec

_ONLY_TOTAL = r"(?i)^'?(?:(?:grand|sub)[ -]?)?(?:totals?|summe|gesamt):?'?$"
_CODE_FENCE = "```"
_LEVELS_OF_TOTALS = (1, 2, 3)


def drop_non_data_rows(grid: Grid, layout: Layout, spec: TableSpec) -> tuple[Grid, list[str]]:
    """The grid with only its rows of data, and a note of the totals that were skipped."""
    blank = ~grid.any(grid.texts != _CODE_FENCE, list(range(len(grid.codes))))
    if grid.format in ("json", "parquet"):
        return grid.keep(~blank), []
    repeated = np.logical_and.reduce([grid.any(grid.texts == grid.header[at], [at]) for at in layout.fields.values()])
    totals = _totals(grid, layout, spec, blank) & ~blank
    listed = ", ".join(map(str, grid.rows[totals][:10]))
    notes = [f"Rows of totals were skipped: {totals.sum():,}, starting with {listed}."] if totals.any() else []
    return grid.keep(~(blank | repeated | totals)), notes


def _totals(grid: Grid, layout: Layout, spec: TableSpec, blank: Mask) -> Mask:
    """A row that says total and could not be data is one. Any other suspect must add up.

    So a product called Total is kept, and a line that lost its date is refused.
    """
    found = [(column, layout.fields[column.name]) for column in spec.columns if column.name in layout.fields]
    labels = [0, *(at for column, at in found if column.kind != "number")]
    keys = [at for column, at in found if column.required and column.kind != "number"]
    numbers = [at for column, at in found if column.kind == "number"] + layout.dates[-10:]
    says_total = grid.texts.str.contains(TOTAL)
    keyless = grid.any(grid.texts.is_null(), keys)
    sure: Mask = grid.any(says_total, [at for column, at in found if column.kind == "date"])
    sure |= keyless & grid.any(says_total, labels)
    ends_a_group = np.append(blank[1:], False) | ~grid.any(grid.texts.is_not_null(), keys)
    suspect = (grid.any(grid.texts.str.contains(_ONLY_TOTAL), labels) | (keyless & ends_a_group)) & ~sure & ~blank
    data = ~(sure | suspect | blank)
    if suspect.any() and data.sum() > 1 and _add_up(grid, numbers, suspect, data):
        sure |= suspect
    return sure


def _add_up(grid: Grid, columns: list[int], totals: Mask, data: Mask) -> bool:
    both = readings(grid.texts, grid.typed).select(pl.all().replace([np.inf, -np.inf], None))
    for values in both.fill_nan(0).fill_null(0).to_numpy().T:
        for at in columns:
            claimed, actual = values[grid.codes[at][totals]].sum(), values[grid.codes[at][data]].sum()
            if actual and np.isclose(claimed / actual, _LEVELS_OF_TOTALS, rtol=1e-4).any():
                return True
    return False
