"""Columns of lists, such as each line's open orders, as flat arrays and back."""

from typing import cast

import numpy as np
import polars as pl

from app.core.arrays import Ints


def entries(lists: pl.Series) -> tuple[Ints, pl.Series]:
    """The entries of all the lists, and before them the row that each came from."""
    if lists.null_count() == len(lists):
        return np.zeros(0, np.int64), pl.Series(dtype=cast(pl.List, lists.dtype).inner)
    lengths = np.nan_to_num(lists.list.len().to_numpy()).astype(np.int64)
    return np.arange(len(lists)).repeat(lengths), lists.explode(empty_as_null=False, keep_nulls=False)


def as_lists(line: Ints, values: pl.Series, count: int) -> pl.Series:
    """For each of `count` rows, the list of its values."""
    if not len(values):
        return pl.Series([[]], dtype=pl.List(values.dtype)).new_from_index(0, count)
    found = pl.DataFrame({"line": line, "values": values}).group_by("line").agg("values")
    lines = pl.DataFrame({"line": np.arange(count)})
    return lines.join(found, "line", "left", maintain_order="left")["values"].fill_null([])
