"""How honest the forward plan is: a wholesaler orders by Restock week after week, and asks for a plan now and then.

Each plan is set against what then happened. Run it as `python -m benchmarks.forward_plan FOLDER`.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.games import businesses, history, rival
from benchmarks.games.buyer import Buyer
from benchmarks.games.erp import Json
from benchmarks.games.history import KEYS, Array
from benchmarks.games.stock import Stock, play
from benchmarks.service import Subject, new_service

WEEKS = 26
EVERY = 8  # weeks between plans. Every line is due then, so the run holds them all.
MEASURES = ("purchases", "receipts", "stock_value", "lost_margin")


def closed_loop(folder: Path, seed: int, origins: int, recipe: Json) -> list[Json]:
    """A row for each plan. The game goes on past its usual end, until the last plan's weeks are over."""
    business = businesses.wholesale(history.read(folder), np.random.default_rng(seed))
    first = -(-business.start // 4) * 4
    starts, stock = range(first, first + origins * EVERY, EVERY), rival.opening(business)
    plans, weeks = {}, {}
    with new_service() as service:
        buyer = Buyer(service, stock, history.read_events(folder))
        buyer.erp.train(recipe)

        def order(t: int, stock: Stock) -> Array:
            quantity = buyer.order(t, stock)
            if t in starts:
                plans[t] = _plan(service)
            return quantity

        def report(t: int, available: Array) -> None:
            buyer.report(t, available)
            lost, cost = np.maximum(business.history.demand[:, t] - available, 0), business.terms.cost
            weeks[t] = [
                stock.placed[:, t] * cost,
                stock.arrivals[:, t] * cost,
                stock.on_hand * cost,
                lost * business.terms.shortage,
            ]

        play(stock, order, business.start, starts[-1] + WEEKS, report)
    return [
        {"seed": seed, "order_date": business.day(t)}
        | compared(plan, business.history.items, np.stack([weeks[week] for week in range(t, t + WEEKS)], axis=2))
        for t, plan in plans.items()
    ]


def compared(plan: Json, items: pd.DataFrame, happened: Array) -> Json:
    """`happened` is money by measure, item and week. An error is the plan's total over the true one, less 1."""
    row: Json = {}
    for name, money in zip(MEASURES, happened, strict=True):
        totals = items[[*KEYS, "supplier"]].assign(
            true=money.mean(axis=1) if name == "stock_value" else money.sum(axis=1)
        )
        whole, weekly = plan["whole"]["totals"], money.sum(axis=0)
        row[f"{name} error"] = whole[name] / totals["true"].sum() - 1
        row[f"{name} whole"] = _held(whole["low"][name], totals["true"].sum(), whole["high"][name])
        row[f"{name} weeks"] = _held(plan["whole"]["low"][name], weekly, plan["whole"]["high"][name])
        for by, names in (("supplier", ["supplier"]), ("item", KEYS)):
            both = pd.json_normalize(plan[by]).join(totals.groupby(names)["true"].sum(), on=names)
            row[f"{name} {by}s"] = _held(both[f"low.{name}"], both["true"], both[f"high.{name}"])
    return row


def _held(low: Any, true: Any, high: Any) -> float:
    """The share of values that are within their range, which is given to the cent."""
    return float(np.mean((np.subtract(true, low) > -0.01) & (np.subtract(high, true) > -0.01)))


def _plan(service: Subject) -> Json:
    path, query = "/orders/current/plan", {"days": 7 * WEEKS}
    shares = {
        by: service.call("GET", f"{path}/breakdown", params=query | {"by": by, "limit": 10_000}).json()["items"]
        for by in ("supplier", "item")
    }
    return shares | {"whole": service.call("GET", path, params=query).json()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="weekly sales, laid out as docs/data-sets.md says")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="each draws other terms")
    parser.add_argument("--origins", type=int, default=7, help=f"plans for each seed, {EVERY} weeks apart")
    parser.add_argument("--train", type=json.loads, default={}, metavar="JSON", help="the body of POST /train")
    options = parser.parse_args()
    rows = pd.DataFrame(
        row for seed in options.seeds for row in closed_loop(options.folder, seed, options.origins, options.train)
    )
    errors = rows.set_index(["seed", "order_date"]).filter(like="error")
    print(errors.to_string(float_format="{:+.1%}".format))
    summary = (
        errors.abs().mean().add_suffix(", absolute").to_dict()
        | rows.drop(columns=["seed", "order_date"]).mean().to_dict()
    )
    print(json.dumps({name: round(value, 3) for name, value in summary.items()}))
