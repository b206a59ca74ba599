"""The game that scores forecasts, not orders."""

from pathlib import Path

import numpy as np

from benchmarks.games.erp import Erp, Json
from benchmarks.games.history import read_sales
from benchmarks.service import new_service

MONTHS = 12
LEVELS = (np.arange(1, 10) / 10).tolist()


def accuracy(folder: Path, recipe: Json) -> Json:
    """The last 12 months of the complete monthly series: weighted quantile loss, RMSE and bias."""
    history = read_sales(folder)
    history = history.take(np.asarray(history.in_stock.all(axis=1)))
    with new_service() as service:
        erp = Erp(service, history, len(history.dates) - MONTHS, "month", holding_cost=0.2, shortage_cost=1.0)
        erp.train({"horizon": MONTHS} | recipe)
        reply = service.call("POST", "/forecast", json={"horizon": MONTHS, "quantiles": LEVELS}).json()
    by_key = {(line["location"], line["sku"]): line for line in reply["lines"]}
    lines, actual = [by_key[key] for key in history.keys], history.demand[:, -MONTHS:]
    mean = np.array([line["mean"] for line in lines])
    errors = {q: actual - np.array([line["quantiles"][str(q)] for line in lines]) for q in LEVELS}
    wql = np.mean([2 * np.maximum(q * e, (q - 1) * e).sum() / actual.sum() for q, e in errors.items()])
    rmse, bias = np.sqrt(((mean - actual) ** 2).mean()), mean.sum() / actual.sum() - 1
    return {"wql": round(wql, 3), "rmse": round(rmse, 3), "bias": round(bias, 3)} | erp.timings()
