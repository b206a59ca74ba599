"""Each supplier at a glance: its terms, its items, its coming order days and closures, and what its orders took."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import Field

from app.services import preferences
from app.services.ingest import closures, items, suppliers
from app.services.ingest.closures import Closure
from app.services.ingest.suppliers import Supplier
from app.services.lead_times import report
from app.services.lead_times.report import LeadTime
from app.services.orders import order_days
from app.services.preferences import Preferences
from app.store import series, versions
from app.store.paging import Page, Window
from app.store.series import KEYS

AHEAD = timedelta(weeks=13)


class SupplierOverview(Supplier):
    """Any supplier that has terms, an item or a closure."""

    items: int = Field(description="The SKUs that name it.")
    next_order_date: date = Field(description="The first day, from today, on which any of its items is due.")
    order_dates: list[date] = Field(description="The days in the next 13 weeks on which any is due.")
    closures: list[Closure] = Field(description="Those that have not ended.")
    measured: LeadTime | None = Field(description="Its lead times, if it has goods receipts.")


def page(db: sa.Connection, window: Window, supplier: str | None = None, search: str = "") -> Page[SupplierOverview]:
    """By name, of which `search` is a part."""
    with versions.snapshot(db) as db:
        settings, known = preferences.load(db), _known(db)
        known = known if supplier is None else known.filter(supplier=supplier)
        known = known.filter(pl.col("supplier").str.to_lowercase().str.contains(search.lower(), literal=True))
        shown = known.slice(window.offset, window.limit)
        coming = (
            closures.stored(db)
            .filter(pl.col("end") >= settings.today())
            .rows_by_key("supplier", named=True, include_key=True)
        )
        measured = {each.supplier: each for each in report.page(db, Window(2**31), "supplier").items}
        rows = shown.join(_order_dates(db, shown, settings), on="supplier", maintain_order="left")
    found = [
        SupplierOverview(**row, closures=coming.get(row["supplier"], []), measured=measured.get(row["supplier"]))
        for row in rows.iter_rows(named=True)
    ]
    return Page(items=found, total=len(known), limit=window.limit, offset=window.offset)


@versions.cached_by(versions.uploads_version)
def _known(db: sa.Connection) -> pl.DataFrame:
    terms, named = suppliers.stored(db), items.stored(db).group_by("supplier").agg(items=pl.n_unique("sku"))
    names = pl.concat(each[["supplier"]] for each in (terms, named, closures.stored(db))).drop_nulls().unique()
    rows = names.join(terms, on="supplier", how="left").join(named, on="supplier", how="left")
    return rows.with_columns(pl.col("items").fill_null(0)).sort(pl.col("supplier").str.to_lowercase(), "supplier")


def _order_dates(db: sa.Connection, shown: pl.DataFrame, settings: Preferences) -> pl.DataFrame:
    """`supplier`, `next_order_date` and `order_dates`, if each order is placed on the day that it is due."""
    today, cycles = settings.today(), _cycles(db, shown, settings)
    calendar = closures.calendar_of(db, cycles["supplier"])
    cycle = order_days.cycle_days(cycles, settings.calendar, today)
    days = [calendar.first_open(cycles["due"].to_numpy())]
    while (days[-1] < np.datetime64(today + AHEAD)).any():
        days.append(calendar.next_order(days[-1], cycle))
    dated = pl.concat(cycles.select("supplier", day=pl.Series(each)) for each in days)
    soon = pl.col("day").filter(pl.col("day") < today + AHEAD).unique().sort()
    return dated.group_by("supplier").agg(next_order_date=pl.min("day"), order_dates=soon)


def _cycles(db: sa.Connection, shown: pl.DataFrame, settings: Preferences) -> pl.DataFrame:
    """The distinct cycles of the suppliers' series, and when each is `due`. One with no series has its own terms."""
    terms, today = ["supplier", "order_every_days", "order_days"], settings.today()
    lines = items.terms(db, series.selling(db).select(KEYS)).filter(status="stocked")
    lines = lines.join(shown, on="supplier", how="semi")
    cycles = shown.select(*terms, due=today).join(lines, on="supplier", how="anti")
    if lines.is_empty():
        return cycles
    due, _ = order_days.next_due(db, lines, settings.calendar, today)
    return pl.concat([cycles, lines.select(*terms, due=pl.Series(due)).unique()])
