"""What a source's lines draw together, what it costs them if it falls short, and the safety stock that this is worth.

It is Clark and Scarf's induced penalty, with Eppen and Schrage's pooling: a shortfall is shared so that every line
loses as many deviations of its own stock. The first units short cost next to nothing, and later ones a whole sale.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from app.core.arrays import Floats, Ints
from app.core.forecasting import totals
from app.core.inventory.long_life import normal_loss
from app.core.inventory.state import DELAY_CHANCES, SOON
from app.core.inventory.timeline import between
from app.core.planning.lot_sizing import TINY
from app.core.planning.network.aims import LINGER
from app.core.planning.network.draws import Draws

_DELAYS = len(DELAY_CHANCES)
_SCORES = np.linspace(-2.6, 3.4, 8 * _DELAYS)  # Each lead time takes every eighth.
_DELAY_OF = np.arange(len(_SCORES)) % _DELAYS
_CERTAIN = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()
_UNCERTAIN = _CERTAIN * (DELAY_CHANCES / np.bincount(_DELAY_OF, _CERTAIN))[_DELAY_OF]
_HALVINGS = 14


class Pool(Draws):
    """The draws on m sources, added up. Costs are averaged over the lines, and every field is (m, H)."""

    @classmethod
    def of(cls, draws: Draws, source: Ints, sources: int, correlation: float) -> "Pool":
        """`source` numbers each line's from 0. `correlation` is between the errors of two lines."""
        total = csr_array((np.ones(len(source)), (source, np.arange(len(source)))), (sources, len(source))).dot
        variance = (1 - correlation) * total(draws.deviation**2) + correlation * total(draws.deviation) ** 2
        weight = draws.cushion + TINY
        score, shortage, pushed, lost = (
            total(weight * values) / total(weight)
            for values in (draws.score, draws.shortage[:, None], draws.pushed[:, None], draws.lost[:, None])
        )
        cushion = total(weight)
        return cls(total(draws.mean), np.sqrt(variance), cushion, score, total(draws.demand), shortage, pushed, lost)

    def at(self, time: Floats) -> "Pool":
        """The period in which each source's (m,) time ends, as the only one."""
        periods = period_of(time, self.mean.shape[1])
        return Pool(*(np.take_along_axis(values, periods[:, None], 1) for values in vars(self).values()))

    def penalty(self, short: Floats) -> Floats:
        """What one more unit short would cost, when the source is `short` so many in each period."""
        return np.asarray(self.shortage * (1 - ndtr(self.score - short / self.cushion) / ndtr(self.score)))

    def shortfalls(self, supply: Floats) -> tuple[Floats, Floats]:
        """Given the (m, H) running total of supply: what is short in each period, and the sales that this loses.

        A lost sale is not drawn again.
        """
        short, lost, gone = np.zeros(self.mean.shape), np.zeros(self.mean.shape), np.zeros(len(supply))
        drawn = np.diff(self.mean, prepend=0)
        for k, (cushion, score) in enumerate(zip(self.cushion.T, self.score.T, strict=True)):
            short[:, k] = (self.mean[:, k] - gone - supply[:, k]).clip(0)
            more = cushion * (normal_loss(score - short[:, k] / cushion) - normal_loss(score))
            lost[:, k] = self.lost[:, k] * np.minimum(more, np.minimum(self.demand[:, k], drawn[:, k]))
            gone += lost[:, k]
        return short, lost


@dataclass(frozen=True)
class Cover:
    """What each of m sources' orders must cover. Fields are (m,).

    end      of the cycle, in periods from today, and the (m, delays) `ends` that late deliveries would make of it
    holding  of a unit through the cycle, and `waiting` of one that the cycle's last transfer takes
    waste    the cost of a leftover that is not drawn in the periods for which it `keeps` after the cycle
    ahead    the periods after the cycle whose draws tell how long leftovers would linger
    """

    end: Floats
    ends: Floats
    holding: Floats
    waiting: Floats
    waste: Floats
    keeps: Floats
    unit: Floats
    ahead: int


def period_of(time: Floats, horizon: int) -> Ints:
    """The period in which each time ends."""
    return np.asarray(np.ceil(time - SOON).clip(1, horizon) - 1, np.int64)


def safety_stock(pool: Pool, cover: Cover) -> Floats:
    """(m,) what each source should expect to have left when its cycle ends. Below 0, it expects to be short."""
    gaps, last = _surprises(pool, cover), pool.at(cover.end)
    chances = np.where((cover.ends[:, -1] > cover.ends[:, 0])[:, None], _UNCERTAIN, _CERTAIN)
    after = between(np.diff(pool.mean, prepend=0), np.column_stack([cover.end, cover.end + cover.ahead]))
    rate = after / cover.ahead + cover.unit[:, None] / 100
    holding, waiting = cover.holding[:, None], cover.waiting[:, None]
    low, high = gaps.min(axis=1) - last.cushion[:, 0], gaps.max(axis=1)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        short = gaps - middle[:, None]
        held = holding + (holding - waiting) * (-short / rate - 1).clip(0, LINGER)
        held += cover.waste[:, None] * (-short >= rate * cover.keeps[:, None])
        pays = (np.where(short > 0, last.penalty(short) - last.pushed - waiting, -held) * chances).sum(axis=1) > 0
        low, high = np.where(pays, middle, low), np.where(pays, high, middle)
    return np.asarray(high)


def _surprises(pool: Pool, cover: Cover) -> Floats:
    """(m, scenarios) of the draws until the next delivery, less their mean if that is on time."""
    m, unit = len(pool.mean), cover.unit
    drawn = np.diff(pool.mean, prepend=0)
    late = between(drawn, np.pad(cover.ends, ((0, 0), (1, 0)))).cumsum(axis=1)
    usual = between(drawn, np.column_stack([0 * cover.end, cover.end]))
    deviation = pool.at(cover.end).deviation[:, 0] / unit
    # Today's transfers are certain. The rest is skewed as a negative binomial with its mean would be.
    mean = np.minimum((usual[:, 0] - pool.mean[:, 0]).clip(0) / unit + deviation / 4, deviation**2)
    spans, none = np.column_stack([np.ones(m), mean, deviation**2, deviation]), np.zeros(m)
    plain = np.zeros((m, totals.SPANS, len(totals.SCORES)))
    counts = np.rint(totals.quantiles(spans, 0.0, none, none, plain, ndtr(_SCORES))[0]).clip(0)
    return np.asarray((counts - mean[:, None]) * unit[:, None] + (late - usual)[:, _DELAY_OF])
