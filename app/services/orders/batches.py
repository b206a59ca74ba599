"""What is on hand by expiry date: the batches that were sent, made to fit the stock, or else estimated."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Bools, Floats
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.services.lists import as_lists, entries
from app.services.terms import numbers
from app.store import order_history
from app.store.series import KEYS

_ROUNDING = 1e-6
_DELIVERIES = 8  # that earlier runs are searched for. Stock beyond them is as old as the oldest.
_QUANTITY, _EXPIRY = pl.col("quantity"), pl.col("expiry_date")


def with_usable(db: sa.Connection, lines: pl.DataFrame, day: date) -> tuple[pl.DataFrame, dict[str, Bools]]:
    """Lines from `with_lead_times` with their `expired_stock` and `usable_batches`, and their flags.

    Where batches and stock disagree, no more and no fresher stock is counted on than both of them allow.
    """
    if min(lines["batches"].null_count(), lines["shelf_life_days"].null_count()) == len(lines):
        return lines, {}
    (line, listed), n, on_hand = entries(lines["batches"]), len(lines), numbers(lines, "on_hand").clip(0)
    sent = listed.struct.unnest().with_columns(line=line).filter(_QUANTITY > 0)
    good = sent.filter(day <= _EXPIRY).sort("line", "expiry_date", "quantity")
    total, in_date = (np.bincount(each["line"].to_numpy(), each["quantity"].to_numpy(), n) for each in (sent, good))
    unlisted = np.where(on_hand > total + _ROUNDING, on_hand - total, 0)

    soonest = good.unique("line", keep="first")
    soonest = soonest.with_columns(quantity=unlisted[soonest["line"].to_numpy()])
    unknown = (unlisted > 0) & (in_date == 0) & lines["shelf_life_days"].is_not_null().to_numpy()
    found = [_first_units(good, on_hand), soonest]
    if unknown.any():
        found.append(_estimated(db, lines, unlisted * unknown, day))
    usable = pl.concat(each["line", "quantity", "expiry_date"] for each in found).filter(_QUANTITY > 0, day <= _EXPIRY)

    line = usable["line"].to_numpy()
    kept = np.bincount(line, usable["quantity"].to_numpy(), n) + unlisted * ~unknown * (in_date == 0)
    expired = (on_hand - kept).clip(0).round(5)
    flags = {
        "expired_stock": (expired > 0) | (total > in_date + _ROUNDING),
        "batches_mismatch": lines["batches"].is_not_null().to_numpy() & (np.abs(total - on_hand) > _ROUNDING),
        "ages_estimated": unknown,
    }
    batches = as_lists(line, usable.drop("line").to_struct(), n)
    return lines.with_columns(usable_batches=batches, expired_stock=expired), flags


def _first_units(batches: pl.DataFrame, units: Floats) -> pl.DataFrame:
    """Each `line`'s batches, in their order, cut off at its (n,) units."""
    before = _QUANTITY.cum_sum().over("line") - _QUANTITY
    return batches.with_columns(quantity=(pl.Series(units[batches["line"].to_numpy()]) - before).clip(0, _QUANTITY))


def _estimated(db: sa.Connection, lines: pl.DataFrame, units: Floats, day: date) -> pl.DataFrame:
    """The oldest sell first, so the (n,) units are the latest arrivals. Any others are half way through their life."""
    life = pl.col("shelf_life_days").floor().cast(pl.Int64)
    own = lines.select(*KEYS, line=np.arange(len(lines)), life=life, lead=pl.col("planned_lead_time_days").ceil())
    own = own.filter(units > 0)
    came = _arrivals(db, own, day).with_columns(age=(pl.lit(day) - pl.col("came")).dt.total_days())
    came = came.filter(pl.col("age").is_between(1, pl.col("life") - 1)).sort("line", "age", "quantity")
    others = own.join(came.group_by("line").agg(pl.max("age")), "line", "left", maintain_order="left")
    others = others.with_columns(quantity=units.max(), age=pl.max_horizontal("age", pl.col("life") // 2, 1))
    batches = pl.concat(each["line", "quantity", "age", "life"] for each in (came, others))
    expiry = pl.lit(day) + pl.duration(days=pl.col("life") - pl.col("age") - 1)
    return _first_units(batches, units).with_columns(expiry_date=expiry.cast(pl.Date))


def _arrivals(db: sa.Connection, lines: pl.DataFrame, day: date) -> pl.DataFrame:
    """The lines with each `quantity` that `came`: by goods receipts, and after a line's last one by earlier runs."""
    since = day - timedelta(numbers(lines.cast({"life": float}), "life").max())
    received = order_history.received(db, lines, since, day, DEFAULT_LOCATION)
    received = lines.join(received.select(*KEYS, "quantity", came="received_date"), KEYS)
    since -= timedelta(numbers(lines, "lead").max())
    ordered = order_history.latest(db, lines, since, day - timedelta(1), _DELIVERIES, only_orders=True)
    expected = (pl.col("order_date") + pl.duration(days="lead")).cast(pl.Date)
    ordered = lines.join(ordered, KEYS).with_columns(came=expected)
    ordered = ordered.join(received.group_by("line").agg(last=pl.max("came")), "line", "left")
    later = ordered.filter(pl.col("last").is_null() | (pl.col("came") > pl.col("last")))
    return pl.concat([received, later[received.columns]])
