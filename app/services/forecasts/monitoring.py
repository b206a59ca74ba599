"""Keeps the forecasts that the champion served, and scores them against the sales that have arrived since."""

import io
from datetime import date
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Ints
from app.core.evaluation import drift
from app.core.evaluation.accuracy import estimated_demand
from app.core.evaluation.drift import Monitoring, Served
from app.core.forecasting.forecast import Forecast
from app.services import history, preferences
from app.services.history import History
from app.services.ingest import items
from app.services.models import registry
from app.services.terms import terms_of
from app.store.database import try_lock
from app.store.tables.validation import served_forecasts
from app.store.versions import cached_by

MAX_SERIES = 5000  # those with the largest forecasts, which carry the cost
HORIZON = 4
KEPT = 26  # forecasts, one for each first period

_SERVED = sa.select(served_forecasts).order_by(served_forecasts.c.first)


def record(db: sa.Connection, model_id: int, stored: History, forecast: Forecast) -> None:
    """Keep a served forecast, whose rows are `stored.keys`, in place of an earlier one from the same period.

    Only the champion's count, and only for periods that it was not trained on.
    """
    calendar, forecast = stored.panel.calendar, forecast.head(HORIZON)
    first: date = calendar.start(forecast.first).tolist()
    row = {"first": first, "model": model_id, "period": calendar.period, "data_version": stored.version}
    if db.scalar(
        sa.select(served_forecasts.c.first).filter_by(**row).where(served_forecasts.c.horizon >= forecast.horizon)
    ):
        return
    champion = registry.champion(db)
    # A call that finds another one recording does not wait for it.
    if champion is None or champion.id != model_id or champion.cutoff > first or not try_lock(db, "served forecasts"):
        return
    newest = sa.select(served_forecasts.c.first).order_by(served_forecasts.c.first.desc()).limit(KEPT)
    db.execute(sa.delete(served_forecasts).filter_by(first=first))
    db.execute(
        sa.insert(served_forecasts).values(**row, horizon=forecast.horizon, content=_pack(stored.keys, forecast))
    )
    db.execute(sa.delete(served_forecasts).where(served_forecasts.c.first.not_in(newest)))


def _state(db: sa.Connection) -> str:
    made = db.execute(_SERVED.with_only_columns(*served_forecasts.c["model", "data_version", "horizon"])).all()
    return f"{history.version(db)} {made}"


@cached_by(_state)
def report(db: sa.Connection) -> Monitoring:
    """Worked out anew for each state of the data, so it follows corrections as well as new sales."""
    calendar = preferences.load(db).calendar
    served = db.execute(_SERVED.filter_by(period=calendar.period))
    rows = [row for row in served if calendar.position(row.first) % 1 == 0]  # weeks may have started on another day
    return _assess(db, rows) if rows else Monitoring()


def _assess(db: sa.Connection, rows: list[sa.Row[*tuple[Any, ...]]]) -> Monitoring:
    stored = history.load(db)
    calendar, due = stored.panel.calendar, range(stored.panel.first, stored.panel.cutoff)
    rows = [row for row in rows if int(calendar.number(row.first)) in due]
    tables = [pl.read_parquet(row.content) for row in rows]
    places = [stored.rows(table.select("location", "sku")) for table in tables]
    scored = np.setdiff1d(np.concatenate([[-1], *places]), -1)
    if not len(scored):
        return Monitoring()
    served = [
        _unpack(row.model, int(calendar.number(row.first)), table, place, scored)
        for row, table, place in zip(rows, tables, places, strict=True)
    ]
    keys, panel = stored.keys[scored], stored.panel.take(scored)
    demand = estimated_demand(panel, registry.serving(db)[1].forecaster)
    return drift.assess(keys.rows(), panel, demand, terms_of(items.terms(db, keys), calendar), served)


def _pack(keys: pl.DataFrame, forecast: Forecast) -> bytes:
    rows, buffer = np.argsort(-forecast.mean[:, 0], kind="stable")[:MAX_SERIES], io.BytesIO()
    largest = forecast.take(rows)
    columns = {name: getattr(largest, name) for name in ("mean", "variance", "unit")} | {
        "lumpiness": largest.zero_inflation
    }
    keys[rows].with_columns(**columns).write_parquet(buffer)
    return buffer.getvalue()


def _unpack(model: int, first: int, table: pl.DataFrame, places: Ints, scored: Ints) -> Served:
    """Lay a stored forecast out on the `scored` rows of the history. `places` are its own, -1 if deleted since."""
    table, rows = table.filter(places >= 0), np.searchsorted(scored, places[places >= 0])
    mean, variance = np.full((2, len(scored), HORIZON), np.nan)
    unit, zero_inflation = np.ones(len(scored)), np.zeros(len(scored))
    for whole, part in ((mean, table["mean"].to_numpy()), (variance, table["variance"].to_numpy())):
        whole[rows, : part.shape[1]] = part
    unit[rows], zero_inflation[rows] = table["unit"].to_numpy(), table["lumpiness"].to_numpy()
    forecast = Forecast(first, np.nan_to_num(mean), np.nan_to_num(variance), unit, zero_inflation=zero_inflation)
    return Served(model, forecast, ~np.isnan(mean))
