"""The yardstick for chains: a source orders up to its lines' levels, plus their demand over its own lead time."""

from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.inventory.simulator import shipped
from app.core.inventory.state import Terms
from app.core.planning.network import tree
from app.core.planning.textbook_rule import TextbookRule, average


@dataclass(frozen=True)
class EchelonRule(TextbookRule):
    """A source adds `source_z` standard deviations of its lines' total demand, which pools their risks."""

    source_z: float = 0.0

    def __str__(self) -> str:
        return f"{super().__str__()} A source adds its lines' total over its lead time, plus {self.source_z:g}."

    def needs(self, history: Floats, terms: Terms, source: Ints, own: Floats, position: Floats) -> Floats:
        """(n,) what each line lacks, given the level that it would order up to on its `own`.

        One line's surplus makes up for no other's need.
        """
        recent = history[:, -max(self.window, self.deviation_window) :]
        together = tree.with_below(source, np.where(np.isnan(recent), average(recent, self.window)[:, None], recent))
        # Its lines' levels already cover one period of its cycle.
        ahead = replace(terms, lead=terms.lead.clip(1), cycle=terms.cycle - 1)
        pooled = replace(self, z=self.source_z).order_up_to(together, ahead)
        at_once = replace(terms, lead=0 * terms.lead, cycle=np.ones(1), delays=np.zeros(1))
        needs = np.where(tree.supplies(source), pooled + self.order_up_to(recent, at_once), own) - position
        depth, rate = tree.depth(source), average(together, self.window)
        for level in range(depth.max(), 0, -1):
            needs += shipped(source, np.maximum(needs, -rate * (ahead.lead + ahead.cycle)[source]) * (depth == level))
        return np.asarray(needs)
