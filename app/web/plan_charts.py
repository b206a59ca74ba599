"""The figures of the forward plan and of stock health."""

from collections.abc import Sequence
from datetime import date
from itertools import compress

from app.services.plans.reports import ForwardPlan
from app.services.stock_health.trend import Trend
from app.web import figures
from app.web.figures import AMBER, BLACK, COLOURS, RED, Figure, Span, Trace
from app.web.formats import words

_COLOURS = {"purchases": COLOURS[0], "receipts": COLOURS[1], "stock_value": COLOURS[0], "lost_margin": RED}
_COLOURS |= {"waste": AMBER, "transfers": COLOURS[2]}


def planned(plan: ForwardPlan, names: Sequence[str], closures: Sequence[Span] = ()) -> Figure:
    """Those of these measures that are not all zero. The first is always drawn, and with its range."""
    first, *others = names
    traces = figures.band(
        words(first), plan.periods, getattr(plan.low, first), getattr(plan.high, first), _COLOURS[first]
    )
    traces += [_with_range(plan, name) for name in (first, *(name for name in others if getattr(plan.totals, name)))]
    chart = figures.figure(
        traces, f"Money a {plan.period}" if first != "stock_value" else "At cost", figures.date_axis(plan.periods)
    )
    return figures.with_spans(chart, closures, plan.periods, key="Closed")


def _with_range(plan: ForwardPlan, name: str) -> Trace:
    return figures.points(words(name), plan.periods, getattr(plan, name), _COLOURS[name]) | {
        "legendgroup": words(name),
        "customdata": list(zip(getattr(plan.low, name), getattr(plan.high, name), strict=True)),
        "hovertemplate": "%{y:,.0f} (%{customdata[0]:,.0f} to %{customdata[1]:,.0f})",
    }


def stock_by_class(trend: Trend) -> Figure:
    periods, known = _known(trend, "stock_value")
    traces = [
        figures.bars(f"Class {name}", periods, list(compress(each.stock_value, known)), colour)
        for (name, each), colour in zip(trend.classes.items(), COLOURS, strict=False)
    ]
    return figures.figure(traces, "At cost", figures.date_axis(periods), barmode="stack")


def by_class(trend: Trend, measure: str, title: str) -> Figure:
    """A line for all lines, and a thinner one for each class. Class C's, which can dwarf the rest, starts hidden."""
    periods, known = _known(trend, measure)
    traces = [figures.points("All", periods, list(compress(getattr(trend, measure), known)), BLACK)]
    for (name, each), colour in zip(trend.classes.items(), COLOURS, strict=False):
        trace = figures.line(f"Class {name}", periods, list(compress(getattr(each, measure), known)), colour, "dot")
        traces.append(trace | {"visible": "legendonly" if name == "C" else True})
    chart = figures.figure(traces, title, figures.date_axis(periods))
    if measure == "fill_rate":
        chart["layout"]["yaxis"] |= {"tickformat": ".1%", "rangemode": "normal"}
        chart["data"] = [trace | {"yhoverformat": ".1%"} for trace in traces]
    return chart


def _known(trend: Trend, measure: str) -> tuple[list[date], list[bool]]:
    known = [value is not None for value in getattr(trend, measure)]
    return list(compress(trend.periods, known)), known
