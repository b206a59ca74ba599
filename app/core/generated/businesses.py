"""Whole businesses around the generated sales: their settings, suppliers, terms and stock."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, Literal

import numpy as np
import polars as pl

from app.core.arrays import Floats
from app.core.calendar import Calendar
from app.core.generated.days import COUNTRY
from app.core.generated.sales import Chain, generate

Kind = Literal["retailer", "grocer", "chain"]
CENTRE = "Demo centre"
SHELF_LIFE = pl.col("category").replace_strict({"Bread": 2, "Dairy": 8, "Fruit": 5, "Meat": 4}, default=None)
# One series in _ODD_ONE is of each of these kinds, by its row's remainder.
_ODD_ONE, _DEAD, _EXCESS, _SHORT = 17, 3, 7, 11


@dataclass(frozen=True)
class Business:
    """What an ERP would send by the morning of `day`.

    items   a row for each line that it orders, with its `lead_time_days` and its usual `demand` a day
    tables  what to upload besides the sales, by path
    """

    day: date
    chain: Chain
    items: pl.DataFrame
    settings: dict[str, str]
    tables: dict[str, pl.DataFrame]

    def __post_init__(self) -> None:
        if len(promotions := self.chain.promotions()):
            self.tables["/promotions"] = promotions

    def uploads(self) -> dict[str, pl.DataFrame]:
        return {"/sales": self.chain.sales()} | self.tables

    def order(self, periods_ago: int = 0, seed: int = 0) -> dict[str, Any]:
        """A body for POST /orders, on `day` or earlier."""
        day = self.day - timedelta(periods_ago * self.chain.panel.calendar.days)
        return {"order_date": str(day), "items": self.stock(day, seed).to_dicts()}

    def stock(self, day: date, seed: int = 0) -> pl.DataFrame:
        """Mostly sound. A few lines have far too much and more on order, and a few have none and a late order."""
        rng, n = np.random.default_rng([seed, day.toordinal()]), len(self.items)
        demand, lead = self.items["demand"].to_numpy(), self.items["lead_time_days"].to_numpy()
        odd, period = np.arange(n) % _ODD_ONE, self.chain.panel.calendar.days
        life = self.items["shelf_life_days"].to_numpy() if "shelf_life_days" in self.items else np.full(n, np.nan)
        glut = np.fmin(life * 2, 500) + (self.day - day).days
        cover = np.select(
            [odd == _EXCESS, odd == _SHORT], [glut, 0], np.fmin(period * rng.uniform(1.5, 4, n), life / 2)
        )
        cover *= np.where(self.items["location"] == CENTRE, 0.3, 1)  # The stores hold most of a chain's stock.
        on_hand = np.where(odd == _DEAD, np.ceil(demand * np.fmin(life, 120)), rng.poisson(demand * cover))
        coming = rng.poisson(demand * lead) * (odd != _DEAD)
        due_in = np.where(odd == _SHORT, 2 * lead, rng.integers(lead))
        rows = self.items.with_columns(on_hand=on_hand, coming=coming, due_in=due_in).with_row_index()
        stock = rows.select("location", "sku", "on_hand", open_orders=_open_orders(day))
        return stock.hstack(rows.select(batches=_batches(day))) if "shelf_life_days" in rows else stock


def retailer(series: int, day: date, periods: int = 156, seed: int = 0) -> Business:
    """By the week. Its suppliers have order days, a minimum, an order cost and a closure, and one runs late."""
    chain = generate(series, periods, seed=seed, today=day)
    items, weekday = chain.items.with_columns(demand=_daily_demand(chain)), f"{day:%A}"
    suppliers = [
        {"supplier": "Supplier A", "order_days": f"{weekday}, {day + timedelta(3):%A}", "minimum_value": 150},
        {"supplier": "Supplier B", "order_days": weekday, "order_cost": 25},
        {"supplier": "Supplier C", "order_days": weekday},
        {"supplier": "Supplier D", "order_days": f"{day + timedelta(2):%A}", "order_every_days": 14},
    ]
    leads = items.select("supplier", "lead_time_days").unique()
    tables = {
        "/items": chain.items.drop("lead_time_days"),
        "/suppliers": pl.DataFrame(suppliers).join(leads, "supplier", maintain_order="left"),
        "/suppliers/closures": pl.DataFrame(
            {"supplier": "Supplier C", "start": day + timedelta(5), "end": day + timedelta(25)}
        ),
        "/receipts": _receipts(chain.items, day, np.random.default_rng(seed)),
    }
    return Business(day, _with_dead_items(chain), items, {}, tables)


def grocer(series: int, day: date, periods: int = 420, seed: int = 0) -> Business:
    """By the day, with weekdays, public holidays and an event. Most of its goods keep for a few days."""
    chain = generate(series, periods, seed=seed, today=day, calendar=Calendar("day"), volume=4)
    assert chain.events is not None
    items = chain.items.with_columns(shelf_life_days=SHELF_LIFE)
    settings, tables = {"period": "day", "country": COUNTRY}, {"/items": items, "/events": chain.events}
    return Business(day, chain, items.with_columns(demand=_daily_demand(chain)), settings, tables)


def chain(series: int, day: date, periods: int = 156, seed: int = 0) -> Business:
    """By the week. A centre with no sales of its own buys everything, and sends it to the stores in seven days."""
    sales = generate(series, periods, seed=seed, today=day, volume=3, least_stores=min(series, 5))
    stores = sales.items.with_columns(demand=_daily_demand(sales))
    centre = stores.with_columns(pl.sum("demand").over("sku"), location=pl.lit(CENTRE)).unique("sku").sort("sku")
    stores = stores.drop("supplier").with_columns(source=pl.lit(CENTRE), lead_time_days=pl.lit(7, pl.Int64))
    items = pl.concat([stores, centre], how="diagonal")
    return Business(day, sales, items, {}, {"/items": items.drop("demand")})


BUSINESSES: dict[Kind, Callable[..., Business]] = {"retailer": retailer, "grocer": grocer, "chain": chain}


def _daily_demand(chain: Chain) -> Floats:
    days = chain.panel.calendar.days
    return np.asarray(chain.demand[:, -round(56 / days) :].mean(axis=1, dtype=float) / days)


def _with_dead_items(chain: Chain) -> Chain:
    """They have sold nothing in the last 40% of the history."""
    panel, dead = chain.panel, np.s_[_DEAD::_ODD_ONE, chain.panel.periods * 6 // 10 :]
    sales, stockout, demand = panel.sales.copy(), panel.stockout.copy(), chain.demand.copy()
    sales[dead], stockout[dead], demand[dead] = 0 * sales[dead], False, 0
    return replace(chain, panel=replace(panel, sales=sales, stockout=stockout), demand=demand)


def _receipts(items: pl.DataFrame, day: date, rng: np.random.Generator) -> pl.DataFrame:
    """Eight orders of each SKU. Supplier D's came up to ten days late."""
    orders = pl.DataFrame({"weeks_ago": range(6, 46, 5), "late": rng.integers(11, size=8)})
    placed = pl.lit(day) - pl.duration(weeks="weeks_ago")
    took = pl.duration(days=pl.col("lead_time_days") + pl.col("late") * (pl.col("supplier") == "Supplier D"))
    rows = items.unique("sku", maintain_order=True).join(orders, how="cross")
    return rows.select("sku", "supplier", order_date=placed, received_date=placed + took, quantity=12)


def _open_orders(day: date) -> pl.Expr:
    due = (pl.lit(day) + pl.duration(days="due_in")).cast(pl.String)
    order = pl.struct(reference=pl.format("PO-{}", pl.col("index") + 1000), quantity="coming", due_date=due)
    return pl.concat_list(order).list.head((pl.col("coming") > 0).cast(pl.Int8))


def _batches(day: date) -> pl.Expr:
    """A third of the stock has two days left at most, and the rest came yesterday."""
    old, life = pl.col("on_hand") // 3, pl.col("shelf_life_days")
    parts = (old, (life - 2).clip(0, 1)), (pl.col("on_hand") - old, life - 2)
    batches = [
        pl.struct(quantity=quantity, expiry_date=(pl.lit(day) + pl.duration(days=days)).cast(pl.String))
        for quantity, days in parts
    ]
    return pl.when(life.is_not_null()).then(pl.concat_list(batches))
