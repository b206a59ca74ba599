"""The neural policy's network for frequent stockouts: an order every period, on a certain lead time.

Its hidden layers follow a few imagined futures. Each layer adds one delivery to the stock and sells a learned
demand from it, which is a ReLU. The order tops what is left up to a learned target. An ordinary network reads the
forecasts and the lead time, and sets those demands, the target and the weight of each future.

Stock passes only through weights of one sign, and so does the cost ratio. More stock therefore never raises an
order, and a higher shortage cost never lowers it, whatever the training found.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from app.core import distributions
from app.core.arrays import Bools, Floats
from app.core.inventory.state import Terms, sell
from app.core.networks import Weights, forward, new_layers

FUTURES = 8
_NOISE_STEPS = 8  # steps before the arrival that have scenario noise of their own; earlier ones repeat it
_HIDDEN = 32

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
CONTEXT = (
    *("log_demand", "slowness", "log_variation", "log_dispersion", "log_trend_after", "log_trend_before"),
    *("log_lead", "lead", "zero_inflation"),
)


@dataclass(frozen=True)
class Architecture:
    """What a network was trained to read and to put out, which its artifact keeps.

    usual_ratio      the cost ratio from which the others' logs are measured
    quantile_ratios  multiples of the cost ratio whose critical quantiles are seen
    ratios           the range of cost ratios, and `max_lead` the longest lead time, that it was trained for
    """

    usual_ratio: float
    context: Sequence[str] = CONTEXT
    heads: dict[str, list[float]] = field(default_factory=HEADS.copy)
    quantile_ratios: Sequence[float] = (0.35, 0.6, 1.0)
    ratios: tuple[float, float] = (1.0, 200.0)
    max_lead: int = 8

    @property
    def starts(self) -> list[float]:
        return [value for values in self.heads.values() for value in values]

    def covers(self, terms: Terms) -> Bools:
        """(n,) whether the timing is within range."""
        return np.asarray((terms.lead <= self.max_lead) & (terms.cycle == 1))


@dataclass(frozen=True)
class PolicyInputs:
    """What the network sees of m decisions, apart from stock. Quantities are in steps of the series' unit.

    mean, deviation  (m, K + 1) demand in each step before the arrival, padded in front with zeros, then in the cycle
    quantiles        (m, 3) of the cycle's demand
    context          (m, CONTEXT) ratios and logs, none of which depends on the costs
    ratio            (m,) shortage cost over holding cost
    """

    mean: Tensor
    deviation: Tensor
    quantiles: Tensor
    context: Tensor
    ratio: Tensor


def policy_inputs(
    shape: Architecture, demand: tuple[Floats, Floats, Floats], afterwards: Floats, lead: Floats, ratio: Floats
) -> PolicyInputs:
    """`demand` is the (m, K + 1) means and variances and the (m,) zero inflation. Tensors take the means' precision."""
    mean, variance, zero_inflation = demand
    deviation, odds, cycle = np.sqrt(variance), ratio[:, None] * np.array(shape.quantile_ratios), mean[:, -1] + 0.1
    before = mean[:, :-1].sum(axis=1) / np.maximum(lead, 0.1) + 0.1
    context = {
        "log_demand": np.log(cycle).clip(None, 5) / 2,
        "slowness": 1 / (1 + cycle),
        "log_variation": np.log((deviation[:, -1] + 0.1) / cycle).clip(-3, 2),
        "log_dispersion": np.log((variance[:, -1] + 0.1) / cycle).clip(0, 5) / 2,
        "log_trend_after": np.log((afterwards + 0.1) / cycle).clip(-2, 2),
        "log_trend_before": np.log(before / cycle).clip(-2, 2) * (lead > 0),
        "log_lead": np.log1p(lead) - 1,
        "lead": 2 * lead / shape.max_lead - 0.5,
        "zero_inflation": zero_inflation,
    }
    quantiles = distributions.quantiles(mean[:, -1], variance[:, -1], zero_inflation, odds / (1 + odds))
    parts = (mean, deviation, quantiles, np.column_stack([context[name] for name in shape.context]), ratio)
    return PolicyInputs(*(torch.from_numpy(part.astype(mean.dtype)) for part in parts))


def new_weights(shape: Architecture, seed: int) -> Weights:
    """A network that starts as a rough newsvendor."""
    rng, levels = np.random.default_rng(seed), ndtri((np.arange(FUTURES) + 0.5) / FUTURES)
    noise = torch.tensor(np.array([rng.permutation(levels) for _ in range(_NOISE_STEPS)]), dtype=torch.float32)
    sizes = len(shape.context), _HIDDEN, len(shape.starts)
    return new_layers(sizes, torch.Generator().manual_seed(seed)) | {"noise": noise}


def futures(shape: Architecture, weights: Weights, seen: PolicyInputs) -> tuple[Tensor, Tensor, Tensor]:
    """The (m, K, FUTURES) demands, the (m, FUTURES) weights and the (m,) target, none of which depends on stock."""
    outputs = forward(weights, seen.context)[0] + torch.tensor(shape.starts)
    head = dict(zip(shape.heads, torch.split(outputs, [len(v) for v in shape.heads.values()], 1), strict=True))
    log_ratio = (seen.ratio[:, None] / shape.usual_ratio).log()
    steps = torch.arange(1 - seen.mean.shape[1], 0) % len(weights["noise"])
    noise = weights["noise"][steps] + (head["noise"] + head["cost_sensitivity"] ** 2 * log_ratio)[:, None]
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
