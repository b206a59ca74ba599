"""A model's forecast of a whole history: made in chunks, once for each state of the data, and read by row.

A process reads it from a temporary file. It fills that file from Postgres if any process has saved the forecast
there, and otherwise computes it. So a dry run shares forecasts with real calls, and writes nothing.
"""

import ctypes
import hashlib
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

import app
from app.core.arrays import Bools, Ints, Rows
from app.core.chunks import chunks
from app.core.forecasting.features.pooled import PooledSource, series_per_chunk
from app.core.forecasting.forecast import BY_SERIES, Forecast, concatenate
from app.core.forecasting.forecaster import Forecaster
from app.errors import Conflict
from app.services import compute
from app.services.history import History, weekdays
from app.services.models.registry import ServingModel
from app.store import forecasts
from app.store.cache import memoized
from app.store.scratch import RowFile, as_records

_KEPT = 6  # in each process
_STEPS = {"day": 49, "week": 65, "month": 15}  # periods by which a horizon grows beyond the model's own
_ROWS = "rows"
# A forecast that other code made is not ours to read, even under the same version number.
_CODE = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(app.__file__).parent.rglob("*.py"))))).hexdigest()


class NoHistory(Conflict):
    title = "No sales history"


@dataclass(eq=False)
class StoredForecast:
    """Every series of a settled history. `example` is one of them, and has the fields that all series share."""

    key: str
    history: History
    forecaster: Forecaster
    pooled: PooledSource
    example: Forecast
    file: RowFile
    is_saved: bool = False

    def take(self, rows: Rows) -> Forecast:
        arrays = self.file.take(rows)
        by_series: dict[str, Any] = {name: arrays.pop(name) for name in BY_SERIES}
        return replace(self.example, flags=arrays, **by_series)

    def raised(self, flag: str, rows: Ints) -> Bools:
        return self.file.take(rows, [flag])[flag]

    def for_rows(self, history: History, rows: Ints) -> Forecast:
        """These series, each with what its own empty shelf has told `history` since it was settled.

        What groups share stays as it was, so one line's stock neither moves another's order nor costs a whole forecast.
        """
        chosen = self.take(rows)
        if history.earlier is None:
            return chosen
        emptied = np.flatnonzero(np.concatenate([_emptied(history, rows[part]) for part in chunks(len(rows))]))
        if not len(emptied):
            return chosen
        pooled = replace(self.pooled, source=history)
        pieces = (pooled.take(rows[emptied[part]]) for part in chunks(len(emptied), series_per_chunk(history)))
        again = concatenate(list(compute.runner()(self.forecaster.predict, pieces)))
        return overlaid(chosen, emptied, replace(again, weekdays=chosen.weekdays[emptied]))

    def save(self, db: sa.Connection) -> None:
        """Share it with other processes, and with this one after a restart. Never waits."""
        self.is_saved = self.is_saved or bool(forecasts.names(db, self.key, self.pooled.horizon))
        if self.is_saved:
            return
        arrays: dict[str, Iterable[NDArray[Any]]] = {_ROWS: map(self.file.records, chunks(len(self.history)))}
        for name, groupings in self.pooled.shared.items():
            for number, shared in enumerate(groupings):
                arrays[f"{name} {number}"] = [shared.table[part] for part in chunks(len(shared.table))]
        forecasts.save(db, self.key, self.pooled.horizon, self.history.uploads, arrays)


def require_history(history: History) -> None:
    if not len(history) or not history.periods:
        remedy = "Upload sales (POST /sales) that cover a whole period. Orders use only those before the order date."
        raise NoHistory("There is no complete period of sales to forecast from.", remedy)


def forecast(db: sa.Connection, model: ServingModel, history: History, horizon: int) -> StoredForecast:
    """Of `history.settled`, for `horizon` periods or more. `db` is a snapshot.

    Reading the history costs far more than a period ahead, so it goes to the model's horizon, and beyond in long steps.
    """
    require_history(history)
    key = hashlib.sha256(f"{_CODE} {model.checksums} {history.settled.version}".encode()).hexdigest()
    made = _made(history.uploads)
    if enough := [each for each in list(made) if each.key == key and each.pooled.horizon >= horizon]:
        return enough[0]
    learned, step = model.forecaster.design.horizon, _STEPS[history.calendar.period]
    horizon = learned if horizon <= learned else -(-horizon // step) * step
    if (found := _load_or_compute(key, horizon, db, model.forecaster, history.settled)) not in list(made):
        made.append(found)
    return found


def overlaid(forecast: Forecast, rows: Ints, others: Forecast) -> Forecast:
    """The forecast with `others` in the place of its `rows`."""
    source = np.arange(len(forecast))
    source[rows] = len(forecast) + np.arange(len(rows))
    return concatenate([forecast, others]).take(source)


@memoized(1, key=lambda uploads: uploads)
def _made(uploads: str) -> deque[StoredForecast]:
    """This process's latest forecasts from one version of the uploads."""
    return deque(maxlen=_KEPT)


@memoized(1, key=lambda key, horizon, *_: (key, horizon))
def _load_or_compute(
    key: str, horizon: int, db: sa.Connection, forecaster: Forecaster, past: History
) -> StoredForecast:
    if names := forecasts.names(db, key, horizon):
        tables: dict[str, list[NDArray[Any]]] = {}
        for name in names[1:]:
            table = np.concatenate(list(forecasts.batches(db, key, horizon, name)))
            tables.setdefault(name.rpartition(" ")[0], []).append(table)
        pooled = PooledSource(past, forecaster.design, horizon, past.periods).sharing(**tables)
        file = RowFile(forecasts.batches(db, key, horizon, _ROWS))
        return StoredForecast(key, past, forecaster, pooled, forecaster.predict(pooled.take(slice(1))), file)
    factors, file, patterns = RowFile(), RowFile(), weekdays.patterns(db, past)
    pooled = forecaster.pool(
        past, horizon, compute.runner(), lambda factor: factors.append(as_records({"factor": factor}))
    )
    parts = chunks(len(past), series_per_chunk(past))
    pieces = (replace(pooled.take(rows), known=factors.take(rows).get("factor")) for rows in parts)
    for rows, part in zip(parts, compute.runner()(forecaster.predict, pieces), strict=True):
        arrays = {name: getattr(part, name) for name in BY_SERIES} | {"weekdays": patterns[rows]}
        file.append(as_records(arrays | part.flags))
    ctypes.CDLL(None).malloc_trim(0)  # Or glibc keeps what the chunks used, and polars has an allocator of its own.
    return StoredForecast(key, past, forecaster, pooled, part.take(np.array([0])), file)


def _emptied(history: History, rows: Ints) -> Bools:
    """Whether this morning's stock has added to each row's stockouts, or to those that it inherits."""
    added = history.stockout_counts(rows) != history.settled.stockout_counts(rows)
    if len(heirs := np.flatnonzero(history.predecessors[rows] >= 0)):
        now, before = (each.take(rows[heirs]).stockout for each in (history, history.settled))
        added[heirs] = (now != before).any(axis=1)
    return np.asarray(added)
