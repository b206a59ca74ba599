"""Quantile loss of daily forecasts, trained once and then forecast from each later morning. It needs no service.

python -m benchmarks.daily_accuracy FOLDER --days 297
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from app.core.calendar import Calendar
from app.core.events import Events
from app.core.inventory.state import Terms
from app.core.model import Recipe
from app.core.panel import Panel
from app.core.training.trainer import Trainer
from benchmarks.games.history import read, read_events

LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.97])
SPANS = (1, 3, 7)


def panel_of(folder: Path) -> Panel:
    history, calendar, rows = read(folder), Calendar("day"), read_events(folder)
    items, sales = history.items.select_dtypes(exclude="floating"), history.observed.to_numpy(np.float32)
    groups = {name: pd.factorize(values)[0] for name, values in items.items()}
    events = None
    if rows is not None:
        dated = pl.DataFrame(rows.to_dict("list")).with_columns(pl.col("^(date|end)$").str.to_date())
        events = Events.from_rows(dated, pl.DataFrame(items.astype(str).to_dict("list")))
    plans = {name: values.astype(np.float32) for name, values in history.plans.items()}
    first = int(calendar.number(history.dates[0].date()))
    return Panel(
        calendar,
        first,
        sales,
        np.zeros(sales.shape, bool),
        groups,
        plans.get("price"),
        plans.get("promo"),
        events=events,
    )


def score(panel: Panel, days: int, forecaster: str) -> dict[str, object]:
    """For totals over each of SPANS: the mean pinball loss and the share of totals covered, at each of LEVELS."""
    start, terms = panel.periods - days, Terms.uniform(len(panel), lead=1, holding=1, shortage=9)
    model = Trainer(panel.cut(start), terms, panel.calendar.default_horizon).model(Recipe(forecaster, "base_stock"))
    errors: dict[int, list[np.ndarray]] = {span: [] for span in SPANS}
    for day in range(start, panel.periods):
        forecast = model.forecast(panel.cut(day), max(SPANS))
        for span in (span for span in SPANS if day + span <= panel.periods):
            demand = panel.sales[:, day : day + span].sum(axis=1, keepdims=True)
            errors[span].append((demand - forecast.total_quantiles(span, LEVELS))[~np.isnan(demand[:, 0])])
    figures: dict[str, object] = {"levels": LEVELS.tolist()}
    for span, parts in errors.items():
        error = np.concatenate(parts)
        loss = np.maximum(LEVELS * error, (LEVELS - 1) * error).mean(axis=0)
        figures[f"{span} days"] = {
            "loss": loss.round(3).tolist(),
            "covered": (error <= 0).mean(axis=0).round(3).tolist(),
        }
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a daily data set, as in docs/data-sets.md")
    parser.add_argument("--days", type=int, default=28, help="the last days, which are scored")
    parser.add_argument("--before", type=int, default=0, help="leave out so many days at the end first")
    parser.add_argument("--forecaster", default="auto")
    options = parser.parse_args()
    whole = panel_of(options.folder)
    print(json.dumps(score(whole.cut(whole.periods - options.before), options.days, options.forecaster)))
