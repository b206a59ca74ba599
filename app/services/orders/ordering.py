"""Answer a call for orders, once: a repeat gets the run that is stored.

A call is planned on a snapshot, which takes no lock. Only then, and unless it is a dry run, is anything written.
"""

from dataclasses import dataclass, replace
from datetime import date

import polars as pl
import sqlalchemy as sa

from app.errors import Conflict
from app.services import history, idempotency, lead_times, overrides, preferences
from app.services.forecasts import monitoring
from app.services.forecasts.stored import StoredForecast
from app.services.history import stockouts
from app.services.ingest import items
from app.services.models import registry
from app.services.models.registry import ServingModel
from app.services.orders import planning, runs, storage
from app.services.orders.calls import OrderCall, with_stored_terms
from app.services.orders.lines import FIELDS
from app.services.orders.storage import PlannedLines, Run, StoredRun
from app.services.terms import with_lead_times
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
    return replace(answer, lines=answer.lines[FIELDS].with_columns(*call.names))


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


def _answer(db: sa.Connection, call: OrderCall, asked_by: str, as_it_stands: bool) -> OrderAnswer:
    options = call.options
    with versions.snapshot(db) as frozen:
        day = options.order_date or preferences.load(frozen).today()
        serving, overridden = registry.serving(frozen, options.model), overrides.in_force(frozen, call.items, day)
        data = history.uploads_version(frozen), lead_times.evidence.state(frozen)
        fingerprint = call.digest(order_date=day, model=serving.id, data=data, overrides=overridden["id"].to_list())
        if not options.dry_run and (found := storage.find(frozen, fingerprint)):
            return _repeat(frozen, found, as_it_stands)
        plan, reports, forecast = _plan(frozen, call, day, serving, overridden)
    run = storage.draft(call, day, serving.id, asked_by)
    if options.dry_run:
        return OrderAnswer(run, plan.lines)
    forecast.save(db)
    monitoring.record(db, serving.id, forecast)
    if saved := storage.save(db, run, fingerprint, plan):
        stock.append(db, reports)  # While the run's lines are locked, so the run that stands has the last report.
        return OrderAnswer(*saved)
    twin = storage.find(db, fingerprint)
    assert twin is not None
    return _repeat(db, twin, as_it_stands)


def _plan(
    db: sa.Connection, call: OrderCall, day: date, serving: ServingModel, overridden: pl.DataFrame
) -> tuple[PlannedLines, pl.DataFrame, StoredForecast]:
    """The lines, the reports of their stock, and the forecast that they were planned on."""
    series, past = with_stored_terms(call.items, items.terms(db, call.items)), history.settled(db)
    situation = planning.Situation.of(day, with_lead_times(db, series, day), overridden, past.calendar)
    reports = stockouts.reports(day, situation.evidence())
    past = history.with_reports(db, past, day, reports).before(day)
    plan, forecast = planning.plan(db, situation, call.options, serving, past, reports)
    return plan, reports, forecast


def _repeat(db: sa.Connection, run: StoredRun, as_it_stands: bool) -> OrderAnswer:
    """The run as first answered, or `as_it_stands`: saying which lines were superseded."""
    return OrderAnswer(run, runs.current_lines(db, run) if as_it_stands else storage.lines(db, run.id), repeated=True)
