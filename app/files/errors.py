"""Refusals of a table, which name the row at fault."""

import polars as pl

from app.errors import InvalidInput, Problem, TooLarge
from app.settings import get_settings


class BadTable(InvalidInput):
    title = "The table cannot be used"


class AmbiguousTable(BadTable):
    title = "The table can be read in more than one way"


def refuse_rows(
    rows: pl.DataFrame,
    at_fault: pl.Expr,
    detail: str,
    remedy: str = "Correct the row, and send the table again.",
    *,
    field: str | None = None,
    kind: type[Problem] = BadTable,
) -> None:
    """Raise for the first row at fault, if any is. `detail` may name that row's columns in braces."""
    faults = rows.filter(at_fault)
    if faults.is_empty():
        return
    first = faults.bottom_k(1, by="row").row(0, named=True)
    others = faults["row"].n_unique() - 1
    more = f" So it is with {others:,} more row{'s' * (others > 1)}." if others else ""
    raise kind(f"Row {first['row']}: {detail.format(**first)}{more}", remedy, field=field, row=first["row"])


def refuse_above(limit: str, count: int, what: str) -> None:
    """Raise if `count` is past the setting called `limit`."""
    allowed = getattr(get_settings(), limit)
    if count > allowed:
        remedy = f"Send less at a time, or raise RESTOCK_{limit.upper()}."
        raise TooLarge(f"The table comes to more than {allowed:,} {what}.", remedy)
