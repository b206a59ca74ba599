"""The sales of a retail chain: general goods by the week or month, and groceries by the day."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from app.core.arrays import Floats, Ints
from app.core.calendar import Calendar
from app.core.chunks import chunks
from app.core.generated.days import Days
from app.core.panel import Panel

_PLANNED_PROMOTIONS = 13  # each lasts a period, or seven if those are days

# Each category's peak as a share of the year, the peak's height in logs, and how narrow it is.
_GOODS = {
    "Baking": (0.92, 0.5, 4.0),
    "Cleaning": (0.25, 0.15, 1.0),
    "Drinks": (0.55, 0.6, 1.5),
    "Garden": (0.40, 1.2, 2.0),
    "Heating": (0.02, 1.0, 2.0),
    "Stationery": (0.66, 0.9, 15.0),
    "Tools": (0.45, 0.1, 1.0),
    "Toys": (0.95, 1.3, 12.0),
}
_GROCERIES = {
    "Bread": (0.9, 0.1, 1.0),
    "Dairy": (0.5, 0.1, 1.0),
    "Drinks": (0.55, 0.6, 1.5),
    "Fruit": (0.6, 0.4, 1.5),
    "Meat": (0.5, 0.3, 2.0),
    "Pantry": (0.92, 0.3, 4.0),
}
_LEAD_DAYS = {"Supplier A": 7, "Supplier B": 14, "Supplier C": 14, "Supplier D": 21}
_GROCERY_LEAD_DAYS = {"Supplier A": 1, "Supplier B": 1, "Supplier C": 2, "Supplier D": 2}


@dataclass(frozen=True)
class Chain:
    """n series over T periods, in the order of their keys.

    items   a row for each series, as POST /items takes it
    panel   what the chain recorded, with prices and promotions to come
    demand  (n, T) what its customers wanted, of which the sales show only a part where stock ran out
    events  by the day, the rows for POST /events. Demand then also follows the public holidays of `days.COUNTRY`.
    """

    items: pl.DataFrame
    panel: Panel
    demand: Floats
    events: pl.DataFrame | None = None

    def sales(self, start: int = 0, stop: int | None = None) -> pl.DataFrame:
        """Those columns of the history as period totals for POST /sales, from each series' launch."""
        panel, span = self.panel, slice(*slice(start, stop).indices(self.panel.periods))
        table = self._table(span, quantity=panel.sales, in_stock=~panel.stockout).drop_nans("quantity")
        return table.cast({"quantity": pl.Int32})

    def promotions(self) -> pl.DataFrame:
        """The promotions planned after the history, for POST /promotions."""
        return self._table(slice(self.panel.periods, self.panel.periods + _planned(self.panel.calendar))).filter(
            "promo"
        )

    def stock(self, seed: int = 0) -> pl.DataFrame:
        """Stock on the morning after the history, as the `items` of POST /orders. Each seed gives another."""
        rng, rate = np.random.default_rng(seed), np.nan_to_num(self.panel.sales[:, -8:]).mean(axis=1)
        coming = np.arange(3) < self.items["lead_time_days"].to_numpy()[:, None] / self.panel.calendar.days
        return self.items.select("location", "sku").with_columns(
            on_hand=rng.poisson(rate * rng.uniform(0, 2, len(rate))),
            in_transit=rng.poisson(rate[:, None] * coming),
        )

    def _table(self, span: slice, **values: np.ndarray) -> pl.DataFrame:
        panel = self.panel
        assert panel.price is not None and panel.promo is not None
        days = panel.calendar.start(panel.first + np.arange(span.start, span.stop))
        columns = {name: array[:, span].ravel() for name, array in values.items()}
        return self.items.select("location", "sku")[np.arange(len(panel)).repeat(len(days))].with_columns(
            date=np.tile(days, len(panel)),
            **columns,
            price=panel.price[:, span].astype(float).round(2).ravel(),
            promo=panel.promo[:, span].ravel() > 0,
        )


@dataclass(frozen=True)
class _Products:
    """What p products have in common at every location.

    usual     (p, T) mean demand at an average location, with its seasons and trend; 0 before the launch
    lift      (p, T) the factor by which promotions change that
    discount  (p, T and the planned periods) the share taken off the price
    """

    items: pl.DataFrame
    category: Ints
    usual: Floats
    lift: Floats
    discount: Floats


