"""Purchases and transfers that were marked as placed, and their lines."""

from datetime import date, datetime
from typing import Any

import polars as pl
import sqlalchemy as sa

from app.store import versions
from app.store.frames import BySku, Schema, copy_frame, may_be_among, read_frame, unnest
from app.store.tables.orders import purchase_order_lines, purchase_orders

NUMBER = pl.format("RS-{}", "purchase_order")

_ORDER, _LINE = purchase_orders.c, purchase_order_lines.c
_NOW = sa.func.clock_timestamp()  # and not the start of a transaction that then waited for a lock
_CHANGED = sa.func.coalesce(_ORDER.cancelled_at, _ORDER.created_at)
_PLACED: Schema = {
    "purchase_order": pl.Int64,
    "location": pl.String,
    "sku": pl.String,
    "quantity": pl.Float64,
    "unit_cost": pl.Float64,
    "arrival_date": pl.Date,
}
_STOCK_THEN: Schema = {"on_hand": pl.Float64, "daily_demand": pl.Float64, "open_before": pl.String}
_TOLD: Schema = {"unit_price": pl.Float64, "due_date": pl.Date}
_SHOWN: Schema = {**_PLACED, "shown_on": pl.Date}
_IN_FORCE = sa.select(*_LINE[tuple(_PLACED)]).join(purchase_orders).where(_ORDER.cancelled_at.is_(None))
_DAY = sa.bindparam("day", type_=sa.Date)
_AWAITED = _IN_FORCE.add_columns(_LINE.shown_on, *_LINE[tuple(_STOCK_THEN)], _ORDER.order_date, _ORDER.reference).where(
    _ORDER.order_date <= _DAY, _LINE.arrival_date >= _DAY, sa.func.coalesce(_LINE.shown_on, _DAY) >= _DAY
)
_AWAITED_AMONG = BySku(_AWAITED.where, _LINE.sku)
_TRANSFER: Schema = {**_SHOWN, "source_stock": pl.Float64, "order_date": pl.Date, "source": pl.String}
_TRANSFERS = _IN_FORCE.add_columns(_LINE.shown_on, _LINE.source_stock, _ORDER.order_date, _ORDER.source).where(
    _ORDER.source.is_not(None), _ORDER.order_date < _DAY
)
_ON_THEIR_WAY = _TRANSFERS.with_only_columns(sa.func.min(_ORDER.order_date)).where(_LINE.arrival_date >= _DAY)
_FIRST_ON_ITS_WAY = BySku(_ON_THEIR_WAY.where, _LINE.sku)
_SUMS = (
    sa.select(
        sa.func.count().label("line_count"),
        sa.func.round(sa.cast(sa.func.sum(_LINE.quantity), sa.Numeric), 6).label("units"),
        sa.func.round(sa.cast(sa.func.sum(_LINE.quantity * _LINE.unit_cost), sa.Numeric), 2).label("value"),
        (sa.func.count() - sa.func.count(_LINE.unit_cost)).label("without_cost"),
        sa.func.count(_LINE.shown_on).label("shown"),
    )
    .where(_LINE.purchase_order == _ORDER.id)
    .lateral()
)


def number(id: int) -> str:
    return f"RS-{id}"


def add(db: sa.Connection, heading: dict[str, Any], lines: pl.DataFrame) -> int:
    id: int = db.execute(purchase_orders.insert().values(**heading, created_at=_NOW).returning(_ORDER.id)).scalar_one()
    copy_frame(
        db,
        purchase_order_lines,
        lines.with_columns(purchase_order=id).select(*_PLACED, *_TOLD, *_STOCK_THEN, "source_stock"),
    )
    if heading["source"]:
        versions.renew(db, "transfers")
    return id


def cancel(db: sa.Connection, id: int, by: str) -> None:
    db.execute(purchase_orders.update().filter_by(id=id, cancelled_at=None).values(cancelled_at=_NOW, cancelled_by=by))


def headings(**equal: object) -> sa.Select[*tuple[Any, ...]]:
    """Of the orders with these values, with the sums of their lines, the latest first."""
    query = sa.select(purchase_orders).filter_by(**equal).add_columns(_SUMS).join(_SUMS, sa.true())
    return query.order_by(_ORDER.id.desc())


def lines(db: sa.Connection, id: int) -> pl.DataFrame:
    query = sa.select(*_LINE[(*_SHOWN, *_TOLD)]).filter_by(purchase_order=id).order_by(_LINE.location, _LINE.sku)
    return read_frame(db, query, {**_SHOWN, **_TOLD})


def placed_for(db: sa.Connection, keys: pl.DataFrame, day: date) -> pl.DataFrame:
    """The lines that are placed for that order date, with their origin: those of `keys`, and perhaps others."""
    query = _IN_FORCE.add_columns(_ORDER.supplier, _ORDER.source).filter(_ORDER.order_date == day)
    schema = {**_PLACED, "supplier": pl.String, "source": pl.String}
    return read_frame(db, query.where(may_be_among(_LINE.sku, keys)), schema)


def awaited(db: sa.Connection, keys: pl.DataFrame, day: date) -> pl.DataFrame | None:
    """The lines that are placed by that day, not due before it, and not shown by a call for an earlier one."""
    rows = _AWAITED_AMONG.rows(db, keys, day=day)
    schema = {**_SHOWN, **_STOCK_THEN, "order_date": pl.Date, "reference": pl.String}
    return pl.DataFrame(list(zip(*rows, strict=True)), schema, orient="col") if rows else None


def recent_transfers(db: sa.Connection, keys: pl.DataFrame, day: date) -> pl.DataFrame | None:
    """The transfers of the SKUs of `keys` that were placed before that day, from the first that is still on its way."""
    if not versions.was_ever_renewed(db, "transfers"):
        return None
    if (since := _FIRST_ON_ITS_WAY.rows(db, keys, day=day)[0][0]) is None:
        return None
    query = _TRANSFERS.where(_ORDER.order_date >= since, may_be_among(_LINE.sku, keys))
    return read_frame(db, query.params(day=day), _TRANSFER)


def note_shown(db: sa.Connection, seen: pl.DataFrame) -> None:
    """`seen` has the key of each line, and its `shown_on`."""
    new = unnest(seen, purchase_order_lines).c
    same = (_LINE[name] == new[name] for name in ("purchase_order", "location", "sku"))
    db.execute(purchase_order_lines.update().where(*same).values(shown_on=new.shown_on))


def last_change(db: sa.Connection, day: date) -> datetime | None:
    latest: datetime | None = db.scalar(sa.select(sa.func.max(_CHANGED)).where(_ORDER.order_date == day))
    return latest


def earlier_changed(db: sa.Connection, day: date, since: datetime) -> bool:
    """Whether an order of an earlier date, that is still on its way on `day`, was placed or cancelled after `since`."""
    on_its_way = sa.exists().where(_LINE.purchase_order == _ORDER.id, _LINE.arrival_date >= day)
    changed = (_ORDER.created_at > since) != sa.func.coalesce(_ORDER.cancelled_at > since, False)
    return bool(db.scalar(sa.select(sa.exists().where(_ORDER.order_date < day, changed, on_its_way))))
