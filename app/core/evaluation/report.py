"""The shape of a backtest's report."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

from app.core.calendar import Period
from app.core.evaluation.costs import Costs, Saving
from app.core.evaluation.metrics import Scores

Scenario = Literal["smoke", "semi_strict", "strict", "rolling"]
Fault = Literal["collapse", "runaway", "lasting_bias", "missed_peak"]


class HoldoutWindow(BaseModel):
    """Periods that were hidden from training. Everything before them was trained on."""

    first: date
    last: date = Field(description="The first day of the last period.")
    trained_periods: int


class Accuracy(BaseModel):
    """One forecaster in one scenario. A breakdown leaves out the groups that have nothing to score."""

    scenario: Scenario
    forecaster: str
    includes_seen: bool = Field(description="Whether some of these periods were trained on, which flatters a model.")
    overall: Scores
    by_horizon: dict[str, Scores] = Field(description="By periods ahead, from 1.")
    by_class: dict[str, Scores] = Field(description="smooth, erratic, intermittent and lumpy series.")
    by_segment: dict[str, Scores] = Field(description="promoted, event, seasonal_peak and short_history periods.")
    by_weekday: dict[str, Scores] = Field({}, description="Where the periods are days.")


class Overfitting(BaseModel):
    """A gap is the pooled WAPE on unseen periods less that on seen ones. A large gap means memorising."""

    forecaster: str
    seen_wape: float | None = Field(description="On the last periods that the strict model trained on.")
    unseen_wape: float | None
    gap: float | None
    same_periods_gap: float | None = Field(description="Against the smoke model, which saw the hidden periods.")


class RecipeCosts(Costs):
    forecaster: str
    policy: str
    saving: Saving = Field(description="Against the textbook rule.")
    by_window: list[float] = Field(description="The cost in each window.")


class Effect(BaseModel):
    """What changing one part of a recipe saves, averaged over the choices for the other part."""

    name: str
    instead_of: str
    saving: Saving


class Curve(BaseModel):
    """Fill rate against stock, from lean to generous. Costs are at the items' own rates throughout."""

    name: str
    points: list[Costs]


class CostComparison(BaseModel):
    series: int = Field(description="How many were replayed: a random sample of a large catalogue.")
    series_left_out: int = Field(description="Of those, the ones with no known demand after their lead time.")
    rule: str = Field(
        "A quarter's average over lead time and cycle, plus one period.",
        description="The yardstick: the textbook safety-stock rule, as it was tuned on the training periods.",
    )
    plain_rule: Costs = Field(description="What that rule cost.")
    plain_rule_by_window: list[float]
    recipes: list[RecipeCosts] = Field(description="Cheapest first.")
    champion: RecipeCosts | None = Field(
        None, description="The recipe of the model that then served, as it was asked for."
    )
    forecaster_effects: list[Effect]
    policy_effects: list[Effect]
    curves: list[Curve] = Field(description="For the cheapest recipe and for the textbook rule.")

    @property
    def is_empty(self) -> bool:
        """Whether there was nothing to cost, so that no recipe is the cheapest."""
        return not any(each.cost for each in (*self.recipes, self.plain_rule))


class ForecastException(BaseModel):
    location: str
    sku: str
    fault: Fault
    money: float = Field(
        description="Units missed at the shortage cost, plus units too many at what they cost to hold."
    )
    actual: float = Field(description="Demand in the periods at fault.")
    forecast: float = Field(description="What was forecast for them.")


class ForecastExceptions(BaseModel):
    forecaster: str
    counts: dict[Fault, int]
    series: list[ForecastException] = Field(description="The costliest, by money.")


class TotalsCoverage(BaseModel):
    """How often total demand over some periods, from the start of each window, stayed within its forecast quantiles."""

    forecaster: str
    periods: int
    forecasts: int = Field(description="How many totals were scored.")
    coverage: dict[str, float] = Field(description="By level. Slow movers come in whole units, which raises it.")
    no_demand_forecast: float = Field(description="The mean chance given to no demand at all in those periods.")
    no_demand_actual: float = Field(description="The share that then had none.")


class ReplayTerms(BaseModel):
    """The terms of the series that were replayed. Each list has the least, the median and the most."""

    lead_time_days: list[float] = Field(description="In whole periods, as they were replayed.")
    order_every_days: list[float]
    holding_cost: list[float] = Field(description="Of a unit for a period.")
    shortage_cost: list[float] = Field(description="Of a lost sale, or of a unit that waits for a period.")
    objectives: dict[str, int] = Field(description="How many were ordered for `money`, `costs` and a `service_level`.")
    backorders: int = Field(0, description="How many have customers who wait.")
    perishable: int = Field(0, description="How many have a shelf life.")
    transferred: int = Field(0, description="How many are supplied by another location that was replayed with them.")


class Report(BaseModel):
    summary: str
    period: Period
    series: int = Field(description="How many were scored for accuracy.")
    windows: list[HoldoutWindow] = Field(description="Oldest first. The last one is the strict scenario's.")
    stockouts_estimated: int = Field(description="Hidden periods that sold out, scored with their lost sales added.")
    stockouts_left_out: int = Field(description="Hidden periods with nothing to sell, which are not scored.")
    accuracy: list[Accuracy]
    overfitting: list[Overfitting]
    totals: list[TotalsCoverage] = []
    terms: ReplayTerms | None = Field(None, description="Release 0.1.0 did not record them.")
    costs: CostComparison
    suspicious: list[ForecastExceptions]


class ChartLine(BaseModel):
    """One forecaster's forecasts for one series, with an 80% band. The lists have an entry for each period."""

    forecaster: str
    scenario: Scenario
    periods: list[date]
    seen: list[bool] = Field(description="Whether the model had trained on the period.")
    mean: list[float]
    low: list[float]
    high: list[float]
    scores: dict[str, float | None] = Field({}, description="Each metric, for this series and these periods.")


class SeriesChart(BaseModel):
    """One series as the backtest saw it. The lists have an entry for each period."""

    location: str
    sku: str
    periods: list[date]
    sales: list[float | None]
    stockout: list[bool]
    promoted: list[bool]
    lines: list[ChartLine] = Field(description="The strict scenario is the unseen part of semi_strict.")
