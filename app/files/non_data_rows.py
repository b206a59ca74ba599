"""Rows that a report puts among its data: blank rows, rules, totals and repeated headers."""

from collections.abc import Callable

import numpy as np
import polars as pl

from app.files import subtotals
from app.files.columns import UNNAMED, Layout
from app.files.errors import BadTable
from app.files.grid import Grid, Mask
from app.files.headers import ONLY_TOTAL, TOTAL
from app.files.inquiry import Inquiry
from app.files.numbers import figures
from app.files.spec import TableSpec

_RULE = r"^(```|[-=_|]{4,})$"
_LEVELS_OF_TOTALS = (1, 2, 3)
_COLUMNS_CHECKED = 10


def drop_non_data_rows(grid: Grid, layout: Layout, spec: TableSpec, inquiry: Inquiry) -> Grid:
    blank = ~grid.any(~grid.texts.str.contains(_RULE), list(range(len(grid.codes))))
    if grid.format in ("json", "parquet"):
        return grid.keep(~blank)
    named = [at for at in layout.fields.values() if not grid.header[at].startswith(UNNAMED)]
    repeated = np.logical_and.reduce([grid.any(grid.texts == grid.header[at], [at]) for at in named] or [blank])
    totals = _totals(grid, layout, spec, blank | repeated) & ~blank
    inquiry.count("of totals", int(totals.sum()))
    last, data = np.flatnonzero(~blank)[-1:], ~(blank | repeated | totals)
    kept = subtotals.settle(grid.keep(data), layout, inquiry) if spec.units else grid.keep(data)
    if totals[last].any():
        _refuse_subtotals(grid, _numbers(layout, spec), np.isin(grid.rows, kept.rows), totals)
    return kept


def _numbers(layout: Layout, spec: TableSpec) -> list[int]:
    named = (column.name for column in spec.columns if column.kind == "number")
    return [layout.fields[name] for name in named if name in layout.fields] + layout.spread[-_COLUMNS_CHECKED:]


def _refuse_subtotals(grid: Grid, numbers: list[int], data: Mask, totals: Mask) -> None:
    if _are_multiples(grid, numbers, data, totals, (2, 3), all):
        detail = "The rows add up to a multiple of the table's total, so some are subtotals of the others."
        remedy = "Remove the subtotals. In a pivot table, choose the tabular layout, with a column for each label."
        raise BadTable(detail, remedy, row=int(grid.rows[totals][-1]))


def _totals(grid: Grid, layout: Layout, spec: TableSpec, blank: Mask) -> Mask:
    """A row that says total and could not be data is one. Any other suspect must add up.

    So a product called Total is kept, and a line that lost its date is asked about.
    """
    found = [(column, layout.fields[column.name]) for column in spec.columns if column.name in layout.fields]
    unnamed = [at for at, name in enumerate(grid.header) if name.startswith(UNNAMED)]
    labels = [0, *unnamed, *(at for column, at in found if column.kind != "number")]
    keys = [at for column, at in found if column.required and column.kind != "number"]
    numbers = _numbers(layout, spec)
    says_total = grid.texts.str.contains(TOTAL)
    keyless = grid.any(grid.texts.is_null(), keys)
    sure: Mask = grid.any(says_total, [at for column, at in found if column.kind == "date"])
    sure |= keyless & grid.any(says_total, labels)
    sure |= grid.any(grid.texts.str.contains("(?i)^(grand total|gesamtergebnis)$"), labels)
    ends_a_group = np.append(blank[1:], False) | ~grid.any(grid.texts.is_not_null(), keys)
    suspect = grid.any(grid.texts.str.contains(ONLY_TOTAL), labels) | _name_groups(grid, labels, says_total)
    if keyless.any():
        suspect |= keyless & ends_a_group & grid.any(grid.texts.is_not_null(), numbers)
    suspect &= ~sure & ~blank
    data = ~(sure | suspect | blank)
    if suspect.any() and data.sum() > 1 and _are_multiples(grid, numbers, suspect, data, _LEVELS_OF_TOTALS):
        sure |= suspect
    if layout.spread and data.sum() > 2 and not sure[last := np.flatnonzero(~blank)[-1]]:
        # A grand total in a language that is not known here.
        sums = [(values[last], values[data].sum()) for values in map(figures, map(grid.column, numbers))]
        sure[last] = data.sum() > 3 and len(set(sums)) > 2 and all(2 * own == whole for own, whole in sums)
    return sure


def _name_groups(grid: Grid, labels: list[int], says_total: pl.Series) -> Mask:
    """The rows labelled as `Mug Total` or `Total for Mug` in a column that also has `Mug`."""
    found = np.zeros(len(grid.rows), bool)
    for cells in map(grid.column, labels if says_total.any() else []):
        group = cells.texts.str.replace(r"(?i)^total( for)? | ((sub)?total|ergebnis)$", "")
        found |= cells.spread(((group != cells.texts) & group.is_in(cells.texts.implode())).fill_null(False)).to_numpy()
    return found


def _are_multiples(
    grid: Grid, columns: list[int], rows: Mask, of: Mask, times: tuple[int, ...], within: Callable[..., bool] = any
) -> bool:
    """Whether some rows add up to a multiple of others, in any of the columns or `within` all of them."""
    sums = [(values[rows].sum(), values[of].sum()) for values in map(figures, map(grid.column, columns))]
    checks = [bool(np.isclose(some / others, times, rtol=1e-4).any()) for some, others in sums if others]
    return bool(checks) and within(checks)
