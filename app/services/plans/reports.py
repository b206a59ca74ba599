"""A stored plan's money for the lines that filters choose: by period, in total, and by item, supplier or location."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Generic, Literal, TypeVar

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.arrays import Floats
from app.core.calendar import Period
from app.core.planning.forward.ranges import FLOWS, MEASURES, ORDERED, Sums
from app.services.plans.selection import Filters
from app.services.plans.stored import StoredPlan
from app.store import plans
from app.store.cache import memoized
from app.store.paging import Page, Window

T = TypeVar("T")
By = Literal["supplier", "location", "item"]
Measure = Literal["purchases", "receipts", "stock_value", "lost_margin", "waste", "transfers"]

_NAMES: dict[By, list[str]] = {"supplier": ["supplier"], "location": ["location"], "item": ["location", "sku"]}


class Money(BaseModel, Generic[T]):
    purchases: T = Field(description="Ordered from suppliers, at cost. Today's orders are in the first period.")
    receipts: T = Field(description="Delivered by suppliers, at cost, the open orders included.")
    stock_value: T = Field(description="Free stock on hand when the period ends, at cost. As a total, its mean.")
    lost_margin: T = Field(description="On demand that finds no stock and does not wait.")
    waste: T = Field(description="Stock that expires, at cost.")
    transfers: T = Field(description="Ordered from another location, at cost.")


class Ranged(Money[T], Generic[T]):
    low: Money[T] = Field(description="One outcome in ten is expected to be lower.")
    high: Money[T] = Field(description="One outcome in ten is expected to be higher.")


class ForwardPlan(Ranged[list[float]]):
    runs: list[int]
    model: int
    order_date: date
    through: date = Field(description="The plan's last day.")
    period: Period
    periods: list[date] = Field(
        description="The first day of each. The plan may hold only a part of the first and last."
    )
    totals: Ranged[float]
    lines: int
    without_cost: int = Field(description="Lines that have no unit cost, and so are left out of all money.")
    paths: int = Field(description="How many futures were played.")


class Share(Ranged[float]):
    """The totals of an item, a supplier or a location. A name that it is not grouped by is null."""

    supplier: str | None = None
    location: str | None = None
    sku: str | None = None
    lines: int
    without_cost: int
    units: float = Field(description="Ordered, from suppliers or other locations.")


@memoized(64, key=lambda db, plan, filters: (plan.key, filters))
def figures(db: sa.Connection, plan: StoredPlan, filters: Filters) -> ForwardPlan:
    lines, heading = filters.apply(plan.lines), plan.whole.row(0, named=True)
    if len(lines) == len(plan.lines):
        sums = Sums(*(_shaped(plan.whole[name], len(MEASURES)) for name in ("mean", "deviation", "variance")))
    else:
        first, *others = (
            Sums.of(mean, deviation, part["prices"].to_numpy(), np.zeros(len(part), np.int64), 1)
            for part, mean, deviation in by_piece(db, plan, lines)
        )
        sums = sum(others, first)
    group = _groups(lines.group_by(pl.lit(0)))
    found = [values[0] for values in (sums.mean, *sums.range(_correlations(plan, group), _steps(group)))]
    return ForwardPlan(
        **_ranged(*(values[:, :-1] for values in found)),
        totals=_ranged(*(values[:, -1] for values in found)),
        runs=plan.runs,
        order_date=plan.day,
        through=plan.day + timedelta(plan.days - 1),
        **{name: heading[name] for name in ("model", "period", "periods", "paths")},
        **group.select("lines", "without_cost").row(0, named=True),
    )


def breakdown(plan: StoredPlan, filters: Filters, by: By, sort: Measure, window: Window) -> Page[Share]:
    """The most money comes first."""
    names, lines = _NAMES[by], filters.apply(plan.lines)
    money = pl.col("mean").arr.get(MEASURES[sort]) * pl.col("prices").arr.get(list(MEASURES).index(sort))
    ranked = lines.select(*names, money=money)
    ranked = ranked if by == "item" else ranked.group_by(names).agg(pl.col("money").sum())
    shown = ranked.sort(-pl.col("money").round(2), *names, nulls_last=True).slice(window.offset, window.limit)
    members = lines.join(shown.select(names).with_row_index("group"), names, nulls_equal=True).sort("group")
    groups = _groups(members.group_by("group", *names, maintain_order=True), by == "item")
    mean, deviation = (members[name].to_numpy()[..., None] for name in ("mean", "deviation"))
    sums = Sums.of(mean, deviation, members["prices"].to_numpy(), members["group"].to_numpy(), len(groups))
    low, high = sums.range(_correlations(plan, groups)[..., -1:], _steps(groups))
    items = [
        Share(**row, **_ranged(*(values[place, :, 0] for values in (sums.mean, low, high))))
        for place, row in enumerate(groups.iter_rows(named=True))
    ]
    return Page(items=items, total=len(ranked), limit=window.limit, offset=window.offset)


def by_piece(db: sa.Connection, plan: StoredPlan, lines: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, Floats, Floats]]:
    """Some of the lines at a time, with the mean and the deviation of their (m, FLOWS, periods + 1) units."""
    for (piece,), part in lines.group_by("piece", maintain_order=True):
        units = plans.part(db, plan.id, str(piece))[part["place"]]
        yield part, _shaped(units["mean"], len(FLOWS)), _shaped(units["deviation"], len(FLOWS))


def _groups(grouped: pl.dataframe.group_by.GroupBy, with_supplier: bool = False) -> pl.DataFrame:
    """`step` is the least money by which each measure can move."""
    steps = (pl.col("prices").arr.get(place) * pl.col("step") for place in range(len(MEASURES)))
    return grouped.agg(
        *[pl.col("supplier").first()] * with_supplier,
        lines=pl.len(),
        without_cost=pl.col("unit_cost").null_count(),
        units=pl.col("mean").arr.get(ORDERED).cast(pl.Float64).sum().round(2),
        one_supplier=pl.col("supplier").n_unique() == 1,
        first_supplier=pl.col("supplier").first(),
        **{
            f"step {name}": step.filter(step > 0).min().fill_null(0) for name, step in zip(MEASURES, steps, strict=True)
        },
    )


def _steps(groups: pl.DataFrame) -> Floats:
    return groups.select(f"step {name}" for name in MEASURES).to_numpy()


def _correlations(plan: StoredPlan, groups: pl.DataFrame) -> Floats:
    """(G, MEASURES, periods + 1) that of a group's supplier if it has only one, and otherwise that of the whole."""
    own = groups.join(
        plan.suppliers, left_on="first_supplier", right_on="supplier", nulls_equal=True, maintain_order="left"
    )
    tables = (_shaped(frame["correlation"], len(MEASURES)) for frame in (own, plan.whole))
    return np.where(groups["one_supplier"].to_numpy()[:, None, None], *tables)


def _shaped(column: pl.Series, rows: int) -> Floats:
    values = column.to_numpy()
    return values.reshape(len(values), rows, values.shape[1] // rows)


def _ranged(mean: Floats, low: Floats, high: Floats) -> dict[str, object]:
    def named(values: Floats) -> dict[str, object]:
        return dict(zip(MEASURES, values.round(2).tolist(), strict=True))

    return named(mean) | {"low": named(low), "high": named(high)}
