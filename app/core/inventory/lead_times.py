"""What orders really take: an accelerated failure time model of lateness against the quote, from goods receipts.

    log(days + OFFSET) = log(quote + OFFSET) + supplier + location + item + item's spread * residual

The location's and the item's terms are shrunk to nothing by Bühlmann-Straub credibility. Each supplier's residuals
are a Kaplan-Meier estimate, in which open orders are right-censored, and the quote is a prior that fades. A purchase
order, which is a supplier and a date, counts once. Only the tail passes the supplier's worst order.
Dates are day numbers and durations are days.
"""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.groups import Groups, Ids, find, pair, share
from app.core.inventory.credibility import Credibility
from app.core.inventory.survival import KaplanMeier, Sample

OFFSET = 7  # lateness grows with the quote, yet a quote of one day can slip by several
HALF_LIFE = 730  # of an order's weight
QUOTE_WEIGHT, DEFAULT_WEIGHT = 4, 2  # after n orders, a quote or the default counts as this many, over 1 + n
NARROWEST = 0.25  # an item's spread, against its supplier's
MOVED = 3  # a due date further than this from the quoted one was moved, and not only past a weekend
GRACE = (30, 120)  # an order is given up after the longest lead time seen and as long again, within these bounds


@dataclass(frozen=True)
class Keys:
    """(n,) each."""

    supplier: Ids
    location: Ids
    sku: Ids

    @property
    def site(self) -> Ids:
        return pair(self.supplier, self.location)

    @property
    def item(self) -> Ids:
        return pair(self.supplier, self.sku)


@dataclass(frozen=True)
class Receipts:
    """(n,) each. `quote` is the item's today, and `quote_then` the one that the order was placed on. NaN is none."""

    keys: Keys
    ordered: Ints
    days: Floats
    quantity: Floats
    quote: Floats
    quote_then: Floats


@dataclass(frozen=True)
class Lines:
    """(n,) each. Where a line is not `quoted`, its `quote` is only the default."""

    keys: Keys
    quote: Floats
    quoted: Bools


@dataclass(frozen=True)
class OpenOrders:
    """(m,) each. NaN is a date that was not given."""

    line: Ints
    ordered: Floats
    due: Floats


@dataclass(frozen=True)
class Effects:
    """What was learned of each of `ids`. Every other array has one more entry, the last, for an id that is not there.

    lateness  in logarithms
    quotes    (2, n + 1) the logarithms of the shortest and longest quote that it was measured against
    quoted    false if it was measured only against the default
    """

    ids: Ids
    lateness: Floats
    quotes: Floats
    quoted: Bools

    @classmethod
    def of(cls, groups: Groups, lateness: Floats, quote: Floats, quoted: Bools) -> "Effects":
        quotes = np.array([np.append(-groups.max(-quote), -np.inf), np.append(groups.max(quote), np.inf)])
        return cls(groups.ids, np.append(lateness, 0), quotes, np.append(groups.sum(quoted) > 0, True))


@dataclass(frozen=True)
class LeadTimeModel:
    """S suppliers and I items. As in `Effects`, arrays end with an entry for the unknown.

    spread           (I + 1,)
    orders, latest   (S + 1,) each supplier's purchase orders, weighted by age, and the date of its last
    worst            (S + 1,) each supplier's greatest lateness, and no less than none
    residuals        group 2s is for supplier s's items that have no receipts, and 2s + 1 for those that have
    purchase_orders  ids, with the `lines_received` of each
    """

    suppliers: Effects
    sites: Effects
    items: Effects
    spread: Floats
    orders: Floats
    latest: Floats
    worst: Floats
    residuals: Sample
    purchase_orders: Ids
    lines_received: Floats


