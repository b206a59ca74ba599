"""One set of boosted trees for all series and horizons, with a Tweedie loss and the moving average as its offset."""

from dataclasses import dataclass

import lightgbm
import numpy as np

from app.core.arrays import Floats
from app.core.forecasting.features.matrix import FeatureMatrix
from app.core.forecasting.training_set import TrainingSet

_TREES = 90
_SETTINGS = {
    "objective": "tweedie",
    "tweedie_variance_power": 1.3,
    "learning_rate": 0.09,
    "num_leaves": 24,
    "min_data_in_leaf": 300,
    "lambda_l2": 100,
    "max_delta_step": 1,
    "feature_fraction": 0.5,
    "max_bin": 31,
    "bin_construct_sample_cnt": 20_000,
    "extra_trees": True,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # fits and chunks run side by side instead
    "verbosity": -1,
}


@dataclass(frozen=True)
class Trees:
    booster: lightgbm.Booster

    def predict(self, matrix: FeatureMatrix) -> Floats:
        correction = self.booster.predict(matrix.features, raw_score=True, num_threads=1)
        return np.asarray(matrix.base * np.exp(np.asarray(correction)))

    def save(self) -> bytes:
        return self.booster.model_to_string().encode()


def fit(training_set: TrainingSet, seed: int) -> Trees:
    matrix = training_set.matrix
    rows = lightgbm.Dataset(matrix.features, training_set.mean, init_score=np.log(matrix.base))
    return Trees(lightgbm.train(_SETTINGS | {"seed": seed}, rows, _TREES))


def load(saved: bytes) -> Trees:
    return Trees(lightgbm.Booster(model_str=saved.decode()))
