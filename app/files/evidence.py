"""What a column's cells say of it, whatever its header."""

import numpy as np
import polars as pl

from app.files.dates import are_dates
from app.files.grid import Cells
from app.files.headers import MONEY, says
from app.files.numbers import CURRENCY, figures, readings

SAMPLE = 200
FLAG = r"(?i)^(true|false|yes|no|y|n|t|f|[01]([.,]0+)?)$"


def _sample(cells: Cells) -> pl.Series:
    """Filled cells from all over the column. Most of them speak for it, as totals and footers may still be there."""
    codes = cells.codes[cells.filled]
    return cells.grid.texts.gather(codes[:: len(codes) // SAMPLE + 1])


def holds(cells: Cells, kind: str) -> bool:
    """Whether most of the cells are of a field's kind. Any filled cell is text."""
    sample = _sample(cells)
    if kind == "number":
        both = readings(sample, pl.repeat(False, len(sample), eager=True))
        fitting = int((both["point"].is_not_null() | both["comma"].is_not_null()).sum())
    elif kind == "date":
        fitting = sum(are_dates(sample))
    else:
        fitting = int(sample.str.contains(FLAG).sum()) if kind == "flag" else len(sample)
    return 2 * fitting > len(sample) or (kind == "number" and 2 * fitting == len(sample) > 0)


def mostly(cells: Cells, pattern: str) -> bool:
    sample = _sample(cells)
    return 2 * int(sample.str.contains(pattern).sum()) > len(sample)


def has_figures(cells: Cells) -> bool:
    """Whether it is a column of numbers, some of which are not zero."""
    return holds(cells, "number") and bool(figures(cells).any())


def is_money(cells: Cells) -> bool:
    """By its header or a currency sign. Sales are money too if they come with cents."""
    if says(cells.header, MONEY) or cells.texts.str.contains(CURRENCY).any():
        return True
    takings = says(cells.header, r"^(net |gross |total )?sales$")
    return takings and bool(cells.texts.str.contains(r"[.,]([0-9]?[1-9]|[1-9]0|[0-9]{4,})$").any())


def numbers_lines(cells: Cells) -> bool:
    """Whether it counts 1, 2, 3 or 10, 20, 30 down each document, and documents differ in length."""
    values = cells.spread(cells.texts.cast(pl.Int64, strict=False)).drop_nulls().to_numpy()
    if 2 * len(values) <= cells.filled.sum() or (step := values[0]) not in (1, 10):
        return False
    counts_on = ((values[1:] == step) | (np.diff(values) == step)).all()
    return bool(counts_on and (values == step).sum() > (values == values.max()).sum())


def same(one: Cells, other: Cells, kind: str) -> bool:
    if kind == "number":
        return np.array_equal(figures(one), figures(other))
    return one.spread(one.texts).equals(other.spread(other.texts))


def determines(one: Cells, other: Cells) -> bool:
    """Whether each value of `one` comes with one value of `other`, as a code does with its name or its group."""
    pairs = pl.DataFrame({"one": one.codes, "other": other.codes}).filter(one.filled & other.filled).unique()
    return not pairs["one"].is_duplicated().any()
