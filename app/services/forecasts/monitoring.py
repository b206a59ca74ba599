"""Keeps the forecasts that the champion served, and scores them against the sales that have arrived since."""

import io
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Ints
from app.core.calendar import Calendar
from app.core.chunks import chunks
from app.core.evaluation import drift
from app.core.evaluation.accuracy import estimated_demand
from app.core.evaluation.drift import Monitoring, Served
from app.core.forecasting.forecast import Forecast
from app.services import history
from app.services.forecasts.stored import StoredForecast
from app.services.history import History
from app.services.ingest import items
from app.services.models import registry
from app.services.terms import as_quoted, terms_of
from app.store import served, versions
from app.store.cache import memoized
from app.store.database import try_lock

MAX_SERIES = 5000  # those with the largest forecasts, which carry the cost
_HORIZON = {"day": 7, "week": 4, "month": 4}


def record(db: sa.Connection, model_id: int, forecast: StoredForecast) -> None:
    """Keep a served forecast in place of an earlier one from the same period.

    Only the champion's count, and only for periods that it was not trained on and that are not known already.
    """
    past, horizon = forecast.history, min(forecast.pooled.horizon, _HORIZON[forecast.history.calendar.period])
    first = past.calendar.first_day(past.cutoff)
    heading = {"first": first, "model": model_id, "period": past.calendar.period, "data_version": past.version}
    if past.periods < past.ledger.periods or served.horizon(db, heading) >= horizon:
        return
    champion = registry.champion(db)
    # A call that finds another one recording does not wait for it.
    if champion is None or champion.id != model_id or champion.cutoff > first or not try_lock(db, "served forecasts"):
        return
    served.put(db, heading, horizon, _pack(forecast, horizon))


def report(db: sa.Connection) -> Monitoring:
    """Worked out anew for each state of the data, so it follows corrections as well as new sales."""
    with versions.snapshot(db) as frozen:
        found, champion = _report(frozen, history.load(frozen)), registry.champion(frozen)
    retrained = bool(champion and found.periods and champion.cutoff > found.periods[-1].period)
    return found.model_copy(update={"retrained": retrained})


def calls_for_training(db: sa.Connection) -> bool:
    """Whether demand has drifted, and the champion has not learned from it."""
    return registry.champion(db) is not None and (found := report(db)).drift and not found.retrained


@memoized(1, key=lambda db, past: (past.version, served.version(db)))
def _report(db: sa.Connection, past: History) -> Monitoring:
    rows = served.of_period(db, past.calendar.period)
    # Weeks may have started on another day.
    return _assess(db, past, [row for row in rows if past.calendar.position(row.first) % 1 == 0])


def _assess(db: sa.Connection, stored: History, rows: list[sa.Row[*tuple[Any, ...]]]) -> Monitoring:
    calendar, due = stored.calendar, range(stored.first, stored.cutoff)
    rows = [row for row in rows if int(calendar.number(row.first)) in due]
    tables = [pl.read_parquet(row.content) for row in rows]
    places = [stored.rows(table.select("location", "sku")) for table in tables]
    scored = np.setdiff1d(np.concatenate([[-1], *places]), -1)
    if not len(scored):
        return Monitoring()
    made = [
        _unpack(row.model, calendar, int(calendar.number(row.first)), table, place, scored)
        for row, table, place in zip(rows, tables, places, strict=True)
    ]
    keys, panel = stored.keys[scored], stored.take(scored)
    demand = estimated_demand(panel, registry.serving(db).forecaster)
    return drift.assess(keys.rows(), panel, demand, terms_of(as_quoted(items.terms(db, keys)), calendar), made)


def _pack(forecast: StoredForecast, horizon: int) -> bytes:
    keys, buffer = forecast.history.keys, io.BytesIO()
    next_period = np.concatenate([forecast.take(rows).mean[:, 0].copy() for rows in chunks(len(keys))])
    rows = np.argsort(-next_period, kind="stable")[:MAX_SERIES]
    largest = forecast.take(rows).head(horizon)
    columns = {name: getattr(largest, name) for name in ("mean", "variance", "unit")} | {
        "lumpiness": largest.zero_inflation
    }
    keys[rows].with_columns(**columns).write_parquet(buffer)
    return buffer.getvalue()


def _unpack(model: int, calendar: Calendar, first: int, table: pl.DataFrame, places: Ints, scored: Ints) -> Served:
    """Lay a stored forecast out on the `scored` rows of the history. `places` are its own, -1 if deleted since."""
    table, rows = table.filter(places >= 0), np.searchsorted(scored, places[places >= 0])
    mean, variance = np.full((2, len(scored), _HORIZON[calendar.period]), np.nan)
    unit, zero_inflation = np.ones(len(scored)), np.zeros(len(scored))
    for whole, part in ((mean, table["mean"].to_numpy()), (variance, table["variance"].to_numpy())):
        whole[rows, : part.shape[1]] = part
    unit[rows], zero_inflation[rows] = table["unit"].to_numpy(), table["lumpiness"].to_numpy()
    moments = np.nan_to_num(mean), np.nan_to_num(variance)
    forecast = Forecast(first, *moments, unit, zero_inflation=zero_inflation, calendar=calendar)
    return Served(model, forecast, ~np.isnan(mean))
