"""Figures for plotly's script to draw.

Plotly reads markup in labels, so no user's text goes into a figure: the page around it names the series.
"""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import compress, cycle
from typing import TYPE_CHECKING, Any

from app.web.formats import words

if TYPE_CHECKING:
    from app.core.evaluation.drift import PeriodScore
    from app.core.evaluation.report import Accuracy, CostComparison, SeriesChart

Figure = dict[str, Any]
Trace = dict[str, Any]
Values = Sequence[float | None]

BLACK, GREY, GRID, RED, AMBER = "#17211f", "#75817e", "#edf0ef", "#c23a2e", "#e0a030"
COLOURS = ("#0f8a76", "#3b6fc9", "#9453b8", "#c9641a", "#c2417d", "#6b7d1a")
_FONT = 'Inter, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif'
_MARKS = {
    "Stockout": (RED, "x"),
    "Promotion": (AMBER, "diamond"),
    "Planned promotion": (AMBER, "diamond-open"),
    "Changed by a planner": (BLACK, "square-open"),
}
_YEAR = timedelta(days=365)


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
    history: "Sales | SeriesChart", predictions: Sequence[Prediction], unseen_from: date | None, whole: bool = False
) -> Figure:
    """The last 12 months of history unless `whole`. From `unseen_from` on, the background is shaded."""
    names = list(dict.fromkeys(each.name for each in predictions))
    colours = dict(zip(names, cycle(COLOURS)))
    start = date.min if whole or not history.periods else history.periods[-1] - _YEAR
    traces = [trace for each in predictions for trace in _prediction(each, colours[each.name], each.name == names[0])]
    labels = {each.name: f"{each.name}, as changed" if each.changed else each.name for each in predictions}
    traces += [_key(name, colour) | {"name": labels[name]} for name, colour in colours.items()]
    traces += _history(history, start)
    for each in predictions[:1]:
        traces += _marks("Planned promotion", each.periods, each.mean, [day in each.planned for day in each.periods])
        traces += _marks("Changed by a planner", each.periods, each.mean, [day in each.changed for day in each.periods])
    last = max([*history.periods[-1:], *(each.periods[-1] for each in predictions)], default=date.min)
    shapes = [_unseen(max(unseen_from, start), last)] if unseen_from and unseen_from < last else []
    return _figure(traces, "Units", {"type": "date"}, shapes=shapes)


def scenarios_of(chart: "SeriesChart") -> list[str]:
    """Those that have lines, the strictest first."""
    present = {line.scenario for line in chart.lines}
    return [name for name in ("rolling", "strict", "semi_strict", "smoke") if name in present]


def backtest_series(chart: "SeriesChart", scenario: str | None = None, whole: bool = False) -> Figure:
    """Every forecaster's line in one scenario: by default the strictest that was run."""
    scenario = scenario or scenarios_of(chart)[0]
    lines = [line for line in chart.lines if line.scenario == scenario]
    predictions = [
        Prediction(words(line.forecaster), line.periods, line.mean, line.low, line.high, sum(line.seen))
        for line in lines
    ]
    unseen = [period for line in lines for period, seen in zip(line.periods, line.seen, strict=True) if not seen]
    return sales_and_forecasts(chart, predictions, min(unseen, default=None), whole)


def projected_stock(dates: Sequence[date], with_order: Values, without_order: Values) -> Figure:
    traces = [
        _line("With this order", dates, with_order, COLOURS[0]) | {"fill": "tozeroy", "fillcolor": _tint(COLOURS[0])},
        _line("Without it", dates, without_order, GREY, "dot"),
    ]
    return _figure(traces, "Expected stock", _marked(dates))


def costs_by_recipe(costs: "CostComparison") -> Figure:
    recipes = [(f"{words(each.forecaster)},<br>{words(each.policy).lower()}", each) for each in costs.recipes]
    rows = [*recipes, ("Textbook rule", costs.plain_rule)]
    bars = {"type": "bar", "orientation": "h", "y": [name for name, _ in rows], "xhoverformat": ",.1f", "width": 0.55}
    traces = [
        bars | {"name": words(part), "x": [getattr(row, part) for _, row in rows], "marker": {"color": colour}}
        for part, colour in (("holding_cost", COLOURS[0]), ("shortage_cost", AMBER), ("write_off_cost", GREY))
    ]
    figure = _figure(traces, "", {"showgrid": True}, barmode="stack", hovermode="y unified")
    figure["layout"]["yaxis"] |= {"autorange": "reversed", "showgrid": False}
    figure["layout"]["height"] = max(340, 40 * len(rows) + 80)
    return figure


def fill_against_stock(costs: "CostComparison") -> Figure:
    traces = []
    for curve, (name, colour) in zip(
        costs.curves, (("Cheapest recipe", COLOURS[0]), ("Textbook rule", GREY)), strict=True
    ):
        stock, fill = [each.average_stock for each in curve.points], [each.fill_rate for each in curve.points]
        traces.append(_line(name, stock, fill, colour) | {"mode": "lines+markers", "yhoverformat": ".1%"})
    axis = {"title": {"text": "Average stock, in units"}, "hoverformat": ",.0f"}
    figure = _figure(traces, "Fill rate", axis, hovermode="closest")
    figure["layout"]["yaxis"] |= {"tickformat": ".0%", "rangemode": "normal"}
    return figure


def error_by_horizon(results: "Sequence[Accuracy]") -> Figure:
    lines = {
        words(each.forecaster): (list(map(int, each.by_horizon)), [s.wape.pooled for s in each.by_horizon.values()])
        for each in results
    }
    return _shares("WAPE", lines, {"title": {"text": "Periods ahead"}, "dtick": 1})


