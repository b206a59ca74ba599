"""Sharing out a source's stock when its lines ask for more, by greedy marginal analysis."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from app.core.arrays import Floats, Ints
from app.core.planning.constraints import Decision
from app.core.planning.lot_sizing import TINY

FLAGS = {"rationed": "The source cannot spare all that this line needs, so its stock went where it saves most."}
_SHARES = np.linspace(0, 1, 13) ** 0.7  # of a line's quantity, at which it is costed. The last units are cut most.


@dataclass(frozen=True)
class Claims:
    """What n lines ask of their sources.

    steps           (n, R) allowed quantities that rise to the one asked for, with repeats
    saving          (n, R) of each unit on the way up to a step, never rising; infinite for a fixed quantity
    pack, smallest  (n,) as in `Lots`
    """

    steps: Floats
    saving: Floats
    pack: Floats
    smallest: Floats

    @classmethod
    def of(cls, decision: Decision) -> "Claims":
        quantity, lots = decision.quantity, decision.allowed
        steps = np.maximum(lots.below(quantity * _SHARES[:, None]), np.minimum(lots.smallest, quantity)).T
        steps[:, 0], steps[:, -1] = 0, quantity
        units = np.diff(steps)
        saved = -np.diff(decision.projection.cost(steps))
        saving = np.minimum.accumulate(np.divide(saved, units, np.full(units.shape, np.inf), where=units > 0), axis=1)
        saving[np.broadcast_to(~np.isnan(decision.problem.limits.fixed), len(quantity))] = np.inf
        return cls(steps[:, 1:], saving, lots.pack, lots.smallest)


def ration(claims: Claims, source: Ints, available: Floats, worth_keeping: Floats) -> Floats:
    """(n,) what each line gets of the (m,) `available`. A unit stays if it would save less than `worth_keeping`."""
    rises = np.diff(claims.steps, prepend=0) > 0
    line, step = np.nonzero(rises & (claims.saving.clip(0) >= worth_keeping[source, None]))
    order = np.argsort(-claims.saving[line, step], kind="stable")
    return _share(line[order], claims.steps[line, step][order], source, claims.pack, claims.smallest, available.copy())


@njit(cache=True, nogil=True)
def _share(line: Ints, upto: Floats, source: Ints, pack: Floats, smallest: Floats, left: Floats) -> Floats:
    """Take each step in turn, or as many whole packs of it as are `left`."""
    quantity = np.zeros(len(pack))
    for step, i in enumerate(line):
        most = quantity[i] + left[source[i]]
        raised = upto[step] if upto[step] <= most + TINY else np.round(np.floor(most / pack[i] + TINY) * pack[i], 9)
        if raised > quantity[i] and raised >= min(smallest[i], upto[step]):
            left[source[i]] -= raised - quantity[i]
            quantity[i] = raised
    return quantity
