"""A few small networks for all series and horizons, each with a negative-binomial head, averaged."""

from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn.functional import softplus

from app.core.arrays import Floats
from app.core.chunks import chunks
from app.core.forecasting.features.matrix import FeatureMatrix
from app.core.forecasting.features.spec import DAILY, SHARED
from app.core.forecasting.training_set import TrainingSet
from app.core.networks import Weights, descend, forward, new_layers, without_constant_inputs

_SIZE, _SIZE_BY_DAY = (16, 2.0), (32, 4.0)  # hidden units and epochs
_COPIES = 3
_BATCH = 512
_RATE = 0.006
_DECAY = 0.3
_NOISE = 0.5


@dataclass(frozen=True)
class Network:
    """`weights` also holds the `centre` and `scale` of the features."""

    weights: Weights

    def predict(self, matrix: FeatureMatrix) -> Floats:
        inputs = _standardised(matrix, self.weights)
        parts = [forward(self.weights, inputs[rows])[..., 0].clamp(-6, 4).exp().mean(0) for rows in chunks(len(inputs))]
        return np.asarray(matrix.base * torch.cat(parts).numpy())

    def save(self) -> bytes:
        return safetensors.torch.save(self.weights)


def _standardised(matrix: FeatureMatrix, weights: Weights) -> Tensor:
    return ((torch.tensor(matrix.features) - weights["centre"]) / weights["scale"]).clamp_(-6, 6)


def fit(training_set: TrainingSet, seed: int) -> Network:
    matrix, generator = training_set.matrix, torch.Generator().manual_seed(seed)
    # A feature that hardly varied must not be blown up when it does.
    scaling = {"centre": torch.tensor(matrix.features.mean(0)), "scale": torch.tensor(matrix.features.std(0) + 0.1)}
    inputs = _standardised(matrix, scaling)
    answers = torch.tensor(np.stack([matrix.base, training_set.drawn], axis=1), dtype=torch.float32)
    hidden, epochs = _SIZE_BY_DAY if DAILY[0] in matrix.names else _SIZE
    layers = without_constant_inputs(new_layers((inputs.shape[1], hidden, 2), generator, _COPIES), inputs)

    # Features that series share say which period it is. Noise keeps a period's accidents from being learned.
    noise = torch.tensor([_NOISE * (name in SHARED) for name in matrix.names])

    jitter = noise * torch.randn(16, _COPIES, _BATCH, len(noise), generator=generator)  # rows are drawn afresh

    def loss() -> Tensor:
        rows = torch.randint(len(inputs), (_COPIES, _BATCH), generator=generator)
        base, demand = answers[rows].unbind(-1)
        outputs = forward(layers, inputs[rows] + jitter[int(torch.randint(len(jitter), (), generator=generator))])
        log_mean = base.log() + outputs[..., 0]
        log_size = (base.log() / 2 - outputs[..., 1]).clamp(-6, 6)
        # The negative binomial's log likelihood, less a constant.
        size, logits = log_size.exp(), log_mean - log_size
        likelihood = (demand + size).lgamma() - size.lgamma() + demand * logits - (demand + size) * softplus(logits)
        return -likelihood.mean()

    steps = max(round(epochs * len(inputs) / _BATCH), 50)
    return Network(descend(layers, loss, steps, _RATE, _DECAY) | scaling)


def load(saved: bytes) -> Network:
    return Network(safetensors.torch.load(saved))
