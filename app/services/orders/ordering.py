"""Answer a call for orders, once: a repeat gets the run that is stored."""

from contextlib import closing
from dataclasses import dataclass, replace

import polars as pl
import sqlalchemy as sa

from app.errors import Conflict, InvalidInput
from app.services import history, overrides, preferences
from app.services.forecasts import adjusted
from app.services.history import stockouts
from app.services.ingest import items
from app.services.models import registry
from app.services.orders import planning, runs, storage
from app.services.orders.calls import OrderCall, with_stored_terms
from app.services.orders.lines import FIELDS
from app.services.orders.storage import Run
from app.store.database import lock, try_lock
from app.store.tables.orders import order_keys


class CallInFlight(Conflict):
    title = "The same call is still being answered"


class KeyReused(InvalidInput):
    title = "The idempotency key belongs to another call"


@dataclass(frozen=True)
class OrderAnswer:
    """`lines` has the fields of an OrderLine. `repeated` means that an earlier call made the run."""

    run: Run
    lines: pl.DataFrame
    repeated: bool = False


def place(db: sa.Connection, call: OrderCall, asked_by: str, key: str | None = None) -> OrderAnswer:
    """With an idempotency `key`, a repeat gets the first reply, whatever has changed since."""
    if call.options.dry_run:
        with closing(db.begin_nested()):  # Undoes what the stock says of stockouts.
            answer = _answer(db, call, asked_by)
    elif key is None:
        answer = _answer(db, call, asked_by, as_it_stands=True)
    else:
        answer = _answer_once(db, call, asked_by, key)
    return replace(answer, lines=answer.lines[FIELDS].with_columns(*call.names))


def _answer_once(db: sa.Connection, call: OrderCall, asked_by: str, key: str) -> OrderAnswer:
    # The lock is tried first, so that whatever its last holder stored is seen.
    is_free = try_lock(db, f"order key {key}")
    if first := db.execute(order_keys.select().filter_by(key=key)).first():
        if first.request_digest != call.digest():
            detail = f"This Idempotency-Key was used for run {first.run_id}, with a different request."
            raise KeyReused(detail, "Give each new request a key of its own.", field="Idempotency-Key")
        return OrderAnswer(storage.get(db, first.run_id), storage.lines(db, first.run_id), repeated=True)
    if not is_free:
        raise CallInFlight("A call with this Idempotency-Key is in progress.", "Wait a moment, then send it again.")
    answer = _answer(db, call, asked_by)
    db.execute(order_keys.insert().values(key=key, request_digest=call.digest(), run_id=answer.run.id))
    return answer


def _answer(db: sa.Connection, call: OrderCall, asked_by: str, as_it_stands: bool = False) -> OrderAnswer:
    """A run that exists comes back as first answered, or `as_it_stands`: saying which lines were superseded."""
    options, settings = call.options, preferences.load(db)
    day = options.order_date or settings.today()
    model_id, model = registry.serving(db, options.model)
    overridden = overrides.in_force(db, call.items, day)
    data = history.uploads_version(db)
    fingerprint = call.digest(order_date=day, model=model_id, data=data, overrides=overridden["id"].to_list())
    if not options.dry_run:
        lock(db, f"order run {fingerprint.hex()}")  # A twin in flight finishes first, and is then found.
        if stored := storage.find(db, fingerprint):
            lines = runs.current_lines(db, stored) if as_it_stands else storage.lines(db, stored.id)
            return OrderAnswer(stored, lines, repeated=True)

    series = with_stored_terms(call.items, items.terms(db, call.items))
    situation = planning.Situation.of(day, series, overridden, settings.calendar)
    stockouts.record(db, day, situation.evidence())
    whole = history.load(db)
    past = whole.before(day)
    plan, run = (
        planning.plan(db, situation, options, model, past),
        storage.draft(call, day, model_id, asked_by),
    )
    if options.dry_run:
        return OrderAnswer(run, plan.lines)
    if past.panel.cutoff == whole.panel.cutoff:  # A forecast of periods that are known already proves nothing.
        adjusted.record(db, model_id, model, past)
    return OrderAnswer(*storage.save(db, run, fingerprint, plan))
