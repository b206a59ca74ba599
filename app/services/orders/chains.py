"""The chains of a call made whole: with the stores and sources that it leaves out, as other calls last told of them.

Such a series is planned with the others and stored behind them, but it gets no line in the reply.
"""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Bools, Floats, Ints
from app.core.planning.network import tree
from app.core.planning.problem import PlanningProblem
from app.services import networks, overrides
from app.services.ingest import items
from app.services.lists import as_lists, entries
from app.services.networks import IS_TRANSFER
from app.services.orders import decisions
from app.services.orders.calls import ITEM, with_stored_terms
from app.services.terms import lot_limits, numbers
from app.store import order_history, purchase_orders
from app.store.database import lock
from app.store.series import KEYS

_REMEMBERED = timedelta(weeks=8)  # for so long, a store's last stock says more than an assumption does


def completed(db: sa.Connection, live: sa.Connection, lines: pl.DataFrame, day: date, dry_run: bool) -> pl.DataFrame:
    """The lines, then all that they supply and the call has `left_out`, then sources that other calls sent that day.

    standing_quantity  what another call ordered for that date
    known_position     all that it had and awaited after the last call for it, `known_days` ago
    sent_elsewhere     what such a source sends to other calls' stores, which is taken off its stock

    `db` is a snapshot. Calls that share a source's stock take turns, and read each other's lines through `live`.
    """
    links = items.transfers(db)
    if "sent_source" in lines:
        recent = order_history.transfers(db, lines, order_history.date_before(db, day), day)
        links = pl.concat([links, recent[links.columns]]).unique(KEYS, keep="last")
    elif links.is_empty() and not networks.has_transfers(lines):
        return lines
    stores = _supplied_by(lines, links.join(lines, KEYS, "anti"))
    planned = pl.concat([lines[stores.columns], stores])
    absent = pl.concat([stores, networks.sources_of(planned).join(planned, KEYS, "anti")], how="diagonal")
    if len(absent):
        if not dry_run:
            lock(live, f"transfers of {day}")
        known = absent.join(order_history.latest(live, absent, day - _REMEMBERED, day), KEYS, "left")
        told = (pl.col("order_date") == day) & pl.col("available").is_not_null()
        if len(known := known.filter(IS_TRANSFER | told).sort(KEYS)):
            known = _with_sent_elsewhere(live, known, planned, day)
            lines = pl.concat([lines, _as_lines(db, known, day)], how="diagonal_relaxed", rechunk=True)
    return networks.with_store_terms(lines)


