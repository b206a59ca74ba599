"""A business run on Restock's orders, and scored in money against the rival.

Its ERP sends what a real one has: costs and prices, quoted lead times, packs, plans, events and goods receipts.
"""

import numpy as np
import pandas as pd

from benchmarks.games import rival
from benchmarks.games.businesses import CENTRE, Business
from benchmarks.games.erp import Erp, Json
from benchmarks.games.history import KEYS, Array
from benchmarks.games.stock import Stock, play, summary
from benchmarks.service import Refused, Subject, new_service


class Buyer:
    def __init__(self, service: Subject, stock: Stock, events: pd.DataFrame | None) -> None:
        self.business, self.stock, history = stock.business, stock, stock.business.history
        self._sells = (history.items["location"] != CENTRE).to_numpy()
        period = "day" if self.business.days == 1 else "week"
        self.erp = Erp(service, history.take(self._sells), self.business.start, period)
        if not self._sells.all():
            self.erp.send("/items", history.items[~self._sells].dropna(axis=1))
        self.erp.send_plans(self.business.start, len(history.dates))
        if events is not None:
            self.erp.send("/events", events)
        self._receive(0, self.business.start)

    def order(self, t: int, stock: Stock) -> Array:
        terms, keys = stock.terms, self.business.history.items[KEYS].to_dict("records")
        due, placed = np.flatnonzero(t % terms.cycle == 0).tolist(), np.zeros(len(keys))
        placed[due] = self.erp.order(t, [keys[row] | stock.item(row, t) for row in due])
        packs = placed / terms.pack
        if not ((placed == 0) | ((placed >= terms.min_order) & np.isclose(packs, packs.round()))).all():
            raise Refused("/orders: a quantity is not whole packs that reach the minimum")
        return placed

    def report(self, t: int, available: Array) -> None:
        (self.erp.report_demand if self.business.sees_demand else self.erp.report_sales)(t, available[self._sells])
        self._receive(t, t + 1)

    def _receive(self, since: int, until: int) -> None:
        if self.business.late.any() and len(receipts := self.stock.receipts(since, until)):
            self.erp.send("/receipts", receipts)


def score(business: Business, events: pd.DataFrame | None, recipe: Json | None) -> Json:
    """With no `recipe`, only the rival plays."""
    stock = rival.opening(business)
    result: Json = {"rule": rival.best_rule(business, stock)}
    if recipe is not None:
        with new_service() as service:
            buyer = Buyer(service, stock, events)
            buyer.erp.train(recipe)
            money = play(stock, buyer.order, business.start, business.stop, buyer.report)
        result |= summary(money) | buyer.erp.timings()
        result["ratio"] = round(result["cost"] / result["rule"]["cost"], 3)
    decisions = len(business.history.items) * (business.stop - business.start)
    return result | {"cost_per_series_period": round(result.get("cost", result["rule"]["cost"]) / decisions, 2)}
