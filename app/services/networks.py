"""Which rows of items supply which others, by their `location`, `sku` and `source`."""

import numpy as np
import polars as pl

from app.core.arrays import Bools, Ints
from app.core.planning.network import tree
from app.errors import InvalidInput, Problem
from app.store.series import KEYS

IS_TRANSFER = pl.col("source").is_not_null()
_LOOP_TOLD = 10  # locations


def has_transfers(items: pl.DataFrame) -> bool:
    return items["source"].null_count() < len(items)


def sources_of(items: pl.DataFrame) -> pl.DataFrame:
    """`location` and `sku` of the series that supply these rows, each once."""
    return items.filter(IS_TRANSFER).select(location="source", sku="sku").unique(maintain_order=True)


def source_rows(items: pl.DataFrame) -> Ints | None:
    """(n,) the row that supplies each row, or -1 if none of them does. None if that is so of all."""
    if not has_transfers(items):
        return None
    rows = items.select(source="location", sku="sku").with_row_index().unique(["source", "sku"], keep="first")
    found = items.select("source", "sku").join(rows, ["source", "sku"], "left", maintain_order="left")["index"]
    return None if found.null_count() == len(found) else found.cast(pl.Int64).fill_null(-1).to_numpy()


def with_store_terms(items: pl.DataFrame) -> pl.DataFrame:
    """A source needs no row of its own: what it lacks of costs and prices comes from the rows that it supplies."""
    if (source := source_rows(items)) is None:
        return items
    refuse_loops(items)

    def below(name: str, summary: pl.Expr, wanted: pl.Series) -> pl.Series:
        values = items[name]
        for _ in range(tree.depth(source).max()):
            found = pl.DataFrame({"row": source, "value": values}).group_by("row").agg(summary)
            rows = pl.DataFrame({"row": np.arange(len(source))}).join(found, "row", "left", maintain_order="left")
            values = values.zip_with(values.is_not_null() | ~wanted, rows["value"])
        return values

    mean, least, lacks_cost = pl.mean("value"), pl.min("value"), items["unit_cost"].is_null()
    return items.with_columns(
        unit_cost=below("unit_cost", mean, lacks_cost),
        selling_price=below("selling_price", mean, items["selling_price"].is_null()),
        holding_cost=below("holding_cost", least, items["service_level"].is_null()),
        shortage_cost=below("shortage_cost", mean, items["service_level"].is_null()),
    )


def refuse_loops(items: pl.DataFrame, kind: type[Problem] = InvalidInput) -> None:
    """Raise if stock would come back to where it left. The first `row` that takes part is named, if rows have one."""
    if (source := source_rows(items)) is None or not (looped := _in_loops(source)).any():
        return
    row = items["row"].to_numpy() if "row" in items else np.full(len(items), np.nan)
    start = int(np.flatnonzero(looped)[row[looped].argsort()[0]])
    path = [start, int(source[start])]
    while path[-1] != start and len(path) < _LOOP_TOLD:
        path.append(int(source[path[-1]]))
    places = " is supplied by ".join(repr(name) for name in items[KEYS[0]].gather(path))
    number = None if np.isnan(row[start]) else int(row[start])
    raise kind(
        f"{f'Row {number}: the' if number else 'The'} sources of SKU {items['sku'][start]!r} form a loop: {places}.",
        "The location that buys it must have no source, on its own row or on the SKU's row for every location.",
        field="source",
        row=number,
    )


def _in_loops(source: Ints) -> Bools:
    """By pointer doubling: after n steps, a walk has either ended or is in a loop."""
    reached = np.append(source, -1)
    for _ in range(len(source).bit_length()):
        reached = reached[reached]
    return np.isin(np.arange(len(source)), reached)
