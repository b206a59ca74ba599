"""The VN2 competition: its files, its terms and its organiser's benchmark rule."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from app.core.arrays import Floats
from app.core.calendar import Calendar
from app.core.forecasting.forecast import Forecast
from app.core.inventory.simulator import Replay, replay, steady_stock
from app.core.inventory.state import Stock, Terms
from app.core.inventory.timeline import horizon_needed
from app.core.model import Model
from app.core.panel import Panel
from app.core.planning.planner import plan
from app.core.planning.problem import PlanningProblem

OFFICIAL = 157  # weeks of history when the competition began
WEEKS = 8
Rule = Callable[[int, Stock], Floats]  # from a column of the panel and that morning's stock to orders


@dataclass(frozen=True)
class Vn2:
    """`panel` includes the competition's weeks, and `stock` is its opening stock."""

    keys: pl.DataFrame
    panel: Panel
    stock: Stock

    @property
    def terms(self) -> Terms:
        return Terms.uniform(len(self.panel), lead=2, holding=0.2, shortage=1.0)

    def play(self, rule: Rule, start: int, weeks: int = WEEKS, terms: Terms | None = None) -> Replay:
        """As in the competition, a week's recorded sales are its demand."""
        terms = terms or self.terms
        opening = (
            self.stock if start == OFFICIAL else steady_stock(self.panel.sales[:, start - 13 : start].mean(1), terms)
        )
        return replay(
            self.panel.sales[:, start : start + weeks], terms, lambda t, stock: rule(start + t, stock), opening
        )


def read(folder: Path) -> Vn2:
    keys = ["Store", "Product"]
    sales = pl.read_csv(next(folder.glob("Week 8*Sales.csv")))

    def aligned(pattern: str) -> pl.DataFrame:
        return sales.select(keys).join(pl.read_csv(next(folder.glob(pattern))), keys, "left", maintain_order="left")

    master = aligned("*Master.csv").rename({"Store": "location", "Product": "sku"})
    groups = {column.name: column.rank("dense").to_numpy().astype(np.int32) - 1 for column in master}
    first = int(Calendar().number(np.array(sales.columns[2], "datetime64[D]")))
    stockout = ~aligned("*In Stock.csv").drop(keys).to_numpy()
    panel = Panel(Calendar(), first, sales.drop(keys).to_numpy().astype(np.float32), stockout, groups)
    state = aligned("*Initial State.csv").select("End Inventory", "In Transit W+1", "In Transit W+2").to_numpy() * 1.0
    return Vn2(sales.select(keys), panel, Stock.with_pipeline(state[:, 0], state[:, 1:]))


def weekly_cost(played: Replay) -> Floats:
    """(n, T), with the weeks before the first delivery, which the thesis counts and the competition does not."""
    return 0.2 * played.left + played.lost


def benchmark_rule(panel: Panel) -> Rule:
    """Four weeks of cover on a 13-week average, with a factor for each week of the year."""
    days = panel.calendar.start(panel.first + np.arange(panel.periods + 4))
    week = pl.Series(days).dt.week().to_numpy()
    sales = np.ma.masked_array(panel.sales.astype(float), panel.stockout)

    def rule(t: int, stock: Stock) -> Floats:
        totals, years = np.bincount(week[:t], sales[:, :t].mean(axis=0), 54), np.bincount(week[:t], minlength=54)
        profile = np.ma.masked_array(totals, years == 0) / years
        factor = (profile / profile.mean()).filled(1)[week]
        level = (sales[:, t - 13 : t] / factor[t - 13 : t]).mean(axis=1).filled(0)
        return np.asarray(np.rint(level * factor[t : t + 4].sum() - stock.position).clip(0))

    return rule


def orders(model: Model, forecast: Forecast, stock: Stock, terms: Terms) -> Floats:
    return plan(model.order, PlanningProblem(forecast, stock, terms), explained=False).quantity


def model_rule(model: Model, panel: Panel, terms: Terms) -> Rule:
    return lambda t, stock: orders(
        model, model.forecast(panel.cut(t), horizon_needed(terms, panel.calendar)), stock, terms
    )
