"""Small panels and forecasts for the core's tests."""

import numpy as np
import polars as pl

from app.core.calendar import Calendar
from app.core.events import Events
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


def shops(mean, calendar, start, seed=0):
    """Poisson sales of ten SKUs at each of three locations, from the period of the date `start`."""
    sales, (location, sku) = np.random.default_rng(seed).poisson(mean).astype(np.float32), np.divmod(np.arange(30), 10)
    groups = {"location": location, "sku": sku}
    return Panel(calendar, int(calendar.number(start)), sales, np.zeros(sales.shape, bool), groups)


def events_of(panel, *rows, holiday=False):
    """Each row is a name and a date, for all series."""
    frame = pl.DataFrame(rows, ["name", "date"], orient="row").with_columns(holiday=holiday)
    return Events.from_rows(frame, pl.DataFrame({"row": range(len(panel))}))
