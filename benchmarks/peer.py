"""mlforecast with LightGBM, as its users set it up. It runs as a process of its own, so that its memory is its own.

It reads `history.parquet` and `plans.parquet` from a folder, writes `peer.parquet`, and prints its seconds.
"""

import sys
import time
from pathlib import Path

import polars as pl
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean


def main(folder):
    history, plans = pl.read_parquet(folder / "history.parquet"), pl.read_parquet(folder / "plans.parquet")
    horizon = plans["ds"].n_unique()
    began = time.perf_counter()
    forecaster = MLForecast(
        models={"mean": LGBMRegressor(objective="tweedie", n_estimators=300, verbosity=-1)},
        freq="1w",
        lags=[1, 2, 3, 4, 52],
        lag_transforms={1: [RollingMean(weeks, min_samples=1) for weeks in (4, 13, 26, 52)]},
        date_features=["week"],
    )
    # Dropping rows that lack a lag would drop the young series altogether, and LightGBM takes missing values.
    forecaster.fit(
        history, static_features=["category"], max_horizon=horizon, dropna=False, as_numpy=True, cache_train_df=False
    )
    forecast = forecaster.predict(horizon, X_df=plans)
    print(time.perf_counter() - began)
    forecast.write_parquet(folder / "peer.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
