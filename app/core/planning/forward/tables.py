"""Orders from a table of the planner's levels, which takes a few calls a line, however many the days and paths.

Each line is probed at a low, a usual and a high rate. A season, a new level or a cycle that a closure stretches all
change the demand that an order must cover, and the levels are interpolated at that demand.
"""

from functools import partial

import numpy as np
from scipy import sparse

from app.core.arrays import Floats, Ints
from app.core.inventory.state import DELAY_CHANCES
from app.core.planning.forward.batching import Batching
from app.core.planning.forward.leftovers import Leftovers
from app.core.planning.forward.probing import Probe
from app.core.planning.forward.problem import ForwardProblem
from app.core.planning.forward.shelves import Shelves
from app.core.planning.lot_sizing import Lots
from app.core.planning.network import tree
from app.core.planning.problem import Order

_SCORES = (-1.0, 0.0, 1.0)  # of the level, at which the planner is probed
_LOWEST_SEASON = 0.2  # of the usual rate
_LIFE_SEEN = 14  # days of shelf life beyond the cycle, up to which goods are short-lived
_LAST_SAFETY = 0.25  # the most safety stock that is held, as a share of what sells later and before the item ends


class Curve:
    """For each of n lines, a safety stock by the demand that it protects. Both are given as (n, K), ascending."""

    def __init__(self, demand: Floats, safety: Floats, at_zero: Floats) -> None:
        knots = np.pad(_bent(demand), ((0, 0), (1, 0)))
        widths = np.diff(knots)
        slopes = np.divide(
            np.diff(safety, prepend=at_zero[:, None]), widths, np.zeros(widths.shape), where=widths > 1e-6
        )
        beyond = (safety[:, -1] - at_zero) / knots[:, -1].clip(1e-6)
        parts = knots, np.column_stack([widths, np.full(len(knots), np.inf)]), np.column_stack([slopes, beyond])
        self._parts, self._at_zero = np.stack(parts).transpose(2, 0, 1).astype(np.float32), at_zero.astype(np.float32)

    def __call__(self, lines: Ints, demand: Floats) -> Floats:
        """(m, P) for these lines."""
        bent, safety = _bent(demand), self._at_zero[lines, None]
        for start, width, slope in self._parts[:, :, lines, None]:
            safety = safety + slope * np.minimum(np.maximum(bent - start, 0), width)
        return safety


def _bent(demand: Floats) -> Floats:
    """Safety stock grows with a power of demand between a half and one, so it is nearly straight in this."""
    return np.sqrt(demand * np.sqrt(demand))


