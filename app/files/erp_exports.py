"""Habits of Odoo's and ERPNext's exports: rows that head a group, names around codes, and zeros for what is unset."""

from collections.abc import Collection

import numpy as np
import polars as pl

from app.files.columns import Layout
from app.files.grid import Grid
from app.files.headers import letters
from app.files.inquiry import Inquiry

_GROUP = r" \(([0-9]{1,9})\)$"
_ZERO = r"^0+([.,]0*)?$"
_DISPLAY_NAME = r"^\[([^\]]+)\] \S"
_ERP_ITEM_HEADERS = {"defaultunitofmeasure", "stockuom", "valuationrate", "standardsellingrate", "maintainstock"}
_ERP_ITEM_HEADERS |= {"leadtimeindays", "internalreference", "defaultcode", "displayname"}
_ZERO_IS_UNSET = ("lead_time_days", "unit_cost", "selling_price", "min_order", "min_stock")


def without_group_headings(grid: Grid, inquiry: Inquiry) -> Grid:
    """Odoo heads each group of a list with its totals and `Name (3)`. The counts must fit the rows."""
    if len(grid.rows) < 2 or not grid.texts.gather(grid.codes[0][:1]).str.contains(_GROUP).any():
        return grid
    first = grid.column(0)
    counts = first.spread(first.texts.str.extract(_GROUP).cast(pl.Int64).fill_null(0)).to_numpy()
    blank_in_headings = [at for at in range(1, len(grid.codes)) if not grid.column(at).filled[0]]
    heads = (counts > 0) & ~grid.any(grid.texts.is_not_null(), blank_in_headings)
    lines, before = int((~heads).sum()), np.cumsum(~heads)[heads]
    if not lines or counts[heads].sum() % lines or not np.isin(before + counts[heads], [*before, lines]).all():
        return grid
    inquiry.count("that head a group", int(heads.sum()))
    return grid.keep(~heads)


def with_plain_codes(grid: Grid, layout: Layout, inquiry: Inquiry) -> Grid:
    """Odoo shows a product as `[CODE] Name` in some exports, and as `CODE` in others.

    A tag that stands before several names is no code. A product that is stored under its whole name keeps that.
    """
    at = layout.fields.get("sku")
    if at is None or grid.format == "json" or letters(grid.header[at]) == "sku":
        return grid
    cells = grid.column(at)
    codes, stored = _codes(cells.texts), _stored_names(inquiry.upload.display_names)
    skus = codes.fill_null(cells.texts).replace(stored)
    if skus.equals(cells.texts):
        return grid
    if codes.is_not_null().any() and not stored:
        inquiry.notes.append(f"Products that are written as [CODE] Name under {cells.header!r} go by their codes.")
    return grid.with_column(at, cells.spread(skus))


def without_unset_zeros(grid: Grid, layout: Layout, inquiry: Inquiry) -> Grid:
    """Both ERPs write 0 for an item's number that nobody has filled in."""
    if _ERP_ITEM_HEADERS.isdisjoint(map(letters, grid.header)):
        return grid
    for name in _ZERO_IS_UNSET:
        if name in layout.fields:
            cells = grid.column(layout.fields[name])
            if (zeros := cells.texts.str.contains(_ZERO).fill_null(False)).any():
                grid = grid.with_column(cells.column, cells.spread(cells.texts.set(zeros, None)))
                inquiry.notes.append(f"Zeros under {cells.header!r} were taken as not set.")
    return grid


def _codes(names: pl.Series) -> pl.Series:
    """Of distinct names. Null where there is none."""
    codes = names.str.extract(_DISPLAY_NAME).str.strip_chars()
    return codes.set(codes.is_duplicated(), None)


def _stored_names(skus: Collection[str]) -> dict[str, str]:
    names = pl.Series(list(skus), dtype=pl.String)
    return {code: name for code, name in zip(_codes(names), names, strict=True) if code}
