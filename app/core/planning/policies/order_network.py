"""The neural policy's network.

Its hidden layers follow a few imagined futures. Each layer adds one delivery to the stock and sells a learned
demand from it, which is a ReLU. The order tops what is left up to a learned target. An ordinary network reads the
forecasts and the lead time, and sets those demands, the target and the weight of each future.

Stock passes only through weights of one sign, and so does the cost ratio. More stock therefore never raises an
order, and a higher shortage cost never lowers it, whatever the training found.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from app.core import distributions
from app.core.arrays import Floats
from app.core.inventory.state import sell
from app.core.networks import Weights, forward, new_layers

FUTURES = 8
_LAYERS = 8  # with a table of noise of their own; earlier steps use the tables again
_CONTEXT, _HIDDEN = 9, 32
_QUANTILE_RATIOS = np.array([0.35, 0.6, 1.0])  # multiples of the cost ratio whose critical quantiles are seen

# What the ordinary network puts out, with the values from which training starts.
HEADS = {
    "pace": [1.0],  # times the mean of each step before the arrival
    "noise": [0.0] * FUTURES,  # times its deviation, for each future
    "cost_sensitivity": [0.3],  # how much a higher cost ratio raises that noise
    "share": [0.0] * FUTURES,  # each future's weight, as a logit
    "trust": [0.9],  # the sum of those weights
    "cover": [1.0],  # times the cycle's mean, in the target
    "safety": [0.0],  # times its deviation
    "rise": [0.2, 0.1],  # how much a higher cost ratio raises that safety
    "quantiles": [0.4, 0.7, 0.6],  # the weights of the cycle's quantiles
}


@dataclass(frozen=True)
class PolicyInputs:
    """What the network sees of m decisions, apart from stock. Quantities are in steps of the series' unit.

    mean, deviation  (m, K + 1) demand in each step before the arrival, padded in front with zeros, then in the cycle
    quantiles        (m, 3) of the cycle's demand
    context          (m, 9) ratios and logs, none of which depends on the costs
    ratio            (m,) shortage cost over holding cost
    """

    mean: Tensor
    deviation: Tensor
    quantiles: Tensor
    context: Tensor
    ratio: Tensor


def policy_inputs(
    mean: Floats, variance: Floats, zero_inflation: Floats, afterwards: Floats, lead: Floats, ratio: Floats
) -> PolicyInputs:
    """`mean` and `variance` are (m, K + 1), and the rest (m,). Tensors take the precision of `mean`."""
    deviation, odds, cycle = np.sqrt(variance), ratio[:, None] * _QUANTILE_RATIOS, mean[:, -1] + 0.1
    before = mean[:, :-1].sum(axis=1) / np.maximum(lead, 0.1) + 0.1
    context = [
        np.log(cycle).clip(None, 5) / 2,
        1 / (1 + cycle),
        np.log((deviation[:, -1] + 0.1) / cycle).clip(-3, 2),
        np.log((variance[:, -1] + 0.1) / cycle).clip(0, 5) / 2,
        np.log((afterwards + 0.1) / cycle).clip(-2, 2),
        np.log(before / cycle).clip(-2, 2) * (lead > 0),
        np.log1p(lead) - 1,
        lead / 4 - 0.5,
        zero_inflation,
    ]
    quantiles = distributions.quantiles(mean[:, -1], variance[:, -1], zero_inflation, odds / (1 + odds))
    parts = (mean, deviation, quantiles, np.column_stack(context), ratio)
    return PolicyInputs(*(torch.from_numpy(part.astype(mean.dtype)) for part in parts))


def new_weights(seed: int) -> Weights:
    """A network that starts as a rough newsvendor."""
    rng, start = np.random.default_rng(seed), [value for values in HEADS.values() for value in values]
    levels = ndtri((np.arange(FUTURES) + 0.5) / FUTURES)
    noise = torch.tensor(np.array([rng.permutation(levels) for _ in range(_LAYERS)]), dtype=torch.float32)
    return new_layers((_CONTEXT, _HIDDEN, len(start)), torch.Generator().manual_seed(seed)) | {"luck": noise}


def plan(weights: Weights, seen: PolicyInputs) -> tuple[Tensor, Tensor, Tensor]:
    """The (m, K, FUTURES) demands, the (m, FUTURES) weights and the (m,) target, none of which depends on stock."""
    outputs = forward(weights, seen.context)[0] + torch.tensor([v for values in HEADS.values() for v in values])
    head = dict(
        zip(HEADS, outputs.tensor_split(np.cumsum([len(v) for v in HEADS.values()])[:-1].tolist(), 1), strict=True)
    )
    log_ratio = (seen.ratio[:, None] / 5).log()
    layers = torch.arange(1 - seen.mean.shape[1], 0) % _LAYERS
    noise = weights["luck"][layers] + (head["noise"] + head["cost_sensitivity"] ** 2 * log_ratio)[:, None]
    demand = head["pace"][:, None] * seen.mean[:, :-1, None] + noise * seen.deviation[:, :-1, None]
    mean, deviation = seen.mean[:, -1:], seen.deviation[:, -1:]
    rise = head["rise"] ** 2 * torch.cat([log_ratio, -(-log_ratio / 2).exp()], 1)
    parts = [head["cover"] * mean, head["safety"] * deviation, rise * deviation]
    target = torch.cat([*parts, head["quantiles"] ** 2 * (seen.quantiles - mean)], 1).sum(1)
    return demand, head["share"].softmax(1) * head["trust"].abs(), target


def order(demand: Tensor, share: Tensor, target: Tensor, on_hand: Tensor, arriving: Sequence[Tensor]) -> Tensor:
    """(m,) quantities. `arriving` has (m,) for each step before the arrival, and may have one for its morning."""
    stock = on_hand[:, None]
    for step, delivery in enumerate(arriving):
        stock = stock + delivery[:, None]
        if step < demand.shape[1]:
            stock = sell(stock, demand[:, step])[0]
    return (target - (share * stock).sum(1)).relu()
