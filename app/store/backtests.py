"""The reports of backtests, and their charts."""

from typing import Any

import polars as pl
import sqlalchemy as sa

from app.store.frames import copy_frame
from app.store.tables.validation import backtest_charts, backtests

SUMMARIES = sa.select(*(column for column in backtests.c if column.name != "report")).order_by(backtests.c.id.desc())


def add(db: sa.Connection, row: dict[str, Any], charts: list[tuple[str, str, str]], keep_charts: int) -> None:
    """Each chart comes after its location and SKU. Only the last `keep_charts` backtests keep theirs."""
    db.execute(sa.insert(backtests).values(row))
    rows = [(row["id"], *chart) for chart in charts]
    copy_frame(db, backtest_charts, pl.DataFrame(rows, schema=backtest_charts.c.keys(), orient="row"))
    kept = SUMMARIES.with_only_columns(backtests.c.id).limit(keep_charts)
    db.execute(sa.delete(backtest_charts).where(backtest_charts.c.backtest_id.not_in(kept)))


def latest_id(db: sa.Connection) -> int | None:
    latest: int | None = db.scalar(sa.select(sa.func.max(backtests.c.id)))
    return latest


def find(db: sa.Connection, id: int) -> sa.RowMapping | None:
    return db.execute(sa.select(backtests).filter_by(id=id)).mappings().first()


def chart(db: sa.Connection, id: int, location: str, sku: str) -> str | None:
    text: str | None = db.scalar(
        sa.select(backtest_charts.c.chart).filter_by(backtest_id=id, location=location, sku=sku)
    )
    return text
