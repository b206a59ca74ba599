"""Reading stored sales back, and deleting them."""

from datetime import date, timedelta
from typing import Literal

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.arrays import Floats
from app.services import history, preferences
from app.services.ingest.sales.contract import Grain
from app.services.ingest.sales.dating import last_day
from app.services.ingest.selection import Selection, page_of_cells
from app.services.ingest.upload_reports import Deleted
from app.store import series, stock, versions
from app.store.blocks import SALES, in_parts
from app.store.frames import frame_page
from app.store.paging import Page, Window


class Sale(BaseModel):
    """What is stored for one series and date."""

    location: str
    sku: str
    date: date
    grain: Grain | None = Field(description="Null where only flags or a price were sent.")
    quantity: float | None = Field(description="Units sold. Null if unknown.")
    returned: float
    in_stock: bool | None
    price: float | None
    promo: bool | None


class Period(BaseModel):
    """One complete period of one series, as forecasters get it."""

    location: str
    sku: str
    period: date = Field(description="Its first day.")
    quantity: float | None = Field(description="Units sold, with any predecessor's. Null if unknown.")
    stockout: Literal["sent", "inferred"] | None = Field(description="Where stock ran out, how that is known.")
    price: float | None
    promo: bool | None


def page(db: sa.Connection, chosen: Selection, window: Window) -> Page[Sale]:
    cells, total = page_of_cells(db, SALES, chosen, window)
    net = pl.col("quantity")
    cells = cells.with_columns(
        grain=pl.col("is_total").replace_strict({True: "period", False: "day"}, default=None, return_dtype=pl.String),
        quantity=net.clip(lower_bound=0),
        returned=pl.when(net < 0).then(-net).otherwise(0),
    )
    return frame_page(cells, window, Sale, total)


def periods(db: sa.Connection, chosen: Selection, window: Window) -> Page[Period]:
    past = history.load(db)
    rows = past.keys.with_row_index().filter(chosen.holds_series())["index"].to_numpy()
    starts = past.calendar.start(np.arange(past.first, past.cutoff))
    columns = np.flatnonzero((starts >= np.datetime64(chosen.since)) & (starts <= np.datetime64(chosen.through)))
    total = len(rows) * len(columns)
    places = np.arange(window.offset, min(window.offset + window.limit, total))
    shown, lines = np.unique(rows[places // max(len(columns), 1)], return_inverse=True)
    panel, at = past.take(shown), (lines, columns[places % max(len(columns), 1)])

    def numbers(values: Floats | None) -> pl.Series:
        # By way of text, so that the float32 nearest to 0.1 is given as 0.1.
        found = np.full(len(places), np.nan) if values is None else values[at]
        return pl.Series(found, nan_to_null=True).cast(pl.String).cast(pl.Float64)

    stockout = np.select([past.inferred(shown)[at], panel.stockout[at]], ["inferred", "sent"], "")
    frame = past.keys[shown[lines]].with_columns(
        period=starts[at[1]],
        quantity=numbers(panel.sales),
        stockout=pl.Series(stockout, dtype=pl.String).replace("", None),
        price=numbers(panel.price),
        promo=numbers(panel.promo) > 0,
    )
    return frame_page(frame, window, Period, total)


def delete(db: sa.Connection, chosen: Selection) -> Deleted:
    """What is deleted becomes unknown, and not zero. A total goes if its period's first day is chosen."""
    with versions.writing(db):
        found = chosen.series(db)
        # The location's other series stay covered, so a series that lives on needs cells that say "unknown".
        lives_on = chosen.sku is not None and chosen.has_dates
        cleared = [name for name in SALES.columns if not (lives_on and name == "is_total")]
        count = SALES.revise(db, found["series"], chosen.since, chosen.through, cleared)
        if not chosen.has_dates:
            stock.forget(db, found["series"], chosen.location, chosen.sku)
        restart(db, found.filter(pl.col("first_date").is_between(chosen.since, chosen.through)), chosen.through)
        if chosen.sku is None:
            calendar, locations = preferences.load(db).calendar, found["location"].unique().to_list()
            series.uncover(db, locations, "day", chosen.since, chosen.through)
            since = last_day(calendar, chosen.since - timedelta(days=1)) + timedelta(days=1)
            series.uncover(db, locations, "period", since, last_day(calendar, chosen.through))
        series.drop_idle_coverage(db)
        if not found.is_empty():
            versions.note_upload(db)
    return Deleted(deleted=count)


def restart(db: sa.Connection, emptied: pl.DataFrame, through: date) -> None:
    """Series that lost their first row now begin at their first remaining quantity, if they have one."""
    for part in in_parts(emptied):
        left = SALES.read(db, part["series"], through).drop_nulls("quantity")
        starts = left.group_by("series").agg(first_date=pl.min("date"))
        series.set_first_dates(db, part.select("series").join(starts, on="series", how="left"))
        SALES.revise(db, part.join(starts, on="series", how="anti")["series"], date.min, date.max, ["is_total"])
