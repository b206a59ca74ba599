"""The thesis's three open questions. Each is measured on the 56 weeks before the competition."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import torch

from app.core.arrays import Floats
from app.core.chunks import Runner
from app.core.forecasting.features import matrix
from app.core.forecasting.forecast import Forecast
from app.core.inventory.state import Stock, Terms
from app.core.model import Model, Recipe
from app.core.networks import Weights, descend, forward, new_layers
from app.core.planning.policies import neural, order_network
from app.core.planning.policies.episodes import Sampler
from app.core.planning.policies.mix import Mix
from app.core.planning.policies.order_network import Architecture
from app.core.training.trainer import Trainer
from benchmarks.thesis.replication import Table
from benchmarks.thesis.vn2 import OFFICIAL, Rule, Vn2, model_rule, orders

START, WEEKS, HORIZON = OFFICIAL - 56, 56, 13
RETRAINING = range(START, OFFICIAL, 28)
TREATMENTS = ("told the true demand", "generated from the lower bound", "taken as demand", "masked")


def stockouts(vn2: Vn2, run: Runner) -> Table:
    costs = list(run(partial(_closed_loop, vn2), TREATMENTS))
    rows = zip(TREATMENTS, costs, strict=True)
    return [
        {"weeks that end empty": name, "cost": f"{cost:,.0f}", "extra": f"{cost / costs[0] - 1:+.1%}"}
        for name, cost in rows
    ]


def _closed_loop(vn2: Vn2, treatment: str) -> float:
    """The model sees only the sales that its own orders allowed."""
    seen = replace(vn2.panel, sales=vn2.panel.sales.copy(), stockout=vn2.panel.stockout.copy())
    models: list[Model] = []

    def rule(t: int, stock: Stock) -> Floats:
        if t in RETRAINING:
            models.append(Trainer(seen.cut(t), vn2.terms, HORIZON).model(Recipe("lightgbm", "newsvendor")))
        ordered = model_rule(models[-1], seen, vn2.terms)(t, stock)
        available = stock.on_hand + stock.due[:, 0]
        empty = (available <= seen.sales[:, t]) & (treatment != TREATMENTS[0])
        seen.sales[empty, t] = np.nan if treatment == "masked" else available[empty]
        seen.stockout[:, t] |= empty & (treatment == TREATMENTS[1])
        return ordered

    return float(vn2.play(rule, START, WEEKS).cost.sum())


def other_terms(vn2: Vn2) -> Table:
    """One model for each policy, trained at the competition's terms and never retrained."""
    trainer = Trainer(vn2.panel.cut(START), vn2.terms, HORIZON)
    models = {name: trainer.model(Recipe("lightgbm", name)) for name in ("base_stock", "newsvendor", "neural")}
    forecasts = {t: models["neural"].forecast(vn2.panel.cut(t), HORIZON) for t in range(START, OFFICIAL)}
    table: Table = []
    for ratio, lead in product((2, 5, 10, 20), (1, 2, 4, 8)):
        terms = Terms.uniform(len(vn2.panel), lead, holding=0.2, shortage=0.2 * ratio)
        cost = {n: vn2.play(_rule(m, forecasts, terms), START, WEEKS, terms).cost.sum() for n, m in models.items()}
        base = cost.pop("base_stock")
        savings = {name: f"{value / base - 1:+.1%}" for name, value in cost.items()}
        table.append({"cost ratio": ratio, "lead time": lead, "base_stock": f"{base:,.0f}"} | savings)
    return table


def _rule(model: Model, forecasts: dict[int, Forecast], terms: Terms) -> Rule:
    return lambda t, stock: orders(model, forecasts[t], stock, terms)


def together(vn2: Vn2, run: Runner) -> Table:
    costs = np.array(list(run(partial(_staged_and_joint, vn2), product(range(3), RETRAINING)))).reshape(3, -1, 2).sum(1)
    return [
        {"trained": name, "mean of 3 seeds": f"{cost.mean():,.0f}", "range": f"{cost.min():,.0f} to {cost.max():,.0f}"}
        for name, cost in zip(("in stages", "together"), costs.T, strict=True)
    ]


def _staged_and_joint(vn2: Vn2, case: tuple[int, int]) -> list[float]:
    """Trained together, a second network rescales each forecast from its features, learning from the policy's cost."""
    seed, start = case
    trainer = Trainer(vn2.panel.cut(start), vn2.terms, HORIZON, seed)
    staged = trainer.model(Recipe("lightgbm", "neural"))
    assert isinstance(staged.policy, Mix)
    network = staged.policy.parts["neural"]
    assert isinstance(network, neural.Neural)
    weights, head = _train_together(trainer, network.architecture, seed)
    plain, rescaled = {}, {}
    for t in range(start, start + RETRAINING.step):
        block = staged.forecaster.pool(vn2.panel.cut(t), HORIZON).take(np.arange(len(vn2.panel)))
        which, series, _ = matrix.grid(1, len(vn2.panel), 1)
        rows = matrix.feature_matrix(block, block.smooth(np.array([t])), which, series, which + 2)
        plain[t], scale = staged.forecaster.predict(block), _scale(head, rows.features).numpy()
        rescaled[t] = replace(plain[t], mean=plain[t].mean * scale, variance=plain[t].variance * scale**2)
    joint = replace(staged, policy=replace(network, weights=weights))
    rules = (_rule(staged, plain, vn2.terms), _rule(joint, rescaled, vn2.terms))
    return [float(vn2.play(rule, start, RETRAINING.step).cost.sum()) for rule in rules]


def _train_together(trainer: Trainer, shape: Architecture, seed: int) -> tuple[Weights, Weights]:
    folds = trainer.folds
    at_arrival = folds.matrix.features[folds.matrix.ahead == 2].reshape(len(folds.origins), len(folds.rows), -1)
    sampler = Sampler(shape, trainer.simulation("lightgbm"), seed, drawn=0)  # A forecast's own draws cannot correct it.
    policy = order_network.new_weights(shape, seed)
    head = new_layers((at_arrival.shape[2], 16, 1), torch.Generator().manual_seed(seed))

    def loss() -> torch.Tensor:
        episodes = sampler.draw()
        seen, scale = episodes.policy_inputs, _scale(head, np.vstack(at_arrival[episodes.periods, episodes.rows]))
        seen = replace(seen, mean=seen.mean * scale, deviation=seen.deviation * scale, quantiles=seen.quantiles * scale)
        return replace(episodes, policy_inputs=seen).cost(shape, policy)

    descend(policy | {f"head_{name}": w for name, w in head.items()}, loss, neural.STEPS, neural.RATE, neural.DECAY)
    return {name: w.detach() for name, w in policy.items()}, {name: w.detach() for name, w in head.items()}


def _scale(head: Weights, rows: Floats) -> torch.Tensor:
    return forward(head, torch.tensor(rows))[0].div(4).tanh().exp()
