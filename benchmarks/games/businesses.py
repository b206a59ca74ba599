"""Four businesses, each made of a data set's demand and terms that are drawn for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from benchmarks.games.history import Array, History

CARRYING = 0.25  # of unit cost, a year
CENTRE = "DC"


@dataclass(frozen=True)
class Terms:
    """(n,) each, with times in periods. A `life` of 0 never ends, and `source` is the supplying row or -1."""

    cost: Array
    holding: Array
    shortage: Array
    lead: Array
    cycle: Array
    life: Array
    pack: Array
    min_order: Array
    source: Array


@dataclass(frozen=True)
class Business:
    """`history.items` is what the ERP knows. Times are periods: orders are placed from `start` until `stop`.

    late    (n, T) periods by which an order placed in each period arrives after its quoted date
    settle  (n,) periods after `start` that are not scored
    tail    periods after `stop`; what was ordered in the game, and would still be unsold then, is written off
    """

    history: History
    start: int
    stop: int
    late: Array
    settle: Array
    tail: int = 0
    opens_empty: bool = False
    sees_demand: bool = False

    @cached_property
    def days(self) -> int:
        """In a period."""
        return int((self.history.dates[1] - self.history.dates[0]).days)

    @cached_property
    def terms(self) -> Terms:
        items, days = self.history.items, self.days

        def field(name: str, default: float = 0) -> Array:
            return np.asarray(items[name].fillna(default) if name in items else [default] * len(items), float)

        cost, row = field("unit_cost"), {key: i for i, key in enumerate(self.history.keys)}
        sources = zip(items.get("source", [None] * len(items)), items["sku"], strict=True)
        return Terms(
            cost=cost,
            holding=field("holding_cost") if "holding_cost" in items else cost * CARRYING * days / 365,
            shortage=field("shortage_cost") if "shortage_cost" in items else field("selling_price") - cost,
            lead=field("lead_time_days").astype(int) // days,
            cycle=field("order_every_days", days).astype(int) // days,
            life=field("shelf_life_days").astype(int) // days,
            pack=field("pack_size", 1),
            min_order=field("min_order"),
            source=np.array([row.get(key, -1) for key in sources]),
        )

    def day(self, t: int) -> str:
        """The first of period t, which may be past the data."""
        return f"{self.history.dates[0] + pd.Timedelta(days=int(t) * self.days):%Y-%m-%d}"


def wholesale(history: History, rng: np.random.Generator) -> Business:
    """Weeks: twelve suppliers, most of them late, with packs and order cycles. Dead stock is written off."""
    n, periods = history.demand.shape
    tail = 52 if periods >= 140 else 0
    stop = periods - tail
    start = stop - min(40, stop // 2)
    quoted, every = np.array([1, 1, 2, 2, 2, 3, 4, 4, 6, 8, 10, 13]), np.array([1, 1, 1, 1, 2, 1, 2, 4, 2, 4, 4, 4])
    supplier, rate = np.asarray(rng.integers(12, size=n)), history.demand[:, :start].mean(axis=1)
    pack = rng.choice([1, 6, 12, 24], n)
    history = _with_prices(history, rng).with_terms(
        supplier=[f"S{number:02}" for number in supplier],
        lead_time_days=7 * quoted[supplier],
        order_every_days=7 * every[supplier],
        pack_size=np.where(pack <= 4 * rate, pack, 1),
    )
    lead = history.items["lead_time_days"].to_numpy() // 7
    slip = np.expm1(rng.normal(0.15, 0.3, (12, periods)).clip(0)) * (np.arange(12) % 3 > 0)[:, None]
    return Business(history, start, stop, (slip[supplier] * lead[:, None]).round().astype(int), lead, tail)


def grocer(history: History, rng: np.random.Generator) -> Business:
    """Days: goods that keep for 2 to 8 days, sold oldest first."""
    n, periods = history.demand.shape
    lead, life = rng.integers(1, 3, n), rng.integers(2, 9, n)
    history = _with_prices(history, rng).with_terms(lead_time_days=lead, shelf_life_days=life)
    return Business(history, periods - min(56, periods // 3), periods, np.zeros((n, periods), int), np.full(n, 2))


def bakery(history: History, rng: np.random.Generator) -> Business:
    """Days: Buttler et al.'s test. Goods keep for one day, a lost sale costs 9, and a leftover 1."""
    n, periods = history.demand.shape
    history = history.with_terms(unit_cost=1.0, selling_price=10.0, lead_time_days=0, shelf_life_days=1)
    return Business(history, periods - 297, periods, np.zeros((n, periods), int), np.zeros(n), sees_demand=True)


def network(history: History, rng: np.random.Generator) -> Business:
    """Weeks: Alvo et al.'s test. One centre feeds every store, from empty, for 37 weeks. The last 21 are scored."""
    store, periods = pd.factorize(history.items["location"])[0], history.demand.shape[1]
    history = history.with_terms(
        source=CENTRE,
        lead_time_days=7 * rng.integers(2, 6, store.max() + 1)[store],
        holding_cost=rng.uniform(0.7, 1.3, store.max() + 1)[store].round(3),
        shortage_cost=rng.uniform(6.3, 11.7, len(store)).round(3),
    )
    centres = history.items.groupby("sku", as_index=False)["shortage_cost"].mean()
    centres = centres.assign(location=CENTRE, lead_time_days=21, holding_cost=0.3)
    items = pd.concat([history.items, centres], ignore_index=True)

    def padded(values: Array) -> Array:
        return np.pad(values, ((0, len(centres)), (0, 0)))

    plans = {name: padded(values) for name, values in history.plans.items()}
    history = History(items, history.dates, padded(history.demand), padded(history.in_stock), plans)
    late, settle = np.zeros((len(items), periods), int), np.full(len(items), 16)
    return Business(history, periods - 37, periods, late, settle, opens_empty=True, sees_demand=True)


def _with_prices(history: History, rng: np.random.Generator) -> History:
    n = len(history.items)
    margin, rate = rng.uniform(0.25, 0.55, n), history.demand.mean(axis=1)
    price = rng.lognormal(2.5, 0.7, n) / np.sqrt(1 + rate)  # cheap things sell more
    if "unit_cost" in history.items:
        price = history.items["unit_cost"] / (1 - margin)
    history = history.with_terms(selling_price=np.round(price, 2).clip(0.05))
    return history.with_terms(unit_cost=(history.items["selling_price"] * (1 - margin)).round(3))
