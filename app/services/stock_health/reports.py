"""The assessment of the lines that filters choose: in total, as ranked lists, and as files."""

from datetime import date
from typing import Literal, get_args

import polars as pl
from pydantic import BaseModel, Field

from app.files.writer import FileFormat, write_table
from app.services.orders.downloads import File
from app.services.plans.selection import Filters
from app.services.stock_health.assessment import YEAR, Assessment, Class, Problem, StockLine
from app.services.stock_health.open_orders import Action, Advice
from app.store.frames import frame_page
from app.store.paging import Page, Window

StockListing = Literal["stock", Problem, "all"]
"""`stock` is the lines with any problem."""
OrderListing = Literal["open_orders", Action]
Listing = Literal[StockListing, OrderListing]


class Amount(BaseModel):
    count: int
    money: float


class Holding(BaseModel):
    lines: int
    stock_value: float = Field(description="On hand, at unit cost.")
    cover_days: float | None = Field(description="How long that lasts at the forecast. Null with no demand.")
    turns: float | None = Field(description="A year's forecast demand at cost, over the stock value.")


class StockHealth(Holding):
    order_date: date
    runs: list[int]
    without_cost: int = Field(description="Lines that have no unit cost, and so are left out of all money.")
    on_order_value: float
    problems: dict[Problem, Amount] = Field(description="Of lines.")
    open_orders: dict[Action, Amount]
    classes: dict[Class, Holding]


def summary(found: Assessment, filters: Filters) -> StockHealth:
    lines, advice = filters.apply(found.lines), _advice(found, filters, "open_orders")
    return StockHealth(
        **dict(_holding(lines)),
        order_date=found.day,
        runs=found.runs,
        without_cost=lines["unit_cost"].null_count(),
        on_order_value=round((lines["on_order"] * lines["unit_cost"]).sum(), 2),
        problems={name: _amount(lines[f"{name}_value"].filter(lines[name] > 0)) for name in get_args(Problem)},
        open_orders={name: _amount(advice["money"].filter(advice["action"] == name)) for name in get_args(Action)},
        classes={name: _holding(lines.filter(abc=name)) for name in get_args(Class)},
    )


def stock(found: Assessment, filters: Filters, only: Listing, window: Window) -> Page[StockLine]:
    lines = _stock(found, filters, only)
    return frame_page(lines.slice(window.offset, window.limit), window, StockLine, len(lines))


def open_orders(found: Assessment, filters: Filters, only: Listing, window: Window) -> Page[Advice]:
    advice = _advice(found, filters, only)
    return frame_page(advice.slice(window.offset, window.limit), window, Advice, len(advice))


def file(found: Assessment, filters: Filters, only: Listing, format: FileFormat) -> File:
    table = (_advice if is_of_orders(only) else _stock)(found, filters, only)
    return write_table(table, format), "-".join(["stock-health", str(found.day), only, *filters.names.values()])


def is_of_orders(only: Listing) -> bool:
    return only in get_args(OrderListing)


def _stock(found: Assessment, filters: Filters, only: Listing) -> pl.DataFrame:
    lines = filters.apply(found.lines).select(*StockLine.model_fields)
    if only == "stock":
        return lines.filter(pl.any_horizontal(pl.col(get_args(Problem)) > 0))
    lines, money = (lines, "stock_value") if only == "all" else (lines.filter(pl.col(only) > 0), f"{only}_value")
    return lines.sort(money, descending=True, nulls_last=True, maintain_order=True)


def _advice(found: Assessment, filters: Filters, only: Listing) -> pl.DataFrame:
    filters.apply(found.lines)  # A mistyped name is refused, and not answered with an empty list.
    wanted = filters.names | ({} if only == "open_orders" else {"action": only})
    return found.advice.filter(**wanted) if wanted else found.advice


def _holding(lines: pl.DataFrame) -> Holding:
    """What a source sends to other chosen lines is their demand, and counts once."""
    sent_on = lines.drop_nulls("source").group_by("source", "sku").agg(sent=pl.col("daily_demand").sum())
    sources = lines.join(sent_on, left_on=["location", "sku"], right_on=["source", "sku"])
    twice = sources.select((pl.min_horizontal("sent", "daily_demand") * pl.col("unit_cost")).sum()).item()
    value, daily = float(lines["stock_value"].sum()), float((lines["daily_demand"] * lines["unit_cost"]).sum()) - twice
    return Holding(
        lines=len(lines),
        stock_value=round(value, 2),
        cover_days=round(value / daily, 1) if daily > 0 else None,
        turns=round(daily * YEAR / value, 2) if value else None,
    )


def _amount(money: pl.Series) -> Amount:
    return Amount(count=len(money), money=round(money.sum(), 2))
