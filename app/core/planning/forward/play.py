"""The forward plan of any number of lines: played in pieces, each with all the lines that bear on one another."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from app.core.arrays import Floats, Ints
from app.core.groups import Groups
from app.core.inventory.state import DELAY_CHANCES
from app.core.planning.forward.demand import DemandPaths, SharedError
from app.core.planning.forward.problem import ForwardProblem
from app.core.planning.forward.ranges import EXPIRED, FLOWS, LEFT, LOST, MEASURES, ORDERED, RECEIVED
from app.core.planning.forward.replanning import Replanning
from app.core.planning.forward.shelves import Shelves
from app.core.planning.forward.tables import Tables
from app.core.planning.problem import Order

_LINE_DAYS, _PATHS = 40_000_000, (16, 128)  # lines times days times paths that are aimed at, and the paths' bounds
_CALLS, _ASKED = 24_000, (32, 64)  # lines that the planner itself is asked about, and the paths' bounds then
_PIECE, _MOST_LINES = 2**16, 2048  # a piece's lines times paths, and its lines
_LATENESS = 1021  # tables of chances, among which a supplier and a day choose

Decide = Callable[[Ints, Shelves, Floats], Floats]


@dataclass(frozen=True)
class Method:
    """How many paths are played, and whether the planner is asked on each of them or its levels are tabled."""

    paths: int
    tabled: bool

    @classmethod
    def affordable(cls, forward: ForwardProblem) -> "Method":
        if len(forward) * _ASKED[0] <= _CALLS:
            paths = min(_CALLS // max(int(np.count_nonzero(forward.gaps)), 1), _ASKED[1])
            if paths >= _ASKED[0]:
                return cls(paths, tabled=False)
        return cls(int(np.clip(_LINE_DAYS // (len(forward) * forward.days), *_PATHS)), tabled=True)


@dataclass(frozen=True)
class Played:
    """m lines. T periods are followed by the whole plan.

    mean, deviation  (m, FLOWS, T + 1) over the paths
    by_supplier      (S, MEASURES, T + 1, P) in money, for the `suppliers` of these lines
    """

    mean: Floats
    deviation: Floats
    suppliers: Ints
    by_supplier: Floats


Piece = tuple[ForwardProblem, Floats, int]  # with the (m, MEASURES) money for a unit, and a seed


def pieces(forward: ForwardProblem, paths: int) -> list[Ints]:
    """The lines of each piece, in order of supplier. A chain stays together, as do lines that share an order."""
    n, budget, source = len(forward), forward.now.budget, forward.now.source
    lines, bought = np.arange(n), np.full(n, True) if source is None else source < 0
    linked = lines if source is None else np.where(bought, lines, source)
    if budget is not None:
        _, first, supplier = np.unique(budget.supplier, return_index=True, return_inverse=True)
        is_joint = ((budget.minimum > 0) | (budget.order_cost > 0))[budget.supplier] & bought
        linked = np.where(is_joint, first[supplier], linked)
    group = connected_components(sparse.coo_array((np.ones(n), (lines, linked)), (n, n)), directed=False)[1]
    order = np.lexsort((group, Groups.by(group).max(forward.supplier)[group]))
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))
    size = n / np.ceil(n / min(_PIECE // paths, _MOST_LINES))
    return np.split(order, starts[np.unique(starts // size, return_index=True)[1]][1:])


def play(order: Order, shared: SharedError, method: Method, piece: Piece) -> Played:
    """On each day, lines that are due order, deliveries arrive, and that day's share of the period's demand comes."""
    forward, prices, seed = piece
    forecast, paths, n = forward.now.forecast, method.paths, len(forward)
    demand, shelves = DemandPaths(forecast, shared, paths, seed), Shelves(forward, paths)
    decide: Decide = Tables(forward, order, demand.spread) if method.tabled else Replanning(forward, order)
    tally, lead_times = _Tally(forward, prices, paths), _LeadTimes(forward, paths)
    for days in forward.periods:
        column, flows = forward.columns[days.start], np.zeros((len(FLOWS), n, paths), np.float32)
        total = demand.draw(column)
        for day, wanted in zip(days, demand.by_day(total, forward.shares[:, days.start : days.stop]), strict=True):
            due = np.flatnonzero(forward.gaps[day] if day else forward.quantity)
            quantity = forward.quantity[due, None].repeat(paths, axis=1).astype(np.float32)
            if day and len(due):
                quantity = decide(due, shelves, demand.believed)
            moved = shelves.step(due, quantity, lead_times(day, due), wanted)
            flows[ORDERED, due] += moved.order
            flows[RECEIVED] += moved.received
            flows[LOST] += moved.unmet
            flows[EXPIRED] += moved.expired
        demand.observe(column, total)
        flows[ORDERED] += forward.shown[:, None] * (days.start == 0)
        flows[LEFT] = moved.left
        flows[LOST, forward.now.terms.backorders] = 0
        tally.add(flows)
    return tally.played()


class _LeadTimes:
    """The days that orders take on each path. They follow from the supplier and the day, so all pieces agree."""

    def __init__(self, forward: ForwardProblem, paths: int) -> None:
        rng, self._forward = np.random.default_rng(0), forward
        chances = rng.permuted((np.arange(paths) + rng.random((_LATENESS, 1))) / paths, axis=1)
        self._levels = np.searchsorted(DELAY_CHANCES.cumsum()[:-1], chances)

    def __call__(self, day: int, lines: Ints) -> Ints:
        table = (self._forward.supplier[lines] * 367 + day) % _LATENESS
        return np.take_along_axis(self._forward.lead_quantiles[lines], self._levels[table], axis=1)


class _Tally:
    """Keeps of each period's (FLOWS, m, P) only what Played has."""

    def __init__(self, forward: ForwardProblem, prices: Floats, paths: int) -> None:
        self._suppliers, supplier = np.unique(forward.supplier, return_inverse=True)
        places = supplier, np.arange(len(forward))
        self._money = [sparse.csr_array((price.astype(np.float32), places)) for price in prices.T]
        self._whole = np.zeros((len(FLOWS), len(forward), paths), np.float32)
        self._periods: list[tuple[Floats, Floats, Floats]] = []

    def add(self, flows: Floats) -> None:
        self._whole += flows
        self._periods.append(self._reduced(flows))

    def played(self) -> Played:
        self._whole[LEFT] /= len(self._periods)
        parts = zip(*self._periods, self._reduced(self._whole), strict=True)
        mean, deviation, money = (np.stack(part, axis=2) for part in parts)
        return Played(mean, deviation, self._suppliers, money)

    def _reduced(self, flows: Floats) -> tuple[Floats, Floats, Floats]:
        paths = flows.shape[2]
        mean = np.einsum("fnp->fn", flows) / paths
        apart = flows - mean[..., None]
        deviation = np.sqrt(np.einsum("fnp,fnp->fn", apart, apart) / (paths - 1))
        money = [each @ flows[flow] for each, flow in zip(self._money, MEASURES.values(), strict=True)]
        return mean.T, deviation.T, np.stack(money, axis=1)
