"""The coming weeks of some suppliers: a row for each, with its order days and closures."""

from collections.abc import Sequence
from datetime import date, timedelta

from app.services.supplier_overview import AHEAD, SupplierOverview
from app.web.figures import COLOURS, RED, Figure, Span, Trace, date_axis, figure, literal
from app.web.formats import weekday

MOST_ROWS = 14
_LONGEST_NAME = 24


def coming_weeks(suppliers: Sequence[SupplierOverview], today: date) -> Figure:
    rows = range(len(suppliers))
    due = [(day, row) for row in rows for day in suppliers[row].order_dates]
    marks: Trace = {
        "name": "Order day",
        "x": [f"{day} 12:00" for day, _ in due],
        "y": [row for _, row in due],
        "text": [f"{literal(suppliers[row].supplier)}<br>{weekday(day)}" for day, row in due],
        "hovertemplate": "%{text}<extra></extra>",
        "mode": "markers",
        "marker": {"color": COLOURS[0], "size": 7},
    }
    closed = [(each, row) for row in rows for each in suppliers[row].closures if each.start < today + AHEAD]
    bars: Trace = {
        "type": "bar",
        "orientation": "h",
        "name": "Closed",
        "base": [str(each.start) for each, _ in closed],
        "x": [(each.end - each.start + timedelta(1)) // timedelta(milliseconds=1) for each, _ in closed],
        "y": [row for _, row in closed],
        "customdata": [literal(str(Span(each.supplier, each.start, each.end))) for each, _ in closed],
        "hovertemplate": "%{customdata}<extra></extra>",
        "marker": {"color": RED, "opacity": 0.35},
        "width": 0.6,
    }
    mondays = (today + timedelta(-today.weekday() % 7, weeks=week) for week in range(AHEAD.days // 7))
    days = date_axis(mondays) | {"range": [str(today - timedelta(1)), str(today + AHEAD)], "showgrid": True}
    chart = figure([marks, bars] if closed else [marks], "", days, hovermode="closest")
    names = [literal(_shortened(each.supplier)) for each in suppliers]
    chart["layout"]["yaxis"] |= {"tickvals": list(rows), "ticktext": names, "zeroline": False}
    chart["layout"]["yaxis"] |= {"range": [len(rows) - 0.5, -0.5]}
    return chart


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
