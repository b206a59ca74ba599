"""Lead times for the lines of a call, from the stored goods receipts."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Floats
from app.core.groups import Groups, Ids, find
from app.core.inventory import lead_times
from app.core.inventory.lead_times import Keys, LeadTimeModel, LeadTimes, Lines, OpenOrders, Receipts
from app.services import preferences
from app.services.ingest import items, receipts, suppliers
from app.store import versions
from app.store.cache import memoized

_EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Evidence:
    """A model, with what it takes to find a line in it.

    skus            the ids of the SKUs that have receipts, with the `supplier` that last delivered each
    quoted_skus     the ids of the SKUs that have a quote of their own
    """

    model: LeadTimeModel
    skus: Ids
    supplier: Ids
    quoted_skus: Ids
    default_quote: float

    @classmethod
    def of(cls, rows: pl.DataFrame, quoted_skus: pl.Series, default_quote: float) -> "Evidence":
        """`rows` has the columns of `receipts.measured`."""
        sent = _receipts(rows)
        skus = Groups.by(sent.keys.sku)
        latest = np.flatnonzero(sent.ordered == skus.max(sent.ordered)[skus.of])
        supplier = np.zeros(len(skus.ids) + 1, np.uint64)
        np.maximum.at(supplier, skus.of[latest], sent.keys.supplier[latest])
        return cls(lead_times.fit(sent, default_quote), skus.ids, supplier, np.sort(_ids(quoted_skus)), default_quote)

    def estimate(self, lines: pl.DataFrame, order_date: date) -> LeadTimes:
        is_transfer = lines["source"].is_not_null().to_numpy() if "source" in lines else np.zeros(len(lines), bool)
        if is_transfer.any():
            lines = lines.with_columns(supplier=pl.coalesce("source", "supplier"))
        keys, quote = _keys(lines), lines["lead_time_days"].to_numpy()
        # Either side may leave the supplier out. The SKU's receipts then stand for it.
        last = find(self.skus, keys.sku)
        unnamed = lines["supplier"].is_null().to_numpy() | (self.supplier[last] == ~keys.sku)
        borrows = unnamed & (last >= 0) & (find(self.model.items.ids, keys.item) < 0)
        borrows &= ~is_transfer & (self.supplier[last] != keys.location)  # Transfers say nothing of purchases.
        keys = Keys(np.where(borrows, self.supplier[last], keys.supplier), keys.location, keys.sku)
        quoted = (quote != self.default_quote) | (find(self.quoted_skus, keys.sku) >= 0)
        return LeadTimes(self.model, Lines(keys, quote, quoted), _open_orders(lines), (order_date - _EPOCH).days)


def estimate(db: sa.Connection, lines: pl.DataFrame, order_date: date) -> LeadTimes:
    """From the receipts up to `order_date`. It takes no lock and writes nothing.

    `lines` has `location`, `sku`, `supplier`, `lead_time_days` and perhaps `open_orders`, whose entries have `due_date`
    and perhaps `order_date`. Open orders are numbered line by line, as `explode` lists them. A `source` is the
    supplier of its transfers.
    """
    token = state(db)
    return _evidence(db, token, min(order_date, _last_receipt(db, token))).estimate(lines, order_date)


def state(db: sa.Connection) -> str:
    """Changes with the receipts and with the items' suppliers and quotes, but not with sales."""
    return f"{versions.receipts_version(db)} {_quotes_digest(db)}"


@versions.cached_by(versions.uploads_version)
def _quotes_digest(db: sa.Connection) -> str:
    own = items.stored(db).select("location", "sku", "supplier", "source", "lead_time_days")
    sums = [each.hash_rows().to_numpy().sum() for each in (own, suppliers.stored(db)["supplier", "lead_time_days"])]
    return f"{sums} {preferences.load(db).lead_time_days}"


@memoized(2, key=lambda db, state: state)
def _last_receipt(db: sa.Connection, state: str) -> date:
    return receipts.last_date(db) or date.min


@memoized(2, key=lambda db, *state: state)
def _evidence(db: sa.Connection, state: str, through: date) -> Evidence:
    quoted = items.stored(db).filter(pl.col("lead_time_days").is_not_null())["sku"]
    return Evidence.of(receipts.measured(db, through), quoted, preferences.load(db).lead_time_days)


def _receipts(rows: pl.DataFrame) -> Receipts:
    ordered, received = (rows[name].to_physical().to_numpy() for name in ("order_date", "received_date"))
    numbers = (rows[name].to_numpy() for name in ("quantity", "quote", "quote_then"))
    return Receipts(_keys(rows), ordered, (received - ordered).astype(float), *numbers)


def _ids(names: pl.Series) -> Ids:
    return names.hash().to_numpy()


def _keys(rows: pl.DataFrame) -> Keys:
    """A SKU with no supplier is a supplier of its own."""
    sku, named = _ids(rows["sku"]), rows["supplier"].is_not_null().to_numpy()
    return Keys(np.where(named, _ids(rows["supplier"]), ~sku), _ids(rows["location"]), sku)


def _open_orders(lines: pl.DataFrame) -> OpenOrders:
    if "open_orders" not in lines or lines["open_orders"].null_count() == len(lines):
        return OpenOrders(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))
    lists = lines["open_orders"]
    line = np.arange(len(lists)).repeat(np.nan_to_num(lists.list.len().to_numpy()).astype(np.int64))
    orders = lists.explode(empty_as_null=False, keep_nulls=False).struct.unnest()

    def days(name: str) -> Floats:
        return orders[name].to_physical().to_numpy().astype(float) if name in orders else np.full(len(line), np.nan)

    return OpenOrders(line, days("order_date"), days("due_date"))
