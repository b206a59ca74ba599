"""The lines of a run that release 0.1.0 stored, in today's columns."""

from collections.abc import Callable
from datetime import date

import numpy as np
import polars as pl

from app.core.planning import planner
from app.services.ingest.item_fields import TERMS
from app.services.orders.calls import ITEM
from app.services.orders.lines import MONEY, unused
from app.services.orders.projection import Basis, alone, dates_after
from app.services.orders.stock import at_hand, sellable
from app.services.terms import as_quoted, numbers, objectives


def upgraded(
    lines: pl.DataFrame,
    order_date: date,
    minimums: dict[str, float],
    basis: Basis,
    with_forecasts: Callable[[pl.DataFrame], pl.DataFrame],
) -> pl.DataFrame:
    """It ordered on quoted lead times and due dates, by two costs or a service level.

    It did not record which terms the call gave, so all count as given.
    """
    sent = {name: pl.col(name) for name in TERMS if name in lines}
    sent |= {name: pl.when(pl.col("service_level").is_null()).then(name) for name in ("holding_cost", "shortage_cost")}
    period = dates_after(order_date, np.ones(1), basis.calendar)[0].item() - order_date
    cycle = pl.duration(days=pl.col("order_every_days").ceil().fill_null(period.days))
    lines = as_quoted(lines).with_columns(
        *(column for column in unused(len(lines)) if column.name not in lines),
        *(pl.lit(None, dtype).alias(name) for name, dtype in ITEM.items() if name not in lines),
        *(column.alias(f"sent_{name}") for name, column in sent.items()),
        pl.col("open_orders").cast(ITEM["open_orders"]),
        objective=objectives(lines),
        lost_sale_cost="shortage_cost",
        suggested_quantity="quantity",
        cost_assumed=False,
        shares_cycle=False,
        stopped=pl.col("constraint").is_in(["stale_history", "replaced"]).fill_null(False),
        minimum_value=pl.col("supplier").replace_strict(minimums, default=None, return_dtype=pl.Float64),
        order_cost=pl.lit(None, pl.Float64),
        order_days=pl.lit(None, pl.String),
        next_order_date=pl.lit(order_date) + cycle,
        next_arrival_date=pl.col("arrival_date") + cycle,
        placed_quantity=pl.lit(None, pl.Float64),
        purchase_order=pl.lit(None, pl.Int64),
        **dict.fromkeys(("inherited_stock", "margin", "write_off_days"), 0.0),
        **dict.fromkeys(("expected_waste", "expected_backorders", "excess_stock"), 0.0),
    )
    days = [
        [max((each["due_date"] - order_date).days, 0) if each["due_date"] else lead / 2 for each in due or []]
        for due, lead in lines.select("open_orders", "lead_time_days").iter_rows()
    ]
    lines = lines.with_columns(
        open_order_days=pl.Series(days, dtype=pl.List(pl.Float64), strict=False),
        status=pl.lit("stocked"),
        unmet_demand=pl.lit("lost"),
    )
    position = sellable(lines) + numbers(lines, "on_order") - numbers(lines, "reserved", 0)
    lines = lines.with_columns(available=at_hand(lines, order_date), inventory_position=position)
    overridden = lines.filter(pl.col("override").is_not_null())
    if overridden.is_empty():
        return lines
    own = [_without_override(line, basis, order_date) for line in with_forecasts(overridden).iter_slices(1)]
    return lines.update(pl.concat(own), on="row", include_nulls=True).with_columns(**MONEY)


def _without_override(line: pl.DataFrame, basis: Basis, day: date) -> pl.DataFrame:
    """It stored a planner's quantity in place of its own, which follows from what its policy wanted."""
    wanted, flags = numbers(line, "unconstrained_quantity"), set(line["flags"][0])
    stop = next((name for name in ("stale_history", "replaced") if name in flags), None)
    problem = alone(line.with_columns(line["override"].clear(1)), basis, day)
    plan = planner.plan(lambda projection: ((wanted - projection.owed).clip(0) * (not stop), {}), problem)
    return line.select(
        "row",
        flags=pl.lit(
            sorted(flags - {"quantity_override", "override_breaks_limits", "over_budget"}), pl.List(pl.String)
        ),
        **dict.fromkeys(("quantity", "suggested_quantity"), float(plan.quantity[0])),
        **{name: round(float(plan.working[name][0]), 4) for name in ("stockout_chance", "expected_lost_sales")},
        constraint=pl.lit(stop or str(plan.constraint[0]) or None, pl.String),
    )
