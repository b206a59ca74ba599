"""A line of an order run: its fields, a planner's quantity laid over it, and its reason in plain words."""

from datetime import date
from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from app.services.overrides import NOTE_FIELDS, Note
from app.services.terms import Objective, lot_limits, numbers

Constraint = Literal[
    "pack_size",
    "min_order",
    "max_stock",
    "min_stock",
    "max_cover",
    "status",
    "price_below_cost",
    "supplier_minimum",
    "budget",
    "discontinued",
    "replaced",
    "stale_history",
    "override",
]
_BECAUSE: dict[Constraint, str] = {
    "pack_size": "it comes in whole packs",
    "min_order": "it has a minimum order",
    "max_stock": "the maximum stock leaves no room for more",
    "min_stock": "the minimum stock must be kept",
    "max_cover": "the maximum cover allows no more",
    "status": "it is not stocked, so only what is reserved is bought",
    "price_below_cost": "it sells for no more than it costs",
    "supplier_minimum": "the supplier has a minimum order value",
    "budget": "the budget does not stretch to more",
    "discontinued": "it is being discontinued",
    "replaced": "another item replaces it",
    "stale_history": "its location's sales are out of date",
    "override": "a planner set the quantity",
}


_OBJECTIVES: dict[Objective, str] = {
    "money": "for the least lost margin, carrying and write-offs",
    "costs": "for the least holding and shortage cost",
    "service_level": "to meet its service level",
}


class OrderLine(BaseModel):
    location: str
    sku: str
    quantity: float = Field(description="What to order, in stock units.")
    arrival_date: date
    flags: list[str] = Field(description="What a planner should look at: see `GET /flags`.")
    constraint: Constraint | None = Field(description="What kept the quantity from `unconstrained_quantity`.")
    unconstrained_quantity: float = Field(description="What the policy would order with no constraint.")
    demand_until_arrival: float = Field(description="Expected from the order date until this order arrives.")
    demand_after_arrival: float = Field(description="Expected from the arrival until the next order's.")
    stock_at_arrival: float = Field(description="Expected free stock when this order arrives, without it.")
    stockout_chance: float | None = Field(
        description="Of losing a sale between this arrival and the next. Null if the quantity was set after the run."
    )
    expected_lost_sales: float = Field(
        description="From the order date until the next order's arrival, as first ordered."
    )
    on_hand: float
    on_order: float
    supplier: str | None
    value: float | None = Field(description="The quantity at its `unit_cost`.")
    money_at_stake: float = Field(description="The value, at the shortage cost if none, plus the lost sales' cost.")
    override: Note | None = Field(description="The planner's override of the quantity.")
    forecast_overrides: list[Note]
    supersedes: int | None = Field(description="The earlier run whose line for this series and date this replaces.")
    superseded_by: int | None = Field(description="The later run whose line now stands in place of this one.")
    planned_lead_time_days: float = Field(description="The median that goods receipts show, or else the quote.")
    objective: Objective = Field(description="What was minimised: `money`, or the two `costs`, or a `service_level`.")


class ExplainedLine(OrderLine):
    why: str = Field(description="The reason for the quantity, in plain words.")


FIELDS = list(OrderLine.model_fields)
MONEY = {
    "value": (pl.col("quantity") * pl.col("unit_cost")).round(6),
    "money_at_stake": (
        pl.col("quantity") * pl.coalesce("unit_cost", "lost_sale_cost")
        + pl.col("expected_lost_sales") * pl.col("lost_sale_cost")
    ).round(2),
}


def with_quantity_overrides(lines: pl.DataFrame, overridden: pl.DataFrame) -> pl.DataFrame:
    """The lines, with the quantities that planners set. `overridden` is from `overrides.in_force`."""
    changes = overridden.filter(kind="quantity") if len(overridden) else overridden
    if changes.is_empty():
        return lines
    old, quantity = lines[changes["line"]], changes["quantity"]
    limits = lot_limits(old)
    room = limits.room(numbers(old, "on_hand").clip(0) + numbers(old, "on_order"))
    allowed = limits.lots(room).allow(quantity.to_numpy())
    added = np.where(allowed, "quantity_override", "quantity_override override_breaks_limits")
    kept = pl.col("flags").list.set_difference(["override_breaks_limits"])
    new = old.with_columns(
        quantity,
        flags=kept.list.set_union(pl.Series(added).str.split(" ")).list.sort(),
        constraint=pl.lit("override"),
        stockout_chance=pl.when(pl.col("quantity") == quantity).then("stockout_chance"),
        override=changes.select(NOTE_FIELDS).to_struct(),
    ).with_columns(**MONEY)
    source = np.arange(len(lines))
    source[changes["line"].to_numpy()] = len(lines) + np.arange(len(new))
    return lines.vstack(new)[source]


def explained(lines: pl.DataFrame) -> list[ExplainedLine]:
    return [ExplainedLine(**row, why=_why(OrderLine(**row))) for row in lines.select(FIELDS).iter_rows(named=True)]


def _why(line: OrderLine) -> str:
    order = f"Order {line.quantity:,.10g}" if line.quantity else "Order nothing"
    why = (
        f"{order}: with {_about(max(line.on_hand, 0))} on hand, {_about(line.on_order)} on order and about "
        f"{_about(line.demand_until_arrival)} wanted by {line.arrival_date}, when an order would arrive, about "
        f"{_about(line.stock_at_arrival)} will be there to meet demand of about {_about(line.demand_after_arrival)} "
        "until the next delivery."
    )
    why += f" It is ordered {_OBJECTIVES[line.objective]}."
    if line.constraint:
        why += f" That calls for {_about(line.unconstrained_quantity)}, but {_BECAUSE[line.constraint]}."
    if line.stockout_chance is not None:
        why += f" The chance of running out between the two deliveries is {line.stockout_chance:.0%}."
    return why


def _about(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 10 else f"{amount:.2g}"
