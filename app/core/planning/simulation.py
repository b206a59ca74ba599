"""A stretch of the past, played again as it would have been served. Policies are tuned, compared and backtested so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from app.core.arrays import Bools, Floats, Rows
from app.core.forecasting.forecast import Forecast
from app.core.inventory.simulator import Replay, replay, sellable, steady_stock
from app.core.inventory.state import Stock, Terms
from app.core.planning.planner import plan
from app.core.planning.problem import Limits, Order, PlanningProblem
from app.core.planning.textbook_rule import TextbookRule, average

_RULE_WINDOWS = (1 / 12, 1 / 4, 1 / 2, 1)  # years
_Z_STEP, _Z_RANGE = 0.5, (-1, 6)


@dataclass(frozen=True)
class Simulation:
    """n series, played from the column `start` of their `history` to its end.

    history    (n, T) demand in stock units, NaN where unknown, with `per_year` periods in a year
    terms      in whole periods
    limits     with launches and ends counted from the history's first period
    forecasts  for each period played, the one that was made before it. The textbook rule needs none.
    """

    history: Floats
    start: int
    per_year: int
    terms: Terms
    limits: Limits = field(default_factory=Limits)
    forecasts: Sequence[Forecast] = ()

    @property
    def demand(self) -> Floats:
        """Of the periods played. Before a launch, after an end, and for what is not stocked, nothing is scored."""
        columns, limits = np.arange(self.start, self.history.shape[1])[:, None], self.limits
        sold = (columns + 1 > limits.starts_in) & (columns < limits.ends_in) & limits.stocked
        return np.where(sold.T, self.history[:, self.start :], np.nan)

    @property
    def decisions(self) -> int:
        return int((~np.isnan(self.demand)).sum())

    @property
    def opening(self) -> Stock:
        return steady_stock(average(self.history[:, : self.start], self.per_year // 4), self.terms)

    def between(self, start: int, stop: int | None = None) -> "Simulation":
        """Those of the periods played, knowing nothing of later ones."""
        history = self.history if stop is None else self.history[:, : self.start + stop]
        return replace(self, history=history, start=self.start + start, forecasts=self.forecasts[start:stop])

    def take(self, rows: Rows) -> "Simulation":
        parts = self.terms.take(rows), self.limits.take(rows), [forecast.take(rows) for forecast in self.forecasts]
        return Simulation(self.history[rows], self.start, self.per_year, *parts)

    def sample(self, chosen: Bools, decisions: int) -> "Simulation":
        """Of the (n,) `chosen` series, as many as make that many decisions, evenly spread."""
        rows = np.flatnonzero(chosen)
        return self.take(rows[:: max(len(rows) * len(self.forecasts) // decisions, 1)])

    def problem(self, t: int, stock: Stock) -> PlanningProblem:
        """What POST /orders would solve on the morning of the t-th period played."""
        now, forecast = np.full(len(self.history), self.start + t), self.forecasts[t]
        launch, end = self.limits.starts_in - now, self.limits.ends_in - now
        if (launch > 0).any() or (end < forecast.horizon).any():
            forecast = forecast.between(launch, end)
        return PlanningProblem(forecast, stock, self.terms, replace(self.limits, starts_in=launch, ends_in=end))

    def play(self, policy: Order | Sequence[Order]) -> Replay:
        """With one policy, or one for each period."""

        def order(t: int, stock: Stock) -> Floats:
            quantity, problem = np.zeros(len(self.history)), self.problem(t, stock)
            if (due := t % self.terms.cycle == 0).any():
                now = policy[t] if isinstance(policy, Sequence) else policy
                quantity[due] = plan(now, problem if due.all() else problem.take(due), explained=False).quantity
            return quantity

        return self._replay(order)

    def play_rule(self, rule: TextbookRule) -> Replay:
        """The rule's quantity, rounded up to a lot that fits under the maximum stock."""
        limits = self.limits

        def order(t: int, stock: Stock) -> Floats:
            now, lots = self.start + t, limits.lots(limits.room(stock.position))
            level = np.maximum(rule.order_up_to(self.history[:, :now], self.terms), limits.min_stock)
            selling = limits.stocked & (now + self.terms.lead < limits.ends_in)
            return np.minimum(lots.above(np.rint(level - stock.position).clip(0) * selling), lots.largest)

        return self._replay(order)

    def tuned_rule(self) -> TextbookRule:
        """The window and z that cost least here: for each window, z moves by steps for as long as that pays."""

        @cache
        def cost(rule: TextbookRule) -> float:
            return float(self.play_rule(rule).cost.sum()) if _Z_RANGE[0] <= rule.z <= _Z_RANGE[1] else np.inf

        best = TextbookRule(self.per_year // 4, self.per_year // 2, 1.0)
        for years in _RULE_WINDOWS:
            window = max(round(years * self.per_year), 1)
            rule = TextbookRule(window, max(window, self.per_year // 2), best.z)
            for step in (_Z_STEP, -_Z_STEP):
                while cost(replace(rule, z=rule.z + step)) < cost(rule):
                    rule = replace(rule, z=rule.z + step)
            best = min(best, rule, key=cost)
        return best

    def _replay(self, order: Callable[[int, Stock], Floats]) -> Replay:
        return replay(self.demand, self.terms, order, self.opening, sellable(self.history, self.terms))
