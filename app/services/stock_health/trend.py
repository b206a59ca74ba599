"""Stock health over the last year: from the stock that order calls reported, the sales, and the lost sales."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import get_args

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.arrays import Floats, Ints
from app.core.calendar import Calendar
from app.core.chunks import chunks
from app.services import history
from app.services.forecasts import lost_sales
from app.services.models import registry
from app.services.plans.selection import Filters
from app.services.stock_health.assessment import YEAR, Assessment, Class
from app.services.terms import numbers
from app.store import series, stock, versions
from app.store.blocks import STOCK
from app.store.cache import memoized
from app.store.series import KEYS

Values = list[float | None]

_RECENT_DAYS = 91  # whose sales give the cover and the turns
_REMEMBERED_DAYS = 91  # for which a line's last report stands for its stock


class Measures(BaseModel):
    stock_value: Values = Field(description="At today's costs, by each line's last report. Null before the first.")
    cover_days: Values = Field(description="How long that stock lasts at the sales of the quarter before.")
    turns: Values = Field(description="A year of those sales at cost, over the stock value.")
    fill_rate: Values = Field(description="Sales over sales plus estimated lost sales, weighted by cost.")


class Trend(Measures):
    periods: list[date] = Field(description="The first day of each month, or else of each week.")
    classes: dict[Class, Measures] = Field(description="By today's classes.")


@dataclass(frozen=True)
class _Units:
    """Of an assessment's lines, (n, K) for the periods of `calendar` from `first`. NaN is not known."""

    calendar: Calendar
    first: int
    on_hand: Floats
    sold: Floats
    lost: Floats


def over_time(db: sa.Connection, found: Assessment, filters: Filters) -> Trend:
    with versions.snapshot(db) as frozen:
        units = _units(frozen, found, stock.version(frozen, found.day + timedelta(1)))
    lines = filters.apply(found.lines.with_row_index("line"))
    shown = slice(round(_RECENT_DAYS / units.calendar.days), None)
    periods = units.calendar.start(units.first + np.arange(units.sold.shape[1]))[shown].tolist()
    classes = {name: _measures(units, lines.filter(abc=name), shown) for name in get_args(Class)}
    return Trend(periods=periods, classes=classes, **dict(_measures(units, lines, shown)))


def _measures(units: _Units, lines: pl.DataFrame, shown: slice) -> Measures:
    """The fill rate leaves out lines whose customers wait. Where no line has a cost, it is of units."""
    rows, cost = lines["line"].to_numpy(), numbers(lines, "unit_cost", 0)

    def total(values: Floats, weight: Floats) -> Floats:
        own = values[rows]
        return np.where(np.isnan(own).all(axis=0), np.nan, weight @ np.nan_to_num(own))

    weight = (cost if cost.any() else np.ones(len(rows))) * (lines["unmet_demand"] == "lost").to_numpy()
    value, sold, served = total(units.on_hand, cost), total(units.sold, cost), total(units.sold, weight)
    recent = pl.Series(sold, nan_to_null=True).shift().rolling_mean(shown.start, min_samples=1).to_numpy()
    daily = recent / units.calendar.days
    with np.errstate(divide="ignore", invalid="ignore"):
        found = value.round(2), (value / daily).round(1), (daily * YEAR / value).round(2)
        fill = (served / (served + total(units.lost, weight))).round(4)
    listed = ([each if np.isfinite(each) else None for each in values[shown].tolist()] for values in (*found, fill))
    return Measures(**dict(zip(Measures.model_fields, listed, strict=True)))


@memoized(2, key=lambda db, found, reports: (found.key, reports))
def _units(db: sa.Connection, found: Assessment, _reports: str) -> _Units:
    """Days are added up by week, which is as fine as a year's chart can show."""
    past = history.load(db)
    calendar = Calendar() if past.calendar.period == "day" else past.calendar
    first = int(calendar.number(found.day)) - calendar.per_year - round(_RECENT_DAYS / calendar.days)
    count = int(calendar.number(found.day)) - first + 1
    places = calendar.number(past.calendar.start(past.first + np.arange(past.periods))) - first
    # A week of days that the history holds only a part of is not known.
    whole = np.bincount(places[places >= 0], minlength=count)[:count] >= calendar.days / past.calendar.days
    adding = ((places[:, None] == np.arange(count)) & whole).astype(np.float32)

    rows, sold = past.rows(found.lines), np.full((len(found.lines), count), np.nan, np.float32)
    known = np.flatnonzero(rows >= 0)
    lost = np.zeros((len(past) + 1, count), np.float32)
    if len(known) and past.periods:
        for part in chunks(len(known := known[rows[known].argsort()])):
            sales = past.take(rows[known[part]]).sales
            sold[known[part]] = np.where(~np.isnan(sales) @ adding, np.nan_to_num(sales) @ adding, np.nan)
        row, column, units = lost_sales.estimated(registry.serving(db, found.model), past)
        counted = adding.any(axis=1)[column]
        np.add.at(lost, (row[counted], places[column[counted]]), units[counted])
    return _Units(calendar, first, _on_hand(db, found, calendar, first, count), sold, lost[rows])


def _on_hand(db: sa.Connection, found: Assessment, calendar: Calendar, first: int, count: int) -> Floats:
    """Each line's last report in each period, up to the order date."""
    keys, since = found.lines.select(KEYS).with_row_index("line"), calendar.first_day(first)
    on_hand = np.full((len(keys), count), np.nan, np.float32)

    def note(lines: Ints, day: date, values: Floats) -> None:
        told = (lines >= 0) & ~np.isnan(values)
        on_hand[lines[told], calendar.number(day) - first] = values[told].clip(0)

    ids = keys.join(series.find(db), KEYS)
    line_of = np.full(ids["series"].to_numpy().max(initial=0) + 2, -1)
    line_of[ids["series"].to_numpy()] = ids["line"].to_numpy()
    for day, cells in STOCK.only("on_hand").scan(db, ids["series"], since, found.day):
        note(line_of.take(cells["series"], mode="clip"), day, cells["on_hand"])
    later = stock.unpacked(db, since, found.day, keys).join(keys, KEYS, maintain_order="left")
    for (day,), reports in sorted(later.partition_by("date", as_dict=True).items()):
        note(reports["line"].to_numpy(), day, reports["on_hand"].to_numpy())
    on_hand[:, -1] = found.lines["on_hand"].clip(0).to_numpy()

    reported = np.maximum.accumulate(np.where(np.isnan(on_hand), 0, np.arange(count, dtype=np.int16)), axis=1)
    stands = np.arange(count) - reported <= _REMEMBERED_DAYS / calendar.days
    return np.where(stands, np.take_along_axis(on_hand, reported, axis=1), np.nan)
