"""Answer a call for orders, once: a repeat gets the stored run, for as long as that stands.

A call is planned on a snapshot, which takes no lock. Only then, and unless it is a dry run, is anything written.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date

import polars as pl
import sqlalchemy as sa

from app.errors import Changed, Conflict
from app.services import history, idempotency, lead_times, preferences
from app.services.columns import put
from app.services.forecasts import monitoring
from app.services.history import stockouts
from app.services.models import registry
from app.services.orders import current, decisions, freshness, planning, projection, storage
from app.services.orders.calls import OrderCall, OrderOptions, from_stored
from app.services.orders.lines import FIELDS
from app.services.orders.situation import Situation
from app.services.orders.storage import Run, StoredRun
from app.store import stock, versions
from app.store.database import try_lock
from app.store.idempotency import Outcome


class CallInFlight(Conflict):
    title = "The same call is still being answered"


@dataclass(frozen=True)
class OrderAnswer:
    """`lines` has the fields of an OrderLine. `repeated` means that an earlier call made the run."""

    run: Run
    lines: pl.DataFrame
    repeated: bool = False


def place(db: sa.Connection, call: OrderCall, asked_by: str, key: str | None = None) -> OrderAnswer:
    """With an idempotency `key`, a repeat gets the first reply, whatever has changed since."""
    if key is None or call.options.dry_run:
        answer = _answer(db, call, asked_by, as_it_stands=True)
    else:
        answer = _answer_once(db, call, asked_by, key)
    return replace(answer, lines=put(answer.lines[FIELDS], *call.names))


def run_again(db: sa.Connection, day: date | None, asked_by: str) -> date:
    """Order afresh, with the champion, on the stock of each current line. A budget is shared among its own run's."""
    orders = current.of_date(db, day)
    afresh, calls = bool(freshness.changes(db, orders)), defaultdict(list)
    for run in orders.runs.values():
        calls[run.id if decisions.shares_money(run) else None].append(run.id)
    for ids in calls.values():
        lines, run = orders.lines.filter(pl.col("run").is_in(ids)), orders.runs[ids[0]]
        options = OrderOptions(order_date=orders.day, budget=run.budget, supplier_minimums=run.supplier_minimums)
        answer = _answer(db, from_stored(options, lines), asked_by, as_it_stands=True, afresh=afresh)
        if not answer.repeated and not answer.lines["supersedes"].equals(lines["run"]):
            raise Changed("Newer stock came in while the orders were being run again.", "Look at them afresh.")
    return orders.day


def _answer_once(db: sa.Connection, call: OrderCall, asked_by: str, key: str) -> OrderAnswer:
    # The lock is tried first, so that whatever its last holder stored is seen.
    is_free = try_lock(db, f"order key {key}")
    if (first := idempotency.recall(db, "orders", key, call.digest())) and first.run_id:
        return _repeat(db, storage.get(db, first.run_id), as_it_stands=False)
    if not is_free:
        raise CallInFlight("A call with this Idempotency-Key is in progress.", "Wait a moment, then send it again.")
    answer = _answer(db, call, asked_by, as_it_stands=False)
    idempotency.remember(db, "orders", key, Outcome(call.digest(), run_id=answer.run.id))
    return answer


def _answer(db: sa.Connection, call: OrderCall, asked_by: str, as_it_stands: bool, afresh: bool = False) -> OrderAnswer:
    """`afresh` makes a new run even if the same one stands."""
    options = call.options
    with versions.snapshot(db) as frozen:
        day = options.order_date or preferences.load(frozen).today()
        serving, past = registry.serving(frozen, options.model), history.settled(frozen)
        now = Situation.of(frozen, db, call, past.calendar, day)
        data = history.uploads_version(frozen), lead_times.evidence.state(frozen), now.placed.state, *now.recalled()
        overridden = now.overridden["id"].to_list()
        fingerprint = call.digest(order_date=day, model=serving.id, data=data, overrides=overridden)
        if not (options.dry_run or afresh) and (found := storage.find_standing(frozen, fingerprint)):
            return _repeat(frozen, found, as_it_stands)
        planned, state = planning.plan(frozen, now, options, serving, past), freshness.state(frozen, options, now)
    run, plan = storage.draft(call, day, serving.id, asked_by), planned.plan
    lines = plan.lines.head(now.count)
    if not options.dry_run:
        planned.forecast.save(db)
        monitoring.record(db, serving.id, planned.forecast)
        run, saved = storage.save(db, run, fingerprint, state, plan, afresh)
        if saved is None:
            return _repeat(db, run, as_it_stands)
        lines = saved.head(now.count)
        # While the run's lines are locked, so the run that stands has the last report.
        stock.append(db, stockouts.with_orders(planned.reports, lines["quantity"]))
        now.placed.record(db)
    if decisions.any_on(lines):
        lines = lines.with_columns(run=pl.lit(run.id or 0, pl.Int64))
        lines = decisions.applied(lines, lambda rows: projection.risk(rows, plan.basis, day), {run.id or 0: run})
    return OrderAnswer(run, lines)


def _repeat(db: sa.Connection, run: StoredRun, as_it_stands: bool) -> OrderAnswer:
    """The run as first answered, or `as_it_stands`: with what planners have decided since."""
    lines = current.of_run(db, run).lines if as_it_stands else current.as_first_answered(db, run)
    return OrderAnswer(run, lines, repeated=True)