def fit(receipts: Receipts, default_quote: float) -> LeadTimeModel:
    keys, day = receipts.keys, receipts.ordered
    suppliers, sites, items, orders = map(Groups.by, (keys.supplier, keys.site, keys.item, pair(keys.supplier, day)))
    latest = suppliers.max(day)
    recency = _recency(latest[suppliers.of] - day)
    weight, lines_received = _order_shares(receipts, orders)
    weight *= recency

    quote = np.where(np.isnan(receipts.quote), receipts.quote_then, receipts.quote)
    quoted, quote = ~np.isnan(quote), _log(np.nan_to_num(quote, nan=default_quote))
    lateness = _lateness(receipts, items, quote, weight)
    # Beside a supplier's real quotes, the default gives way to the one that makes its other items as late as those.
    gap = suppliers.mean(lateness, weight * ~quoted) - suppliers.mean(lateness, weight * quoted)
    gap = (gap * (suppliers.sum(quoted) > 0))[suppliers.of] * ~quoted
    quote, lateness = quote + gap, lateness - gap
    usual = suppliers.mean(lateness, weight)
    by_site, by_item = (Credibility.of(suppliers, parts, day, recency) for parts in (sites, items))
    site_effect, explained = by_site.effects(lateness - usual[suppliers.of], weight)
    of_new_item = lateness - usual[suppliers.of] - explained
    item_effect, explained = by_item.effects(of_new_item, weight)
    residual = of_new_item - explained
    size = share(np.abs(residual), suppliers.mean(np.abs(residual), weight)[suppliers.of])
    spread, row_spread = (np.maximum(1 + each, NARROWEST) for each in by_item.effects(size - 1, weight))
    # An item that never varies says little of the shape of the variation.
    shape_weight = weight * row_spread / suppliers.mean(row_spread, weight)[suppliers.of]
    residuals = Sample(2 * suppliers.of, of_new_item, weight)
    residuals += Sample(2 * suppliers.of + 1, residual / row_spread, shape_weight)

    return LeadTimeModel(
        suppliers=Effects.of(suppliers, usual, quote, quoted),
        sites=Effects.of(sites, site_effect, quote, quoted),
        items=Effects.of(items, item_effect, quote, quoted),
        spread=np.append(spread, 1),
        orders=np.append(suppliers.sum(weight), 0),
        latest=np.append(latest, -np.inf),
        worst=np.append(suppliers.max(lateness).clip(0), 0),
        residuals=residuals.tallied(),
        purchase_orders=orders.ids,
        lines_received=np.append(lines_received, 0),
    )


def _order_shares(receipts: Receipts, orders: Groups) -> tuple[Floats, Floats]:
    """Each receipt's share of its purchase order, and each order's lines. Part deliveries share a line by quantity."""
    lines = Groups.by(pair(pair(orders.of, receipts.keys.location), receipts.keys.sku))
    of_line = receipts.quantity / lines.sum(receipts.quantity)[lines.of]
    count = orders.sum(of_line)
    return of_line / count[orders.of], count


def _lateness(receipts: Receipts, items: Groups, quote: Floats, weight: Floats) -> Floats:
    """In logarithms, as it would be under today's `quote`."""
    taken, then = _log(receipts.days), _log(receipts.quote_then)
    changed = np.flatnonzero(np.abs(then - quote) > 0)
    alike = Groups.by(pair(items.of[changed], np.rint(receipts.quote_then[changed])))
    measured = alike.mean(taken[changed], weight[changed])[alike.of]
    lateness = taken - quote
    lateness[changed] += _moved(then[changed], quote[changed], measured)
    return lateness


def _moved(old: Floats, new: Floats, measured: Floats) -> Floats:
    """How far a change of quote moves real lead times, all in logarithms.

    As far as it goes towards what was measured, it corrects the quote and moves nothing. The rest is a real change.
    """
    return np.asarray(new - np.clip(new, np.minimum(old, measured), np.maximum(old, measured)))


def _log(days: Floats) -> Floats:
    return np.log(days + OFFSET)


def _days(logs: Floats) -> Floats:
    return np.asarray(np.exp(logs.clip(np.log(OFFSET), 10)) - OFFSET).clip(0)


def _recency(age: Floats) -> Floats:
    return np.asarray(0.5 ** (np.clip(age, 0, 20 * HALF_LIFE) / HALF_LIFE))


