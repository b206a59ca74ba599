"""What a planner should look at on a line: each flag's name and meaning."""

import numpy as np
import polars as pl

from app.core.arrays import Bools
from app.core.forecasting import forecast
from app.core.planning import allocation, explanation, policies

FLAGS = {
    "stale_history": "The location's sales end more than two periods ago, so nothing is ordered for it.",
    "missing_periods": "Some of the location's recent periods are missing. They count as unknown, not as zero.",
    "inherited_history": "The forecast draws on the sales of the item that this one replaces.",
    **forecast.FLAGS,
    "nothing_to_borrow": "There is no predecessor, category or launch date to borrow a forecast by, so it is zero.",
    "beyond_horizon": "The line looks past the model's horizon, where the last level continues with its seasons.",
    "not_launched": "The launch date is still to come, and no demand is expected before it.",
    "discontinued": "No demand is expected from the discontinue date on.",
    "replaced": "Another item replaces this one, so it is no longer ordered.",
    "heir_not_launched": "Another item replaces this one but has no launch date or sales, so both are still ordered.",
    "forecast_override": "A planner has overridden the forecast.",
    "quantity_override": "A planner has set the quantity.",
    "override_breaks_limits": "The planner's quantity breaks the minimum order, the pack size or the maximum stock.",
    "placed_not_in_erp": "An order that was marked as placed is counted as on order, though the ERP does not show it.",
    "negative_stock": "The stock on hand is negative, and is taken as 0.",
    "overdue_order": "An open order is overdue. It is expected when such orders have come, or else on the order date.",
    "abandoned_order": "An open order is overdue far past anything seen, and is not counted on. Chase or cancel it.",
    "price_below_cost": "The selling price is no more than the unit cost, so no stock is bought to make money on it.",
    "predecessor_stock": "The stock of the item that this one replaces is counted on to sell first.",
    "undated_order": "An open order has no due date, and is counted as arriving half way through the lead time.",
    **policies.FLAGS,
    **explanation.FLAGS,
    **allocation.FLAGS,
}


def as_lists(flags: dict[str, Bools]) -> pl.Series:
    """For each line, the names of its raised flags."""
    names = list(flags)
    codes = sum(raised.astype(np.int64) << bit for bit, raised in enumerate(flags.values()))
    distinct, which = np.unique(codes, return_inverse=True)
    lists = [sorted(name for bit, name in enumerate(names) if code >> bit & 1) for code in distinct.tolist()]
    return pl.Series("flags", lists, pl.List(pl.String)).gather(which)
