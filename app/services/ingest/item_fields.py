"""The fields by which an item is ordered: listed once, for uploads, stored rows and the lines of a call."""

from datetime import date
from typing import Annotated, Any, Literal, get_args

import polars as pl
from pydantic import Field

from app.files.errors import refuse_rows
from app.files.spec import Column
from app.services.fields import LARGEST, Text
from app.services.preferences import HIGHEST_CARRYING_RATE, LONGEST_LEAD_TIME, UnmetDemand
from app.store.frames import Schema

Status = Literal["stocked", "on_demand", "obsolete"]
COSTS = ("holding_cost", "shortage_cost", "service_level")
"""One choice in three columns: a pair of costs, or a service level. They are set and inherited together."""

_STATUSES = {name: name for name in get_args(Status)} | {"active": "stocked", "enabled": "stocked"}
_STATUSES |= dict.fromkeys(("discontinued", "disabled", "inactive", "archived"), "obsolete")
_UNMET = {name: name for name in get_args(UnmetDemand)} | {"lost_sales": "lost"}
_UNMET |= dict.fromkeys(("backorders", "backordered", "back_order"), "backorder")
CHOICES = {"status": Status, "unmet_demand": UnmetDemand}
"""The fields that hold one of a few words."""
ORDERING = (
    Column("lead_time_days", "number", ("lead time in days", "delivery lead time"), False, 0, LONGEST_LEAD_TIME),
    Column("order_every_days", "number", minimum=1, maximum=LONGEST_LEAD_TIME),
    Column("holding_cost", "number"),
    Column("shortage_cost", "number"),
    Column("service_level", "number"),
    Column("min_order", "number", ("moq", "minimum order qty", "minimum order quantity"), minimum=0),
    Column("pack_size", "number", ("case pack", "order multiple")),
    Column("max_stock", "number", ("maximum stock",), minimum=0),
    Column("supplier", "text", ("supplier name", "default supplier", "vendor", "vendor name")),
    Column("unit_cost", "number", ("cost", "cost price", "valuation rate"), minimum=0),
    Column("launch_date", "date"),
    Column("discontinue_date", "date", ("end of life",)),
    Column("replaces", "text"),
    Column("selling_price", "number", ("sales price", "sale price", "list price", "standard selling rate"), minimum=0),
    Column("carrying_rate", "number", maximum=HIGHEST_CARRYING_RATE),
    Column("min_stock", "number", ("minimum stock", "safety stock"), minimum=0),
    Column("max_cover_days", "number", minimum=1, maximum=10 * LONGEST_LEAD_TIME),
    Column("status", "text", ("item status",), vocabulary=tuple(_STATUSES)),
    Column("unmet_demand", "text"),
    Column("shelf_life_days", "number", ("shelf life in days",), minimum=1, maximum=100 * LONGEST_LEAD_TIME),
    Column("source", "text", ("source location", "source warehouse", "supplying location")),
)
OF_OTHER_SYSTEMS = (
    Column("disabled", "flag", ("is disabled", "archived", "inactive", "discontinued")),
    Column("active", "flag", ("is active", "enabled")),
    Column("reorder_point", "number", ("reorder level", "re order level", "reorder qty", "reorder quantity")),
)
"""Columns that steer an ERP's own ordering. As categories they would seem to count, and do nothing."""

_DTYPES: Schema = {"text": pl.String, "number": pl.Float64, "date": pl.Date}
TERMS: Schema = {column.name: _DTYPES[column.kind] for column in ORDERING}


def stored_type(column: Column) -> Any:
    return CHOICES.get(column.name) or {"text": str, "number": float, "date": date}[column.kind]


def sent_type(column: Column) -> Any:
    """As JSON gives it. `checked` does the rest."""
    number = Annotated[float, Field(strict=True, ge=column.minimum or 0, le=column.maximum or LARGEST)]
    return {"text": Text, "number": number, "date": date}[column.kind]


def from_other_systems(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows without the columns OF_OTHER_SYSTEMS: each has set the status, or is refused."""
    if "reorder_point" in rows:
        detail = "A reorder point or quantity of {reorder_point:g} would have no effect: Restock works out its own."
        remedy = "Leave the column out (ignore=HEADER), or make it a floor on stock (map=min_stock:HEADER)."
        refuse_rows(rows, pl.col("reorder_point") > 0, detail, remedy, field="reorder_point")
    if ended := [pl.col(name) == value for name, value in (("disabled", True), ("active", False)) if name in rows]:
        given = [pl.col("status")] if "status" in rows else []
        is_ended = pl.any_horizontal(ended)
        status = pl.coalesce(
            pl.when(is_ended).then(pl.lit("obsolete")), *given, pl.when(~is_ended).then(pl.lit("stocked"))
        )
        rows = rows.with_columns(status=status)
    return rows.drop((column.name for column in OF_OTHER_SYSTEMS), strict=False)


def checked(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with their CHOICES in our own words, unless a field makes no sense. They have `row` and all TERMS."""
    holding, shortage, service = map(pl.col, COSTS)
    for name in ("holding_cost", "shortage_cost", "pack_size", "carrying_rate"):
        refuse_rows(rows, pl.col(name) <= 0, f"{name} is {{{name}:g}}.", "Send more than 0, or nothing.", field=name)
    outside = ~service.is_between(0, 1, closed="none")
    remedy = "Send a share between 0 and 1, such as 0.95."
    refuse_rows(rows, outside, "service_level is {service_level:g}.", remedy, field="service_level")
    for name, other in (COSTS[:2], COSTS[1::-1]):
        alone = pl.col(name).is_null() & pl.col(other).is_not_null()
        refuse_rows(rows, alone, f"{other} has no {name}.", "Send both costs, or neither.", field=name)
    both = holding.is_not_null() & shortage.is_not_null() & service.is_not_null()
    remedy = "Send either the two costs or the service level."
    refuse_rows(rows, both, "service_level comes with holding_cost and shortage_cost.", remedy, field="service_level")
    backwards = pl.col("discontinue_date") < pl.col("launch_date")
    refuse_rows(rows, backwards, "discontinue_date is before launch_date.", field="discontinue_date")
    return rows.with_columns(_chosen(rows, "status", _STATUSES), _chosen(rows, "unmet_demand", _UNMET))


def _chosen(rows: pl.DataFrame, name: str, meanings: dict[str, str]) -> pl.Expr:
    word, (*others, last) = pl.col(name).str.to_lowercase().str.replace_all(r"[ -]", "_"), get_args(CHOICES[name])
    remedy = f"Send {', '.join(others)} or {last}, or leave the column out (ignore=HEADER)."
    refuse_rows(rows, ~word.is_in(list(meanings)), f"The {name} {{{name}!r}} is not known.", remedy, field=name)
    return word.replace(meanings)