def generate(
    series: int,
    periods: int = 156,
    *,
    seed: int = 0,
    today: date = date(2026, 1, 5),
    calendar: Calendar | None = None,
    volume: float = 1.0,
    least_stores: int = 1,
) -> Chain:
    """History ends with the last period that is complete on `today`. Periods are weeks from Monday by default.

    `volume` multiplies all demand.
    """
    rng, calendar = np.random.default_rng(seed), calendar or Calendar()
    first, stores = int(calendar.number(today)) - periods, max(round(series**0.5 / 6), least_stores)
    products = _products(rng, -(-series // stores), calendar, first, periods)
    store, product = np.divmod(np.arange(series), len(products.items))
    size = rng.lognormal(0, 0.5, stores)[store] * rng.lognormal(0, 0.4, series) * volume
    dates, by_day = calendar.start(first + np.arange(periods)), calendar.period == "day"
    days = Days.draw(rng, dates, len(_GROCERIES), stores) if by_day else None
    demand, sales = np.empty((2, series, periods), np.float32)
    stockout = np.empty((series, periods), bool)
    for rows in chunks(series):
        usual = products.usual[product[rows]] * size[rows, None]
        usual *= _wander(rng, usual.shape, 0.25, calendar)
        factor = days.factors(products.category[product[rows]], store[rows]) if days else 1
        demand[rows] = _draw_demand(rng, usual * products.lift[product[rows]] * factor)
        shelf = _draw_shelf(rng, usual * np.maximum(factor, 1), products.discount[product[rows], :periods] > 0)
        sales[rows] = np.where(usual > 0, np.minimum(demand[rows], shelf), np.nan)
        stockout[rows] = (usual * factor > 0) & (demand[rows] >= shelf)
    names = pl.Series("location", [f"Demo store {number:0{len(str(stores))}}" for number in range(1, stores + 1)])
    items = products.items[product].insert_column(0, names[store])
    price = (products.items["selling_price"].to_numpy()[:, None] * (1 - products.discount)).round(2)
    groups = {"location": store, "sku": product, "category": products.category[product]}
    prices, promos = [values.astype(np.float32)[product] for values in (price, products.discount > 0)]
    return Chain(
        items, Panel(calendar, first, sales, stockout, groups, prices, promos), demand, days.events if days else None
    )


def _products(rng: np.random.Generator, count: int, calendar: Calendar, first: int, periods: int) -> _Products:
    seasons, leads = (_GROCERIES, _GROCERY_LEAD_DAYS) if calendar.period == "day" else (_GOODS, _LEAD_DAYS)
    category, time = np.sort(rng.integers(len(seasons), size=count)), np.arange(periods)
    peak, height, narrowness = np.array(list(seasons.values()))[category].T[..., None]
    years = (calendar.start(first + time).astype(float) + calendar.days / 2) / 365.25
    season = height * rng.uniform(0.5, 1.2, (count, 1)) * np.exp(narrowness * (np.cos(2 * np.pi * (years - peak)) - 1))
    trend = rng.normal(0, 0.2, (count, 1)) * (years - years.mean())
    launch = np.where(rng.random((count, 1)) < 0.15, rng.integers(periods, size=(count, 1)), 0)
    level = (
        rng.lognormal(0.3, 1.4, (count, 1)) * max(calendar.days, 7) / 7
    )  # a grocer sells in a day what others do in a week
    usual = level * np.exp(season + trend) * _wander(rng, (count, periods), 0.15, calendar) * (time >= launch)

    how_often = rng.choice([0, 0.04, 0.12], (count, 1), p=[0.5, 0.3, 0.2])
    lasts = _planned(calendar) // _PLANNED_PROMOTIONS
    shape = (count, -(-periods // lasts) + _PLANNED_PROMOTIONS)
    discount = ((rng.random(shape) < how_often) * rng.choice([0.1, 0.2, 0.3], shape)).repeat(lasts, axis=1)
    lift = (1 - discount) ** -rng.uniform(1.5, 3.5, (count, 1))
    lift[:, lasts:] *= 1 - discount[:, :-lasts] / 2  # customers stocked up
    return _Products(
        _items(rng, pl.Series(list(seasons))[category], leads), category, usual, lift[:, :periods], discount
    )


def _planned(calendar: Calendar) -> int:
    """For how many periods after the history."""
    return _PLANNED_PROMOTIONS * (7 if calendar.period == "day" else 1)


def _items(rng: np.random.Generator, category: pl.Series, lead_days: dict[str, int]) -> pl.DataFrame:
    count, cost = len(category), pl.col("unit_cost")
    number = pl.int_range(1, count + 1).cast(pl.String).str.zfill(max(len(str(count)), 3))
    return pl.DataFrame(
        {
            "category": category,
            "supplier": rng.choice(list(lead_days), count),
            "unit_cost": (0.5 + rng.lognormal(1.3, 0.7, count)).round(2),
        }
    ).select(
        pl.format("{}-{}", pl.col("category").str.to_uppercase(), number).alias("sku"),
        pl.all(),
        lead_time_days=pl.col("supplier").replace_strict(lead_days),
        selling_price=(cost * pl.Series(1 + rng.uniform(0.3, 0.8, count))).round(2),
    )


def _wander(rng: np.random.Generator, shape: tuple[int, ...], spread: float, calendar: Calendar) -> Floats:
    """(n, T) factors whose logs have this spread, and forget their past in about half a year."""
    memory, logs = np.exp(-2 / calendar.per_year), rng.normal(0, spread, shape[::-1])
    for t in range(1, len(logs)):
        logs[t] = memory * logs[t - 1] + np.sqrt(1 - memory**2) * logs[t]
    return np.exp(logs.T)


def _draw_demand(rng: np.random.Generator, mean: Floats) -> Ints:
    """Negative binomial, steadier for fast movers. One series in ten has customers who buy several at a time."""
    basket = np.where(rng.random((len(mean), 1)) < 0.1, rng.integers(2, 7, (len(mean), 1)), 1)
    steadiness = rng.uniform(1.5, 6, (len(mean), 1)) * np.sqrt(1 + mean)
    return np.asarray(basket * rng.poisson(rng.gamma(steadiness, mean / basket / steadiness)))


def _draw_shelf(rng: np.random.Generator, usual: Floats, promoted: np.ndarray) -> Floats:
    """(n, T) units there to be sold: a few periods' worth, except in a supplier's outage of one to four periods."""
    shelf = np.ceil(usual * (1 + promoted) * rng.uniform(0.9, 4, usual.shape)) + 2
    outage = rng.integers(1, 5, usual.shape) * (rng.random(usual.shape) < 0.01)
    for late in range(min(4, usual.shape[1])):
        shelf[:, late:][outage[:, : usual.shape[1] - late] > late] = 0
    return np.asarray(shelf)