class LeadTimes:
    """The lead times of n lines on the morning of `today`, and the arrivals of their m open orders.

    learned    (n,) false where there is no evidence, and so the lead time is the quote
    abandoned  (m,) open orders that are overdue far past anything seen. They are no evidence, and never arrive.
    """

    def __init__(self, model: LeadTimeModel, lines: Lines, open_orders: OpenOrders, today: int) -> None:
        self._model, self._lines, self._open, self._today = model, lines, open_orders, today
        self._suppliers = Groups.by(lines.keys.supplier)
        known = find(model.suppliers.ids, self._suppliers.ids)
        self._supplier, self._item = known[self._suppliers.of], find(model.items.ids, lines.keys.item)
        site = model.sites.lateness[find(model.sites.ids, lines.keys.site)]
        self._lateness = model.suppliers.lateness[self._supplier] + site + model.items.lateness[self._item]
        self._spread, self._group = model.spread[self._item], 2 * self._suppliers.of + (self._item >= 0)
        self._centre = self._centre_under(slice(None), lines.quote, lines.quoted)

        both = known.repeat(2)
        strength = np.where(model.suppliers.quoted[both], QUOTE_WEIGHT, DEFAULT_WEIGHT) / (1 + model.orders[both])
        prior = Sample(np.arange(len(both)), -model.suppliers.lateness[both], strength)
        observed = model.residuals.take(2 * both + prior.group % 2) + prior
        self._read_open_orders()
        censored, worst_open = self._censored()
        self._residuals = KaplanMeier(observed, censored)
        # The terms multiply, and together can come to far more than any order took.
        self._headroom = np.maximum(model.worst[known], worst_open)[self._suppliers.of] - self._lateness
        self.learned: Bools = ((known >= 0) | (worst_open > 0))[self._suppliers.of]

    def quantiles(self, levels: Floats) -> Floats:
        """(n, Q) days until an order that is placed today arrives. Whole days, unless they are the quote."""
        groups, levels = np.arange(2 * len(self._suppliers.ids))[:, None], np.asarray(levels)
        residual, tail = (
            each(groups, levels)[self._group] for each in (self._residuals.quantile, self._residuals.tail)
        )
        excess = np.minimum(self._spread[:, None] * residual, self._headroom[:, None] + tail)
        days = np.rint(_days(self._centre[:, None] + excess))
        return np.where(self.learned[:, None], days, self._lines.quote[:, None])

    def arrivals(self, level: float = 0.5) -> Floats:
        """(m,) days from today by which each open order arrives with this chance. Infinite if it is abandoned.

        It is a quantile of the orders that have been open for as long. A due date that was moved is taken as the
        median instead, until it passes. Where the supplier has no receipts, the due date stands, and is no earlier
        than today. An order with no date at all is half way here.
        """
        line, left = self._open.line, self._open.due - self._today
        group, spread = self._group[line], self._spread[line]
        ceiling = self._headroom[line] + self._residuals.tail(group, np.array((1 + level) / 2))

        def days(residual: Floats) -> Floats:
            return _days(self._open_centre + np.minimum(spread * residual, ceiling))

        afresh, median = (days(self._residuals.quantile(group, np.array(each))) for each in (level, 0.5))
        given_age = days(self._residuals.quantile_above(group, self._outlived, level)) - self._age
        promised = left * (afresh + OFFSET) / (median + OFFSET)
        learned = np.rint(np.where(self._is_moved & (left >= 0), promised, given_age))
        undated = np.where(self.learned[line], afresh, self._lines.quote[line]) / 2
        quoted = np.where(np.isnan(left), self._promise - self._age, left)
        days_left = np.select([self._undated, self._supplier[line] >= 0], [undated, learned], quoted)
        return np.where(self.abandoned, np.inf, days_left.clip(0))

    def _centre_under(self, line: Ints | slice, days: Floats, quoted: Bools) -> Floats:
        """The logarithm of the typical lead time of these lines, under a quote that may be new to them."""
        model, item, supplier, quote = self._model, self._item[line], self._supplier[line], _log(days)
        old = quote.clip(*np.where(item >= 0, model.items.quotes[:, item], model.suppliers.quotes[:, supplier]))
        was_quoted = np.where(item >= 0, model.items.quoted[item], model.suppliers.quoted[supplier])
        measured = old + self._lateness[line]
        # A first quote is no change: it can only say that orders take longer than they did.
        moved = np.where(was_quoted, _moved(old, quote, measured), np.maximum(quote - measured, 0))
        return np.asarray(measured + moved * (quoted | (supplier < 0)))

    def _read_open_orders(self) -> None:
        line, due = self._open.line, self._open.due
        quote, spread = self._lines.quote[line], self._spread[line]
        ordered = np.where(np.isnan(self._open.ordered), due - np.ceil(quote), self._open.ordered)
        self._undated, self._age = np.isnan(ordered), np.nan_to_num(self._today - ordered)
        self._is_moved = np.abs(due - ordered - quote) > MOVED
        self._promise = np.where(self._is_moved, np.maximum(due - ordered, 0), quote)
        self._open_centre = self._centre_under(line, self._promise, self._lines.quoted[line] | self._is_moved)
        # Open on the morning of its tenth day, an order may still take ten days.
        self._outlived = (_log(np.maximum(self._age, 0) - 0.5) - self._open_centre) / spread
        longest = _days(self._open_centre + self._model.worst[self._supplier[line]] - self._lateness[line])
        longest = np.maximum(np.rint(longest), self._promise)
        self.abandoned: Bools = self._age > longest + longest.clip(*GRACE)

    def _censored(self) -> tuple[Sample, Floats]:
        """Open orders as evidence, and each supplier's greatest lateness so far among them.

        Without receipts to set them against, only those count that give their order date.
        """
        model, has_receipts = self._model, self._supplier[self._open.line] >= 0
        counts = (self._age > 0) & ~self.abandoned & (has_receipts | ~np.isnan(self._open.ordered))
        line, ordered = self._open.line[counts], self._today - self._age[counts]
        orders = Groups.by(pair(self._lines.keys.supplier[line], ordered.astype(np.int64)))
        size = orders.sum(np.ones(len(line))) + model.lines_received[find(model.purchase_orders, orders.ids)]
        weight = _recency(model.latest[self._supplier[line]] - ordered) / size[orders.of]
        once = Sample(2 * self._suppliers.of[line], self._outlived[counts], weight).tallied()
        lateness = self._lateness[line] + self._spread[line] * self._outlived[counts]
        worst = Groups(self._suppliers.ids, self._suppliers.of[line]).max(lateness)
        return once + Sample(once.group + 1, once.value, once.weight), worst
