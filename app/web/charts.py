"""The charts of series, backtests and monitoring."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import compress, cycle
from typing import TYPE_CHECKING, Any

from app.web import figures
from app.web.figures import AMBER, BLACK, COLOURS, FULL_HEIGHT, GREY, RED, Figure, Span, Trace, Values, date_axis
from app.web.formats import words

if TYPE_CHECKING:
    from app.core.evaluation.drift import PeriodScore
    from app.core.evaluation.report import Accuracy, CostComparison, SeriesChart

_MARKS = {
    "Stockout": (RED, "x"),
    "Promotion": (AMBER, "diamond"),
    "Planned promotion": (AMBER, "diamond-open"),
    "Changed by a planner": (BLACK, "square-open"),
}
_COSTS = {
    "holding_cost": COLOURS[0],
    "shortage_cost": AMBER,
    "write_off_cost": GREY,
    "waste_cost": RED,
    "order_cost": COLOURS[1],
}
_YEAR, _QUARTER = timedelta(days=365), timedelta(weeks=13)


@dataclass(frozen=True)
class Sales:
    """One series' history. The lists have an entry for each period."""

    periods: Sequence[date]
    sales: Values
    stockout: Sequence[bool]
    promoted: Sequence[bool]


@dataclass(frozen=True)
class Prediction:
    """A forecast with its 80% band. Its first `seen` periods were trained on, and promotions are `planned` in some.

    In those that a planner has `changed`, it is not the model's own.
    """

    name: str
    periods: Sequence[date]
    mean: Values
    low: Values
    high: Values
    seen: int = 0
    planned: Collection[date] = ()
    changed: Collection[date] = ()


def sales_and_forecasts(
    history: "Sales | SeriesChart",
    predictions: Sequence[Prediction],
    unseen_from: date | None,
    whole: bool = False,
    events: Collection[Span] = (),
) -> Figure:
    """The last 12 months of history, or 13 weeks of days, unless `whole`. It is shaded from `unseen_from` on."""
    names = list(dict.fromkeys(each.name for each in predictions))
    colours = dict(zip(names, cycle(COLOURS)))
    recent = _QUARTER if figures.is_daily(history.periods) else _YEAR
    start = date.min if whole or not history.periods else history.periods[-1] - recent
    start = min([start, *(each.periods[0] for each in predictions)])
    traces = [trace for each in predictions for trace in _prediction(each, colours[each.name], each.name == names[0])]
    labels = {each.name: f"{each.name}, as changed" if each.changed else each.name for each in predictions}
    traces += [_key(name, colour) | {"name": labels[name]} for name, colour in colours.items()]
    traces += _history(history, start)
    for each in predictions[:1]:
        traces += _marks("Planned promotion", each.periods, each.mean, [day in each.planned for day in each.periods])
        traces += _marks("Changed by a planner", each.periods, each.mean, [day in each.changed for day in each.periods])
    periods = sorted({day for each in (history, *predictions) for day in each.periods if day >= start})
    last = max(periods, default=date.min)
    shapes = [_unseen(max(unseen_from, start), last)] if unseen_from and unseen_from < last else []
    return figures.with_spans(figures.figure(traces, "Units", date_axis(periods), shapes=shapes), events, periods)


def scenarios_of(chart: "SeriesChart") -> list[str]:
    """Those that have lines, the strictest first."""
    present = {line.scenario for line in chart.lines}
    return [name for name in ("rolling", "strict", "semi_strict", "smoke") if name in present]


def backtest_series(
    chart: "SeriesChart", scenario: str | None = None, whole: bool = False, events: Collection[Span] = ()
) -> Figure:
    """Every forecaster's line in one scenario: by default the strictest that was run."""
    scenario = scenario or scenarios_of(chart)[0]
    lines = [line for line in chart.lines if line.scenario == scenario]
    predictions = [
        Prediction(words(line.forecaster), line.periods, line.mean, line.low, line.high, sum(line.seen))
        for line in lines
    ]
    unseen = [period for line in lines for period, seen in zip(line.periods, line.seen, strict=True) if not seen]
    return sales_and_forecasts(chart, predictions, min(unseen, default=None), whole, events)


def projected_stock(
    dates: Sequence[date], with_order: Values, without_order: Values, events: Collection[Span] = ()
) -> Figure:
    filled = {"fill": "tozeroy", "fillcolor": figures.tint(COLOURS[0])}
    traces = [
        figures.line("With this order", dates, with_order, COLOURS[0]) | filled,
        figures.line("Without it", dates, without_order, GREY, "dot"),
    ]
    days = [dates[0] + timedelta(each) for each in range((dates[-1] - dates[0]).days + 1)]
    return figures.with_spans(figures.figure(traces, "Expected stock", date_axis(days)), events, days)


