"""From the quantity that a policy wants to one that can be ordered: minimum order, pack size and a ceiling."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.inventory.projection import Projection

TINY = 1e-9  # quantities closer than this are the same quantity
_LEVELS = 16  # stock levels at which a lot is costed while it sells down


@dataclass(frozen=True)
class Lots:
    """What each of n lines may order: 0, or whole packs from `smallest` to `largest`. Every field is (n,).

    The methods take (n,) or (M, n) quantities.
    """

    pack: Floats
    smallest: Floats
    largest: Floats

    @classmethod
    def within(cls, min_order: Floats | float, pack_size: Floats | float, room: Floats) -> "Lots":
        pack = np.full(len(room), pack_size, float)
        smallest = np.round(np.maximum(np.ceil(min_order / pack - TINY), 1) * pack, 9)
        return cls(pack, smallest, cls(pack, smallest, room).below(room))

    def below(self, quantity: Floats) -> Floats:
        """The largest lot that is no more than `quantity`, whatever the ceiling."""
        lot = np.round(np.floor(quantity / self.pack + TINY) * self.pack, 9)
        return np.where(lot >= self.smallest, lot, 0)

    def above(self, quantity: Floats) -> Floats:
        """The smallest lot that is no less than `quantity`, whatever the ceiling."""
        lot = np.round(np.ceil(quantity / self.pack - TINY) * self.pack, 9)
        return np.where(lot > 0, np.maximum(lot, self.smallest), 0)

    def allow(self, quantity: Floats) -> Bools:
        return np.asarray((self.below(quantity) == self.above(quantity)) & (quantity <= self.largest + TINY))


def choose(projection: Projection, wanted: Floats, lots: Lots) -> Floats:
    """(n,) the better of the lots on either side of `wanted`, whatever the ceiling.

    Where they are no further apart than demand's own unit, that is the nearer one. A service level takes the larger.
    """
    low, high = lots.below(wanted), lots.above(wanted)
    up = wanted - low >= high - wanted
    if (coarse := high - low > projection.forecast.unit + 1e-6).any():
        pays = long_run_cost(projection, high, low) < projection.cost(low[:, None])[:, 0]
        up = np.where(coarse, pays, up)
    return np.where(up | ~np.isnan(projection.terms.service_level), high, low)


def long_run_cost(projection: Projection, lot: Floats, floor: Floats) -> Floats:
    """(n,) the mean cost of a cycle while `lot` sells down towards `floor`, until the best moment to order again.

    Judged on its first cycle alone, a lot that lasts many would never pay. No term depends on the policy's own
    quantity, so more stock never makes a lot look better against `floor`, nor a dearer lost sale worse.
    """
    terms, stock = projection.terms, projection.stock
    rate = np.maximum(projection.timeline.afterwards, TINY)
    sold = np.maximum(rate * terms.cycle, (lot - floor) / _LEVELS)[:, None] * np.arange(_LEVELS)
    passed = sold < np.maximum(lot - floor, TINY)[:, None]
    levels, count = (lot[:, None] - sold).clip(0), np.arange(1, _LEVELS + 1)
    running = projection.cost(levels).cumsum(axis=1) / count
    if terms.short_lived.any():
        # What the lot adds to waste is paid once, and it lasts no longer than its shelf life.
        waste, usual = projection.waste_cost(levels), projection.waste_cost(floor[:, None])
        cycles = count * (sold[:, 1] / (rate * terms.cycle))[:, None]
        cycles = np.minimum(cycles, (terms.shelf_life / terms.cycle).clip(1)[:, None])
        running += usual + (waste[:, :1] - usual) / cycles - waste.cumsum(axis=1) / count
        passed &= sold < (rate * terms.shelf_life)[:, None]

    # Open orders that come after this cycle wait on the shelf behind what is left of the lot.
    later = stock.due * (stock.due_in >= (terms.lead + terms.cycle)[:, None] - 1e-6)
    sold_by_then = (stock.due_in - terms.lead[:, None]) * rate[:, None]
    waiting = later * (1 - sold_by_then / np.maximum(lot - floor, TINY)[:, None]).clip(0, 1)
    return np.asarray(np.where(passed, running, np.inf).min(axis=1) + terms.holding * terms.cycle * waiting.sum(axis=1))
