"""`python -m app.core.warm_up` compiles the numba functions into their cache, so that the first request need not."""

from dataclasses import replace

import numpy as np

from app.core.generated import generate
from app.core.inventory.state import Stock, Terms
from app.core.model import Recipe
from app.core.planning.allocation import Budget
from app.core.planning.planner import plan
from app.core.planning.problem import PlanningProblem
from app.core.training.trainer import Trainer


def warm_up() -> None:
    panel = generate(8, 16).panel
    panel = replace(panel, unflagged=~panel.stockout)
    terms = replace(Terms.uniform(8, lead=1, holding=1, shortage=9), write_off=np.arange(8.0) % 2)
    model = Trainer(panel, terms, 2).model(Recipe("moving_average", "newsvendor"))
    forecast, stock = model.forecast(panel, 2), Stock.with_pipeline(np.zeros(8), np.zeros((8, 2)))
    forecast.quantiles(np.array([0.5]))
    forecast.total_quantiles(2, np.array([0.5]))
    budget = Budget(np.ones(8), np.zeros(8, np.int64), np.zeros(1), total=1)
    plan(model.order, PlanningProblem(forecast, stock, terms, budget=budget))


if __name__ == "__main__":
    warm_up()
