"""A pivot table in the compact layout, whose one column of labels has each group's subtotal above its members."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from app.files.columns import Layout
from app.files.grid import Grid, Numbers
from app.files.inquiry import Inquiry
from app.files.numbers import figures

_MOST_LEVELS = 3
_FIRST_LOOK = 4  # columns, which clear nearly every plain table
_CHOICES = {
    "skip": "they are groups of products, and are left out",
    "location": "they are the locations of the products below them",
    "keep": "they are products",
}


def settle(grid: Grid, layout: Layout, inquiry: Inquiry) -> Grid:
    """Without the rows that add up those below them. Only the numbers tell them, so the user is asked."""
    if len(layout.spread) < 2 or "sku" not in layout.fields or not (levels := _levels(grid, layout.spread)):
        return grid
    labels, first = grid.column(layout.fields["sku"]), int(levels[0][0])
    names = labels.spread(labels.texts)
    doubt = f"{names[first]!r} and rows like it add up the rows below them, as a pivot table's subtotals do."
    choices = {answer: meaning for answer, meaning in _CHOICES.items() if answer not in layout.fields}
    if (answer := inquiry.choose("subtotals", doubt, choices, int(grid.rows[first]))) == "keep":
        return grid
    if answer == "location" and answer in choices:
        places = pl.repeat(None, len(names), dtype=pl.String, eager=True).scatter(levels[0], names.gather(levels[0]))
        layout.fields["location"] = len(grid.codes)
        grid = replace(grid, header=[*grid.header, labels.header]).with_column(
            len(grid.codes), places.forward_fill().backward_fill()
        )
    wanted = ~np.isin(np.arange(len(names)), np.concatenate(levels))
    inquiry.count("of totals", int((~wanted).sum()))
    return grid.keep(wanted)


def _levels(grid: Grid, columns: list[int]) -> list[Numbers]:
    """The positions of each level's subtotals, from the top level down. Empty unless every row is in a group."""
    glance = _digests(grid, columns[:_FIRST_LOOK])
    if not len(glance) or not np.isin(glance[0] * np.arange(2, _MOST_LEVELS + 2), glance.cumsum()).any():
        return []
    digests = _digests(grid, columns)
    for depth in range(_MOST_LEVELS, 0, -1):
        rows = np.flatnonzero(digests)
        levels: list[Numbers] = []
        for below in range(depth, 0, -1):
            heads = _heads(digests[rows], below)
            levels.append(rows[heads])
            rows = np.delete(rows, heads)
        # A table whose rows merely come in equal pairs is no evidence.
        if all(map(len, levels)) and len(np.unique(digests[rows])) > 1 and len(rows) > len(levels[0]):
            return levels
    return []


def _heads(digests: Numbers, below: int) -> list[int]:
    """Where each group begins, if the rows are all in groups with so many levels `below` their subtotals."""
    running, ends, heads, head = digests.cumsum(), defaultdict(list), [], 0
    for at, total in enumerate(running.tolist()):
        ends[total].append(at)
    wanted = (running + digests * below).tolist()
    while head < len(digests):
        found = ends.get(wanted[head], [])
        if (later := bisect_right(found, head)) == len(found):
            return []
        heads.append(head)
        head = found[later] + 1
    return heads


def _digests(grid: Grid, columns: list[int]) -> Numbers:
    """A number for each row, such that rows add up in every column where their numbers do. Overflow does no harm."""
    digests, weights = np.zeros(len(grid.rows), np.int64), np.random.default_rng(0).integers(2**62, size=len(columns))
    for at, weight in zip(columns, weights, strict=True):
        digests += np.rint(figures(grid.column(at)).clip(-1e12, 1e12) * 1e6).astype(np.int64) * (weight | 1)
    return digests
