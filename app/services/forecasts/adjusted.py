"""The forecast that is served for given series: the model's, with cold starts, launches, ends and overrides."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Bools, Dates, Floats, Ints
from app.core.calendar import Calendar, weekday
from app.core.forecasting import cold_start
from app.core.forecasting.forecast import Forecast
from app.core.inventory.weekdays import in_demand
from app.services.forecasts import stored
from app.services.forecasts.stored import StoredForecast
from app.services.history import STALE_AFTER, History, sources, with_this_morning
from app.services.history.stockouts import NO_REPORTS
from app.services.ingest import items
from app.services.models.registry import ServingModel
from app.services.overrides import NOTE, NOTE_FIELDS
from app.services.terms import numbers, periods_until
from app.store.series import KEYS

_NO_NOTES = pl.Series("forecast_overrides", [[]], pl.List(NOTE))


@dataclass(frozen=True)
class AdjustedForecast:
    """`forecast` has a row for each series asked for, and `overrides` a list of the notes on each.

    `source` is the model's own forecast, which it was read from.
    """

    forecast: Forecast
    overrides: pl.Series
    source: StoredForecast


def adjusted_forecast(
    db: sa.Connection,
    model: ServingModel,
    history: History,
    series: pl.DataFrame,
    overridden: pl.DataFrame,
    reach: Ints | int,
    reports: pl.DataFrame = NO_REPORTS,
) -> AdjustedForecast:
    """For rows from `items.terms`, and the overrides in force on them. Each row needs `reach` periods.

    `db` is a snapshot, `history` is settled, and `reports` are of stock that is not stored yet.
    Flags and notes speak only of a row's own periods, so that they do not depend on the other rows.
    """
    horizon, reach, calendar = int(np.max(reach)), np.full(len(series), reach), history.calendar
    whole = stored.forecast(db, model, history, horizon)
    rows, successors = _sources(whole, series)
    latest = with_this_morning(db, history, rows[rows >= 0], reports)
    forecast = whole.for_rows(latest, rows.clip(0)).head(horizon)
    if (unsold := rows < 0).any():
        new, supplies = np.flatnonzero(unsold), sources.named(db, series)[unsold]
        forecast = stored.overlaid(forecast, new, _borrowed(db, whole, horizon, series[new], supplies))
    flags = {name: raised[rows] & (rows >= 0) for name, raised in history.flags.items()}
    flags["inherited_history"] |= successors
    forecast = _within_lifetime(replace(forecast, flags=forecast.flags | flags), series, calendar, reach)
    return AdjustedForecast(*_with_overrides(forecast, overridden, calendar, reach), whole)


def stale(history: History, series: pl.DataFrame, now: float, supplies: Bools) -> Bools:
    """Whether each series' location went silent too long before the calendar position `now`.

    A location with no sales at all is as fresh as the history as a whole, and so is a series that `supplies` others.
    """
    ends, latest = history.location_ends, history.cutoff
    own = np.where(supplies, latest, [ends.get(location, latest) for location in series["location"]])
    return own < now - STALE_AFTER[history.calendar.period] - 1e-9


def patience(calendar: Calendar) -> str:
    """How old a history may be, in words."""
    return f"{STALE_AFTER[calendar.period]} {calendar.period}s"


def _sources(whole: StoredForecast, series: pl.DataFrame) -> tuple[Ints, Bools]:
    """The history's row for each series, or -1 for one with no known sales, and whether that is a predecessor's.

    History has already joined the predecessors in the item table. This is for one that only the call names.
    """

    def with_sales(keys: pl.DataFrame) -> Ints:
        rows = whole.history.rows(keys)
        return np.where(whole.raised("no_history", rows), -1, rows)

    rows = with_sales(series)
    successors = (rows < 0) & series["replaces"].is_not_null().to_numpy()
    if successors.any():
        rows[successors] = with_sales(series.filter(successors).select("location", sku="replaces"))
    return rows, successors & (rows >= 0)


def _borrowed(db: sa.Connection, whole: StoredForecast, horizon: int, new: pl.DataFrame, supplies: Bools) -> Forecast:
    """Only an item with a category or a launch date borrows. A mistyped SKU or a bin never sold from must not.

    Nor does one that `supplies` others: it lacks no history, and has no demand of its own.
    """
    categories = whole.history.categories
    own = items.categories(db, new).match_to_schema(categories.schema, missing_columns="insert", extra_columns="ignore")
    has_category = own.select(pl.sum_horizontal(pl.all().is_not_null()) > len(KEYS)).to_series()
    declared = (has_category | new["launch_date"].is_not_null()) & pl.Series(~supplies)
    own = own.with_columns(pl.when(declared).then(pl.exclude("location")).name.keep())
    alike = (pl.col(column.name).is_in(column.implode()) for column in own.drop("location"))
    lenders = np.flatnonzero(categories.select(pl.any_horizontal(alike).fill_null(False)).to_series().to_numpy())
    borrowed, peers = cold_start.borrow(whole.take(lenders).head(horizon), categories[lenders], own)
    flags = borrowed.flags | {"nothing_to_borrow": peers == 0}
    return replace(borrowed, flags={name: raised & ~supplies for name, raised in flags.items()})


def _within_lifetime(forecast: Forecast, series: pl.DataFrame, calendar: Calendar, reach: Ints) -> Forecast:
    """No demand before the launch date, or from the discontinue date on."""
    launch = periods_until(series["launch_date"], calendar, forecast.first, -np.inf)
    end = periods_until(series["discontinue_date"], calendar, forecast.first, np.inf)
    flags = forecast.flags | {"not_launched": launch > 0, "discontinued": end < reach}
    lifetime = in_demand(forecast, np.column_stack([launch, end]).clip(0, forecast.horizon))
    return replace(forecast.between(*lifetime.T), flags=flags)


def _with_overrides(
    forecast: Forecast, overridden: pl.DataFrame, calendar: Calendar, reach: Ints
) -> tuple[Forecast, pl.Series]:
    """The forecast with planners' means, and the notes of the overrides that each row used."""
    notes = _NO_NOTES.new_from_index(0, len(forecast))
    changes = overridden.filter(kind="forecast") if len(overridden) else overridden
    if changes.is_empty():
        return forecast, notes
    line, old, unit = changes["line"].to_numpy(), forecast.mean.astype(float), forecast.unit[:, None]
    starts = calendar.start(forecast.first + np.arange(forecast.horizon + 1))
    mean, used = _overridden_means(old, forecast.weekdays, changes, starts, reach)
    # Variance beyond a Poisson's grows as the mean to the power 1.5, as it does in the forecasters' own dispersion.
    variance = mean * unit + (forecast.variance - old * unit).clip(0) * (mean / old.clip(1e-3)) ** 1.5
    variance = np.where(mean == old, forecast.variance, variance)

    noted = changes.filter(used).group_by("line").agg(notes=pl.struct(NOTE_FIELDS))
    lines = pl.DataFrame({"line": np.arange(len(forecast), dtype=np.uint32)})
    notes = lines.join(noted, "line", "left", maintain_order="left")["notes"].fill_null([]).alias(notes.name)
    flags = forecast.flags | {"forecast_override": np.bincount(line[used], minlength=len(forecast)) > 0}
    changed = replace(forecast, mean=mean.astype(np.float32), variance=variance.astype(np.float32), flags=flags)
    return changed, notes


