"""The forecast that is served for given series: the model's, with newcomers, launches, ends and overrides."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core import newcomers
from app.core.arrays import Bools, Floats, Ints
from app.core.forecast import Forecast, concatenate
from app.core.model import Model
from app.core.periods import Calendar
from app.errors import Conflict
from app.services import compute, items
from app.services.history import History
from app.services.order_terms import numbers, periods_until
from app.services.overrides import NOTE, NOTE_FIELDS
from app.store.series import KEYS

STALE_AFTER = 2  # periods
_KEPT = 6  # states of the data and models whose forecasts stay in memory


class NoHistory(Conflict):
    title = "No sales history"


@dataclass(frozen=True)
class Outlook:
    """`forecast` has a row for each series asked for, and `overrides` a list of the notes on each.

    `catalogue` is the model's own forecast for every row of the history.
    """

    forecast: Forecast
    overrides: pl.Series
    catalogue: Forecast


@dataclass
class _Entry:
    """What is computed once for a model and a history. It holds the model, so that no other can take its `id`."""

    model: Model
    lock: threading.Lock = field(default_factory=threading.Lock)
    forecast: Forecast | None = None
    categories: pl.DataFrame | None = None
    lost_sales: tuple[Ints, Ints, Floats] | None = None


_entries: OrderedDict[tuple[int, str, int], _Entry] = OrderedDict()
_entries_lock = threading.Lock()


def outlook(
    db: sa.Connection, model: Model, history: History, series: pl.DataFrame, overridden: pl.DataFrame, reach: Ints
) -> Outlook:
    """For rows from `items.terms`, and the overrides in force on them. Each row needs `reach` periods.

    Flags and notes speak only of a row's own periods, so that they do not depend on the other rows.
    """
    require_history(history)
    entry, horizon = _entry(model, history), int(reach.max())
    catalogue = _catalogue(entry, history, horizon)
    rows, heirs = _sources(history, catalogue, series)
    forecast = catalogue.head(horizon).take(rows.clip(0))
    flags = {name: raised[rows] & (rows >= 0) for name, raised in history.flags.items()}
    flags["inherited_history"] |= heirs
    if (rows < 0).any():
        forecast = _with_newcomers(db, entry, history, catalogue.head(horizon), rows, series)
    calendar = history.panel.calendar
    forecast = _within_lifetime(replace(forecast, flags=forecast.flags | flags), series, calendar, reach)
    forecast, notes = _with_overrides(forecast, overridden, calendar, reach)
    return Outlook(forecast, notes, catalogue)


def lost_sales(model: Model, history: History) -> tuple[Ints, Ints, Floats]:
    """The row, the column and the estimated lost sales of each stockout: the latest first, then the largest."""
    require_history(history)
    entry = _entry(model, history)
    with entry.lock:
        if entry.lost_sales is None:
            rows, periods = np.nonzero(history.panel.stockout)
            lost = model.forecaster.lost_sales(history.panel, compute.runner())[rows, periods].astype(float)
            order = np.lexsort((-lost, -periods))
            entry.lost_sales = rows[order], periods[order], lost[order]
        return entry.lost_sales


def require_history(history: History) -> None:
    if not len(history.panel) or not history.panel.periods:
        raise NoHistory("No complete period of sales lies before that date.", "Load history with POST /sales.")


def stale(history: History, series: pl.DataFrame, now: float) -> Bools:
    """Whether each series' location went silent too long before the calendar position `now`.

    A location with no sales at all is as fresh as the history as a whole.
    """
    calendar = history.panel.calendar
    firsts = history.keys["location"].search_sorted(series["location"]).to_numpy().clip(0, len(history.keys) - 1)
    known = (history.keys["location"].gather(firsts) == series["location"]).to_numpy()
    behind = periods_until(pl.Series(history.ends[firsts]), calendar, now, np.nan)
    return np.where(known & ~np.isnan(behind), behind, history.panel.cutoff - now) < -STALE_AFTER - 1e-9


def _entry(model: Model, history: History) -> _Entry:
    key = (id(model), history.version, history.panel.cutoff)
    with _entries_lock:
        entry = _entries.setdefault(key, _Entry(model))
        _entries.move_to_end(key)
        if len(_entries) > _KEPT:
            _entries.popitem(last=False)
    return entry


def _catalogue(entry: _Entry, history: History, horizon: int) -> Forecast:
    """One thread computes while those that need the same wait. Doubling keeps ever longer horizons from each paying."""
    if entry.forecast is None or entry.forecast.horizon < horizon:
        with entry.lock:
            have = 0 if entry.forecast is None else entry.forecast.horizon
            if have < horizon:
                longer = max(horizon, min(2 * have, history.panel.calendar.per_year))
                entry.forecast = entry.model.forecast(history.panel, longer, compute.runner())
    assert entry.forecast is not None
    return entry.forecast


def _sources(history: History, catalogue: Forecast, series: pl.DataFrame) -> tuple[Ints, Bools]:
    """The catalogue's row for each series, or -1 for one with no known sales, and whether that is a predecessor's.

    History has already joined the predecessors in the item table. This is for one that only the call names.
    """

    def with_sales(keys: pl.DataFrame) -> Ints:
        rows = history.rows(keys)
        return np.where(catalogue.flags["no_history"][rows], -1, rows)

    rows = with_sales(series.select(KEYS))
    heirs = (rows < 0) & series["replaces"].is_not_null().to_numpy()
    if heirs.any():
        rows[heirs] = with_sales(series.filter(heirs).select("location", sku="replaces"))
    return rows, heirs & (rows >= 0)


def _with_newcomers(
    db: sa.Connection, entry: _Entry, history: History, catalogue: Forecast, rows: Ints, series: pl.DataFrame
) -> Forecast:
    """Only an item with a category or a launch date borrows. A mistyped SKU or a bin never sold from must not."""
    with entry.lock:
        if entry.categories is None:
            entry.categories = items.categories(db, history.keys)
    new = series.filter(rows < 0)
    described = entry.categories.clear().vstack(
        items.categories(db, new.select(KEYS)).match_to_schema(
            entry.categories.schema, missing_columns="insert", extra_columns="ignore"
        )
    )
    has_category = described.select(pl.sum_horizontal(pl.all().is_not_null()) > len(KEYS)).to_series()
    declared = has_category | new["launch_date"].is_not_null()
    seekers = described.with_columns(sku=pl.when(declared).then("sku"))
    borrowed, peers = newcomers.borrow(catalogue, entry.categories, seekers)
    borrowed = replace(borrowed, flags=borrowed.flags | {"nothing_to_borrow": peers == 0})
    return concatenate([catalogue.take(rows[rows >= 0]), borrowed]).take((rows < 0).argsort(kind="stable").argsort())


def _within_lifetime(forecast: Forecast, series: pl.DataFrame, calendar: Calendar, reach: Ints) -> Forecast:
    """No demand before the launch date, or from the discontinue date on."""
    launch = periods_until(series["launch_date"], calendar, forecast.first, -np.inf)
    end = periods_until(series["discontinue_date"], calendar, forecast.first, np.inf)
    periods = np.arange(forecast.horizon)
    share = ((end[:, None] - periods).clip(0, 1) - (launch[:, None] - periods).clip(0, 1)).clip(0).astype(np.float32)
    flags = forecast.flags | {"not_launched": launch > 0, "discontinued": end < reach}
    return replace(forecast, mean=forecast.mean * share, variance=forecast.variance * share, flags=flags)


def _with_overrides(
    forecast: Forecast, overridden: pl.DataFrame, calendar: Calendar, reach: Ints
) -> tuple[Forecast, pl.Series]:
    """The forecast with planners' means, and the notes of the overrides that each row used."""
    notes = pl.Series("forecast_overrides", [[]], pl.List(NOTE)).new_from_index(0, len(forecast))
    changes = overridden.filter(kind="forecast") if len(overridden) else overridden
    if changes.is_empty():
        return forecast, notes
    first, last = (calendar.number(changes[name].to_numpy())[:, None] - forecast.first for name in ("start", "end"))
    line, periods = changes["line"].to_numpy(), np.arange(forecast.horizon)
    covers = (periods >= first) & (periods <= last) & (periods < reach[line, None])
    change, period = np.nonzero(covers)
    latest = np.full(forecast.mean.shape, -1)
    np.maximum.at(latest, (line[change], period), change)

    old, unit = forecast.mean.astype(float), forecast.unit[:, None]
    quantity, factor = numbers(changes, "quantity")[latest], numbers(changes, "factor")[latest]
    mean = np.where(np.isnan(quantity), old * factor, quantity)
    # Variance beyond a Poisson's grows as the mean to the power 1.5, as it does in the forecasters' own spread.
    variance = mean * unit + (forecast.variance - old * unit).clip(0) * (mean / old.clip(1e-3)) ** 1.5
    mean, variance = np.where(latest < 0, old, mean), np.where(latest < 0, forecast.variance, variance)

    used = changes[np.unique(latest[latest >= 0])].group_by("line").agg(notes=pl.struct(NOTE_FIELDS))
    lines = pl.DataFrame({"line": np.arange(len(forecast), dtype=np.uint32)})
    notes = lines.join(used, "line", "left", maintain_order="left")["notes"].fill_null([]).alias(notes.name)
    flags = forecast.flags | {"forecast_override": (latest >= 0).any(axis=1)}
    return replace(forecast, mean=mean.astype(np.float32), variance=variance.astype(np.float32), flags=flags), notes
