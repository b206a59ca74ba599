"""What planners have decided for lines, laid over Restock's own quantities: overrides, and placed orders."""

from collections.abc import Callable, Mapping
from itertools import compress
from typing import Protocol

import numpy as np
import polars as pl

from app.core.arrays import Floats
from app.core.planning.explanation import HIGH_CHANCE
from app.services.orders.lines import COMMITTED, MONEY
from app.services.orders.stock import sellable
from app.services.overrides import NOTE, NOTE_FIELDS
from app.services.terms import lot_limits, numbers
from app.store.series import KEYS

RISK = ("stockout_chance", "expected_lost_sales", "expected_backorders", "expected_waste")
PENNY = 0.005

_UNDECIDED = [
    pl.Series(name, [None], dtype)
    for name, dtype in (("override", NOTE), ("placed_quantity", pl.Float64), ("purchase_order", pl.Int64))
]
_OF_OWN_QUANTITY = [
    "cut_by_budget",
    "raised_to_supplier_minimum",
    "no_room_for_lot",
    "lot_not_worth_it",
    "rationed",
    "ordered_early",
]
_IS_PLACED, _IS_OVERRIDDEN = pl.col("purchase_order").is_not_null(), pl.col("override").is_not_null()


class MoneyRules(Protocol):
    budget: float | None
    supplier_minimums: dict[str, float]


def shares_money(rules: MoneyRules) -> bool:
    """Then one line's quantity moves the others'."""
    return rules.budget is not None or bool(rules.supplier_minimums)


def noted(lines: pl.DataFrame, overridden: pl.DataFrame, placed: pl.DataFrame) -> pl.DataFrame:
    """The lines with their `override`, `placed_quantity` and `purchase_order`, in place of any that they had.

    `overridden` is from `overrides.in_force`, and `placed` has the placed lines of the order date.
    """
    found = {column.name: column.new_from_index(0, len(lines)) for column in _UNDECIDED}
    if len(overridden) and len(changes := overridden.filter(kind="quantity")):
        notes = changes.select("line", override=pl.struct(NOTE_FIELDS))
        found["override"] = (
            lines[KEYS].with_row_index("line").join(notes, "line", "left", maintain_order="left")["override"]
        )
    if len(placed):
        own = lines[KEYS].join(placed, KEYS, "left", maintain_order="left")
        found |= {"placed_quantity": own["quantity"], "purchase_order": own["purchase_order"]}
    if "override" in lines:
        return lines.with_columns(**found)
    return lines.hstack([column.alias(name) for name, column in found.items()])


def any_on(lines: pl.DataFrame) -> bool:
    return min(lines["override"].null_count(), lines["purchase_order"].null_count()) < len(lines)


def supplied(lines: pl.DataFrame) -> Floats:
    """What each decided line adds to the stock and open orders that its run was sent. NaN for the others."""
    shown = pl.col("purchase_order").eq_missing(pl.col("shown_order")) if "shown_order" in lines else pl.lit(False)
    quantity = pl.coalesce(pl.col("placed_quantity") * ~shown, pl.col("override").struct["quantity"])
    return numbers(lines.select(quantity=quantity), "quantity")


def applied(
    lines: pl.DataFrame, risk: Callable[[pl.DataFrame], pl.DataFrame], runs: Mapping[int, MoneyRules]
) -> pl.DataFrame:
    """The `noted` lines with the decided quantities, and their risk, money and flags. Each has its `run`.

    `risk` gives the RISK of some lines of one run.
    """
    if not any_on(lines):
        return lines
    lines = lines.with_row_index("line").with_columns(supplied=pl.Series(supplied(lines), nan_to_null=True))
    decided = lines.filter(_IS_PLACED | _IS_OVERRIDDEN)
    moved = pl.col("supplied") != pl.col("suggested_quantity")
    parts = [part.with_columns(*risk(part)) for part in decided.filter(moved).partition_by("run")]
    new = _with_quantities(pl.concat([decided.filter(~moved), *parts], how="vertical_relaxed"))

    lines = _overlaid(lines, new["line"], new["quantity", "constraint", "flags", *RISK, *MONEY])
    return _with_source_flags(_with_money_flags(lines, runs)).drop("line", "supplied")


