"""Policies turn stock and a forecast into a quantity. Each is a module with `fit` and `load`."""

from collections.abc import Callable
from importlib import import_module
from typing import Protocol, cast

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.artifact import Saved
from app.core.inventory.projection import Projection
from app.core.planning.simulation import Simulation

POLICIES = ("base_stock", "newsvendor", "neural")

FLAGS = {"fallback_newsvendor": "The line is outside the neural policy's range, so the newsvendor rule ordered it."}


class Policy(Protocol):
    def order(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        """(n,) quantities of 0 or more that are cheapest before any constraint, and names in FLAGS to (n,)."""

    def save(self) -> Saved: ...


Other = Callable[[str], Policy]  # by name, another policy fitted to the same simulation, for one that builds on it


class Kind(Protocol):
    def fit(self, simulation: Simulation, seed: int, other: Other) -> Policy: ...

    def load(self, saved: Saved) -> Policy: ...


def kind(name: str) -> Kind:
    """The policy's module, imported on first use since torch is slow to load."""
    return cast(Kind, import_module(f"{__name__}.{POLICIES[POLICIES.index(name)]}"))


def wanted(policy: Policy, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
    """The policy's quantities and flags, but a line with a service level gets just what meets that level."""
    level = projection.terms.service_level
    if (by_cost := np.isnan(level)).all():
        return policy.order(projection)
    served = projection.serving(np.nan_to_num(level))
    quantity, flags = policy.order(projection) if by_cost.any() else (served, {})
    return np.where(by_cost, quantity, served), {name: raised & by_cost for name, raised in flags.items()}
