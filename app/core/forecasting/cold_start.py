"""A forecast for a series with no history, borrowed from its peers."""

from dataclasses import replace

import numpy as np
import polars as pl

from app.core.arrays import Ints
from app.core.forecasting.forecast import Forecast


def borrow(forecast: Forecast, known: pl.DataFrame, new: pl.DataFrame) -> tuple[Forecast, Ints]:
    """A forecast for each row of `new`, and (m,) how many peers it came from. With none, it is 0.

    `known` describes the rows of `forecast`. Both frames have location, sku and the same categories.
    The peers are the same SKU elsewhere, else the narrowest of the series' categories at its location, else the
    narrowest anywhere. The newcomer could turn out like any of them, so their differences add to its variance.
    """
    categories = [name for name in new.columns if name not in ("location", "sku")]
    lenders = known.with_columns(_row=pl.int_range(pl.len())).filter(~forecast.flags["no_history"])
    mean, variance = np.zeros((2, len(new), forecast.horizon), forecast.mean.dtype)
    unit, peers, weekdays = np.ones(len(new)), np.zeros(len(new), np.int64), np.ones((len(new), 7))
    for tier in ([["sku"]], [["location", name] for name in categories], [[name] for name in categories]):
        seeking = peers == 0
        for shared in tier:
            groups = lenders.join(new.filter(seeking), shared, "semi").group_by(shared).agg(pl.col("_row").sort())
            if groups.is_empty():
                continue
            numbered = groups.select(*shared, _group=pl.int_range(pl.len()))
            group = new.join(numbered, shared, "left", maintain_order="left")["_group"].fill_null(-1).to_numpy()
            size = groups["_row"].list.len().to_numpy().astype(np.int64)
            pooled = _pool(forecast.take(groups["_row"].explode().to_numpy()), size).take(group)
            better = seeking & (group >= 0) & ((peers == 0) | (size[group] < peers))
            mean[better], variance[better] = pooled.mean[better], pooled.variance[better]
            unit[better], peers[better] = pooled.unit[better], size[group][better]
            weekdays[better] = pooled.weekdays[better]
    flags = {"no_history": np.ones(len(new), bool)}
    borrowed = Forecast(forecast.first, mean, variance, unit, forecast.correlation, flags, weekdays=weekdays)
    return replace(borrowed, calendar=forecast.calendar, event_names=forecast.event_names), peers


def _pool(members: Forecast, size: Ints) -> Forecast:
    """One row for each run of `size` members: the mixture of their distributions."""
    starts, means = size.cumsum() - size, members.mean.astype(np.float64)
    mean = np.add.reduceat(means, starts) / size[:, None]
    dispersion = members.variance + (means - mean.repeat(size, axis=0)) ** 2
    variance, unit = np.add.reduceat(dispersion, starts) / size[:, None], np.minimum.reduceat(members.unit, starts)
    weekdays = np.add.reduceat(members.weekdays, starts) / size[:, None]
    return replace(members.take(starts), mean=mean, variance=variance, unit=unit, weekdays=weekdays)
