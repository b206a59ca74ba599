"""What a model has learned of chains. With nothing learned, it serves them by the plain echelon rule."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from app.core.arrays import Ints
from app.core.artifact import Saved
from app.core.inventory.simulator import shipped
from app.core.planning.network import tree
from app.core.planning.network.echelon import Echelon
from app.core.planning.problem import Order
from app.core.planning.simulation import Simulation

if TYPE_CHECKING:
    from app.core.planning.network.neural import ChainNetwork

_FILE = "chain_network.safetensors"
_PRIOR_WEIGHT = 20.0  # of the default correlation, in families and periods
_LARGEST_ERROR = 4.0  # deviations


@dataclass(frozen=True)
class ChainPolicy:
    """`correlation` is as in `Echelon`."""

    correlation: float = Echelon.correlation
    network: "ChainNetwork | None" = None

    def over(self, lines: Order) -> Echelon:
        return Echelon(lines, self.correlation, self.network)

    def trained(self, lines: Order, simulation: Simulation, seed: int) -> "ChainPolicy":
        """With a network, if the simulation has a chain to learn from."""
        if not simulation.has_chain or not simulation.decisions:
            return self
        from app.core.planning.network import neural  # torch is slow to import

        return replace(self, network=neural.fit(self.over(lines), simulation, seed))

    def at_share(self, share: float) -> "ChainPolicy":
        """That much of the way from the rule to the network."""
        return replace(self, network=replace(self.network, share=share) if self.network and share else None)

    def save(self) -> Saved:
        """Nothing, for a model that met no chain."""
        if self.network is None:
            return Saved({} if self == ChainPolicy() else {"chain": {"correlation": self.correlation}})
        import safetensors.torch

        values = {"correlation": self.correlation, "share": self.network.share, "features": self.network.features}
        return Saved({"chain": values}, {_FILE: safetensors.torch.save(self.network.weights)})

    @classmethod
    def load(cls, saved: Saved) -> "ChainPolicy":
        values = saved.values.get("chain", {"correlation": Echelon.correlation})
        if _FILE not in saved.files:
            return cls(values["correlation"])
        import safetensors.torch

        from app.core.planning.network.neural import ChainNetwork

        weights = safetensors.torch.load(saved.files[_FILE])
        return cls(values["correlation"], ChainNetwork(weights, values["share"], tuple(values["features"])))


def fit(simulation: Simulation) -> ChainPolicy:
    if not simulation.has_chain or not simulation.forecasts:
        return ChainPolicy()
    return ChainPolicy(round(_correlation(simulation, np.asarray(simulation.source)), 2))


def _correlation(simulation: Simulation, source: Ints) -> float:
    """Between two stores' standardised errors over their source's lead time. Fast movers weigh more."""
    demand, stores = simulation.demand, (source >= 0) & ~tree.supplies(source)
    span = int(np.clip(np.median(simulation.terms.lead[source[stores]]), 1, simulation.forecasts[0].horizon))
    together = apart = evidence = 0.0
    for t, forecast in enumerate(simulation.forecasts[: max(len(simulation.forecasts) - span + 1, 0)]):
        deviation = np.sqrt(forecast.variance[:, :span].sum(axis=1, dtype=float)) + 1e-9
        error = (demand[:, t : t + span] - forecast.mean[:, :span]).sum(axis=1) / deviation
        weight = np.sqrt(deviation / forecast.unit) * (stores & ~np.isnan(error))
        error = np.nan_to_num(error).clip(-_LARGEST_ERROR, _LARGEST_ERROR)
        total, others = shipped(source, weight), (shipped(source, weight)[source] - weight)
        pairs = shipped(source, weight * error) ** 2 - shipped(source, (weight * error) ** 2)
        together += (pairs / (total + 1e-9)).sum()
        apart += (shipped(source, weight * error**2 * others) / (total + 1e-9)).sum()
        evidence += (shipped(source, 1.0 * (weight > 0)) > 1).sum() / span
    trust = evidence / (evidence + _PRIOR_WEIGHT)
    return float(np.clip(trust * together / (apart + 1e-9) + (1 - trust) * Echelon.correlation, 0, 1))