class Tables:
    """`spread` is (n,): the standard deviation of the log of each line's level over the plan.

    A source's demand, position and level are its echelon's: its own, with those of all lines below it.
    """

    def __init__(self, forward: ForwardProblem, order: Order, spread: Floats) -> None:
        now, n = forward.now, len(forward)
        self._forward, self._source = forward, np.full(n, -1) if now.source is None else now.source
        self._supplies, self._family = tree.supplies(self._source), tree.family(self._source)
        self._echelon = None if now.source is None else _echelon_matrix(now.source)
        daily, seasons = now.forecast.mean[:, forward.columns] * forward.shares, _seasons(now.forecast.mean)
        self._so_far = np.pad(self._summed(daily).cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
        self._batching = now.budget and Batching(forward, now.budget, self._summed(seasons[:, 1]))
        self._cover = self._batching.cover if self._batching else forward.usual_gap

        # A source's lead time lasts until the stock can be sold: through those of the lines below, and their cycles.
        self._weight = (seasons[:, 1:2] + 1e-9).astype(np.float32)
        lead, demand = forward.lead_quantiles @ DELAY_CHANCES, self._summed(self._weight[:, 0])
        on_the_way = demand * (lead + self._cover)
        self._lead = np.rint(lead + (self._summed(on_the_way) - on_the_way) / demand).astype(np.int64)
        self._lots, self._ends = now.limits.lots(np.zeros(n)), forward.limit("ends_in") * forward.calendar.days
        self._life = np.rint(now.terms.shelf_life * forward.calendar.days)
        self._probe(order, seasons, np.exp(spread[:, None] * _SCORES))

    def __call__(self, due: Ints, shelves: Shelves, believed: Floats) -> Floats:
        """(m, P) for the lines that are `due`, whose levels the planner believes to be as in the (n, P) array."""
        forward, day, position = self._forward, shelves.day, shelves.position
        if self._echelon is not None:
            believed = self._summed(believed * self._weight) / self._summed(self._weight)
        gap = forward.gaps[day, due]
        target, most, rate = self._levels(due, day, gap, believed[due])
        need = target - (
            position[due] if self._echelon is None else self._echelon_position(due, day, position, believed)
        )
        if len(rows := due[short := self._short_lived[due]]):
            before = self._demand(rows, day, day + self._lead[rows]) * believed[rows]
            need[short] = most[short] - self._leftovers.counted(rows, position[rows], before)
        in_lots = partial(self._in_lots, due, need, most, target)
        quantity = self._batching(due, gap, rate, need, in_lots) if self._batching else in_lots()
        quantity *= (self._ends[due] > day + forward.lead_days[due])[:, None]
        if np.isfinite(ceiling := forward.limit("max_stock")[due, None]).any():
            lots = Lots(self._lots.pack[due, None], self._lots.smallest[due, None], ceiling)
            quantity = np.minimum(quantity, lots.below(ceiling - position[due] + 1e-4)).astype(np.float32)
        return quantity

    def _levels(self, due: Ints, day: int, gap: Ints, level: Floats) -> tuple[Floats, Floats, Floats]:
        """(m, P) the order-up-to level, the most that is ordered, and a day's demand while the order lasts."""
        cover = gap if self._batching is None else np.maximum(gap, self._cover[due].astype(np.int64))
        arrival, days = day + self._lead[due], cover[:, None].astype(np.float32)
        in_span, in_cycle = (self._demand(due, start, arrival + cover) for start in (day, arrival))
        # Where leftovers expire, they are worth having only as far as the rest of their life has demand.
        rest = (np.minimum(self._life[due], cover + _LIFE_SEEN) - cover).astype(np.int64).clip(1)
        later = self._demand(due, arrival + cover, arrival + cover + rest) / rest[:, None] * days
        is_fresh = self._short_lived[due] & (self._life[due] > cover)
        worth = np.where(is_fresh[:, None], (later / in_cycle.clip(1e-9)).clip(0, 1.25), 1).astype(np.float32)
        # A longer cycle needs more safety stock, but is worth a lower service level, which takes back half of that.
        shrink = np.sqrt((self._lead + self._cover)[due] / (self._lead[due] + cover), dtype=np.float32)[:, None]
        in_span, in_cycle = in_span * level, in_cycle * level
        safety, rate = self._safety(due, in_span * shrink * worth), in_cycle / days
        if (ending := np.isfinite(remaining := self._ends[due] - arrival - cover)).any():
            safety[ending] = np.minimum(safety[ending], _LAST_SAFETY * rate[ending] * remaining[ending, None].clip(0))
        most = np.where(self._capped[due, None], in_cycle + self._cap(due, in_cycle * worth), np.float32(np.inf))
        return in_span + safety, most, rate

    def _echelon_position(self, due: Ints, day: int, position: Floats, believed: Floats) -> Floats:
        """(m, P). What one store has beyond its own needs is of no use to the others, and does not count."""
        stores = np.flatnonzero((self._source >= 0) & ~self._supplies)
        buyer, usable = self._family[stores], position.copy()
        demand = (
            self._demand(stores, day, day + self._lead[buyer] + self._cover[buyer].astype(np.int64)) * believed[stores]
        )
        usable[stores] = np.minimum(position[stores], demand + self._safety(stores, demand) / 2)
        return np.where(self._supplies[due, None], self._summed(usable)[due], position[due])

    def _probe(self, order: Order, seasons: Floats, levels: Floats) -> None:
        forward, cover = self._forward, self._cover
        probes = [Probe(forward, order, cover, *rate) for rate in zip(seasons.T, levels.T, strict=True)]
        found, rates = [probe.levels() for probe in probes], self._summed(seasons * levels) / forward.calendar.days
        order_up_to = self._summed(np.column_stack([each.order_up_to for each in found]))
        most = np.column_stack([each.most for each in found])
        floor = self._summed(forward.limit("min_stock") * forward.limit("stocked"))
        in_span, in_cycle = rates * (self._lead + cover)[:, None], rates * cover[:, None]
        self._safety, self._cap = Curve(in_span, order_up_to - in_span, floor), Curve(in_cycle, most - in_cycle, floor)
        self._capped = ~forward.now.terms.backorders & ~self._supplies
        self._reorder = np.where(most.any(axis=1), probes[1].reorder_gaps(found[1]), np.inf)
        self._short_lived = (self._life <= cover + _LIFE_SEEN) & self._capped
        rows, before = np.flatnonzero(self._short_lived), rates[:, 1] * self._lead
        self._leftovers = Leftovers(forward.now.forecast, probes[1], found[1], rows, before, in_cycle[:, 1])
        self._usual_level = np.maximum(order_up_to[:, 1], forward.now.forecast.unit)

    def _in_lots(self, due: Ints, need: Floats, most: Floats, target: Floats, more: Floats | float = 0.0) -> Floats:
        """A line orders once it is its reorder gap below its level, raised by `more`. A low level has less gap."""
        need, most = need + more, most + more
        columns = (
            self._lots.pack,
            self._lots.smallest,
            self._forward.now.forecast.unit / 2,
            self._reorder,
            self._usual_level,
        )
        pack, smallest, half, reorder, usual = (values[due, None].astype(np.float32) for values in columns)
        reorder = np.maximum(reorder * (target / usual).clip(0.5, 1), half)
        rounding = np.where(smallest > 1.5 * pack, pack / 2, np.minimum(reorder, pack))
        lot = np.maximum(np.ceil((np.minimum(need, most) - rounding) / pack) * pack, smallest)
        return np.asarray(lot * ((need > reorder) & (most > half)))

    def _demand(self, lines: Ints, start: Ints | int, stop: Ints) -> Floats:
        """(m, 1) forecast between two mornings."""
        last = self._so_far.shape[1] - 1
        total = self._so_far[lines, np.minimum(stop, last)] - self._so_far[lines, np.minimum(start, last)]
        return np.asarray(total.clip(0)[:, None], np.float32)

    def _summed(self, values: Floats) -> Floats:
        return values if self._echelon is None else np.asarray(self._echelon @ values)


def _seasons(mean: Floats) -> Floats:
    """(n, 3) a low, the usual and a high forecast among the periods that have one."""
    selling = mean > 0
    usual = mean.sum(axis=1, dtype=float) / selling.sum(axis=1).clip(1)
    low = np.where(selling, mean, np.inf).min(axis=1).clip(_LOWEST_SEASON * usual, usual)
    return np.column_stack([low, usual, (np.maximum(mean.max(axis=1), usual) + usual) / 2])


def _echelon_matrix(source: Ints) -> sparse.csr_array:
    """(n, n) 1 where the column is the row's own line, or one that its stock goes on to."""
    above: Ints = np.arange(len(source))
    lines, pairs = above, []
    while len(lines):
        pairs.append(np.stack([above, lines]))
        lines, above = lines[source[above] >= 0], source[above][source[above] >= 0]
    rows, columns = np.hstack(pairs)
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(len(source),) * 2)
