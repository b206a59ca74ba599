"""mlforecast with LightGBM, as its users set it up.

It reads `history.parquet` and `plans.parquet` from a folder, writes `peer.parquet`, and prints its seconds.
"""

import sys
import time
from pathlib import Path
from typing import Any

import polars as pl
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean, SeasonalRollingMean

FEATURES: dict[str, dict[str, Any]] = {
    "week": {
        "freq": "1w",
        "lags": [1, 2, 3, 4, 52],
        "lag_transforms": {1: [RollingMean(weeks, min_samples=1) for weeks in (4, 13, 26, 52)]},
        "date_features": ["week"],
    },
    "day": {
        "freq": "1d",
        "lags": [1, 7, 14, 364],
        "lag_transforms": {
            1: [RollingMean(days, min_samples=1) for days in (7, 28, 91)],
            7: [SeasonalRollingMean(7, 8, min_samples=1)],
        },
        "date_features": ["weekday", "ordinal_day"],
    },
}


def main(folder: Path, period: str) -> None:
    """Each week ahead has a model of its own. Days share one, which is fed its own forecasts."""
    history, plans = pl.read_parquet(folder / "history.parquet"), pl.read_parquet(folder / "plans.parquet")
    horizon = plans["ds"].n_unique()
    began = time.perf_counter()
    model = LGBMRegressor(objective="tweedie", n_estimators=300, verbosity=-1)
    forecaster = MLForecast(models={"mean": model}, **FEATURES[period])
    forecaster.fit(
        history,
        static_features=[name for name in ("category", "location") if name in history],
        max_horizon=horizon if period == "week" else None,
        dropna=False,  # or the young series would be dropped altogether. LightGBM takes missing values.
        as_numpy=True,
        cache_train_df=False,
    )
    forecast = forecaster.predict(horizon, X_df=plans)
    print(time.perf_counter() - began)
    forecast.write_parquet(folder / "peer.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
