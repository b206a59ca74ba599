"""A model is a trained forecaster and a trained policy. A recipe says how to make one."""

from dataclasses import dataclass

from app.core import artifact, upgrades
from app.core.arrays import Bools, Floats
from app.core.chunks import Runner, in_turn
from app.core.forecasting.forecast import Forecast
from app.core.forecasting.forecaster import Forecaster
from app.core.inventory.projection import Projection
from app.core.panel import Panel
from app.core.planning import policies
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

    def forecast(self, panel: Panel, horizon: int, run: Runner = in_turn) -> Forecast:
        return self.forecaster.forecast(panel, horizon, run)

    def order(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        """(n,) quantities before any constraint or rounding, and names in `policies.FLAGS` to (n,)."""
        return policies.wanted(self.policy, projection)

    def save(self) -> dict[str, bytes]:
        """The `forecaster` and `policy` artifacts."""
        parts = {"forecaster": self.forecaster.save(), "policy": self.policy.save()}
        return {
            part: artifact.pack(artifact.Saved({"name": getattr(self.recipe, part)} | saved.values, saved.files))
            for part, saved in parts.items()
        }

    @classmethod
    def load(cls, artifacts: dict[str, bytes]) -> "Model":
        forecaster, policy = artifact.unpack(artifacts["forecaster"]), artifact.unpack(artifacts["policy"])
        recipe = Recipe(forecaster.values["name"], policy.values["name"])
        return cls(recipe, Forecaster.load(upgrades.forecaster(forecaster)), Mix.load(upgrades.policy(policy)))
