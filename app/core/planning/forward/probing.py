"""The planner's policy for a steady rate of demand, read off its answers to a few stocks."""

from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.inventory.state import Stock
from app.core.inventory.timeline import horizon_needed
from app.core.planning.forward.demand import at_level
from app.core.planning.forward.problem import ForwardProblem
from app.core.planning.network import tree
from app.core.planning.planner import plan
from app.core.planning.problem import Limits, Order, PlanningProblem

_TRIES = 3  # stocks that are tried in each search
_DELIVERIES = 4  # at most, in which perishable stock is on its way


@dataclass(frozen=True)
class Levels:
    """A capped base-stock policy for n lines. Each field is (n,), in stock units.

    order_up_to  the inventory position after an order. A source's leaves out the levels of the lines below it.
    most         the order for an empty shelf, which no other exceeds where sales are lost
    """

    order_up_to: Floats
    most: Floats


class Probe:
    """Asks the planner about lines that sell (n,) `season` times (n,) `level` a period, and order for `cover` days."""

    def __init__(self, forward: ForwardProblem, order: Order, cover: Floats, season: Floats, level: Floats) -> None:
        now, self._order, n = forward.now, order, len(forward)
        terms = replace(now.terms, cycle=cover / forward.calendar.days)
        horizon = horizon_needed(tree.echelon_terms(terms, now.source), forward.calendar)
        forecast = at_level(replace(now.forecast, weekdays=np.ones(1)), season[:, None].repeat(horizon, axis=1), level)
        own = now.limits
        limits = Limits(pack_size=forecast.unit, min_stock=own.min_stock, max_cover=own.max_cover, stocked=own.stocked)
        self._source = np.full(n, -1) if now.source is None else now.source
        self._problem = PlanningProblem(forecast, now.stock, terms, limits, source=now.source)
        self._unit, self._rate = forecast.unit, tree.with_below(self._source, season * level)
        self._lots = replace(limits, min_order=own.min_order, pack_size=own.pack_size)

    def levels(self) -> Levels:
        """The stores' first, on ample supply. An empty source then orders its level, and what the lines below lack."""
        found, depth = Levels(*np.zeros((2, len(self._unit)))), tree.depth(self._source)
        supplies, rows = tree.supplies(self._source), np.flatnonzero(~tree.supplies(self._source))
        found.most[rows] = self._ask(rows, np.zeros(len(rows)), found.most, self._problem.limits)
        found.order_up_to[rows] = self._search(rows, found.most[rows])
        for tier in np.unique(depth[supplies])[::-1]:
            rows, usual = np.flatnonzero(supplies & (depth == tier)), self._rate * self._problem.terms.cycle
            others = (found.order_up_to - np.ceil(usual / self._unit) * self._unit).clip(0)
            found.most[rows] = self._ask(rows, np.zeros(len(rows)), others, self._problem.limits)
            found.order_up_to[rows] = found.most[rows] - tree.with_below(self._source, found.order_up_to - others)[rows]
        return found

    def reorder_gaps(self, levels: Levels) -> Floats:
        """(n,) how far below its level a line falls before its smallest lot is ordered. Infinite if it never is."""
        lot, gaps, own = self._lots.lots(self._unit).smallest, self._unit / 2, levels.order_up_to.clip(0)
        coarse: Bools = (lot > 1.5 * self._unit) & (own > 0)
        tiers = np.where(tree.supplies(self._source), tree.depth(self._source), -1)
        for tier in np.unique(tiers[coarse]):
            rows = np.flatnonzero(coarse & (tiers == tier))
            low, high = np.zeros(len(rows)), np.minimum(lot, own)[rows]
            for _ in range(_TRIES):
                middle = self._whole((low + high) / 2, rows).clip(self._unit[rows], high)
                orders = self._ask(rows, own[rows] - middle, own, self._lots) > 0
                low, high = np.where(orders, low, middle), np.where(orders, middle, high)
            gaps[rows] = (low + high) / 2
            if len(doubtful := rows[high >= own[rows]]):
                never = self._ask(doubtful, np.zeros(len(doubtful)), own, self._lots) == 0
                gaps[doubtful[never & (tier < 0)]] = np.inf
        return np.asarray(gaps)

    def orders_at(self, rows: Ints, position: Floats) -> Floats:
        """Of these lines, which supply no other."""
        return self._ask(rows, position, self._unit, self._problem.limits)

    def _search(self, rows: Ints, most: Floats) -> Floats:
        """An order that is neither 0 nor the most tells the level. The first stock tried gives about a usual order."""
        terms, unit = self._problem.terms.take(rows), self._unit[rows]
        usual, cycles = self._rate[rows] * terms.cycle, 1 + (terms.lead + terms.delays.mean(axis=1)) / terms.cycle
        low, high = most.copy(), np.where((most == 0) | terms.backorders, most, np.inf)
        back = np.maximum(np.minimum(usual, most), most / 2)
        stock = usual * cycles + (most - usual) * np.sqrt(cycles) - back
        for _ in range(_TRIES):
            if not len(at := np.flatnonzero(low < high - unit / 2)):
                break
            tried = np.maximum(self._whole(stock[at], rows[at]), np.maximum(low - most + unit, unit)[at])
            quantity = self._ask(rows[at], tried, self._unit, self._problem.limits)
            low[at] = np.where(quantity > 0, np.maximum(tried + quantity, low[at]), low[at])
            high[at] = np.select([quantity == 0, quantity < most[at] - unit[at] / 2], [tried, low[at]], high[at])
            stock = np.where(np.isfinite(high), (low + high - most) / 2, low + (low - usual * cycles).clip(0) / 8)
        return np.where(np.isfinite(high), (low + np.maximum(high, low)) / 2, low)

    def _ask(self, rows: Ints, position: Floats, others: Floats, limits: Limits) -> Floats:
        """The orders of these lines at these inventory positions, while the lines below them have `others`."""
        positions, is_asked = others.copy(), np.zeros(len(others))
        positions[rows], is_asked[rows] = position, 1
        asked = np.flatnonzero(is_asked + tree.from_above(self._source, is_asked))
        problem = replace(self._problem, stock=self._stock(positions), limits=limits).take(asked)
        return plan(self._order, problem, explained=False).quantity[np.searchsorted(asked, rows)]

    def _stock(self, position: Floats) -> Stock:
        """All on hand, unless it is perishable. Then what the lead time needs is on its way, and the rest has aged."""
        terms, rate = self._problem.terms, self._rate.clip(1e-9)
        if not terms.perishable.any():
            return Stock.with_pipeline(position, np.zeros((len(position), 1)))
        open_orders = np.floor(terms.lead / terms.cycle + 1e-6) * terms.perishable
        count, coming = np.minimum(open_orders, _DELIVERIES).clip(1), open_orders * terms.cycle
        on_order, places = np.minimum(rate * coming, position), np.arange(_DELIVERIES)
        due = (on_order / count)[:, None] * (places < count[:, None])
        due_in = (terms.lead - coming)[:, None] + (coming / count)[:, None] * places
        on_hand, life = position - on_order, np.where(terms.perishable, terms.shelf_life, 1)
        left = np.maximum(life - terms.cycle - np.floor(on_hand / rate / 2), np.minimum(terms.cycle, life))
        return Stock(on_hand, due, due_in.clip(0), (on_hand * terms.perishable)[:, None], left[:, None])

    def _whole(self, quantity: Floats, rows: Ints) -> Floats:
        return np.asarray(np.rint(quantity / self._unit[rows]) * self._unit[rows])
