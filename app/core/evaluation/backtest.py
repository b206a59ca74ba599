"""A backtest: recipes trained on the past, and judged on the periods that were hidden from them."""

from dataclasses import dataclass, replace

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
from app.core.planning.problem import Limits
from app.core.planning.simulation import Simulation
from app.core.training.trainer import Progress

MAX_REPLAYED = 5000  # series
MAX_CHARTS = 3000  # series, besides the suspicious ones
MAX_POINTS = 5_000_000  # series times hidden periods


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

    def sample(self, series: int, size: int) -> Ints:
        """Up to `size` rows at random, in order."""
        return np.sort(np.random.default_rng(self.seed).permutation(series)[:size])


@dataclass(frozen=True)
class Backtest:
    """`terms` and `limits` have a row for each series. The panel has more than `plan.hidden + plan.periods` periods.

    The `champion` is costed beside the plan's recipes, if it is not one of them.
    """

    keys: Keys
    panel: Panel
    terms: Terms
    limits: Limits
    plan: Experiment
    champion: Recipe | None = None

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
        costs = self._costs(truth, trials[: plan.windows], run)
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
            terms=_terms(in_whole_periods(self.terms.take(self._replayed)), self.panel.calendar.days),
            costs=costs,
            suspicious=[truth.suspicious(each["rolling"], self.terms) for each in scored],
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

    @property
    def _replayed(self) -> Ints:
        return self.plan.sample(len(self.panel), MAX_REPLAYED)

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

    def _costs(self, truth: Truth, trials: list[Trial], run: Runner) -> CostComparison:
        rows = self._replayed
        terms, limits = in_whole_periods(self.terms.take(rows)), self.limits.take(rows)
        simulation = Simulation(truth.demand[rows], self._starts[0], self.panel.calendar.per_year, terms, limits)
        by_origin: dict[Recipe, replays.Origins] = {
            recipe: [(t.models[recipe].order, forecast) for t in trials for forecast in t.by_origin[recipe.forecaster]]
            for recipe in self._recipes
        }
        return replays.compare(simulation, by_origin, self.plan.windows, run, self.plan.recipes, self.champion)

    def _totals(self, truth: Truth, trials: list[Trial]) -> list[TotalsCoverage]:
        demand = [truth.demand[self._replayed, start:] for start in self._starts]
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
        worth = np.nansum(truth.demand[:, -self.plan.hidden :], axis=1) * self.terms.shortage
        largest = np.argsort(-worth, kind="stable")[:MAX_CHARTS].tolist()
        named = {(exception.location, exception.sku) for each in suspicious for exception in each.series}
        return sorted({*largest, *(row for row, key in enumerate(self.keys) if key in named)})


def _terms(terms: Terms, days: float) -> ReplayTerms:
    def spread(values: Floats) -> list[float]:
        return [float(f"{value:.4g}") for value in np.quantile(values, [0, 0.5, 1])]

    by_level, by_money = ~np.isnan(terms.service_level), terms.write_off > 0
    return ReplayTerms(
        lead_time_days=spread(terms.lead * days),
        order_every_days=spread(terms.cycle * days),
        holding_cost=spread(terms.holding),
        shortage_cost=spread(terms.shortage),
        objectives={"money": by_money.sum(), "costs": np.sum(~by_level & ~by_money), "service_level": by_level.sum()},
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
