"""Stock for a coming season or promotion, which lies beyond the cycle that an order call looks at, is no excess."""

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.planning.network import tree
from app.services import networks, overrides
from app.services.forecasts import adjusted
from app.services.history import History
from app.services.models import registry
from app.services.orders import storage
from app.services.orders.current import Orders
from app.services.terms import numbers

_AHEAD = 182  # days


def foreseen(db: sa.Connection, orders: Orders, past: History) -> pl.DataFrame:
    """The lines with less `excess_stock` where demand rises, and with their `peak_demand`.

    That is the highest mean for a day over any time from today, and at least their `daily_demand`.
    """
    lines, day, calendar, last = orders.lines, orders.day, past.calendar, max(orders.runs)
    excess, peak, source = numbers(lines, "excess_stock"), numbers(lines, "daily_demand"), networks.source_rows(lines)
    rows = tree.whole_families(source, np.flatnonzero((excess > 0) | (numbers(lines, "on_order") > 0)))
    if len(rows) and past.periods and storage.basis(db, last).calendar == calendar:
        first, own = int(calendar.number(day)) - past.cutoff, lines[rows]
        model, changes = registry.serving(db, orders.runs[last].model), overrides.in_force(db, own, day)
        forecast = adjusted.adjusted_forecast(
            db, model, past, own, changes, first + round(_AHEAD / calendar.days)
        ).forecast
        mean, ordinary = forecast.mean[:, first:], np.nan_to_num(forecast.ordinary[:, 0])
        if (chains := tree.take(source, rows)) is not None:
            mean, ordinary = tree.with_below(chains, mean), tree.with_below(chains, ordinary)
        rise = (mean - np.maximum(ordinary, peak[rows] * calendar.days)[:, None]).cumsum(axis=1).max(axis=1).clip(0)
        excess[rows] = (excess[rows] - np.floor(rise / forecast.unit) * forecast.unit).clip(0)
        means = mean.cumsum(axis=1) / np.arange(1, mean.shape[1] + 1) / calendar.days
        peak[rows] = np.maximum(peak[rows], means.max(axis=1))
    return lines.with_columns(excess_stock=excess, peak_demand=peak)
