"""Small panels and forecasts for the core's tests."""

import numpy as np

from app.core.calendar import Calendar
from app.core.forecasting.forecast import Forecast
from app.core.inventory.state import Terms
from app.core.model import Recipe
from app.core.panel import Panel
from app.core.training.trainer import Trainer


def weekly_terms(n, lead=2, holding=0.2, shortage=1.0):
    return Terms.uniform(n, lead, holding, shortage)


def panel_of(*series, stockouts=(), calendar=None):
    """Series end together; shorter ones start later. `stockouts` are (row, column) pairs."""
    width = max(map(len, series))
    sales = np.array([[np.nan] * (width - len(values)) + list(values) for values in series], np.float32)
    stockout = np.zeros(sales.shape, bool)
    for cell in stockouts:
        stockout[cell] = True
    return Panel(calendar or Calendar(), 600, sales, stockout)


def train(panel, forecaster="moving_average", policy="base_stock", horizon=13, seed=0):
    return Trainer(panel, weekly_terms(len(panel)), horizon, seed).model(Recipe(forecaster, policy))


def next_mean(panel):
    return train(panel).forecast(panel, 1).mean[:, 0]


def forecast_of(*means, dispersion=0.0):
    mean = np.array(means, float)
    return Forecast(0, mean, mean + dispersion * mean**2, np.ones(len(mean)))
