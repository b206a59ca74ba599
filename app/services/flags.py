"""What a planner should look at on a line: each flag's name and meaning."""

from itertools import compress

import numpy as np
import polars as pl

from app.core.arrays import Bools
from app.core.forecasting import forecast
from app.core.planning import allocation, explanation, policies
from app.core.planning.network import rationing

FLAGS = {
    "stale_history": "The location's sales ended too long ago, so nothing is ordered for it.",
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
    "not_due": "The line's next order day is still to come, and it can wait until then.",
    "ordered_early": "The line cannot wait for its next order day, so it is ordered to last until that order arrives.",
    "supplier_closed": "The supplier takes no order on this date.",
    "ahead_of_closure": "The order has to last until the first one after the supplier's closure can arrive.",
    "backordered": "Customers are waiting for this item: that is the negative stock on hand.",
    "expired_stock": "Some of the stock is past its last day of sale, and is not counted on.",
    "batches_mismatch": "The batches do not add up to the stock on hand. The less and the older stock is counted on.",
    "ages_estimated": "No batches were sent, so ages come from receipts and earlier runs, or are half the shelf life.",
    "source_not_in_call": "No call for this date gave the source's stock, so the transfer may be more than it has.",
    "source_not_stocked": "The source buys none of this SKU: it is not stocked there, or the call has no line for it.",
    "stores_not_in_call": "The purchase also covers stores that the call leaves out. Each is taken to have its last "
    "known stock less the demand since, or else enough for its lead time.",
    "transfers_exceed_stock": "Transfers that planners or earlier calls have set come to more than the source has.",
    **rationing.FLAGS,
    **policies.FLAGS,
    **explanation.FLAGS,
    **allocation.FLAGS,
}


def as_lists(flags: dict[str, Bools]) -> pl.Series:
    """For each line, the names of its raised flags."""
    names, raised = list(flags), np.column_stack(list(flags.values()))
    codes = np.ascontiguousarray(np.packbits(raised, axis=1))
    _, first, which = np.unique(codes.view(f"V{codes.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    lists = [sorted(compress(names, row)) for row in raised[first].tolist()]
    return pl.Series("flags", lists, pl.List(pl.String)).gather(which)
