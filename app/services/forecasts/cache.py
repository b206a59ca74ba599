"""What a model makes of a whole history, computed once in each process and shared between requests."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Floats, Ints
from app.core.forecasting.features.pooled import PooledSource
from app.core.forecasting.forecast import Forecast, concatenate
from app.core.model import Model
from app.errors import Conflict
from app.services import compute
from app.services.history import History
from app.services.history.ledger import Ledger
from app.services.ingest import items

_KEPT = 6  # pairs of a model and a view of the present sales


class NoHistory(Conflict):
    title = "No sales history"


@dataclass
class _Entry:
    """Holds its model, so that no other object can take the `id` by which the entry is found."""

    model: Model
    ledger: Ledger
    lock: threading.Lock = field(default_factory=threading.Lock)
    pooled: tuple[PooledSource, Forecast] | None = None
    categories: pl.DataFrame | None = None
    lost_sales: tuple[Ints, Ints, Floats] | None = None


_entries: OrderedDict[tuple[int, str], _Entry] = OrderedDict()
_entries_lock = threading.Lock()


def require_history(history: History) -> None:
    if not len(history.panel) or not history.panel.periods:
        remedy = "Upload sales (POST /sales) that cover a whole period. Orders use only those before the order date."
        raise NoHistory("There is no complete period of sales to forecast from.", remedy)


def forecast(model: Model, history: History, horizon: int) -> Forecast:
    """Every series, as it was before this period's orders told of empty shelves, for `horizon` periods or more."""
    return _pooled(model, history.settled, horizon)[1]


def forecast_rows(model: Model, history: History, horizon: int, rows: Ints) -> Forecast:
    """The series in `rows`, each with what its own empty shelf has told.

    What groups share stays as it was, so one line's stock neither moves another's order nor costs a whole forecast.
    """
    block, whole = _pooled(model, history.settled, horizon)
    chosen = whole.head(horizon).take(rows)
    emptied = np.flatnonzero(history.panel.stockout[rows, -1] != history.settled.panel.stockout[rows, -1])
    if not len(emptied):
        return chosen
    own = replace(block.take(rows[emptied]), panel=history.panel.take(rows[emptied]))
    return overlaid(chosen, emptied, model.forecaster.predict(own).head(horizon))


def overlaid(forecast: Forecast, rows: Ints, others: Forecast) -> Forecast:
    """The forecast with `others` in the place of its `rows`."""
    source = np.arange(len(forecast))
    source[rows] = len(forecast) + np.arange(len(rows))
    return concatenate([forecast, others]).take(source)


def categories(db: sa.Connection, model: Model, history: History) -> pl.DataFrame:
    """`items.categories` for every series."""
    entry = _entry(model, history.settled)
    if entry.categories is None:
        entry.categories = items.categories(db, history.keys)
    return entry.categories


def lost_sales(model: Model, history: History) -> tuple[Ints, Ints, Floats]:
    """The row, the column and the estimated lost sales of each stockout: the latest first, then the largest."""
    entry = _entry(model, history)
    if entry.lost_sales is None:
        rows, periods = np.nonzero(history.panel.stockout)
        lost = model.forecaster.lost_sales(history.panel, compute.runner())[rows, periods].astype(float)
        order = np.lexsort((-lost, -periods))
        entry.lost_sales = rows[order], periods[order], lost[order]
    return entry.lost_sales


def _entry(model: Model, history: History) -> _Entry:
    require_history(history)
    key = (id(model), history.version)
    with _entries_lock:
        if key not in _entries:
            # An entry keeps its history's arrays alive, so those from before an upload go at once.
            for old in [old for old, entry in _entries.items() if entry.ledger is not history.ledger]:
                del _entries[old]
        entry = _entries.setdefault(key, _Entry(model, history.ledger))
        _entries.move_to_end(key)
        if len(_entries) > _KEPT:
            _entries.popitem(last=False)
    return entry


def _pooled(model: Model, history: History, horizon: int) -> tuple[PooledSource, Forecast]:
    """One thread computes, and those that need its result wait.

    Reading the history costs far more than a period ahead, so it goes to the model's horizon, and beyond by doubling.
    """
    entry = _entry(model, history)
    if entry.pooled and entry.pooled[1].horizon >= horizon:
        return entry.pooled
    with entry.lock:
        have = entry.pooled[1].horizon if entry.pooled else 0
        if not entry.pooled or have < horizon:
            longer = max(horizon, model.forecaster.design.horizon, min(2 * have, history.panel.calendar.per_year))
            block = model.forecaster.pool(history.panel, longer, compute.runner())
            entry.pooled = block, concatenate(list(compute.runner()(model.forecaster.predict, block.pieces())))
        return entry.pooled
