"""Answer a call for orders, once: a repeat gets the run that is stored."""

from contextlib import closing
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.periods import Calendar
from app.errors import Conflict, InvalidInput
from app.services import (
    history,
    items,
    monitoring,
    order_planning,
    order_runs,
    order_store,
    overrides,
    preferences,
    registry,
    stockouts,
)
from app.services.order_calls import OrderCall, with_stored_terms
from app.services.order_lines import FIELDS
from app.services.order_store import Run
from app.services.order_terms import stock_of, terms_of
from app.store.database import lock, try_lock
from app.store.series import KEYS
from app.store.tables.orders import order_keys


class CallInFlight(Conflict):
    title = "The same call is still being answered"


class KeyReused(InvalidInput):
    title = "The idempotency key belongs to another call"


@dataclass(frozen=True)
class Answer:
    """`lines` has the fields of a Line. `repeated` means that an earlier call made the run."""

    run: Run
    lines: pl.DataFrame
    repeated: bool = False


def place(db: sa.Connection, call: OrderCall, asked_by: str, key: str | None = None) -> Answer:
    """With an idempotency `key`, a repeat gets the first reply, whatever has changed since."""
    if call.options.dry_run:
        with closing(db.begin_nested()):  # Undoes what the stock says of stockouts.
            return _answer(db, call, asked_by)
    if key is None:
        return _answer(db, call, asked_by, as_it_stands=True)
    if not try_lock(db, f"order key {key}"):
        raise CallInFlight("A call with this Idempotency-Key is in progress.", "Wait a moment, then send it again.")
    if first := db.execute(order_keys.select().filter_by(key=key)).first():
        if first.request_digest != call.digest():
            detail = f"This Idempotency-Key was used for run {first.run_id}, with a different request."
            raise KeyReused(detail, "Give each new request a key of its own.", field="Idempotency-Key")
        return _as_first_answered(db, first.run_id)
    answer = _answer(db, call, asked_by)
    db.execute(order_keys.insert().values(key=key, request_digest=call.digest(), run_id=answer.run.id))
    return answer


def _answer(db: sa.Connection, call: OrderCall, asked_by: str, as_it_stands: bool = False) -> Answer:
    """A run that exists comes back as first answered, or `as_it_stands`: saying which lines were superseded."""
    options, settings = call.options, preferences.load(db)
    day = options.order_date or settings.today()
    model_id, model = registry.serving(db, options.model)
    overridden = overrides.in_force(db, call.items, day)
    data = history.uploads_version(db)
    fingerprint = call.digest(order_date=day, model=model_id, data=data, overrides=overridden["id"].to_list())
    if not options.dry_run:
        lock(db, f"order run {fingerprint.hex()}")  # A twin in flight finishes first, and is then found.
        if (run := order_store.find(db, fingerprint)) and run.id:
            if as_it_stands:
                return Answer(run, order_runs.standing(db, run).select(FIELDS), repeated=True)
            return _as_first_answered(db, run.id)

    series = with_stored_terms(call.items, items.terms(db, call.items.select(KEYS)))
    stockouts.record(db, day, _evidence(series, settings.calendar, day))
    whole = history.load(db)
    past = whole.before(day)
    plan = order_planning.plan(db, call, day, model, past, series, overridden)
    run = order_store.draft(call, day, model_id, asked_by)
    lines = plan.lines.with_columns(supersedes=pl.lit(None, pl.Int64), superseded_by=pl.lit(None, pl.Int64))
    if not options.dry_run:
        if past.panel.cutoff == whole.panel.cutoff:  # A forecast of periods that are known already proves nothing.
            monitoring.record(db, model_id, past, plan.catalogue)
        run, lines = order_store.save(db, run, fingerprint, plan.basis, lines)
    return Answer(run, lines.select(FIELDS))


def _as_first_answered(db: sa.Connection, id: int) -> Answer:
    return Answer(order_store.get(db, id), order_store.lines(db, id).select(FIELDS), repeated=True)


def _evidence(series: pl.DataFrame, calendar: Calendar, day: date) -> pl.DataFrame:
    """What each series can sell in the coming period. That is not known yet if the new order could arrive in it."""
    terms = terms_of(series, calendar, day)
    stock = stock_of(series, terms, calendar, day)
    available = np.where(terms.lead < 1, np.nan, stock.on_hand + (stock.due * (stock.due_in < 1)).sum(axis=1))
    return series.select(KEYS).hstack(
        [pl.Series("on_hand", stock.on_hand), pl.Series("available", available, nan_to_null=True)]
    )