def _supplied_by(lines: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """The links whose stock comes through the lines."""
    found, new = [links.clear()], lines
    while len(new := links.join(new.select(source="location", sku="sku"), ["source", "sku"], "semi")):
        found.append(new)
        links = links.join(new, KEYS, "anti")
    return pl.concat(found)


def _with_sent_elsewhere(db: sa.Connection, known: pl.DataFrame, planned: pl.DataFrame, day: date) -> pl.DataFrame:
    if (sources := known.filter(~IS_TRANSFER)).is_empty():
        return known.with_columns(sent_elsewhere=0.0)
    others = order_history.transfers(db, sources, day, day).join(planned, KEYS, "anti")
    others = others.with_columns(quantity=_as_decided(db, others, day))
    sent = others.group_by("sku", location="source").agg(sent_elsewhere=pl.sum("quantity").round(9))
    found = known.join(sent, KEYS, "left", maintain_order="left")
    return found.with_columns(sent_elsewhere=pl.when(~IS_TRANSFER).then("sent_elsewhere").fill_null(0))


def _as_decided(db: sa.Connection, lines: pl.DataFrame, day: date) -> pl.Series:
    """Each current line's `quantity`, unless a planner has changed or placed it."""
    noted = decisions.noted(lines, overrides.in_force(db, lines, day), purchase_orders.placed_for(db, lines, day))
    return pl.Series(decisions.supplied(noted), nan_to_null=True).fill_null(lines["quantity"])


def _as_lines(db: sa.Connection, absent: pl.DataFrame, day: date) -> pl.DataFrame:
    today, position = pl.col("order_date") == day, pl.col("inventory_position")
    awaited = pl.when(today).then(position - pl.col("available")).fill_null(0).clip(0)
    sent = absent.select(
        *KEYS,
        "source",
        on_hand=pl.when(today).then(pl.col("available") - pl.col("sent_elsewhere")).fill_null(0),
        open_orders=pl.concat_list(pl.struct(quantity=awaited)),
    )
    sent = sent.match_to_schema(ITEM, missing_columns="insert", missing_struct_fields="insert")
    return with_stored_terms(db, sent).with_columns(
        *absent.select(
            "sent_elsewhere",
            standing_quantity=pl.when(today).then(_as_decided(db, absent, day)),
            known_position=position + pl.col("quantity"),
            known_days=(pl.lit(day) - pl.col("order_date")).dt.total_days().cast(pl.Float64),
        ),
        left_out=True,
        **dict.fromkeys(("minimum_value", "order_cost"), pl.lit(None, pl.Float64)),
    )


def left_out(lines: pl.DataFrame) -> Bools:
    return lines["left_out"].is_not_null().to_numpy() if "left_out" in lines else np.zeros(len(lines), bool)


def standing(lines: pl.DataFrame) -> Floats:
    return numbers(lines, "standing_quantity") if "left_out" in lines else np.full(len(lines), np.nan)


def with_sources_marked(lines: pl.DataFrame, source: Ints | None, day: date) -> pl.DataFrame:
    """Lines from `with_lead_times`, with `is_source`. A source cannot send on an order that is not due that day."""
    if source is None:
        return lines
    is_source, (line, orders) = tree.supplies(source), entries(lines["open_orders"])
    unsure = is_source[line] & (orders.struct["due_date"].to_numpy() != np.datetime64(day))
    days = np.maximum(entries(lines["open_order_days"])[1].to_numpy(), unsure)
    return lines.with_columns(is_source=is_source, open_order_days=as_lists(line, pl.Series(days), len(lines)))


def without_supply(lines: pl.DataFrame, source: Ints | None) -> tuple[Bools, Bools]:
    """The transfers whose source is in the call with other SKUs only, and those whose source is not in it at all."""
    if not networks.has_transfers(lines):
        return np.zeros(len(lines), bool), np.zeros(len(lines), bool)
    unknown = lines["source"].is_not_null().to_numpy() & (True if source is None else source < 0)
    places = lines["location"].filter(~left_out(lines)).unique().implode()
    is_there = lines["source"].is_in(places).fill_null(False).to_numpy()
    return unknown & is_there, unknown & ~is_there


def with_assumed_stock(lines: pl.DataFrame, problem: PlanningProblem) -> tuple[pl.DataFrame, PlanningProblem]:
    """For a store that no call of that date has told of: its last stock, less the demand that was expected since.

    With none, it is taken to hold what it will sell until a transfer can arrive.
    """
    if not (untold := left_out(lines) & np.isnan(standing(lines))).any():
        return lines, problem
    assert problem.source is not None
    calendar = problem.forecast.calendar
    rate = tree.with_below(problem.source, problem.forecast.mean[:, : round(7 / calendar.days) or 1].mean(axis=1))
    rest = numbers(lines, "known_position") - rate * numbers(lines, "known_days") / calendar.days
    assumed = np.where(np.isnan(rest), rate * problem.terms.lead, rest.clip(0)).round() * problem.limits.stocked
    stock = replace(problem.stock, on_hand=np.where(untold, assumed, problem.stock.on_hand))
    return lines.with_columns(on_hand=np.where(untold, assumed, numbers(lines, "on_hand"))), replace(
        problem, stock=stock
    )


def flags(lines: pl.DataFrame, problem: PlanningProblem, available: Floats) -> dict[str, Bools]:
    """`available` is what each line could send that day."""
    if not networks.has_transfers(lines):
        return {}
    source, limits = problem.source, problem.limits
    lacking, unchecked = without_supply(lines, source)
    found = {"source_not_stocked": lacking, "source_not_in_call": unchecked}
    if source is None:
        return found
    is_source, ordered = tree.supplies(source), standing(lines)
    ended = (lines["status"] != "stocked").to_numpy() | (limits.ends_in <= 0)
    untold = left_out(lines) & np.isnan(ordered) & limits.stocked
    return found | {
        "source_not_in_call": unchecked | (untold[source] & (source >= 0)),
        "source_not_stocked": lacking | (ended[source] & (source >= 0) & ~ended),
        "stores_not_in_call": is_source & (tree.with_below(source, untold.astype(float)) > untold),
        "transfers_exceed_stock": is_source & (_sent(source, np.nan_to_num(ordered)) > available.clip(0) + 1e-6),
    }


def undoable(lines: pl.DataFrame, source: Ints, own: Floats, decided: Floats, available: Floats) -> Floats:
    """The lines' `own` quantities, cut so that a source has enough if any transfer that was `decided` is undone."""
    is_decided = ~np.isnan(decided) & (source >= 0)
    spare = (available - _sent(source, np.where(is_decided, decided, own)))[source].clip(0)
    more = pl.DataFrame({"source": source, "more": np.where(is_decided, own - decided, 0).clip(0)})
    before = more.select(pl.col("more").cum_sum().over("source") - pl.col("more")).to_series().to_numpy()
    most = np.where(is_decided, decided + (spare - before).clip(0), np.inf)
    return np.where(own > most + 1e-9, lot_limits(lines).lots(most).largest, own)


def _sent(source: Ints, quantity: Floats) -> Floats:
    return np.bincount(source + 1, quantity, len(source) + 1)[1:].astype(float)