def _overridden_means(
    old: Floats, weekdays: Floats, changes: pl.DataFrame, starts: Dates, reach: Ints
) -> tuple[Floats, Bools]:
    """The means, and which changes count. On each day the latest change wins, for that day's share of its period.

    `starts` has the first day of each period, and of the one after the last.
    """
    line, first, last = (changes[name].to_numpy() for name in ("line", "start", "end"))
    quantity, factor = numbers(changes, "quantity"), numbers(changes, "factor")
    edges = np.unique(np.concatenate([starts, first, last + 1])).clip(starts[0], starts[-1])
    mean, used = old.copy(), np.zeros(len(changes), bool)
    for since, until in pairwise(np.unique(edges)):
        period = np.searchsorted(starts, since, "right") - 1
        covering = np.flatnonzero((first <= since) & (since <= last) & (period < reach[line]))[::-1]
        lines, latest = np.unique(line[covering], return_index=True)
        change, was = covering[latest], old[lines, period]
        part, whole = (
            weekdays[lines] @ np.bincount(weekday(np.arange(*days)), minlength=7)
            for days in ((since, until), starts[period : period + 2])
        )
        share = part / whole
        mean[lines, period] += share * (
            np.where(np.isnan(factor[change]), quantity[change], was * factor[change]) - was
        )
        used[change] = True
    return mean.clip(0), used
