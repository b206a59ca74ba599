"""Orders from a table of the planner's levels, which costs a few calls for a line however many days and paths there are.

Each line is probed at a low, a usual and a high rate. A season, a new level or a cycle that a closure stretches all
change the demand that an order must cover, and the levels are interpolated at that demand.
"""

import numpy as np
from scipy import sparse

from app.core.arrays import Floats, Ints
from app.core.inventory.state import DELAY_CHANCES
from app.core.planning.forward.probing import Probe
from app.core.planning.forward.problem import ForwardProblem
from app.core.planning.forward.shelves import Shelves
from app.core.planning.lot_sizing import Lots
from app.core.planning.network import tree
from app.core.planning.problem import Order

_SCORES = (-1.0, 0.0, 1.0)  # of the level, at which the planner is probed
_LOWEST_SEASON = 0.2  # of the usual rate
_LAST_SAFETY = 0.5  # the most safety stock that is held, as a share of what sells later and before the item ends
_DUE = 0.75  # a supplier is ordered from when its lines cover less than this share of the next cycle
_LONGEST_BATCH = 365  # days of demand, beyond which a supplier's minimum is never met


class Curve:
    """For each of n lines, a safety stock by the demand that it protects. Both are given as (n, K), ascending."""

    def __init__(self, demand: Floats, safety: Floats, at_zero: Floats) -> None:
        knots = np.pad(_bent(demand), ((0, 0), (1, 0)))
        widths = np.diff(knots)
        slopes = np.divide(np.diff(safety, prepend=at_zero[:, None]), widths, np.zeros(widths.shape), where=widths > 1e-6)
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
        now, n, length = forward.now, len(forward), forward.calendar.days
        self._forward, source = forward, np.full(n, -1) if now.source is None else now.source
        self._echelon = None if now.source is None else _echelon_matrix(source)
        daily = now.forecast.mean[:, forward.columns] * forward.shares
        self._weight = daily[:, : forward.days].mean(axis=1, keepdims=True) + np.float32(1e-9)
        self._so_far = np.pad(self._summed(daily).cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
        lead, gap = forward.lead_quantiles @ DELAY_CHANCES, forward.usual_gap
        below = self._summed(self._weight[:, 0] * (lead + gap))
        self._lead = np.rint(lead + (below - self._weight[:, 0] * (lead + gap)) / self._summed(self._weight[:, 0]))

        seasons, levels = _seasons(now.forecast.mean), np.exp(spread[:, None] * _SCORES)
        probes = [Probe(forward, order, season, level) for season, level in zip(seasons.T, levels.T, strict=True)]
        found, rates = [probe.levels() for probe in probes], self._summed(seasons * levels / length)
        order_up_to = self._summed(np.column_stack([each.order_up_to for each in found]))
        most = np.column_stack([each.most for each in found])
        floor = self._summed(forward.limit("min_stock") * forward.limit("stocked"))
        in_span, in_cycle = rates * (self._lead + gap)[:, None], rates * gap[:, None]
        self._safety, self._cap = Curve(in_span, order_up_to - in_span, floor), Curve(in_cycle, most - in_cycle, floor)
        self._capped = ~now.terms.backorders & ~tree.supplies(source)
        self._reorder = np.where(most.any(axis=1), probes[1].reorder_gaps(found[1]), np.inf).astype(np.float32)
        self._usual_level = np.maximum(order_up_to[:, 1], now.forecast.unit).astype(np.float32)
        self._lots = now.limits.lots(np.zeros(n))
        self._ends = forward.limit("ends_in") * length

    def __call__(self, due: Ints, shelves: Shelves, believed: Floats) -> Floats:
        """(m, P) for the lines that are `due`, whose levels the planner believes to be as in the (n, P) array."""
        day, position = shelves.day, shelves.position
        if self._echelon is not None:
            believed = self._summed(believed * self._weight) / self._summed(self._weight)
        gap, lead, level = self._forward.gaps[day, due], self._lead[due].astype(np.int64), believed[due]
        in_span, in_cycle = (self._demand(due, start, day + lead + gap) * level for start in (day, day + lead))
        safety, remaining = self._safety(due, in_span), (self._ends[due] - day - lead - gap)[:, None]
        rate = in_cycle / gap[:, None].astype(np.float32)
        if (ending := np.isfinite(remaining[:, 0])).any():
            safety[ending] = np.minimum(safety[ending], _LAST_SAFETY * rate[ending] * remaining[ending].clip(0))
        most = np.where(self._capped[due, None], in_cycle + self._cap(due, in_cycle), np.float32(np.inf))
        target, held = in_span + safety, self._summed(position)[due]
        room = self._forward.limit("max_stock")[due, None] - position[due]
        room = np.where((self._ends[due] > day + self._forward.lead_days[due])[:, None], room, 0)
        reorder = self._reorder[due, None] * np.minimum(target / self._usual_level[due, None], 1).clip(0.5)
        if self._forward.now.budget is None:
            return self._in_lots(due, target - held, most, reorder, room)
        return self._jointly(due, gap, rate, lambda more: self._in_lots(due, target + more - held, most + more, reorder, room))

    def _in_lots(self, due: Ints, need: Floats, most: Floats, reorder: Floats, room: Floats) -> Floats:
        """The lot at or above what is needed, once the need passes the one below by `reorder`."""
        pack, smallest = (values[due, None].astype(np.float32) for values in (self._lots.pack, self._lots.smallest))
        margin = np.where(smallest > 1.5 * pack, pack / 2, np.minimum(np.maximum(reorder, 0.5 * np.minimum(pack, 1)), pack))
        packs = np.ceil((np.minimum(need, most) - margin) / pack)
        quantity = np.maximum(packs * pack, smallest) * ((need > np.maximum(reorder, 0.5 * np.minimum(pack, 1))) & (most > 0.5 * np.minimum(pack, 1)))
        if np.isinf(room).all():
            return np.asarray(quantity)
        return np.minimum(quantity, Lots(pack, smallest, room).below(room + 1e-4)).astype(np.float32)

    def _jointly(self, due: Ints, gap: Ints, rate: Floats, in_lots) -> Floats:
        """A (Q, S) policy: a supplier's lines are ordered together, in batches that meet its minimum and pay its cost."""
        now = self._forward.now
        budget, bought = now.budget.take(due), True if now.source is None else now.source[due] < 0
        suppliers, supplier = np.unique(budget.supplier, return_inverse=True)
        total = sparse.csr_array((np.ones(len(due)) * bought, (supplier, np.arange(len(due)))))
        price, holding = budget.price[:, None], now.terms.holding[due, None] / self._forward.calendar.days
        minimum, order_cost = budget.minimum[suppliers, None], budget.order_cost[suppliers, None]
        spending = total @ (rate * price)
        lasts = np.maximum(minimum / spending.clip(1e-9), np.sqrt(2 * order_cost / (total @ (rate * holding)).clip(1e-9)))
        extra = (np.minimum(lasts, _LONGEST_BATCH)[supplier] - gap[:, None]).clip(0) * np.reshape(bought, (-1, 1))
        quantity, weight = in_lots((rate * extra).astype(np.float32)), holding.clip(1e-12)
        value, worth = total @ (quantity * price), total @ (quantity * weight)
        ready = worth >= total @ (rate * weight * (extra + (1 - _DUE) * gap[:, None]) * (extra > 0))
        ready &= minimum <= spending * _LONGEST_BATCH
        if (short := ready & (value > 0) & (value < minimum)).any():
            more = ((minimum - value) / spending.clip(1e-9) * short)[supplier]
            quantity = in_lots((rate * (extra + more)).astype(np.float32))
        return np.asarray(quantity * (ready[supplier] | ~np.reshape(bought, (-1, 1))))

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
    above, lines, pairs = np.arange(len(source)), np.arange(len(source)), []
    while len(lines):
        pairs.append(np.stack([above, lines]))
        lines, above = lines[source[above] >= 0], source[above][source[above] >= 0]
    rows, columns = np.hstack(pairs)
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(len(source),) * 2)
