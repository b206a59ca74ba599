"""Games on the terms of the VN2 competition: an order a week, a lead time of two weeks, and two given costs.

Stock is (3, n): on hand, due this week, and due next week. With no `recipe`, only the rival plays.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.games.erp import Erp, Json
from benchmarks.games.history import Array, History, read_sales, read_vn2
from benchmarks.service import Refused, Subject, new_service

HOLDING, SHORTAGE, LEAD = 0.2, 1.0, 2
OFFICIAL_START, ROLLING_STARTS, WINDOW = 157, range(101, 150, 8), 8
Rule = Callable[[int, Array], Array]  # from a week and that morning's stock to its orders
Report = Callable[[int, Array], None]  # is told, after a week, what there was to sell


def official(folder: Path, recipe: Json | None) -> Json:
    """The VN2 competition: six orders, and the cost of weeks 3 to 8."""
    history, stock = read_vn2(folder)
    return _windows(history, recipe, {OFFICIAL_START: stock})


def rolling(folder: Path, recipe: Json | None) -> Json:
    """The mean of seven earlier VN2 windows of 8 weeks, with a training before each."""
    history, _ = read_vn2(folder)
    return _windows(history, recipe, {start: opening_stock(history, start) for start in ROLLING_STARTS})


def live(folder: Path, recipe: Json) -> Json:
    """64 VN2 weeks twice: told the true demand, and then only what its own stock could sell."""
    history, start = read_vn2(folder)[0], ROLLING_STARTS[0]

    def cost(report: Callable[[Erp, int, Array], None]) -> float:
        with new_service() as service:
            erp = _erp(service, history, start)

            def order(t: int, stock: Array) -> Array:
                if (t - start) % 16 == 0:
                    erp.train(recipe)
                return _order(erp, t, stock)

            stock = opening_stock(history, start)
            return play(history, order, start, len(history.dates), stock, partial(report, erp))[0]

    told, blind = cost(Erp.report_demand), cost(Erp.report_sales)
    return {"true_demand": told, "own_sales": blind, "ratio": round(blind / told, 3)}


def replay(folder: Path, recipe: Json | None) -> Json:
    """The last 16 weeks, against the moving-average rule that was best in hindsight."""
    history = read_sales(folder)
    start, stop = len(history.dates) - 16, len(history.dates)
    stock = opening_stock(history, start)
    rules = [moving_average(history, cover, seasonal) for cover in np.arange(2, 4.6, 0.25) for seasonal in (1, 0)]
    best = min(play(history, rule, start, stop, stock)[0] for rule in rules)
    if recipe is None:
        return {"best_rule_in_hindsight": best}
    with new_service() as service:
        erp = _erp(service, history, start)
        erp.train(recipe)
        cost = play(history, partial(_order, erp), start, stop, stock, erp.report_demand)[0]
    return {"cost": cost, "best_rule_in_hindsight": best, "ratio": round(cost / best, 3)} | erp.timings()


def moving_average(history: History, cover: float, seasonal: int = 1) -> Rule:
    """Order up to `cover` weeks of a 13-week average. With 4 weeks, this is the organiser's benchmark."""
    calendar = pd.date_range(history.dates[0], periods=len(history.dates) + 8, freq="7D")
    week, observed = calendar.isocalendar().week.to_numpy(int), history.observed

    def order(t: int, stock: Array) -> Array:
        past = observed.iloc[:, :t]
        profile = past.mean().groupby(week[:t]).mean()
        factor = (profile / profile.mean()).reindex(week).fillna(1).to_numpy() ** seasonal
        level = (past / factor[:t]).iloc[:, -13:].mean(axis=1).fillna(0).to_numpy()
        target = level * (factor[t : t + 5] * np.clip(cover - np.arange(5), 0, 1)).sum()
        return np.asarray(np.maximum(target - stock.sum(axis=0), 0).round())

    return order


def play(
    history: History, rule: Rule, start: int, stop: int, stock: Array, report: Report | None = None, ends: bool = True
) -> tuple[float, Array]:
    """The cost after the lead time, and the closing stock. A game that `ends` orders nothing that would come later."""
    cost = 0.0
    for t in range(start, stop):
        placed = np.zeros(stock.shape[1]) if ends and t >= stop - LEAD else rule(t, stock)
        available, demand = stock[0] + stock[1], history.demand[:, t]
        left = np.maximum(available - demand, 0)
        if t >= start + LEAD:
            cost += HOLDING * left.sum() + SHORTAGE * np.maximum(demand - available, 0).sum()
        stock = np.stack([left, stock[2], placed])
        if report:
            report(t, available)
    return round(cost, 1), stock


def opening_stock(history: History, start: int) -> Array:
    """The stock that six weeks under a plain rule leave, the same for every policy."""
    empty = np.zeros((3, len(history.items)))
    week_of_demand = moving_average(history, 1)(start - 6, empty)
    return play(history, moving_average(history, 3), start - 6, start, empty + week_of_demand, ends=False)[1]


def _windows(history: History, recipe: Json | None, openings: dict[int, Array]) -> Json:
    rule, costs = moving_average(history, 4), []
    rival = round(np.mean([play(history, rule, t, t + WINDOW, stock)[0] for t, stock in openings.items()]), 1)
    if recipe is None:
        return {"benchmark": rival}
    with new_service() as service:
        erp = _erp(service, history, min(openings))
        for start, stock in openings.items():
            erp.train(recipe)
            costs.append(play(history, partial(_order, erp), start, start + WINDOW, stock, erp.report_demand)[0])
    return {"cost": round(np.mean(costs), 1), "benchmark": rival, "windows": costs} | erp.timings()


def _erp(service: Subject, history: History, start: int) -> Erp:
    return Erp(service, history, start, "week", holding_cost=HOLDING, shortage_cost=SHORTAGE)


def _order(erp: Erp, t: int, stock: Array) -> Array:
    erp.send_plans(t, t + 6)
    items = [
        {"location": location, "sku": sku, "on_hand": on_hand, "in_transit": due}
        for (location, sku), (on_hand, *due) in zip(erp.history.keys, stock.T.tolist(), strict=True)
    ]
    placed = erp.order(t, items)
    if not ((placed >= 0) & (placed == placed.round())).all():
        raise Refused("/orders: a quantity is not a whole number of 0 or more")
    return placed
