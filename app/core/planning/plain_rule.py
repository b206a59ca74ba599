"""The yardstick: order up to a few periods of a plain average, as a planner would in a spreadsheet."""

import numpy as np

from app.core.arrays import Floats
from app.core.inventory.state import Stock, Terms
from app.core.panel import Panel

SAFETY_PERIODS = 1.0


def average_sales(panel: Panel) -> Floats:
    """(n,) mean sales a period over the last quarter of a year, leaving out periods with nothing to sell."""
    recent = slice(-(panel.calendar.per_year // 4), None)
    sales = panel.sales[:, recent]
    known = ~np.isnan(sales) & ~(panel.stockout[:, recent] & (sales == 0))
    return np.asarray(np.where(known, sales, 0).sum(axis=1, dtype=float) / known.sum(axis=1).clip(1))


def order(panel: Panel, stock: Stock, terms: Terms, safety: float = SAFETY_PERIODS) -> Floats:
    """(n,) whole units that bring stock and open orders up to the lead time, the cycle and `safety` periods."""
    target = average_sales(panel) * (terms.lead + terms.cycle + safety)
    return np.asarray(np.rint(target - stock.on_hand - stock.due.sum(axis=1)).clip(0))
