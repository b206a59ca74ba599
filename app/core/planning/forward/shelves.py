"""The stock of n lines on P paths, moved on a day at a time by the simulator's step."""

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.inventory import simulator
from app.core.inventory.state import Stock, sell
from app.core.planning.forward.problem import ForwardProblem


def on_paths(source: Ints, paths: int) -> Ints:
    """The sources of lines that are each repeated for every path."""
    return np.where(source[:, None] >= 0, source[:, None] * paths + np.arange(paths), -1).ravel()


class Shelves:
    """Quantities are (n, P). Deliveries and expiries wait in rings of days, which keeps a day's work small.

    on_hand  free to sell: without what is reserved, and below 0 by what customers wait for
    owed     reservations that the next deliveries go to
    """

    def __init__(self, forward: ForwardProblem, paths: int) -> None:
        stock, terms, self._forward, self.day = forward.now.stock, forward.now.terms, forward, 0
        self.paths, reserved = paths, forward.limit("reserved")
        self.on_hand = self._each_path(np.where(stock.on_hand < 0, stock.on_hand, sell(stock.on_hand, reserved)[0]))
        self.owed = self._each_path(sell(stock.on_hand.clip(0), reserved)[1])
        self.on_order = self._each_path(stock.due.sum(axis=1))
        self._due_on = forward.in_days(stock.due_in)
        self._open = self._by_day(stock.due, self._due_on)
        self._ordered = np.zeros((min(forward.lead_quantiles.max(), forward.days) + 1, len(forward), paths), np.float32)
        self._backorders = terms.backorders[:, None].astype(np.float32) if terms.backorders.any() else None
        self._source = None if forward.now.source is None else on_paths(forward.now.source, paths)
        self._lasting: Floats | None = None
        if terms.perishable.any():
            self._open_batches()

    @property
    def position(self) -> Floats:
        return np.asarray(self.on_hand + self.on_order - self.owed)

    def step(self, lines: Ints, quantity: Floats, lead: Ints, wanted: Floats) -> simulator.Period:
        """Order the (m, P) `quantity` for these lines, to take `lead` days, and play the day. Its `order` is (m, P)."""
        ring, today = self._ordered, self.day % len(self._ordered)
        received, shipped = ring[today] + self._open[self.day][:, None], np.zeros((), np.float32)
        if self._source is not None and len(lines):
            order, at_once = np.zeros((2, *received.shape), np.float32)
            order[lines], at_once[lines] = quantity, quantity * (lead == 0)
            available = (self.on_hand + received + at_once - self.owed).ravel()
            order = simulator.within_stock(self._source, order.ravel(), available)
            quantity = order.reshape(received.shape)[lines].astype(np.float32)
            shipped = simulator.shipped(self._source, order).reshape(received.shape).astype(np.float32)
        ring[today] = 0
        if len(lines):
            received[lines] += quantity * (lead == 0)
            self.on_order[lines] += quantity
            slot = (self.day + np.minimum(lead, len(ring) - 1)) % len(ring)
            ring[slot, lines[:, None], np.arange(self.paths)] += quantity * (lead > 0)
        self.on_order -= received
        free = received
        if self.owed.any():
            free, self.owed = sell(received, self.owed)
        lasting = None if self._lasting is None else self._age(self._lasting + received, received)
        self.on_hand, *moved = simulator.step(self.on_hand, free - shipped, wanted, lasting, self._backorders)
        self.day += 1
        return simulator.Period(quantity, received, *moved)

    def stock(self, lines: Ints) -> Stock:
        """This morning's, for the planner: each of the lines on every path. What is owed is left out."""
        forward, count = self._forward, len(lines) * self.paths
        length = forward.calendar.days
        ahead = np.arange(len(self._ordered))
        ordered = self._ordered[:, lines][(self.day + ahead) % len(ahead)].reshape(len(ahead), count).T
        due_in = (self._due_on[lines] - self.day).repeat(self.paths, axis=0)
        earlier = forward.now.stock.due[lines].repeat(self.paths, axis=0) * (due_in >= 0)
        days = np.hstack([due_in.clip(0), np.broadcast_to(ahead, ordered.shape)])
        parts = [*_packed(np.hstack([earlier, ordered]), days / length)]
        on_hand = self.on_hand[lines].ravel().astype(float)
        if self._lasting is not None:
            ahead = np.arange(len(self._expiring))
            expiring = self._expiring[:, lines][(self.day + ahead) % len(ahead)].reshape(len(ahead), count).T
            # The oldest sold first, so what is on hand is the last to expire.
            lasting = np.minimum(self._lasting[lines].reshape(-1, 1) - expiring.cumsum(axis=1), on_hand[:, None]).clip(
                0
            )
            batches = -np.diff(lasting, prepend=on_hand.clip(0)[:, None])
            parts += _packed(batches, np.broadcast_to((ahead + 1) / length, batches.shape))
        return Stock(on_hand, *parts)

    def _open_batches(self) -> None:
        """`_lasting` is all that has come and is not past its date, sold or not. `_expiring` is when it will be."""
        forward, stock, terms = self._forward, self._forward.now.stock, self._forward.now.terms
        life = np.rint(terms.shelf_life * forward.calendar.days).clip(1)
        self._dated = np.flatnonzero(life <= forward.days)
        self._life = life[self._dated].astype(np.int64)
        latest = forward.in_days(stock.expires_in * (stock.batches > 0)).max(initial=1)
        width = int(min(max(self._life.max(initial=1), latest), forward.days))
        lasting = stock.lasting(forward.elapsed[1 : width + 1], terms.shelf_life)
        expiring = -np.diff(lasting, prepend=stock.on_hand.clip(0)[:, None])
        self._expiring = expiring.T[..., None].repeat(self.paths, axis=2).astype(np.float32)
        self._lasting = self._each_path(np.where(terms.perishable, stock.on_hand.clip(0), np.inf))

    def _age(self, lasting: Floats, received: Floats) -> Floats:
        """What could still be sold after today, from what could this morning."""
        ring, today = self._expiring, self.day % len(self._expiring)
        ring[(self.day + self._life - 1) % len(ring), self._dated] += received[self._dated]
        self._lasting = lasting = np.maximum(lasting - ring[today], 0)
        ring[today] = 0
        return np.asarray(np.minimum(lasting, self.on_hand.clip(0) + received))

    def _each_path(self, values: Floats) -> Floats:
        return values.astype(np.float32)[:, None].repeat(self.paths, axis=1)

    def _by_day(self, quantities: Floats, days: Ints) -> Floats:
        """(days + 1, n) from (n, D). The last row holds all that is later."""
        found = np.zeros((self._forward.days + 1, len(quantities)), np.float32)
        np.add.at(found, (np.minimum(days, self._forward.days), np.arange(len(days))[:, None]), quantities)
        return found


def _packed(quantities: Floats, times: Floats) -> tuple[Floats, Floats]:
    """Without the columns that no row needs."""
    real = quantities > 1e-4
    kept = np.argsort(~real, axis=1, kind="stable")[:, : max(real.sum(axis=1).max(), 1)]
    return np.take_along_axis(quantities * real, kept, 1).astype(float), np.take_along_axis(times, kept, 1)
