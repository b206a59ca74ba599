"""The stock of a replaced item, which sells before its successor's does."""

import numpy as np
import polars as pl

from app.core.arrays import Floats
from app.core.planning.problem import PlanningProblem

_LONGEST_CHAIN = 10


def stock_left(series: pl.DataFrame, problem: PlanningProblem) -> Floats:
    """(n,) what each line's predecessors in the same call will still have when it launches, and can still sell."""
    inherited: Floats = np.zeros(len(series))
    if series["replaces"].null_count() == len(series):
        return inherited
    lines = series.select("location", "sku", "replaces").with_row_index()
    links = lines.join(lines.select("location", replaces="sku", old="index"), on=["location", "replaces"])
    new, old = (links.filter(pl.col("index") != pl.col("old"))[name].to_numpy() for name in ("index", "old"))

    limits, n = problem.limits, len(series)
    rate, launch = problem.forecast.mean[old, 0], np.broadcast_to(limits.starts_in, n)[new].clip(0)
    sells = rate.clip(1e-9) * (np.broadcast_to(limits.ends_in, n)[old] - launch).clip(0)
    free, successors = (problem.stock.position - limits.reserved).clip(0), np.bincount(old, minlength=n)[old]
    for _ in range(_LONGEST_CHAIN):  # Each pass carries stock one link further along a chain.
        inherited[new] = np.floor(np.clip(free[old] + inherited[old] - rate * launch, 0, sells) / successors)
    return inherited