def costs_by_recipe(costs: "CostComparison") -> Figure:
    recipes = [(f"{words(each.forecaster)},<br>{words(each.policy).lower()}", each) for each in costs.recipes]
    rows = [*recipes, ("Textbook rule", costs.plain_rule)]
    bars = {"type": "bar", "orientation": "h", "y": [name for name, _ in rows], "xhoverformat": ",.1f", "width": 0.55}
    amounts = {part: [getattr(row, part) for _, row in rows] for part in _COSTS}
    traces = [
        bars | {"name": words(part), "x": amounts[part], "marker": {"color": colour}}
        for part, colour in _COSTS.items()
        if any(amounts[part])
    ]
    figure = figures.figure(traces, "", {"showgrid": True}, barmode="stack", hovermode="y unified")
    figure["layout"]["yaxis"] |= {"autorange": "reversed", "showgrid": False}
    figure["layout"]["height"] = max(340, 40 * len(rows) + 80)
    return figure


def fill_against_stock(costs: "CostComparison") -> Figure:
    traces = []
    for curve, (name, colour) in zip(
        costs.curves, (("Cheapest recipe", COLOURS[0]), ("Textbook rule", GREY)), strict=True
    ):
        stock, fill = [each.average_stock for each in curve.points], [each.fill_rate for each in curve.points]
        traces.append(figures.points(name, stock, fill, colour) | {"yhoverformat": ".1%"})
    axis = {"title": {"text": "Average stock, in units"}, "hoverformat": ",.0f"}
    figure = figures.figure(traces, "Fill rate", axis, hovermode="closest")
    figure["layout"]["yaxis"] |= {"tickformat": ".0%", "rangemode": "normal"}
    return figure


def error_by_horizon(results: "Sequence[Accuracy]") -> Figure:
    lines = {
        words(each.forecaster): (list(map(int, each.by_horizon)), [s.wape.pooled for s in each.by_horizon.values()])
        for each in results
    }
    step = max((len(each.by_horizon) for each in results), default=0) // 15 + 1
    return figures.shares("WAPE", lines, {"title": {"text": "Periods ahead"}, "dtick": step})


def served_totals(scores: "Sequence[PeriodScore]", events: Collection[Span] = ()) -> Figure:
    periods = [each.period for each in scores]
    traces = [
        figures.points("Demand", periods, [each.demand for each in scores], BLACK),
        figures.points("Forecast", periods, [each.forecast for each in scores], COLOURS[0]),
    ]
    return figures.with_spans(figures.figure(traces, "Units", date_axis(periods)), events, sorted(set(periods)))


def served_errors(scores: "Sequence[PeriodScore]") -> Figure:
    periods = [each.period for each in scores]
    lines = {"WAPE": (periods, [each.wape for each in scores]), "Bias": (periods, [each.bias for each in scores])}
    return figures.shares("Share of demand", lines, date_axis(periods))


def _history(history: "Sales | SeriesChart", start: date) -> list[Trace]:
    first = bisect_left(history.periods, start)
    periods, sales = history.periods[first:], history.sales[first:]
    return [
        figures.points("Sales", periods, sales, BLACK) | {"legendrank": 0},
        *_marks("Promotion", periods, sales, history.promoted[first:]),
        *_marks("Stockout", periods, sales, history.stockout[first:]),
    ]


def _marks(name: str, periods: Sequence[date], heights: Values, marked: Sequence[bool]) -> list[Trace]:
    """A trace of symbols on the marked periods, or none if there are no such periods."""
    colour, symbol = _MARKS[name]
    trace = figures.line(
        name, list(compress(periods, marked)), [each or 0 for each in compress(heights, marked)], colour
    )
    style = {"mode": "markers", "marker": {"color": colour, "symbol": symbol, "size": 9}, "cliponaxis": False}
    return [trace | style] if trace["x"] else []


def _prediction(prediction: Prediction, colour: str, banded: bool) -> list[Trace]:
    """Dotted where the model had seen the answer. Only one band is filled in, as several would hide each other."""
    name, periods, seen = prediction.name, prediction.periods, prediction.seen
    band = figures.band(name, periods, prediction.low, prediction.high, colour)
    unseen = figures.points(name, periods[seen:], prediction.mean[seen:], colour) | {
        "customdata": list(zip(prediction.low[seen:], prediction.high[seen:], strict=True)),
        "hovertemplate": "%{y:,.1f} (%{customdata[0]:,} to %{customdata[1]:,})"
        + "<extra>As changed</extra>" * bool(prediction.changed),
    }
    dotted = (
        [figures.line(f"{name}, seen", periods[: seen + 1], prediction.mean[: seen + 1], colour, "dot")] if seen else []
    )
    traces = [*(band if banded else []), *dotted, unseen]
    return [trace | {"legendgroup": name, "showlegend": False} for trace in traces]


def _key(name: str, colour: str) -> Trace:
    """One entry in the legend, which shows or hides all the traces of that name."""
    return figures.line(name, [None], [None], colour) | {"legendgroup": name}


def _unseen(first: date, last: date) -> dict[str, Any]:
    label = {"text": "Not trained on", "textposition": "top right", "font": {"size": 11, "color": GREY}}
    place = {"x0": str(first), "x1": str(last)} | FULL_HEIGHT
    return {"type": "rect", "fillcolor": "#f4f6f5", "line": {"width": 0}, "label": label} | place
