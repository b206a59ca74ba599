"""Each line's stock, judged once for each state of its orders and of the sales."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.arrays import Floats
from app.core.chunks import chunks
from app.core.planning.network import tree
from app.services import history, networks, overrides
from app.services.history import History
from app.services.orders.current import Orders
from app.services.orders.stock import sellable
from app.services.plans.making import UNIT_MARGIN
from app.services.plans.selection import WhichOrders
from app.services.stock_health import open_orders, seasons
from app.services.terms import numbers
from app.store import versions
from app.store.cache import memoized

Class = Literal["A", "B", "C"]
Problem = Literal["excess", "dead", "expiring"]

_CLASS_SHARES = (0.8, 0.95)  # of a year's sales at cost
_IDLE_DAYS = 182
YEAR = 365


class StockLine(BaseModel):
    """Money is at unit cost, and null for an item that has none."""

    location: str
    sku: str
    supplier: str | None
    abc: Class = Field(description="A makes up the first 80% of the last year's sales at cost, and B the next 15%.")
    on_hand: float
    on_order: float
    stock_value: float | None
    cover_days: float | None = Field(
        description="How long the stock on hand lasts at the forecast. Null with no demand."
    )
    idle_days: float | None = Field(description="Since the last period with a sale. Null if it never sold.")
    excess: float = Field(description="Units on hand and on order beyond what it should hold, less any that are dead.")
    dead: float = Field(description="Units on hand of an item that has stopped selling.")
    expiring: float = Field(description="Units that have expired, or are expected to.")
    excess_value: float | None
    dead_value: float | None
    expiring_value: float | None
    money: float | None = Field(description="The excess and the dead stock, or what expires if that is more.")


@dataclass(frozen=True)
class Assessment:
    """`lines` has a StockLine's fields, the most money first, and `advice` those of an Advice.

    Each line also has its `unit_cost`, `source`, `unmet_demand` and `daily_demand`.
    """

    key: object
    day: date
    runs: list[int]
    model: int
    past: History
    lines: pl.DataFrame
    advice: pl.DataFrame


def assess(db: sa.Connection, which: WhichOrders) -> Assessment:
    with versions.snapshot(db) as frozen:
        orders = which.load(frozen)
        past = history.settled(frozen)
        runs = tuple((run.id, run.created_at) for run in orders.runs.values())
        changes = frozenset(overrides.in_force(frozen, orders.lines, orders.day)["id"])
        return _assess(frozen, (runs, past.version, changes), orders, past)


@memoized(3, key=lambda db, key, *_: key)
def _assess(db: sa.Connection, key: object, orders: Orders, past: History) -> Assessment:
    day, lines = orders.day, orders.lines
    sold, idle = _sales(past.before(day), lines)
    span = (pl.col("next_arrival_date") - day).dt.total_days().clip(1)
    lines = lines.with_columns(
        daily_demand=(pl.col("demand_until_arrival") + pl.col("demand_after_arrival")) / span,
        idle_days=pl.Series(idle.round(), nan_to_null=True),
        usable=sellable(lines),
        unit_margin=UNIT_MARGIN,
        abc=_classes(sold * numbers(lines, "unit_cost", 0) if lines["unit_cost"].count() else sold),
    )
    lines = seasons.foreseen(db, Orders(day, orders.runs, lines), past.before(day))
    advice = open_orders.advice(db, Orders(day, orders.runs, lines))
    judged = _judged(lines, day).sort("money", pl.col("excess") + pl.col("dead"), descending=True, nulls_last=True)
    model = orders.runs[max(orders.runs)].model
    return Assessment(key, day, list(orders.runs), model, past, judged, advice)


def _judged(lines: pl.DataFrame, day: date) -> pl.DataFrame:
    """Half a year with no sale makes an excess dead, and a whole year any stock. So does the item's end."""
    idle, excess, cost = pl.col("idle_days"), pl.col("excess_stock"), pl.col("unit_cost")
    unsold = idle.is_null() & (pl.col("daily_demand") == 0) & (pl.col("launch_date") > day).not_().fill_null(True)
    is_dead = (pl.col("discontinue_date") <= day) | (idle >= YEAR) | (((idle >= _IDLE_DAYS) | unsold) & (excess > 0))
    free = (pl.col("usable") - pl.col("reserved").fill_null(0)).clip(0)
    on_hand, dead = pl.col("on_hand").clip(0), pl.when(is_dead).then(free).otherwise(0.0)
    expired = pl.col("expired_stock").fill_null(0) if "expired_stock" in lines else 0
    lines = lines.with_columns(
        dead=dead,
        excess=(pl.min_horizontal(excess, free + pl.col("on_order")) - dead).clip(0),
        expiring=(pl.col("expected_waste") + expired).round(1),
        stock_value=(on_hand * cost).round(2),
        cover_days=pl.when(pl.col("daily_demand") > 0).then((on_hand / pl.col("daily_demand")).round(1)),
    )
    lines = lines.with_columns((pl.col("excess", "dead", "expiring") * cost).round(2).name.suffix("_value"))
    money = pl.max_horizontal(pl.col("excess_value") + pl.col("dead_value"), "expiring_value").round(2)
    kept = *StockLine.model_fields, "unit_cost", "source", "unmet_demand", "daily_demand"
    return lines.with_columns(money=money).select(kept)


def _sales(past: History, lines: pl.DataFrame) -> tuple[Floats, Floats]:
    """(n,) units sold in the last year, and days since the last sale or NaN. A source has its stores' sales too."""
    rows, sold, idle = past.rows(lines), np.zeros(len(lines)), np.full(len(lines), np.nan)
    known = np.flatnonzero(rows >= 0)
    known = known[rows[known].argsort()]
    for part in chunks(len(known)) if len(known) and past.periods else []:
        sales = np.nan_to_num(past.take(rows[known[part]]).sales)
        sold[known[part]] = sales[:, -past.calendar.per_year :].sum(axis=1)
        idle[known[part]] = np.where(
            sales.any(axis=1), (sales[:, ::-1] > 0).argmax(axis=1) * past.calendar.days, np.nan
        )
    if (source := networks.source_rows(lines)) is None:
        return sold, idle
    fed = np.flatnonzero(source >= 0)
    for _ in range(tree.depth(source).max()):
        np.fmin.at(idle, source[fed], idle[fed])
    return tree.with_below(source, sold), idle


def _classes(usage: Floats) -> pl.Series:
    """By the share of all usage that larger lines make up."""
    order = np.argsort(-usage, kind="stable")
    larger = np.empty(len(usage))
    larger[order] = (usage[order].cumsum() - usage[order]) / max(usage.sum(), 1e-9)
    return pl.Series(["A", "B", "C"]).gather(np.where(usage > 0, np.searchsorted(_CLASS_SHARES, larger, "right"), 2))