def _with_quantities(lines: pl.DataFrame) -> pl.DataFrame:
    limits, chosen = lot_limits(lines), lines["override"].struct["quantity"]
    room = limits.room(sellable(lines) + numbers(lines, "on_order"))
    allowed = pl.Series(limits.lots(room).allow(chosen.fill_null(0).to_numpy()))
    lines = lines.with_columns(
        quantity=pl.when(_IS_PLACED).then(0.0).otherwise(chosen),
        constraint=pl.when(_IS_PLACED).then(pl.lit("placed")).otherwise(pl.lit("override")),
    )
    return _flagged(
        lines.with_columns(**MONEY),
        **{name: pl.col("flags").list.contains(name) & ~_IS_OVERRIDDEN for name in _OF_OWN_QUANTITY},
        quantity_override=_IS_OVERRIDDEN,
        override_breaks_limits=_IS_OVERRIDDEN & ~allowed,
        high_stockout_chance=(pl.col("stockout_chance") > HIGH_CHANCE) & (pl.col("status") == "stocked"),
    )


def _with_money_flags(lines: pl.DataFrame, runs: Mapping[int, MoneyRules]) -> pl.DataFrame:
    """A planner's quantity may pass its run's budget, or take its supplier's order across the minimum."""
    if budgets := {id: run.budget for id, run in runs.items() if run.budget is not None}:
        budget = pl.col("run").replace_strict(budgets, default=None, return_dtype=pl.Float64)
        over = COMMITTED.sum().over("run") > budget + PENNY
        lines = _flagged(lines, over_budget=over & _IS_OVERRIDDEN & (COMMITTED > 0))
    if given := minimums(lines):
        minimum = pl.col("supplier").replace_strict(given, default=None, return_dtype=pl.Float64)
        if len(runs) == 1 and "ordered_elsewhere" in lines:
            minimum -= pl.col("ordered_elsewhere").fill_null(0)
        short = (COMMITTED.sum().over("supplier") < minimum - PENNY) & (pl.col("quantity") > 0)
        waits = pl.col("flags").list.contains("below_supplier_minimum") & (pl.col("constraint") == "supplier_minimum")
        lines = _flagged(lines, below_supplier_minimum=short | (waits & (pl.col("quantity") == 0)))
    return lines


def _with_source_flags(lines: pl.DataFrame) -> pl.DataFrame:
    """A planner's transfer may take more than the source has."""
    if lines["source_available"].null_count() == len(lines):
        return lines
    family = "source", "sku"
    stock = pl.col("source_available").sort_by("run").drop_nulls().last().over(family)
    over = pl.coalesce("supplied", "quantity").sum().over(family) > stock + 1e-6
    of_source = pl.col("is_source") & pl.col("flags").list.contains("transfers_exceed_stock")
    return _flagged(lines, transfers_exceed_stock=of_source | (over & (pl.col("supplied") > 0)))


def minimums(lines: pl.DataFrame) -> dict[str, float]:
    """Of the lines' suppliers, as stored or as their call gave them. The last run to have one wins."""
    found = lines.select("supplier", "minimum_value", "run").drop_nulls().unique().sort("run")
    return dict(found.drop("run").iter_rows())


def _flagged(lines: pl.DataFrame, **raised: pl.Expr) -> pl.DataFrame:
    """With each of these flags exactly where it is raised. Lists are slow to rebuild, so only those that differ are."""
    wanted = lines.select("flags", **{name: where.fill_null(False) for name, where in raised.items()}).with_row_index()
    differing = wanted.filter(pl.any_horizontal(pl.col(name) != pl.col("flags").list.contains(name) for name in raised))
    if differing.is_empty():
        return lines
    flags = [sorted({*old} - {*raised} | {*compress(raised, states)}) for _, old, *states in differing.iter_rows()]
    return _overlaid(lines, differing["index"], pl.DataFrame({"flags": flags}, {"flags": pl.List(pl.String)}))


def _overlaid(lines: pl.DataFrame, rows: pl.Series, new: pl.DataFrame) -> pl.DataFrame:
    """With the columns of `new` in these rows."""
    source = np.arange(len(lines))
    source[rows.to_numpy()] = len(lines) + np.arange(len(new))
    return lines.with_columns(*pl.concat([lines[new.columns], new], how="vertical_relaxed")[source])
