"""`python -m app.core.warm_up` compiles the numba functions into their cache, so that the first request need not."""

import numpy as np

from app.core.generated import generate
from app.core.inventory.projection import project
from app.core.inventory.state import Stock, Terms
from app.core.model import Recipe
from app.core.training.trainer import Trainer


def warm_up() -> None:
    panel, terms = generate(8, 16).panel, Terms.uniform(8)
    forecast = Trainer(panel, terms, 2).model(Recipe("moving_average", "newsvendor")).forecast(panel, 2)
    forecast.quantiles(np.array([0.5]))
    project(forecast, Stock.with_pipeline(np.zeros(8), np.zeros((8, 2))), terms).outcome(np.zeros((8, 1)))


if __name__ == "__main__":
    warm_up()
