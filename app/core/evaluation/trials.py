"""The training in a backtest: every recipe fitted before a cut-off, and the forecasts that it would then have made."""

from dataclasses import dataclass, field

from app.core.arrays import Ints
from app.core.evaluation import tails
from app.core.forecasting.forecast import Forecast
from app.core.inventory.simulator import in_whole_periods
from app.core.inventory.state import Terms
from app.core.inventory.timeline import horizon_needed
from app.core.model import Model, Recipe
from app.core.panel import Panel
from app.core.planning.allocation import Budget
from app.core.planning.network import tree
from app.core.planning.problem import Limits
from app.core.training.trainer import Trainer


@dataclass(frozen=True)
class Trial:
    """What one cut-off's training gave.

    forecasts  by forecaster and origin, for all series
    by_origin   by forecaster, the forecast before each period of the window, for the series that are replayed.
               The first reaches far enough to score its totals.
    """

    models: dict[Recipe, Model]
    forecasts: dict[tuple[str, int], Forecast]
    by_origin: dict[str, list[Forecast]]


@dataclass(frozen=True)
class Training:
    """One piece of work. It trains on the first `trained` periods, and its window is the `periods` after them.

    origins   the periods from which every series is forecast, `periods` ahead
    replayed  the rows whose orders are replayed. As in `Trainer`, those past the panel's are sources with no sales.
    """

    panel: Panel
    terms: Terms
    recipes: list[Recipe]
    seed: int
    trained: int
    periods: int
    origins: list[int]
    replayed: Ints
    limits: Limits = field(default_factory=Limits)
    source: Ints | None = None
    budget: Budget | None = None

    def __call__(self) -> Trial:
        """Whatever forecasts or trains is handed a panel cut at its date, so it cannot see ahead."""
        horizon = max(self.periods, self.panel.calendar.default_horizon)
        known = self.panel.cut(self.trained)
        trainer = Trainer(
            known, self.terms, horizon, self.seed, limits=self.limits, source=self.source, budget=self.budget
        )
        models = {recipe: trainer.model(recipe) for recipe in self.recipes}
        forecasters = {recipe.forecaster: model for recipe, model in models.items()}  # whatever the policy
        forecasts = {
            (name, origin): model.forecast(self.panel.cut(origin), self.periods)
            for name, model in forecasters.items()
            for origin in self.origins
        }
        return Trial(models, forecasts, {name: self._by_origin(model) for name, model in forecasters.items()})

    def _by_origin(self, model: Model) -> list[Forecast]:
        panel = self.panel.take(self.replayed[self.replayed < len(self.panel)])
        terms = tree.echelon_terms(in_whole_periods(self.terms), self.source).take(self.replayed)
        horizon = horizon_needed(terms, panel.calendar)
        window = range(self.trained, min(self.trained + self.periods, panel.periods))
        longest = max(horizon, min(tails.spans(panel.calendar.days)[-1], panel.periods - self.trained))
        return [model.forecast(panel.cut(t), longest if t == self.trained else horizon) for t in window]
