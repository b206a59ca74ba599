"""The fields of a line of orders."""

from datetime import date
from typing import Literal

import polars as pl
from pydantic import BaseModel, Field

from app.services.networks import IS_TRANSFER
from app.services.overrides import Note
from app.services.terms import Objective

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
    "placed",
    "not_due",
    "supplier_closed",
    "order_cost",
    "rationed",
]


class OrderLine(BaseModel):
    location: str
    sku: str
    quantity: float = Field(description="What to order, in stock units. It is 0 once the line is placed.")
    arrival_date: date
    flags: list[str] = Field(description="What a planner should look at: see `GET /flags`.")
    constraint: Constraint | None = Field(description="What kept the quantity from `unconstrained_quantity`.")
    unconstrained_quantity: float = Field(description="What the policy would order with no constraint.")
    demand_until_arrival: float = Field(description="Expected from the order date until this order arrives.")
    demand_after_arrival: float = Field(description="Expected from the arrival until the next order's.")
    stock_at_arrival: float = Field(description="Expected free stock when this order arrives, without it.")
    stockout_chance: float = Field(description="Of losing a sale between this arrival and the next.")
    expected_lost_sales: float = Field(description="From the order date until the next order's arrival.")
    on_hand: float
    on_order: float
    supplier: str | None
    value: float | None = Field(description="The quantity at its `unit_cost`. Null for a transfer, which buys nothing.")
    money_at_stake: float = Field(
        description="The value of the larger of `quantity` and `suggested_quantity`, plus the lost sales' cost."
    )
    override: Note | None = Field(description="The planner's override of the quantity.")
    forecast_overrides: list[Note]
    supersedes: int | None = Field(description="The earlier run whose line for this series and date this replaces.")
    superseded_by: int | None = Field(description="The later run whose line now stands in place of this one.")
    planned_lead_time_days: float = Field(description="The median that goods receipts show, or else the quote.")
    objective: Objective = Field(description="What was minimised: `money`, or the two `costs`, or a `service_level`.")
    suggested_quantity: float = Field(description="What Restock would order, before any override or placing.")
    placed_quantity: float | None = Field(description="What has been placed for this series and order date.")
    purchase_order: int | None = Field(description="The placed order that holds it.")
    reserved: float | None
    unit_cost: float | None
    inherited_stock: float = Field(description="Of the item that this one replaces, which sells first.")
    source: str | None = Field(description="The location that the quantity is transferred from. Null for a purchase.")
    next_order_date: date = Field(description="When the line is next due to be ordered.")
    expected_waste: float = Field(description="Units of the stock, open orders and this order that will expire.")
    expected_backorders: float = Field(description="Of coming demand, the units that customers will wait for.")
    excess_stock: float = Field(description="Units on hand and on order beyond what the line should hold.")


FIELDS = list(OrderLine.model_fields)
_UNMET = pl.col("expected_lost_sales") + pl.col("expected_backorders")
_STAKED = pl.max_horizontal("quantity", "suggested_quantity") * pl.col("purchase_order").is_null()
MONEY = {
    "value": pl.when(~IS_TRANSFER).then(pl.col("quantity") * pl.col("unit_cost")).round(6),
    "money_at_stake": (_STAKED * pl.coalesce("unit_cost", "lost_sale_cost") + _UNMET * pl.col("lost_sale_cost")).round(
        2
    ),
}
OF_MONEY = sorted({name for each in MONEY.values() for name in each.meta.root_names()})
COMMITTED = (pl.col("quantity") + pl.col("placed_quantity").fill_null(0)) * pl.col("unit_cost") * ~IS_TRANSFER
"""What a line takes of a budget, and gives to a supplier's minimum."""
HAS_SUPPLIER_RULE = ((pl.col("minimum_value") > 0) | (pl.col("order_cost") > 0)).fill_null(False)
LINKED = IS_TRANSFER | HAS_SUPPLIER_RULE
"""Its quantity moves other lines', whatever the budget."""

_UNUSED = pl.DataFrame(
    [(False, 0.0, None, None, None, None, None)],
    {
        "is_source": pl.Boolean,
        **dict.fromkeys(("expired_stock", "source_available"), pl.Float64),
        **dict.fromkeys(("closure_start", "closure_end"), pl.Date),
        **dict.fromkeys(("supersedes", "superseded_by"), pl.Int64),
    },
    orient="row",
)


def unused(count: int) -> list[pl.Series]:
    """Columns that every stored line has, as they are with no chain, batch, closure or other run."""
    return [column.new_from_index(0, count) for column in _UNUSED]
