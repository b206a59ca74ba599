"""A model is a trained forecaster and a trained policy. A recipe says how to make one."""

from dataclasses import dataclass, field
from functools import partial

from app.core import artifact, upgrades
from app.core.chunks import Runner, in_turn
from app.core.forecasting.forecast import Forecast
from app.core.forecasting.forecaster import Forecaster
from app.core.panel import Panel
from app.core.planning import policies
from app.core.planning.network.echelon import Echelon
from app.core.planning.network.policy import ChainPolicy
from app.core.planning.policies import Policy
from app.core.planning.policies.mix import Mix


@dataclass(frozen=True)
class Recipe:
    """A name in FORECASTERS and one in POLICIES. Either may be `auto`."""

    forecaster: str = "auto"
    policy: str = "auto"


@dataclass(frozen=True)
class Model:
    """`recipe` is what `auto` settled on: several members are an `ensemble`, and several policies a `blend`."""

    recipe: Recipe
    forecaster: Forecaster
    policy: Policy
    chain: ChainPolicy = field(default_factory=ChainPolicy)

    def forecast(self, panel: Panel, horizon: int, run: Runner = in_turn) -> Forecast:
        return self.forecaster.forecast(panel, horizon, run)

    @property
    def order(self) -> Echelon:
        """The `Order` for `plan`, of single lines and of chains."""
        return self.chain.over(partial(policies.wanted, self.policy))

    def save(self) -> dict[str, bytes]:
        """The `forecaster` and `policy` artifacts."""
        lines, chain = self.policy.save(), self.chain.save()
        policy = artifact.Saved(lines.values | chain.values, lines.files | chain.files)
        parts = {"forecaster": self.forecaster.save(), "policy": policy}
        return {
            part: artifact.pack(artifact.Saved({"name": getattr(self.recipe, part)} | saved.values, saved.files))
            for part, saved in parts.items()
        }

    @classmethod
    def load(cls, artifacts: dict[str, bytes]) -> "Model":
        forecaster, policy = artifact.unpack(artifacts["forecaster"]), artifact.unpack(artifacts["policy"])
        recipe = Recipe(forecaster.values["name"], policy.values["name"])
        policy = upgrades.policy(policy)
        return cls(recipe, Forecaster.load(upgrades.forecaster(forecaster)), Mix.load(policy), ChainPolicy.load(policy))
