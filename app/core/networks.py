"""What the neural forecaster and the neural policy share: weights as a plain dict, and the loop that trains them."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor

Weights = dict[str, Tensor]


def new_layers(sizes: Sequence[int], generator: torch.Generator, copies: int = 1) -> Weights:
    """`copies` feed-forward networks side by side. Each starts by putting out zeros, which changes nothing."""
    weights = {}
    for layer, (inputs, outputs) in enumerate(pairwise(sizes)):
        scale = inputs**-0.5 if layer < len(sizes) - 2 else 0
        weights[f"weight{layer}"] = torch.randn(copies, inputs, outputs, generator=generator) * scale
        weights[f"bias{layer}"] = torch.zeros(copies, 1, outputs)
    return weights


def without_constant_inputs(weights: Weights, inputs: Tensor) -> Weights:
    """New layers that start with no weight on what hardly varies in these standardised (m, inputs).

    Training would leave such weights as they were drawn, and they would add noise when the input varies in service.
    """
    return weights | {"weight0": weights["weight0"] * (2 * inputs.std(0)).clamp(max=1)[:, None]}


def doubled(weights: Weights) -> Weights:
    """In double precision, a line rounds the same way alone as in bulk."""
    return {name: tensor.double() for name, tensor in weights.items()}


def forward(weights: Weights, inputs: Tensor) -> Tensor:
    """(copies, m, outputs) from (m, inputs), or from (copies, m, inputs)."""
    values, layer = inputs @ weights["weight0"] + weights["bias0"], 1
    while f"weight{layer}" in weights:
        values, layer = values.relu() @ weights[f"weight{layer}"] + weights[f"bias{layer}"], layer + 1
    return values


def descend(weights: Weights, loss: Callable[[], Tensor], steps: int, rate: float, decay: float) -> Weights:
    """Train in place with AdamW, at a rate that rises briefly and then falls to zero."""
    torch.set_num_threads(1)  # results repeat exactly; fits run side by side instead
    parameters = [tensor.requires_grad_() for tensor in weights.values()]
    optimiser = torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min(20 * (step + 1) / steps, 1) * (1 - step / steps)
        optimiser.zero_grad()
        loss().backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
    return {name: tensor.detach() for name, tensor in weights.items()}
