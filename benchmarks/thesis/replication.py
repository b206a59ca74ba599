"""The thesis's own tables: two forecasters by two policies, on the competition's weeks and on earlier ones."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from app.core.arrays import Floats
from app.core.chunks import Runner
from app.core.evaluation.metrics import known_mean, scaled_errors
from app.core.evaluation.segments import demand_classes
from app.core.inventory.simulator import Replay
from app.core.model import Recipe
from app.core.training.trainer import Trainer
from benchmarks.thesis.vn2 import OFFICIAL, WEEKS, Vn2, model_rule, weekly_cost

FORECASTERS = ("croston_sba", "lightgbm")
RECIPES = [Recipe(*names) for names in product(FORECASTERS, ("base_stock", "newsvendor", "neural"))]
Table = list[dict[str, object]]


@dataclass(frozen=True)
class Window:
    """`errors` are each forecaster's (origins, n, 2) scaled errors one and two weeks ahead."""

    played: dict[Recipe, Replay]
    errors: dict[str, Floats]

    def cost(self, recipe: Recipe) -> float:
        return float(weekly_cost(self.played[recipe]).sum())


def window(vn2: Vn2, case: tuple[int, int, bool]) -> Window:
    """Train before a start with a seed, stockouts masked or taken as zero demand, and play the next weeks."""
    start, seed, masked = case
    panel = vn2.panel if masked else replace(vn2.panel, stockout=np.zeros_like(vn2.panel.stockout))
    trainer = Trainer(panel.cut(start), vn2.terms, panel.calendar.default_horizon, seed)
    models = {recipe: trainer.model(recipe) for recipe in RECIPES}
    played = {recipe: vn2.play(model_rule(model, panel, vn2.terms), start) for recipe, model in models.items()}
    errors = {}
    for name in FORECASTERS:
        model, history = models[Recipe(name, "base_stock")], known_sales(vn2, start)
        means = {t: model.forecast(panel.cut(t), 2).mean for t in range(start, start + WEEKS - 2)}
        errors[name] = np.array([scaled_errors(panel.sales[:, t : t + 2], mean, history) for t, mean in means.items()])
    return Window(played, errors)


def known_sales(vn2: Vn2, before: int) -> Floats:
    return np.where(vn2.panel.stockout, np.nan, vn2.panel.sales)[:, :before]


def replicate(vn2: Vn2, run: Runner) -> tuple[dict[str, Table], Window]:
    """The tables by title, and the competition's weeks with seed 0."""
    starts = range(OFFICIAL - 6 * WEEKS, OFFICIAL, WEEKS)
    cases = [(OFFICIAL, 0, False), *((OFFICIAL, seed, True) for seed in range(5)), *((t, 0, True) for t in starts)]
    unmasked, *windows = run(partial(window, vn2), cases)
    seeds, rolling = windows[:5], windows[5:]
    classes = {"pooled": np.ones(len(vn2.panel), bool)} | demand_classes(known_sales(vn2, OFFICIAL))
    accuracy: Table = [
        {"class": name, "series": members.sum()}
        | {
            f"{forecaster} t+{ahead + 1}": f"{known_mean(seeds[0].errors[forecaster][:, members, ahead]):.3f}"
            for ahead, forecaster in product(range(2), FORECASTERS)
        }
        for name, members in classes.items()
    ]
    costs: Table = []
    for recipe in RECIPES:
        by_seed = np.array([each.cost(recipe) for each in seeds])
        costs.append(
            {
                "forecaster": recipe.forecaster,
                "policy": recipe.policy,
                "8 weeks, mean of 5 seeds": f"{by_seed.mean():,.0f}",
                "CV": f"{by_seed.std(ddof=1) / by_seed.mean():.3f}",
                "seed 0, masked": f"{by_seed[0]:,.0f}",
                "seed 0, not masked": f"{unmasked.cost(recipe):,.0f}",
                "mean of 6 windows": f"{np.mean([each.cost(recipe) for each in rolling]):,.0f}",
            }
        )
    return {"MASE": accuracy, "Cost": costs}, seeds[0]
