"""The echelon rule: transfers are decided and rationed from the stores up, and each source orders for its lines."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.chunks import Runner
from app.core.inventory.projection import Projection
from app.core.inventory.timeline import look_ahead
from app.core.planning.constraints import decide
from app.core.planning.lines import Columns, described, in_pieces
from app.core.planning.network import draws, tree
from app.core.planning.network.aims import surplus
from app.core.planning.network.draws import Draws
from app.core.planning.network.pooling import Pool, period_of, safety_stock
from app.core.planning.network.rationing import Claims, ration
from app.core.planning.network.sources import Sources, for_sources_too, with_lines
from app.core.planning.order_intervals import reaching
from app.core.planning.problem import Order, PlanningProblem


@dataclass(frozen=True)
class Echelon:
    """A policy for chains. As an `Order`, it is the policy of the `lines`, which also decides what each store wants.

    correlation  between the forecast errors of two lines with one source
    extra        (n,) units that each line of a problem should have beyond the rule's, as a trained network says
    push         the share of a cheaper source's holding cost that counts in favour of a transfer
    hold_back    the share of what a unit would save in a coming shortage that it must save to be sent today
    """

    lines: Order
    correlation: float = 0.3
    extra: Callable[[PlanningProblem], Floats] | None = None
    push: float = 0.5
    hold_back: float = 0.2

    @classmethod
    def of(cls, order: Order) -> "Echelon":
        return order if isinstance(order, cls) else cls(order)

    def __call__(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        return self.lines(projection)


@dataclass
class Resolved:
    """A problem whose transfers are decided. Arrays are (n,).

    problem    with each source as a line on its own, for `sources.for_sources_too`
    transfers  the quantities, 0 for a line that buys, and `asked` what they would be on ample supply
    need       of a line that supplies none, before its limits. Below 0 it has stock to spare.
    lost       the sales that each source's shortage is expected to lose before its order arrives
    explained  the rows of each level, with their working and flags on ample supply
    """

    problem: PlanningProblem
    transfers: Floats
    asked: Floats
    need: Floats
    lost: Floats
    explained: list[tuple[Ints, Columns, Columns]] = field(default_factory=list)


def resolve(policy: Echelon, problem: PlanningProblem, source: Ints, run: Runner, explained: bool) -> Resolved:
    """Level by level, from the lines that are furthest from a purchase."""
    extra = policy.extra(problem) if policy.extra else np.zeros(len(source))
    horizon, depth = _horizon(problem, source), tree.depth(source)
    forecast = reaching(problem.forecast, int(problem.today) + horizon)
    found = Resolved(replace(problem, forecast=forecast, budget=None, source=None), *np.zeros((4, len(source))))
    cushion, losing = np.zeros((2, len(source)))  # of the lines below each source, which its own source can draw on
    for level in range(depth.max(), 0, -1):
        rows = np.flatnonzero(depth == level)
        lines, pushed = _pushed(found.problem, rows, source[rows], policy.push)
        ask = partial(_ask, policy.lines, explained, horizon)
        working, flags, drawn, claimed = in_pieces(ask, run, lines, extra[rows], pushed)
        found.asked[rows], found.need[rows] = working["quantity"], working.pop("need")
        found.explained.append((rows, working, flags))
        drawn["cushion"] += cushion[rows, None]
        drawn["lost"] = np.maximum(drawn["lost"], losing[rows])

        above, own = np.unique(source[rows], return_inverse=True)
        sources = Sources.of(found.problem.take(above), lines.terms, own)
        served_by, every, claims, kept = _with_own_customers(policy.lines, run, sources, own, drawn, claimed)
        pool = Pool.of(every, served_by, len(above), policy.correlation)
        sent, lost = _supplied(policy, sources, served_by, pool, claims)
        found.transfers[rows], found.lost[above] = sent[: len(rows)], lost.sum(axis=1)
        safety = kept + (safety_stock(pool, sources.cover) + extra[above]) * np.isnan(sources.service_level)
        found.problem = with_lines(found.problem, above, sources.as_lines(pool, lost, safety))
        last = pool.at(sources.cover.end)
        cushion[above], losing[above] = last.cushion[:, 0], last.lost[:, 0]
    return found


def _horizon(problem: PlanningProblem, source: Ints) -> int:
    """The periods for which draws are needed: as far as any source's order looks, or the forecast does."""
    terms, forecast = tree.echelon_terms(problem.terms, source), problem.forecast
    span = np.ceil(terms.lead).clip(1) + terms.delays[:, -1] + terms.cycle
    needed = int(np.ceil(span[tree.supplies(source)].max())) + look_ahead(forecast.calendar)
    lengthened = problem.budget is not None and problem.budget.order_cost.any()
    return max(needed, forecast.horizon - int(problem.today)) if lengthened else needed


