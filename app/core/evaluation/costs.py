"""What a replay cost, and whether one way of ordering is cheaper by more than noise: a paired t-interval."""

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import stdtrit

from app.core.arrays import Floats, Ints
from app.core.evaluation.metrics import number, ratio
from app.core.inventory.simulator import Replay
from app.core.planning.network import tree

_STRETCHES = 8  # neighbouring periods share their stock, so time is compared in stretches
_MIN_GROUPS = 5  # fewer series or stretches say too little about the noise


class Costs(BaseModel):
    """Totals over the series and periods replayed, in the currency of the items' costs."""

    cost: float
    holding_cost: float
    shortage_cost: float = Field(description="Lost margin, for items that are ordered by money, or customers' waiting.")
    write_off_cost: float = Field(0, description="These periods' share, for closing stock that would not sell in time.")
    waste_cost: float = Field(0, description="Of units that expired.")
    order_cost: float = Field(0, description="What suppliers charge for each order.")
    fill_rate: float | None = Field(description="The share of demand that was met at once. Null where there was none.")
    average_stock: float = Field(description="Units left at the end of an average period, over all series.")
    stock_value: float | None = Field(None, description="Those units at their unit cost. Null if none has one.")
    expired: float = Field(0, description="Units.")
    purchased: float | None = Field(None, description="Units ordered from suppliers.")
    transferred: float = Field(0, description="Units sent from one location to another.")


class Saving(BaseModel):
    """How much less something cost than its yardstick. A negative amount means that it cost more."""

    amount: float
    share: float | None = Field(description="The amount over the yardstick's cost.")
    low: float | None = Field(description="The amount's 95% interval. Null with too little history to tell.")
    high: float | None

    @property
    def is_gain(self) -> bool:
        return self.low is not None and self.low > 0

    @property
    def is_loss(self) -> bool:
        return self.high is not None and self.high < 0


def costs(replay: Replay) -> Costs:
    stock, value = (
        ratio((v * replay.scored).sum(axis=1), replay.scored.sum(axis=1)) for v in (replay.left, replay.stock_value)
    )
    ordered = replay.ordered.sum(axis=1)
    transferred = 0 if replay.source is None else ordered[replay.source >= 0].sum()
    return Costs(
        cost=round(replay.cost.sum(), 4),
        holding_cost=round(replay.holding_cost.sum(), 4),
        shortage_cost=round(replay.shortage_cost.sum(), 4),
        write_off_cost=round(np.sum(replay.write_off_cost), 4),
        waste_cost=round(np.sum(replay.waste_cost), 4),
        order_cost=round(np.sum(replay.order_cost), 4),
        expired=round(np.sum(replay.expired * replay.scored), 4),
        purchased=round(ordered.sum() - transferred, 4),
        transferred=round(transferred, 4),
        stock_value=None if np.isnan(value).all() else round(np.nansum(value), 4),
        fill_rate=number(1 - ratio((replay.lost * replay.scored).sum(), (replay.demand * replay.scored).sum())),
        average_stock=round(np.nansum(stock), 4),
    )


def saving(cost: Floats, yardstick: Floats, source: Ints | None = None) -> Saving:
    """From two (n, T) costs of the same demand.

    Luck is shared along a series and across a season, so the interval is the wider of the two that come from
    taking the series, or stretches of time, as the independent draws. A centre and its stores count as one series.
    """
    if source is not None:
        cost, yardstick = (tree.with_below(source, each)[source < 0] for each in (cost, yardstick))
    saved, active = yardstick - cost, (cost > 0) | (yardstick > 0)
    by_series, by_period = saved.sum(axis=1)[active.any(axis=1)], saved.sum(axis=0)[active.any(axis=0)]
    by_stretch = np.array([part.sum() for part in np.array_split(by_period, _STRETCHES) if len(part)])
    margins = [
        stdtrit(len(groups) - 1, 0.975) * groups.std(ddof=1) * np.sqrt(len(groups))
        for groups in (by_series, by_stretch)
        if len(groups) >= _MIN_GROUPS
    ]
    amount, margin = saved.sum(), max(margins, default=np.nan)
    share = number(ratio(amount, yardstick.sum()))
    return Saving(amount=round(amount, 4), share=share, low=number(amount - margin), high=number(amount + margin))