def served_totals(scores: "Sequence[PeriodScore]") -> Figure:
    periods = [each.period for each in scores]
    traces = [
        _line("Demand", periods, [each.demand for each in scores], BLACK),
        _line("Forecast", periods, [each.forecast for each in scores], COLOURS[0]),
    ]
    return _figure([trace | {"mode": "lines+markers"} for trace in traces], "Units", _marked(periods))


def served_errors(scores: "Sequence[PeriodScore]") -> Figure:
    periods = [each.period for each in scores]
    lines = {"WAPE": (periods, [each.wape for each in scores]), "Bias": (periods, [each.bias for each in scores])}
    return _shares("Share of demand", lines, _marked(periods))


def _marked(days: Sequence[date]) -> dict[str, Any]:
    """An axis with ticks on some of these days. Left alone, plotly marks hours when there are few."""
    ticks = sorted({str(day) for day in days})
    return {"type": "date", "tickvals": ticks[:: len(ticks) // 6 + 1], "tickformat": "%-d %b"}


def _shares(title: str, lines: Mapping[str, tuple[Sequence[date | int], Values]], x_axis: dict[str, Any]) -> Figure:
    """Lines of percentages. Each is a name with its x and y."""
    traces = [
        _line(name, x, y, colour) | {"mode": "lines+markers", "yhoverformat": ".1%"}
        for (name, (x, y)), colour in zip(lines.items(), cycle(COLOURS))
    ]
    figure = _figure(traces, title, x_axis)
    figure["layout"]["yaxis"]["tickformat"] = ".0%"
    return figure


def _history(history: "Sales | SeriesChart", start: date) -> list[Trace]:
    first = bisect_left(history.periods, start)
    periods, sales = history.periods[first:], history.sales[first:]
    return [
        _line("Sales", periods, sales, BLACK) | {"mode": "lines+markers", "legendrank": 0},
        *_marks("Promotion", periods, sales, history.promoted[first:]),
        *_marks("Stockout", periods, sales, history.stockout[first:]),
    ]


def _marks(name: str, periods: Sequence[date], heights: Values, marked: Sequence[bool]) -> list[Trace]:
    """A trace of symbols on the marked periods, or none if there are no such periods."""
    colour, symbol = _MARKS[name]
    trace = _line(name, list(compress(periods, marked)), [each or 0 for each in compress(heights, marked)], colour)
    style = {"mode": "markers", "marker": {"color": colour, "symbol": symbol, "size": 9}, "cliponaxis": False}
    return [trace | style] if trace["x"] else []


def _prediction(prediction: Prediction, colour: str, banded: bool) -> list[Trace]:
    """Dotted where the model had seen the answer. Only one band is filled in, as several would hide each other."""
    name, periods, seen = prediction.name, prediction.periods, prediction.seen
    edge = {"line": {"width": 0}, "hoverinfo": "skip"}
    band = [
        _line(name, periods, prediction.low, colour) | edge,
        _line(name, periods, prediction.high, colour) | edge | {"fill": "tonexty", "fillcolor": _tint(colour)},
    ]
    unseen = _line(name, periods[seen:], prediction.mean[seen:], colour) | {
        "mode": "lines+markers",
        "customdata": list(zip(prediction.low[seen:], prediction.high[seen:], strict=True)),
        "hovertemplate": "%{y:,.1f} (%{customdata[0]:,} to %{customdata[1]:,})"
        + "<extra>As changed</extra>" * bool(prediction.changed),
    }
    dotted = [_line(f"{name}, seen", periods[: seen + 1], prediction.mean[: seen + 1], colour, "dot")] if seen else []
    traces = [*(band if banded else []), *dotted, unseen]
    return [trace | {"legendgroup": name, "showlegend": False} for trace in traces]


def _key(name: str, colour: str) -> Trace:
    """One entry in the legend, which shows or hides all the traces of that name."""
    return _line(name, [None], [None], colour) | {"legendgroup": name}


def _unseen(first: date, last: date) -> dict[str, Any]:
    label = {"text": "Not trained on", "textposition": "top right", "font": {"size": 11, "color": GREY}}
    place = {"x0": str(first), "x1": str(last), "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    return {"type": "rect", "fillcolor": "#f4f6f5", "line": {"width": 0}, "label": label} | place


def _line(name: str, x: Sequence[date | float | None], y: Values, colour: str, dash: str = "solid") -> Trace:
    return {
        "name": name,
        "x": [str(each) if isinstance(each, date) else each for each in x],
        "y": list(y),
        "mode": "lines",
        "line": {"color": colour, "width": 1.8, "dash": dash},
        "marker": {"size": 4},
        "yhoverformat": ",.4~r",
    }


def _tint(colour: str) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},0.14)"


def _figure(traces: list[Trace], y_title: str, x_axis: dict[str, Any], **layout: Any) -> Figure:
    # A chart that zoomed would swallow the swipes that scroll a phone's page.
    axis = {
        "automargin": True,
        "fixedrange": True,
        "ticklabelstandoff": 6,
        "separatethousands": True,
        "gridcolor": GRID,
        "zerolinecolor": "#c4ccc9",
    }
    defaults = {
        "font": {"family": _FONT, "size": 12, "color": "#5b6764"},
        "margin": {"l": 8, "r": 24, "t": 8, "b": 8},
        "showlegend": True,
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.02,
            "yanchor": "bottom",
            "traceorder": "normal",
        },
        "hovermode": "x unified",
        "dragmode": False,
        "xaxis": axis | {"showgrid": False} | x_axis,
        "yaxis": axis | {"title": {"text": y_title, "standoff": 10}, "rangemode": "tozero"},
    }
    return {"data": traces, "layout": defaults | layout}
