"""A backtest: recipes trained on the past, and judged on the periods that were hidden from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.chunks import Runner, in_turn
from app.core.evaluation import replays, tails
from app.core.evaluation.accuracy import Scored, Truth, estimated_demand, overfitting
from app.core.evaluation.exceptions import Keys
from app.core.evaluation.report import (
    CostComparison,
    ForecastExceptions,
    HoldoutWindow,
    ReplayTerms,
    Report,
    Scenario,
    SeriesChart,
    TotalsCoverage,
)
from app.core.evaluation.trials import Training, Trial
from app.core.inventory.simulator import in_whole_periods
from app.core.inventory.state import Terms
from app.core.model import Recipe
from app.core.panel import Panel
from app.core.planning.allocation import Budget
from app.core.planning.network import tree
from app.core.planning.problem import Limits
from app.core.planning.simulation import Simulation, sampled
from app.core.training.trainer import Progress

MAX_REPLAYED = 5000  # series
_MAX_DECISIONS = 150_000  # replayed series times hidden periods
MAX_CHARTS = 3000  # series, besides the suspicious ones
_MAX_POINTS = 5_000_000  # series times hidden periods
_MAX_HISTORY = 33_000_000  # series times periods


@dataclass(frozen=True)
class Experiment:
    """Every forecaster with every policy, on the last `windows` stretches of `periods` each."""

    forecasters: list[str]
    policies: list[str]
    scenarios: list[Scenario]
    windows: int
    periods: int
    seed: int = 0

    @property
    def hidden(self) -> int:
        return self.windows * self.periods

    @property
    def recipes(self) -> list[Recipe]:
        return [Recipe(forecaster, policy) for forecaster in self.forecasters for policy in self.policies]

    def most_series(self, periods: int) -> int:
        """How many can be scored, with a history of so many periods."""
        return min(_MAX_POINTS // self.hidden, _MAX_HISTORY // periods)

    def sample(self, series: int, size: int, source: Ints | None = None) -> Ints:
        """About `size` of the first `series` rows at random, in order, in whole families with their sources."""
        family = np.arange(series) if source is None else tree.family(source)
        drawn = np.random.default_rng(self.seed).permutation(len(family))
        members = np.bincount(family[:series], minlength=len(family))[drawn]
        return np.flatnonzero(np.isin(family, drawn[(members > 0) & (members.cumsum() - members < size)]))


@dataclass(frozen=True)
class Backtest:
    """The panel has more than `plan.hidden + plan.periods` periods.

    `terms`, `limits`, `source` and `budget` have a row for each series, and then for each source that has no sales.
    The `champion` is costed beside the plan's recipes, if it is not one of them.
    """

    keys: Keys
    panel: Panel
    terms: Terms
    limits: Limits
    plan: Experiment
    champion: Recipe | None = None
    source: Ints | None = None
    budget: Budget | None = None

    def run(
        self, run: Runner = in_turn, progress: Progress = lambda share, what: None
    ) -> tuple[Report, list[SeriesChart]]:
        plan, trainings = self.plan, self._trainings()
        trials: list[Trial] = []
        progress(0.02, f"Training at {len(trainings)} cut-offs")
        for trial in run(Training.__call__, trainings):
            trials.append(trial)
            progress(0.8 * len(trials) / len(trainings), f"Trained at {len(trials)} of {len(trainings)} cut-offs")
        judge = trials[plan.windows - 1].models[plan.recipes[0]].forecaster
        truth = Truth(self.keys, self.panel, estimated_demand(self.panel, judge), plan.hidden)

        progress(0.8, "Replaying orders")
        simulation = self._simulation(truth)
        costs = self._costs(simulation, trials[: plan.windows], run)
        progress(0.9, "Scoring forecasts")
        scored = [self._scenarios(truth, trials, forecaster) for forecaster in plan.forecasters]
        stockouts, demand = self.panel.stockout[:, -plan.hidden :], truth.demand[:, -plan.hidden :]
        report = Report(
            summary=_summary(costs, f"the last {plan.hidden} {self.panel.calendar.period}s"),
            period=self.panel.calendar.period,
            series=len(self.panel),
            windows=[self._window(start) for start in self._starts],
            stockouts_estimated=np.sum(stockouts & ~np.isnan(demand)),
            stockouts_left_out=np.sum(stockouts & np.isnan(demand)),
            accuracy=[truth.accuracy(each[scenario]) for scenario in plan.scenarios for each in scored],
            overfitting=[overfitting(each["semi_strict"], each.get("smoke")) for each in scored],
            totals=self._totals(truth, trials[: plan.windows]),
            terms=_terms(simulation, self.panel.calendar.days),
            costs=costs,
            suspicious=[truth.suspicious(each["rolling"], self._series_terms) for each in scored],
        )
        lines = [
            each[scenario] for scenario in ("smoke", "semi_strict", "rolling") for each in scored if scenario in each
        ]
        return report, [truth.chart(row, lines) for row in self._charted(truth, report.suspicious)]

    @property
    def _recipes(self) -> list[Recipe]:
        return list(dict.fromkeys([*self.plan.recipes, *filter(None, [self.champion])]))

    @property
    def _starts(self) -> range:
        """How many periods come before each window."""
        return range(self.panel.periods - self.plan.hidden, self.panel.periods, self.plan.periods)

    @property
    def _last_two(self) -> list[int]:
        """The origins of the last window and of the stretch before it."""
        return [self._starts[-1] - self.plan.periods, self._starts[-1]]

    @cached_property
    def _replayed(self) -> Ints:
        return self.plan.sample(len(self.panel), min(MAX_REPLAYED, _MAX_DECISIONS // self.plan.hidden), self.source)

    @property
    def _replayed_series(self) -> Ints:
        return self._replayed[self._replayed < len(self.panel)]

    @property
    def _series_terms(self) -> Terms:
        return self.terms.take(slice(len(self.panel)))

    def _trainings(self) -> list[Training]:
        """One for each window, and then the smoke test's, which sees everything and has no window."""
        plan, last = self.plan, self._starts[-1]
        strict = Training(
            self.panel,
            self.terms,
            self._recipes,
            plan.seed,
            last,
            plan.periods,
            self._last_two,
            self._replayed,
            self.limits,
            self.source,
            self.budget,
        )
        earlier = [replace(strict, trained=start, origins=[start]) for start in self._starts[:-1]]
        # It orders nothing, so it takes the policy that needs no training.
        smoke = replace(strict, trained=self.panel.periods, recipes=replace(plan, policies=["base_stock"]).recipes)
        return [*earlier, strict, smoke] if "smoke" in plan.scenarios else [*earlier, strict]

    def _scenarios(self, truth: Truth, trials: list[Trial], forecaster: str) -> dict[Scenario, Scored]:
        starts, strict = self._starts, trials[self.plan.windows - 1]
        sources: dict[Scenario, tuple[list[tuple[Trial, int]], int]] = {
            "semi_strict": ([(strict, origin) for origin in self._last_two], starts[-1]),
            "strict": ([(strict, starts[-1])], starts[-1]),
            "rolling": (list(zip(trials, starts, strict=False)), starts[0]),
        }
        if "smoke" in self.plan.scenarios:
            sources["smoke"] = [(trials[-1], origin) for origin in self._last_two], self.panel.periods
        return {
            scenario: truth.score(scenario, forecaster, [trial.forecasts[forecaster, t] for trial, t in made], trained)
            for scenario, (made, trained) in sources.items()
        }

    def _simulation(self, truth: Truth) -> Simulation:
        rows, demand = self._replayed, truth.demand[self._replayed_series]
        terms, limits = in_whole_periods(self.terms.take(rows)), self.limits.take(rows)
        links = tree.take(self.source, rows), sampled(self.budget, rows)
        return Simulation(demand, self._starts[0], self.panel.calendar.per_year, terms, limits, (), *links)

    def _costs(self, simulation: Simulation, trials: list[Trial], run: Runner) -> CostComparison:
        by_origin: dict[Recipe, replays.Origins] = {
            recipe: [(t.models[recipe].order, forecast) for t in trials for forecast in t.by_origin[recipe.forecaster]]
            for recipe in self._recipes
        }
        return replays.compare(simulation, by_origin, self.plan.windows, run, self.plan.recipes, self.champion)

    def _totals(self, truth: Truth, trials: list[Trial]) -> list[TotalsCoverage]:
        demand = [truth.demand[self._replayed_series, start:] for start in self._starts]
        found = (
            tails.coverage(name, [trial.by_origin[name][0] for trial in trials], demand, periods)
            for name in self.plan.forecasters
            for periods in tails.spans(self.panel.calendar.days)
        )
        return [each for each in found if each]

    def _window(self, start: int) -> HoldoutWindow:
        first, last = self.panel.calendar.start(self.panel.first + start + np.array([0, self.plan.periods - 1]))
        return HoldoutWindow(first=first.item(), last=last.item(), trained_periods=start)

    def _charted(self, truth: Truth, suspicious: list[ForecastExceptions]) -> list[int]:
        """The suspicious series, and those with the most money in their sales."""
        worth = np.nansum(truth.demand[:, -self.plan.hidden :], axis=1) * self._series_terms.shortage
        largest = np.argsort(-worth, kind="stable")[:MAX_CHARTS].tolist()
        named = {(exception.location, exception.sku) for each in suspicious for exception in each.series}
        return sorted({*largest, *(row for row, key in enumerate(self.keys) if key in named)})


