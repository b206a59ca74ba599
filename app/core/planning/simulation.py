"""A stretch of the past, played again as it would have been served. Policies are tuned, compared and backtested so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np

from app.core.arrays import Bools, Floats, Ints, Rows
from app.core.calendar import Calendar
from app.core.forecasting.forecast import Forecast
from app.core.inventory.projection import Projection
from app.core.inventory.simulator import Replay, replay, sellable, steady_stock, within_stock
from app.core.inventory.state import Stock, Terms
from app.core.planning.allocation import Budget
from app.core.planning.lot_sizing import Lots
from app.core.planning.network import tree
from app.core.planning.network.echelon import Echelon
from app.core.planning.network.textbook import EchelonRule
from app.core.planning.planner import plan
from app.core.planning.problem import Limits, Order, Plan, PlanningProblem
from app.core.planning.textbook_rule import TextbookRule, average

_RULE_YEARS, _RULE_DAYS = (1 / 12, 1 / 4, 1 / 2, 1), (7, 14, 28, 91)  # the windows that are tried
_Z_STEP, _Z_RANGE = 0.5, (-1, 6)


@dataclass(frozen=True)
class Simulation:
    """n series, played from the column `start` of their `history` to its end.

    history    (n, T) demand in stock units, NaN where unknown, with `per_year` periods in a year
    terms      in whole periods
    limits     with launches and ends counted from the history's first period
    forecasts  for each period played, the one that was made before it. The textbook rule needs none.
    source     as in `PlanningProblem`. The history and the forecasts may leave out last lines that have no sales.
    budget     the suppliers' minimums and order costs
    """

    history: Floats
    start: int
    per_year: int
    terms: Terms
    limits: Limits = field(default_factory=Limits)
    forecasts: Sequence[Forecast] = ()
    source: Ints | None = None
    budget: Budget | None = None

    def __post_init__(self) -> None:
        n = len(self.terms.lead)
        if len(self.history) < n:
            object.__setattr__(self, "history", np.pad(self.history, ((0, n - len(self.history)), (0, 0))))
        if any(len(forecast) < n for forecast in self.forecasts):
            object.__setattr__(self, "forecasts", [_padded(forecast, n) for forecast in self.forecasts])

    @property
    def has_chain(self) -> bool:
        return self.source is not None and bool((self.source >= 0).any())

    @cached_property
    def _only_supplies(self) -> Bools:
        supplies = np.zeros(len(self.history), bool) if self.source is None else tree.supplies(self.source)
        return np.asarray(supplies & ~(self.history > 0).any(axis=1))

    @property
    def on_their_own(self) -> "Simulation":
        """The lines that have customers, each with ample supply and no supplier's rules."""
        alone = replace(self, source=None, budget=None)
        return alone.take(~self._only_supplies) if self.has_chain else alone

    @property
    def demand(self) -> Floats:
        """Of the periods played. Before a launch, after an end, and for what is not stocked, nothing is scored."""
        columns, limits = np.arange(self.start, self.history.shape[1])[:, None], self.limits
        sold = (columns + 1 > limits.starts_in) & (columns < limits.ends_in) & limits.stocked
        demand = np.where(sold.T, self.history[:, self.start :], np.nan)
        demand[self._only_supplies] = 0
        return demand

    @property
    def decisions(self) -> int:
        return int((~np.isnan(self.demand)).sum())

    @property
    def opening(self) -> Stock:
        return steady_stock(self._with_below(average(self.history[:, : self.start], self.per_year // 4)), self.terms)

    def between(self, start: int, stop: int | None = None) -> "Simulation":
        """Those of the periods played, knowing nothing of later ones."""
        history = self.history if stop is None else self.history[:, : self.start + stop]
        return replace(self, history=history, start=self.start + start, forecasts=self.forecasts[start:stop])

    def take(self, rows: Rows) -> "Simulation":
        parts = self.terms.take(rows), self.limits.take(rows), [forecast.take(rows) for forecast in self.forecasts]
        links = tree.take(self.source, rows), sampled(self.budget, rows)
        return Simulation(self.history[rows], self.start, self.per_year, *parts, *links)

    def sample(self, chosen: Bools, decisions: int) -> "Simulation":
        """Of the (n,) `chosen` series, as many as make that many decisions, evenly spread. Families stay whole."""
        rows = np.flatnonzero(chosen)
        step = max(len(rows) * len(self.forecasts) // decisions, 1)
        if self.source is None:
            return self.take(rows[::step])
        return self.take(tree.whole_families(self.source, np.unique(tree.family(self.source)[rows])[::step]))

    def problem(self, t: int, stock: Stock) -> PlanningProblem:
        """What POST /orders would solve on the morning of the t-th period played."""
        now, forecast = np.full(len(self.history), self.start + t), self.forecasts[t]
        launch, end = self.limits.starts_in - now, self.limits.ends_in - now
        if (launch > 0).any() or (end < forecast.horizon).any() or self._only_supplies.any():
            forecast = forecast.between(launch, np.where(self._only_supplies, 0, end))
        limits = replace(self.limits, starts_in=launch, ends_in=end)
        if self.has_chain:
            waits = -t % self.terms.cycle
            limits = replace(limits, fixed=np.where(waits > 0, 0, np.nan), next_order=waits)
        return PlanningProblem(forecast, stock, self.terms, limits, budget=self.budget, source=self.source)

    def play(
        self,
        policy: Order | Sequence[Order],
        shortage_factor: float = 1.0,
        watch: Callable[[PlanningProblem, Plan], None] = lambda problem, plan: None,
    ) -> Replay:
        """With one policy, or one for each period, ordering as if a shortage were `shortage_factor` times as dear."""
        chained = False if self.source is None else tree.in_chain(self.source)

        def order(t: int, stock: Stock) -> Floats:
            quantity, problem = np.zeros(len(self.history)), self.problem(t, stock)
            if (due := (t % self.terms.cycle == 0) | chained).any():
                now = Echelon.of(policy[t] if isinstance(policy, Sequence) else policy)
                if shortage_factor != 1:
                    now = replace(now, lines=partial(_at_dearer_shortage, now.lines, shortage_factor))
                problem = problem if due.all() else problem.take(due)
                watch(problem, planned := plan(now, problem, explained=False))
                quantity[due] = planned.quantity
            return quantity

        return self._replay(order)

    def play_rule(self, rule: TextbookRule) -> Replay:
        """The rule's quantity, rounded up to a lot that fits under the maximum stock. Transfers share a shortfall."""
        limits, terms, source = self.limits, self.terms, self.source

        def order(t: int, stock: Stock) -> Floats:
            now, lots = self.start + t, limits.lots(limits.room(stock.position))
            level = np.maximum(rule.order_up_to(self.history[:, :now], terms), limits.min_stock)
            need = level - stock.position
            if source is not None and isinstance(rule, EchelonRule):
                need = rule.needs(self.history[:, :now], terms, source, level, stock.position)
            wanted = np.rint(need).clip(0) * (limits.stocked & (now + terms.lead < limits.ends_in))
            quantity = np.minimum(lots.above(wanted * (t % terms.cycle == 0)), lots.largest)
            if self.budget is not None:
                quantity = _up_to_minimums(quantity, level, lots, self.budget, self._buys)
            if source is not None:
                quantity = lots.below(within_stock(source, quantity, stock.on_hand + stock.due[:, 0]))
            return quantity

        return self._replay(order)

    def tuned_rule(self) -> TextbookRule:
        """The window and z that cost least here: for each window, z moves by steps for as long as that pays."""

        @cache
        def cost(rule: TextbookRule) -> float:
            within = all(_Z_RANGE[0] <= z <= _Z_RANGE[1] for z in (rule.z, getattr(rule, "source_z", 0)))
            return float(self.play_rule(rule).cost.sum()) if within else np.inf

        def stepped(rule: TextbookRule, name: str) -> TextbookRule:
            for step in (_Z_STEP, -_Z_STEP):
                while cost(moved := replace(rule, **{name: getattr(rule, name) + step})) < cost(rule):
                    rule = moved
            return rule

        daily, kind = self.per_year == Calendar("day").per_year, EchelonRule if self.has_chain else TextbookRule
        windows = _RULE_DAYS if daily else [max(round(years * self.per_year), 1) for years in _RULE_YEARS]
        least = _RULE_DAYS[2] if daily else self.per_year // 2  # periods from which the deviation is taken
        best = kind(self.per_year // 4, max(self.per_year // 4, least), 1.0, by_weekday=daily)
        for window in windows:
            rule = stepped(replace(best, window=window, deviation_window=max(window, least)), "z")
            best = min(best, stepped(rule, "source_z") if self.has_chain else rule, key=cost)
        return best

    @property
    def _buys(self) -> Bools:
        return np.ones(len(self.history), bool) if self.source is None else self.source < 0

    def _with_below(self, values: Floats) -> Floats:
        return values if self.source is None else tree.with_below(self.source, values)

    def _replay(self, order: Callable[[int, Stock], Floats]) -> Replay:
        sells = self._with_below(sellable(self.history, self.terms))
        played = replay(self.demand, self.terms, order, self.opening, sells, self.source)
        if self.budget is None or not played.ordered.size:
            return played
        costs = [self.budget.ordering_cost(ordered * self._buys) for ordered in played.ordered.T]
        return replace(played, order_cost=np.column_stack(costs))


def _padded(forecast: Forecast, n: int) -> Forecast:
    """With no demand in the rows that are added."""
    rows = np.arange(n)
    return forecast.take(rows % len(forecast)).between(np.zeros(n), np.where(rows < len(forecast), np.inf, 0))


def sampled(budget: Budget | None, rows: Rows) -> Budget | None:
    """For a sample of the lines. It bears its share of each supplier's minimum and order cost."""
    if budget is None:
        return None
    part = budget.take(rows)
    share = part.by_supplier(np.ones(len(part.supplier))) / budget.by_supplier(np.ones(len(budget.supplier))).clip(1)
    return replace(part, minimum=budget.minimum * share, order_cost=budget.order_cost * share)


def _up_to_minimums(quantity: Floats, level: Floats, lots: Lots, budget: Budget, buys: Bools) -> Floats:
    """An order below its supplier's minimum waits until it is half of that or of the levels, and is scaled up."""
    value, full = (budget.by_supplier(each * budget.price * buys) for each in (quantity, level))
    due = 2 * value >= np.minimum(budget.minimum, full)
    scale = np.where(budget.shortfall(quantity * buys) > 0, due * budget.minimum / value.clip(1e-9), 1)
    return np.where(buys, np.minimum(lots.above(quantity * scale[budget.supplier]), lots.largest), quantity)


def _at_dearer_shortage(order: Order, factor: float, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
    terms, odds = projection.terms, projection.terms.service_level * factor
    terms = replace(terms, shortage=terms.shortage * factor, service_level=odds / (odds + 1 - terms.service_level))
    return order(replace(projection, terms=terms))
