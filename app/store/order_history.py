"""What earlier calls, placed orders and goods receipts say of the series in a call."""

from datetime import date

import polars as pl
import sqlalchemy as sa

from app.store.frames import Schema, may_be_among, read_frame, unnest
from app.store.series import KEYS
from app.store.tables.orders import current_order_lines, order_runs, purchase_order_lines, purchase_orders
from app.store.tables.receipts import receipts

_NAMES: Schema = dict.fromkeys(KEYS, pl.String)
_LINE: Schema = {
    **_NAMES,
    **dict.fromkeys(("order_date", "cycle_start"), pl.Date),
    **dict.fromkeys(("quantity", "available", "inventory_position"), pl.Float64),
}
_CURRENT = current_order_lines.c


def latest(
    db: sa.Connection, keys: pl.DataFrame, since: date, through: date, count: int = 1, only_orders: bool = False
) -> pl.DataFrame:
    """The last `count` current lines of each series between those dates, or `only_orders` of more than 0."""
    wanted = unnest(keys[KEYS], current_order_lines)
    own = sa.select(*_CURRENT[tuple(_LINE)]).where(
        _CURRENT.sku == wanted.c.sku,
        _CURRENT.location == wanted.c.location,
        _CURRENT.order_date.between(since, through),
        _CURRENT.quantity > 0 if only_orders else sa.true(),
    )
    found = own.order_by(_CURRENT.order_date.desc()).limit(count).lateral()
    return read_frame(db, sa.select(found).select_from(wanted).join(found, sa.true()), _LINE)


def date_before(db: sa.Connection, day: date) -> date:
    """The last order date before `day`, or else `day`."""
    return db.scalar(sa.select(sa.func.max(order_runs.c.order_date)).where(order_runs.c.order_date < day)) or day


def transfers(db: sa.Connection, keys: pl.DataFrame, since: date, through: date) -> pl.DataFrame:
    """`location`, `sku`, `source` and `quantity` of the current transfers of those dates, the latest last."""
    schema = {**_NAMES, "source": pl.String, "quantity": pl.Float64}
    query = sa.select(*_CURRENT[tuple(schema)]).where(
        _CURRENT.order_date.between(since, through), _CURRENT.source.is_not(None), may_be_among(_CURRENT.sku, keys)
    )
    return read_frame(db, query.order_by(_CURRENT.order_date), schema)


def purchases(db: sa.Connection, suppliers: list[str], day: date) -> pl.DataFrame:
    """`location`, `sku`, `supplier` and `value` of what is to be ordered from them on that date."""
    schema = {**_NAMES, "supplier": pl.String, "value": pl.Float64}
    among = _CURRENT.supplier == sa.any_(sa.literal(suppliers, sa.ARRAY(sa.Text)))
    return read_frame(db, sa.select(*_CURRENT[tuple(schema)]).where(_CURRENT.order_date == day, among), schema)


def placed(db: sa.Connection, keys: pl.DataFrame, since: date, through: date) -> pl.DataFrame:
    """`location`, `sku` and `order_date` of the lines that were placed for those dates."""
    line, order = purchase_order_lines.c, purchase_orders.c
    query = sa.select(line.location, line.sku, order.order_date).join(purchase_orders)
    query = query.where(order.cancelled_at.is_(None), order.order_date.between(since, through))
    return read_frame(db, query.where(may_be_among(line.sku, keys)), {**_NAMES, "order_date": pl.Date})


def received(db: sa.Connection, keys: pl.DataFrame, since: date, through: date, nowhere: str) -> pl.DataFrame:
    """The goods receipts of those dates. One with no location is at `nowhere`."""
    schema = {"sku": pl.String, "order_date": pl.Date, "received_date": pl.Date, "quantity": pl.Float64}
    query = sa.select(sa.func.coalesce(receipts.c.location, nowhere), *receipts.c[tuple(schema)])
    query = query.where(receipts.c.received_date.between(since, through), may_be_among(receipts.c.sku, keys))
    return read_frame(db, query, {"location": pl.String, **schema})


def any_backdated(db: sa.Connection, day: date, run: int) -> bool:
    """Whether a run for a date before `day` was made after that run."""
    return bool(db.scalar(sa.select(sa.exists().where(order_runs.c.order_date < day, order_runs.c.id > run))))
