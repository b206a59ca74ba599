"""Where a plan starts: the stock, terms and quantities of stored lines, with a forecast that reaches far enough."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Floats
from app.core.calendar import Calendar
from app.core.inventory.timeline import horizon_needed
from app.core.planning.forward.problem import ForwardProblem
from app.core.planning.network import tree
from app.core.planning.supplier_calendar import SupplierCalendar
from app.errors import Conflict
from app.services import networks, overrides
from app.services.forecasts import adjusted
from app.services.history import History
from app.services.ingest import closures
from app.services.models.registry import ServingModel
from app.services.orders import chains, decisions, projection, storage
from app.services.orders.current import Orders
from app.services.terms import numbers, terms_of
from app.store.series import KEYS

_OF_TODAY = ("cover_days", "wait_days", "ordered_elsewhere")


def with_chains_whole(db: sa.Connection, orders: Orders) -> pl.DataFrame:
    """The lines, and after them the stores and sources that were planned with them, though no call sent them."""
    runs = orders.lines.filter(networks.IS_TRANSFER | pl.col("is_source"))["run"].unique().sort()
    if runs.is_empty():
        return orders.lines
    others = pl.concat((storage.left_out(db, orders.runs[run]) for run in runs), how="diagonal_relaxed")
    others = others.unique(KEYS, keep="last", maintain_order=True).join(
        orders.lines, KEYS, "anti", maintain_order="left"
    )
    return pl.concat([orders.lines, others], how="diagonal_relaxed", rechunk=True)


def forward_problem(
    db: sa.Connection, orders: Orders, lines: pl.DataFrame, days: int, serving: ServingModel, past: History
) -> ForwardProblem:
    """Of the orders' `lines` from `with_chains_whole`. A run's budget was for its own day, and binds no later one."""
    day, calendar, basis = orders.day, past.calendar, storage.basis(db, max(orders.runs))
    if basis.calendar != calendar:
        raise Conflict("The period has changed since these orders were made.", "Send the stock again (POST /orders).")
    # An item's demand passes to the one that replaces it.
    lines = lines.drop(_OF_TODAY, strict=False).with_columns(
        discontinue_date=pl.coalesce("discontinue_date", "replaced_on")
    )
    open_days = closures.calendar_of(db, lines["supplier"])
    reach = _last_period(lines, open_days, calendar, day, days) - past.cutoff
    forecast = adjusted.adjusted_forecast(db, serving, past, lines, overrides.in_force(db, lines, day), reach).forecast
    now = projection.problem_of(lines, basis, day, replace(forecast, flags={}))
    now = replace(now, stock=replace(now.stock, on_hand=now.stock.on_hand - _handed_on(lines, now.stock.on_hand)))

    committed = numbers(lines, "quantity") + numbers(lines, "placed_quantity", 0)
    committed = np.where(np.isnan(standing := chains.standing(lines)), committed, standing)
    quantity = np.where(np.isnan(supplied := decisions.supplied(lines)), committed, supplied)
    supplier = np.unique(lines["supplier"].rank("dense").fill_null(0).to_numpy(), return_inverse=True)[1]
    cycle = np.where(lines["order_days"].is_null().to_numpy(), np.nan, 1)
    cycle = np.where(np.isnan(every := np.ceil(numbers(lines, "order_every_days"))), cycle, every)
    next_order = lines["next_order_date"].to_numpy()
    return ForwardProblem(now, day, days, quantity, committed - quantity, supplier, open_days, next_order, cycle)


def _last_period(lines: pl.DataFrame, open_days: SupplierCalendar, calendar: Calendar, day: date, days: int) -> int:
    """The number of the period after the last that an order of the plan has to cover, a closure at its end included."""
    terms = tree.echelon_terms(terms_of(lines, calendar, day), networks.source_rows(lines))
    reopens = open_days.first_open(day + timedelta(days + round(calendar.days))).max()
    return int(calendar.number(reopens)) + horizon_needed(terms, calendar)


def _handed_on(lines: pl.DataFrame, on_hand: Floats) -> Floats:
    """(n,) the stock of each replaced item that its successors count as theirs, and which must not be valued twice."""
    heirs = (
        lines.filter(pl.col("inherited_stock") > 0).group_by("location", sku="replaces").agg(pl.sum("inherited_stock"))
    )
    taken = numbers(lines[KEYS].join(heirs, KEYS, "left", maintain_order="left"), "inherited_stock", 0)
    return np.asarray(np.minimum(taken, on_hand.clip(0)))
