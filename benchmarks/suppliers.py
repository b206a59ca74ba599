"""What deciding for a supplier as a whole saves on real sales, where each order to it has a cost.

Run it from the checkout: `.venv/bin/python -m benchmarks.suppliers FOLDER`, with a folder of weekly sales.
One model is trained on the earlier weeks. Each way of ordering gets its forecasts, and lives with its own stock.
Each pays a supplier's order cost once for a week in which it orders anything from it. Rivals are tuned in hindsight.
"""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from app.core.arrays import Floats, Ints
from app.core.calendar import Calendar
from app.core.forecasting.forecast import Forecast
from app.core.inventory import state
from app.core.model import Model, Recipe
from app.core.panel import Panel
from app.core.planning.allocation import Budget
from app.core.planning.planner import plan
from app.core.planning.problem import Limits, PlanningProblem
from app.core.training.trainer import Trainer
from benchmarks.games.businesses import Business, wholesale
from benchmarks.games.history import History, read
from benchmarks.games.rival import opening
from benchmarks.games.stock import Stock, play

HORIZON = 26
ITEMS_A_SUPPLIER = 20  # on average: some have one, and some a hundred
USUAL_ORDER_COST = 0.1  # of a week's purchases from an average supplier
SHARES = (0.3, 1, 3, 10, 100)  # times an even share of the order cost that an item bears, up to all of it
STRETCHES = (0.5, 0.7, 1)  # of the economic order interval


@dataclass(frozen=True)
class Game:
    """The wholesaler, with suppliers who are punctual, take orders every week, and charge (S,) for each."""

    business: Business
    supplier: Ints
    order_cost: Floats

    @classmethod
    def drawn(cls, history: History, seed: int) -> "Game":
        rng = np.random.default_rng(seed)
        business, count = wholesale(history, rng), max(len(history.items) // ITEMS_A_SUPPLIER, 1)
        supplier = rng.choice(count, len(history.items), p=rng.dirichlet(np.ones(count)))
        lead = rng.choice([1, 2, 3, 4, 6], count)[supplier]
        items = business.history.items.assign(lead_time_days=7 * lead, order_every_days=7)
        business = replace(business, history=replace(history, items=items), late=0 * business.late, settle=lead)
        usual = USUAL_ORDER_COST * _weekly_purchases(business).sum() / count
        return cls(business, supplier, usual * rng.lognormal(0, 0.7, count))

    @property
    def terms(self) -> state.Terms:
        known = self.business.terms
        money = known.holding, known.shortage, np.full(1, np.nan), known.cost, np.full(1, 52.0), known.cost
        return state.Terms(known.lead, known.cycle, *money)

    def budget(self, supplier: Ints, order_cost: Floats) -> Budget:
        return Budget(self.business.terms.cost, supplier, 0 * order_cost, order_cost=order_cost)


@dataclass(frozen=True)
class Buyer:
    """`forecasts` has one for each week that is played."""

    model: Model
    forecasts: list[Forecast]

    @classmethod
    def trained(cls, game: Game, recipe: Recipe) -> "Buyer":
        business, history = game.business, game.business.history
        calendar = Calendar("week", history.dates[0].weekday())
        groups = {name: pd.factorize(history.items[name])[0] for name in ("location", "sku")}
        first = int(calendar.number(history.dates[0].date()))
        panel = Panel(calendar, first, history.demand.astype(np.float32), ~history.in_stock, groups)
        model = Trainer(panel.cut(business.start), game.terms, HORIZON).model(recipe)
        return cls(model, [model.forecast(panel.cut(t), HORIZON) for t in range(business.start, business.stop)])

    def play(self, game: Game, budget: Budget | None = None, cycle: Floats | float = 1) -> pd.Series:
        """The costs, and the number of orders. A line with a `cycle` of several weeks is ordered that often."""
        business, stock, terms = game.business, opening(game.business), replace(game.terms, cycle=np.array(cycle))
        limits, weeks = Limits(pack_size=business.terms.pack), int(terms.lead.max())

        def order(t: int, stock: Stock) -> Floats:
            held = state.Stock.with_pipeline(stock.on_hand, stock.arrivals[:, t : t + weeks])
            problem = PlanningProblem(self.forecasts[t - business.start], held, terms, limits, budget=budget)
            quantity, due = np.zeros(len(terms.lead)), (t - business.start) % terms.cycle == 0
            if due.any():
                quantity[due] = plan(self.model.order, problem.take(due), explained=False).quantity
            return quantity

        stock.arrivals = np.pad(stock.arrivals, ((0, 0), (0, weeks)))
        costs = play(stock, order, business.start, business.stop)[["holding", "lost_margin", "waste"]].sum()
        orders = pd.DataFrame(stock.placed[:, business.start :] > 0).groupby(game.supplier).any().sum(axis=1)
        costs["ordering"] = orders @ game.order_cost[orders.index]
        return pd.concat([costs, pd.Series({"cost": costs.sum(), "orders": orders.sum()})])


def _weekly_purchases(business: Business) -> Floats:
    return np.asarray(business.history.demand[:, business.start - 26 : business.start].mean(1) * business.terms.cost)


def _cheapest(results: Iterable[pd.Series]) -> pd.Series:
    return min(results, key=lambda result: result["cost"])


def compare(buyer: Buyer, game: Game) -> pd.DataFrame:
    supplier, order_cost, terms = game.supplier, game.order_cost, game.business.terms
    alone, items = np.arange(len(supplier)), np.bincount(supplier)[supplier]
    holding = np.bincount(supplier, _weekly_purchases(game.business) * terms.holding / terms.cost)[supplier]
    economic = np.sqrt(2 * order_cost[supplier] / holding.clip(1e-9))
    results = {
        "The supplier as a whole": buyer.play(game, game.budget(supplier, order_cost)),
        "Item by item, each with its own (s, S)": _cheapest(
            buyer.play(game, game.budget(alone, order_cost[supplier] * np.minimum(share / items, 1)))
            for share in SHARES
        ),
        "Item by item, ignoring the order cost": buyer.play(game),
        "A fixed cycle for each supplier": _cheapest(
            buyer.play(game, cycle=np.rint(stretch * economic).clip(1, HORIZON)) for stretch in STRETCHES
        ),
    }
    table = pd.DataFrame(results).T
    return table.assign(saved=1 - table["cost"].iloc[0] / table["cost"])


def sample(history: History, most: int) -> History:
    return history.take(np.random.default_rng(0).permutation(len(history.items)) < most)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="from which terms are drawn")
    parser.add_argument("--series", type=int, default=600, help="the most that are played")
    options = parser.parse_args()
    history = sample(read(options.folder), options.series)
    buyer = Buyer.trained(Game.drawn(history, 0), Recipe())
    tables = pd.concat({seed: compare(buyer, Game.drawn(history, seed)) for seed in options.seeds})
    print(f"| Way of ordering | {' | '.join(tables.columns)} | by seed |\n{'|---' * (2 + len(tables.columns))}|")
    for name, rows in tables.groupby(level=1, sort=False):
        means = " | ".join(f"{value:,.0f}" for value in rows.drop(columns="saved").mean())
        by_seed = ", ".join(f"{saved:.1%}" for saved in rows["saved"])
        print(f"| {name} | {means} | {rows['saved'].mean():.1%} | {by_seed} |")


if __name__ == "__main__":
    main()
