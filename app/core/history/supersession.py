"""Supersession: an item that replaces another inherits its history.

`predecessors` is (n,): the row that each row replaces, or -1. No chain of them is a circle.
"""

import numpy as np

from app.core.arrays import Ints
from app.core.panel import Panel


def lineage(predecessors: Ints, rows: Ints) -> Ints:
    """These rows and all that they inherit from, in order."""
    found = latest = np.unique(rows)
    while len(latest := np.setdiff1d(predecessors[latest], np.append(found, -1))):
        found = np.union1d(found, latest)
    return found


def inherit(panel: Panel, predecessors: Ints) -> None:
    """Give each successor its predecessor's history, in place. While both sell, they share one demand."""
    waiting = predecessors >= 0
    while len(successors := np.flatnonzero(waiting & ~waiting[predecessors])):  # the oldest link of each chain
        older, waiting[successors] = predecessors[successors], False
        # Until the successor's first sale, its own zeros and flags mean only that it was not yet on offer.
        launched = np.logical_or.accumulate(panel.sales[successors] > 0, axis=1)
        panel.sales[successors] += np.nan_to_num(panel.sales[older])
        for values in (panel.sales, panel.stockout, panel.price, panel.promo, panel.unflagged):
            if values is not None:
                past = values[:, : panel.periods]
                past[successors] = np.where(launched, past[successors], past[older])
