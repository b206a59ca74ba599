"""A plan as a file: in money for our own spreadsheet, or in units as a forecast to send to a supplier."""

from typing import Literal

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.planning.forward.ranges import MEASURES, ORDERED
from app.errors import InvalidInput
from app.files.writer import FileFormat, write_table
from app.services.orders.downloads import File, described
from app.services.plans import reports
from app.services.plans.selection import Filters
from app.services.plans.stored import StoredPlan
from app.store.series import KEYS


class Layout(BaseModel):
    layout: Literal["periods", "items", "supplier"] | None = Field(
        None,
        description="Money by period, money by item, or the units that one supplier is expected to be asked for. "
        "By default `supplier` if a supplier is chosen, and otherwise `periods`.",
    )
    format: FileFormat = "csv"


def file(db: sa.Connection, plan: StoredPlan, filters: Filters, wanted: Layout) -> File:
    layout = wanted.layout or ("supplier" if filters.supplier else "periods")
    table = {"periods": _by_period, "items": _by_item, "supplier": _for_supplier}[layout](db, plan, filters)
    name = "forecast" if layout == "supplier" else f"plan-{layout}"
    names = name, str(plan.day), filters.supplier, filters.location, filters.sku
    return write_table(table, wanted.format), "-".join(filter(None, names))


def _by_period(db: sa.Connection, plan: StoredPlan, filters: Filters) -> pl.DataFrame:
    found = reports.figures(db, plan, filters)
    ends = {"": found, "_low": found.low, "_high": found.high}
    columns = {name + end: getattr(money, name) for name in MEASURES for end, money in ends.items()}
    return pl.DataFrame({"period": found.periods} | columns)


def _by_item(_db: sa.Connection, plan: StoredPlan, filters: Filters) -> pl.DataFrame:
    """An item with no cost has blanks for money."""
    money = {
        name: pl.when(pl.col("unit_cost").is_not_null()).then(
            pl.col("mean").arr.get(flow) * pl.col("prices").arr.get(at)
        )
        for at, (name, flow) in enumerate(MEASURES.items())
    }
    units = pl.col("mean").arr.get(ORDERED).cast(pl.Float64)
    table = filters.apply(plan.lines).select(*KEYS, "supplier", "source", units=units, **money)
    return table.with_columns(pl.selectors.float().round(2)).sort(KEYS)


def _for_supplier(db: sa.Connection, plan: StoredPlan, filters: Filters) -> pl.DataFrame:
    """Units by the period of their order, and no money. They are rounded so that a slow mover's still add up."""
    if not filters.supplier:
        detail = "A forecast for a supplier holds only that supplier's items."
        raise InvalidInput(detail, "Choose the supplier (supplier=NAME).", field="supplier")
    periods, parts = [str(start) for start in plan.whole["periods"][0]], []
    for lines, mean, _ in reports.by_piece(db, plan, filters.apply(plan.lines)):
        step = lines["step"].to_numpy()[:, None]
        so_far = np.rint(mean[:, ORDERED, :-1].cumsum(axis=1, dtype=float) / step) * step
        units = np.column_stack([np.diff(so_far, prepend=0), so_far[:, -1]]).round(6)
        parts.append(lines[KEYS].hstack(pl.DataFrame(units, [*periods, "Total"], orient="row")))
    items = described(db, pl.concat(parts).filter(pl.col("Total") > 0).sort("sku", "location"))
    labels = {"description": "Description", "warehouse": "Deliver to", "uom": "Unit"}
    named = [pl.col(name).alias(label) for name, label in labels.items() if items[name].count()]
    return items.select(pl.col("sku").alias("Item"), *named, *periods, "Total")