def _pushed(problem: PlanningProblem, rows: Ints, source: Ints, push: float) -> tuple[PlanningProblem, Floats]:
    """The lines at a holding cost that is less by some of their source's, and by how much in a cycle.

    All of it would be the echelon holding cost, which is 0 where stock costs the same everywhere, and would leave the
    source nothing to share out later. So the nearer the two costs are, the less of it counts.
    """
    lines, held = problem.take(rows), problem.terms.holding[source]
    terms = lines.terms
    less = push * held * (1 - held / terms.least_holding).clip(0) * np.isnan(terms.service_level)
    less *= np.isnan(terms.safety_stock)
    return replace(lines, terms=replace(terms, holding=terms.holding - less)), less * terms.cycle


def _ask(
    order: Order, explained: bool, horizon: int, lines: PlanningProblem, extra: Floats, pushed: Floats
) -> tuple[Columns, ...]:
    """What lines want on ample supply: their working, their flags, and the fields of their Draws and their Claims."""
    need = np.zeros(len(extra))

    def wanted(projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        quantity, flags = for_sources_too(order, projection)
        by_cost = np.isnan(projection.terms.service_level) & np.isnan(projection.terms.safety_stock)
        need[:] = np.where(quantity > 0, quantity, -surplus(projection)) + extra * by_cost
        return need.clip(0), flags

    decision = decide(wanted, lines)
    working, flags = described(decision, explained)
    return working | {"need": need}, flags, vars(draws.draws(decision, horizon, pushed)), vars(Claims.of(decision))


def _with_own_customers(
    order: Order, run: Runner, sources: Sources, source: Ints, drawn: Columns, claimed: Columns
) -> tuple[Ints, Draws, Claims, Floats]:
    """With a further line for the customers of each source that has any, and (m,) the safety stock that they need."""
    kept, horizon = np.zeros(len(sources.interval)), drawn["mean"].shape[1]
    if len(rows := np.flatnonzero(sources.problem.forecast.mean.any(axis=1))):
        own = sources.problem.take(rows)
        sold = draws.own_sales(own, horizon, sources.arrival[rows] - own.terms.lead)
        kept[rows] = (sold.score * sold.cushion)[np.arange(len(rows)), period_of(sources.cover.end[rows], horizon)]
        (asked,) = in_pieces(partial(_claim, order), run, sources.own_customers().take(rows))
        drawn, claimed = (
            {name: np.concatenate([values, more[name]]) for name, values in columns.items()}
            for columns, more in ((drawn, vars(sold)), (claimed, asked))
        )
    return np.append(source, rows), Draws(**drawn), Claims(**claimed), kept


def _claim(order: Order, lines: PlanningProblem) -> tuple[Columns]:
    return (vars(Claims.of(decide(order, lines))),)


def _supplied(policy: Echelon, sources: Sources, source: Ints, pool: Pool, claims: Claims) -> tuple[Floats, Floats]:
    """What each claim gets today, and (m, H) the sales that each source's shortage will lose."""
    horizon = pool.mean.shape[1]
    short, lost = pool.shortfalls(sources.supply(horizon))
    later = pool.penalty(short) - sources.problem.terms.holding[:, None] * np.arange(horizon)
    return ration(claims, source, sources.available, policy.hold_back * later[:, 1:].max(axis=1, initial=0)), lost
