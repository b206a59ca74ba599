"""Quantile regression of total demand: how a series' level drifts, how it ends, and how heavy its tail is.

Small networks read the series' own features, and correct each quantile of `totals` at three spans. They are trained
by pinball loss on out-of-fold forecasts, with the tails weighted up, and averaged.
"""

from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch
from scipy.special import ndtr
from torch import Tensor

from app.core.arrays import Floats, Ints
from app.core.artifact import Saved
from app.core.forecasting import totals
from app.core.forecasting.features.matrix import FeatureMatrix
from app.core.forecasting.features.spec import for_errors
from app.core.networks import Weights, descend, forward, new_layers, without_constant_inputs

_COPIES, _HIDDEN, _BATCH = 4, 32, 512
_STEPS, _RATE, _DECAY = 400, 0.012, 0.3


@dataclass(frozen=True)
class Calibration:
    """`weights` also holds the `centre` and `scale` of the inputs, and the `scores` that the outputs are for.

    longest_span  the most periods that it learned from
    credibility   the share of each correction that is applied
    """

    features: list[str]
    longest_span: float
    credibility: float
    weights: Weights

    def corrections(self, matrix: FeatureMatrix, mean: Floats) -> Floats:
        """(m, SPANS, SCORES) from the rows for each series' first period, and that period's mean."""
        inputs = _standardised(_inputs(matrix, self.features, mean), self.weights)
        scores, outputs = self.weights["scores"].numpy(), _outputs(self.weights, inputs).mean(0).numpy()
        regridded = np.array([np.interp(totals.SCORES, scores, row) for row in np.eye(len(scores))], np.float32)
        return np.asarray(self.credibility * outputs @ regridded)

    def save(self) -> Saved:
        values = {name: value for name, value in vars(self).items() if name != "weights"}
        return Saved({"calibration": values}, {"calibration.safetensors": safetensors.torch.save(self.weights)})


@dataclass(frozen=True)
class Spans:
    """What came of m forecasts of total demand, in steps of the unit.

    row        (m,) of the feature matrix
    length     (m,) periods
    quantiles  (m, SCORES) before any correction, and `scale` (m,) that of the corrections
    demand     (m,)
    """

    row: Ints
    length: Ints
    quantiles: Floats
    scale: Floats
    demand: Floats


def fit(matrix: FeatureMatrix, mean: Floats, spans: Spans, credibility: float, seed: int) -> Calibration:
    generator, longest = torch.Generator().manual_seed(seed), max(float(spans.length.max()), 2)
    features = [name for name in for_errors(matrix.names) if name not in ("ahead", "factor")]
    raw = _inputs(matrix, features, mean)
    fixed = {
        "centre": raw[spans.row].mean(0),
        "scale": raw[spans.row].std(0) + 0.1,
        "scores": torch.tensor(totals.SCORES),
    }
    fixed["scores"] = fixed["scores"].float()
    inputs = _standardised(raw, fixed)[spans.row]
    place = np.log(spans.length) / np.log(longest) * (totals.SPANS - 1)
    nearness = (1 - np.abs(place[:, None] - np.arange(totals.SPANS))).clip(0)[..., None]
    # Counts are spread over the half unit on either side, as their quantiles are.
    demand = spans.demand + np.random.default_rng(seed).uniform(-0.5, 0.5, len(place))
    scale = spans.scale[:, None]  # 0 for a forecast of no demand, which no correction moves
    errors, importance = (demand[:, None] - spans.quantiles) / np.where(scale > 0, scale, 1), scale**0.25
    levels, by_level = ndtr(totals.SCORES), np.exp(totals.SCORES**2 / 2) ** 0.75
    arrays = (nearness, errors, importance * by_level, levels)
    near, error, weight, level = (torch.tensor(array, dtype=torch.float32) for array in arrays)
    layers = new_layers((inputs.shape[1], _HIDDEN, totals.SPANS * len(levels)), generator, _COPIES)
    layers = without_constant_inputs(layers, inputs)

    def loss() -> Tensor:
        rows = torch.randint(len(inputs), (_COPIES, _BATCH), generator=generator)
        miss = error[rows] - (_outputs(layers | fixed, inputs[rows]) * near[rows]).sum(2)
        return (weight[rows] * (level * miss + (-miss).relu())).mean()

    weights = descend(layers, loss, _STEPS, _RATE, _DECAY) | fixed
    return Calibration(features, longest, credibility, weights)


def load(saved: Saved) -> Calibration:
    return Calibration(
        **saved.values["calibration"], weights=safetensors.torch.load(saved.files["calibration.safetensors"])
    )


def _inputs(matrix: FeatureMatrix, features: list[str], mean: Floats) -> Tensor:
    columns = [matrix.columns(features), np.log(mean + 1e-3).clip(-5, 5)]
    return torch.tensor(np.column_stack(columns), dtype=torch.float32)


def _standardised(inputs: Tensor, weights: Weights) -> Tensor:
    return ((inputs - weights["centre"]) / weights["scale"]).clamp(-5, 5)


def _outputs(weights: Weights, inputs: Tensor) -> Tensor:
    """(copies, m, SPANS, scores). They grow faster than the last layer does, and more so in the tails."""
    outputs = forward(weights, inputs).reshape(len(weights["weight0"]), -1, totals.SPANS, len(weights["scores"]))
    return outputs * (1 + outputs.abs() / 2) * weights["scores"].abs().clamp(min=0.5)
