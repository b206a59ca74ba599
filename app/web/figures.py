"""The parts of a chart, as the JSON that plotly's script draws.

Plotly reads markup in labels, so any user's text goes through `literal`.
"""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from html import escape
from itertools import cycle
from typing import Any, NamedTuple

from app.web.formats import day

Figure = dict[str, Any]
Trace = dict[str, Any]
Axis = dict[str, Any]
Values = Sequence[float | None]

BLACK, GREY, GRID, RED, AMBER = "#17211f", "#75817e", "#edf0ef", "#c23a2e", "#e0a030"
COLOURS = ("#0f8a76", "#3b6fc9", "#9453b8", "#c9641a", "#c2417d", "#6b7d1a")
FULL_HEIGHT = {"yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
"""For a shape behind the traces."""

_FONT = 'Inter, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif'
_MOST_DOTS = 130
_MOST_NAMED_EVENTS = 40
_LABELS_ACROSS = 20  # upright labels that fit side by side on a phone
_LABEL_LENGTH = 30
_BELOW_LABELS = 0.8  # of the height


class Span(NamedTuple):
    """Some days with a name, such as an event or a closure."""

    name: str
    first: date
    last: date

    def __str__(self) -> str:
        return f"{self.name}, {day(self.first)}" + (f" to {day(self.last)}" if self.last > self.first else "")


def literal(text: str) -> str:
    return escape(text, quote=False)


def line(name: str, x: Sequence[date | float | None], y: Values, colour: str, dash: str = "solid") -> Trace:
    return {
        "name": name,
        "x": _json(x),
        "y": list(y),
        "mode": "lines",
        "line": {"color": colour, "width": 1.8, "dash": dash},
        "marker": {"size": 4},
        "yhoverformat": ",.4~r",
    }


def points(name: str, x: Sequence[date | float], y: Values, colour: str) -> Trace:
    """A line with a dot on each value. Where dots would run together, a thin line alone."""
    crowded = {"line": {"color": colour, "width": 1}}
    return line(name, x, y, colour) | (crowded if len(x) > _MOST_DOTS else {"mode": "lines+markers"})


def band(name: str, x: Sequence[date | float], low: Values, high: Values, colour: str) -> list[Trace]:
    edge = {"line": {"width": 0}, "hoverinfo": "skip", "legendgroup": name, "showlegend": False}
    filled = {"fill": "tonexty", "fillcolor": tint(colour)}
    return [line(name, x, low, colour) | edge, line(name, x, high, colour) | edge | filled]


def bars(name: str, x: Sequence[date | str], y: Values, colour: str) -> Trace:
    """Upright. Give `figure` a `barmode` of "stack" to pile several up."""
    trace = {"type": "bar", "name": name, "x": _json(x), "y": list(y)}
    return trace | {"marker": {"color": colour}, "yhoverformat": ",.4~r"}


def tint(colour: str) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},0.14)"


def is_daily(periods: Sequence[date]) -> bool:
    return len(periods) > 1 and periods[1] - periods[0] == timedelta(1)


def date_axis(days: Iterable[date]) -> Axis:
    """With ticks on some of these days. Left alone, plotly marks hours when there are few."""
    ticks = sorted(set(days))
    is_long = bool(ticks) and ticks[-1] - ticks[0] > timedelta(250)
    axis = {"type": "date", "hoverformat": "%a %-d %b %Y" if is_daily(ticks) else "%-d %b %Y"}
    return axis if is_long else axis | {"tickvals": _json(ticks[:: len(ticks) // 6 + 1]), "tickformat": "%-d %b"}


def figure(traces: list[Trace], y_title: str, x_axis: Axis, **layout: Any) -> Figure:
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
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": "x unified",
        "dragmode": False,
        "xaxis": axis | {"showgrid": False} | x_axis,
        "yaxis": axis | {"title": {"text": y_title, "standoff": 10}, "rangemode": "tozero"},
    }
    return {"data": traces, "layout": defaults | layout}


def shares(title: str, lines: Mapping[str, tuple[Sequence[date | int], Values]], x_axis: Axis) -> Figure:
    """Lines of percentages. Each is a name with its x and y."""
    traces = [
        points(name, x, y, colour) | {"yhoverformat": ".1%"}
        for (name, (x, y)), colour in zip(lines.items(), cycle(COLOURS))
    ]
    chart = figure(traces, title, x_axis)
    chart["layout"]["yaxis"]["tickformat"] = ".0%"
    return chart


def with_spans(chart: Figure, spans: Iterable[Span], periods: Sequence[date], key: str = "Holiday or event") -> Figure:
    """Marks each span on the periods that hold it, so that a mark lines up with the sales that it moved.

    `periods` are the first days, in order. Neighbours share a label, and pointing at a period lists all of its own.
    """
    if not periods:
        return chart
    end = periods[-1] + (periods[-1] - periods[-2] if len(periods) > 1 else timedelta(1))
    shown = sorted({span for span in spans if span.last >= periods[0] and span.first < end}, key=lambda span: span[1:])
    if not shown:
        return chart
    held: dict[date, list[str]] = {}
    labels: dict[date, dict[str, None]] = {}
    shapes = chart["layout"].setdefault("shapes", [])
    for span in shown:
        covered = periods[max(bisect_right(periods, span.first) - 1, 0) : bisect_right(periods, span.last)]
        for period in covered:
            held.setdefault(period, []).append(literal(str(span)))
        style = {"type": "rect", "fillcolor": tint(COLOURS[2]), "line": {"width": 1, "color": tint(COLOURS[2])}}
        shapes.append(style | FULL_HEIGHT | {"x0": str(covered[0]), "x1": str(covered[-1])})
        latest = next(reversed(labels), date.min)
        is_near = covered[0] - latest < (end - periods[0]) / _LABELS_ACROSS
        labels.setdefault(latest if is_near else covered[0], {})[span.name] = None
    if len(shown) <= _MOST_NAMED_EVENTS:
        chart["layout"]["annotations"] = [_upright(", ".join(names), at) for at, names in labels.items()]
        chart["layout"]["yaxis"]["domain"] = [0, _BELOW_LABELS]
    marks = line(key, list(held), [0] * len(held), COLOURS[2]) | {"mode": "markers", "cliponaxis": False}
    marks |= {"marker": {"color": COLOURS[2], "symbol": "triangle-up", "size": 7}}
    marks |= {"text": ["<br>".join(names) for names in held.values()], "hovertemplate": "%{text}<extra></extra>"}
    return chart | {"data": [*chart["data"], marks]}


def _upright(text: str, at: date) -> dict[str, Any]:
    text = text if len(text) <= _LABEL_LENGTH else text[: _LABEL_LENGTH - 1] + "…"
    place = {"x": str(at), "xanchor": "right", "yref": "paper", "y": 1, "yanchor": "top", "borderpad": 0}
    return place | {
        "text": literal(text),
        "textangle": -90,
        "showarrow": False,
        "font": {"size": 10, "color": COLOURS[2]},
    }


def _json(values: Iterable[date | float | str | None]) -> list[float | str | None]:
    return [str(each) if isinstance(each, date) else each for each in values]
