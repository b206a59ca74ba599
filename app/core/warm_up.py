"""`python -m app.core.warm_up` compiles the numba functions into their cache, so that the first request need not."""

from dataclasses import replace

import numpy as np
import polars as pl

from app.core.calendar import Calendar
from app.core.events import Events
from app.core.generated import generate
from app.core.history.aggregation import Aggregator, Arrays
from app.core.history.coverage import Survey
from app.core.inventory.state import Stock, Terms
from app.core.model import Recipe
from app.core.planning.allocation import Budget
from app.core.planning.planner import plan
from app.core.planning.problem import PlanningProblem
from app.core.training.trainer import Trainer


def warm_up() -> None:
    weeks, days = generate(8, 16).panel, generate(8, 100, calendar=Calendar("day"))
    assert days.events is not None
    terms = replace(Terms.uniform(8, lead=1, holding=1, shortage=9), write_off=np.arange(8.0) % 2)
    for panel in (replace(days.panel, events=Events.from_rows(days.events, days.items)), weeks):
        panel = replace(panel, unflagged=~panel.stockout)
        model = Trainer(panel, terms, 2).model(Recipe("moving_average", "newsvendor"))
        forecast = model.forecast(panel, 2)
    forecast.quantiles(np.array([0.5]))
    forecast.total_quantiles(2, np.array([0.5]))

    terms = replace(terms, shelf_life=np.where(np.arange(8) % 4, np.inf, 2), cycle=np.full(8, 0.5))
    stock = Stock.with_pipeline(np.zeros(8), np.zeros((8, 2)))
    problem = PlanningProblem(replace(forecast, weekdays=np.arange(7) / 3), stock, terms)
    plan(model.order, replace(problem, budget=Budget(np.ones(8), np.zeros(8, np.int64), np.zeros(1), total=1)))
    plan(model.order, replace(problem, source=np.array([-1, *[0] * 7])))
    _aggregate_one_cell(weeks.calendar)


def _aggregate_one_cell(calendar: Calendar) -> None:
    schema = {"place": pl.Int64, "grain": pl.String, "whole": pl.Boolean, "since": pl.Date, "through": pl.Date}
    survey, ids = Survey(calendar, range(1), 1, pl.DataFrame(schema=schema)), np.zeros(1, np.int32)
    cells: Arrays = {"series": ids, "quantity": np.ones(1), "price": np.ones(1)}
    cells |= {name: np.ones(1, np.int8) for name in ("is_total", "in_stock", "promo")}
    next(Aggregator(calendar, survey, np.zeros(1, np.int64), ids).sales([(calendar.first_day(0), cells)]))


if __name__ == "__main__":
    warm_up()