def _terms(simulation: Simulation, days: float) -> ReplayTerms:
    def spread(values: Floats) -> list[float]:
        return [float(f"{value:.4g}") for value in np.quantile(values, [0, 0.5, 1])]

    terms = simulation.terms
    by_level, by_money = ~np.isnan(terms.service_level), terms.write_off > 0
    return ReplayTerms(
        lead_time_days=spread(terms.lead * days),
        order_every_days=spread(terms.cycle * days),
        holding_cost=spread(terms.holding),
        shortage_cost=spread(terms.shortage),
        objectives={"money": by_money.sum(), "costs": np.sum(~by_level & ~by_money), "service_level": by_level.sum()},
        backorders=terms.backorders.sum(),
        perishable=terms.perishable.sum(),
        transferred=0 if simulation.source is None else np.sum(simulation.source >= 0),
    )


def _summary(costs: CostComparison, span: str) -> str:
    best, saving = costs.recipes[0], costs.recipes[0].saving
    if costs.series_left_out == costs.series:
        return f"No order placed in {span} could have met known demand within them, so only accuracy is scored."
    if saving.share is None:
        return f"The textbook rule cost nothing in {span}, so there is no saving to measure."
    text = (
        f"Over {span}, the cheapest recipe was {best.forecaster} with {best.policy}. It cost {best.cost:,.0f}, "
        f"{abs(saving.share):.1%} {'less' if saving.amount >= 0 else 'more'} than the textbook rule's "
        f"{costs.plain_rule.cost:,.0f}. "
    )
    if saving.low is None:
        return text + "There is too little history to say how much of that is chance."
    sure = "more than chance explains" if saving.is_gain or saving.is_loss else "which could be chance"
    return text + f"The saving's 95% interval is {saving.low:,.0f} to {saving.high:,.0f}, {sure}."
