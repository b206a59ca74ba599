"""Orders that were marked as placed, until the ERP shows them: counted as on order, and never twice.

An ERP shows an order by its reference or, failing that, by having more on order than it had when the order was placed,
allowing for what has been received since. From then on only the ERP's figures count.

A transfer that its destination does not show also counts as gone from its source, as far as the stock there has not
fallen by it.
"""

from dataclasses import dataclass, field, replace
from datetime import date

import polars as pl
import sqlalchemy as sa

from app.services import preferences
from app.store import purchase_orders
from app.store.purchase_orders import NUMBER
from app.store.series import KEYS

_ENTRY = pl.Struct({"reference": pl.String, "quantity": pl.Float64, "due_date": pl.Date})
_ENOUGH = 0.5  # of the placed quantity, since a buyer may have changed it on the way into the ERP
_FREE = pl.col("on_hand") - pl.col("reserved").fill_null(0)
_KEY = pl.coalesce("reference", pl.col("due_date").cast(pl.String)).alias("key")


@dataclass(frozen=True)
class Awaited:
    """The placed lines that bear on a call.

    state     differs whenever they do
    that_day  those placed for the call's own order date
    columns   for each item: `placed_orders` of earlier dates that the call does not show, as open orders, and
              `shown_order`, the id of that day's order if the call shows it, and `placed_transfers`, the units to
              take off its stock
    seen      the lines whose `shown_on` the call changes
    """

    state: int = 0
    that_day: pl.DataFrame = field(default_factory=pl.DataFrame)
    columns: list[pl.Series] = field(default_factory=list)
    seen: pl.DataFrame = field(default_factory=pl.DataFrame)

    def record(self, db: sa.Connection) -> None:
        if len(self.seen):
            purchase_orders.note_shown(db, self.seen)


_NONE = Awaited()


def find(db: sa.Connection, items: pl.DataFrame, day: date) -> Awaited:
    found, transfers = _incoming(db, items, day), purchase_orders.recent_transfers(db, items, day)
    if transfers is None:
        return found
    if len(found.seen):
        transfers = transfers.update(found.seen, ["purchase_order", *KEYS], include_nulls=True)
    if not (gone := _gone(transfers, items, day)).sum():
        return found
    state = found.state + int(pl.DataFrame(gone).with_row_index().hash_rows().to_numpy().sum())
    return replace(found, state=state, columns=[*found.columns, gone])


def _gone(transfers: pl.DataFrame, items: pl.DataFrame, day: date) -> pl.Series:
    """For each item, the units of unshown transfers that its stock still seems to hold."""
    unshown = (pl.col("arrival_date") >= day) & (pl.col("shown_on").is_null() | (pl.col("shown_on") > day))
    since = pl.col("order_date") >= pl.col("order_date").filter(unshown).min().over("source", "sku")
    sent = transfers.filter(since).sort("order_date", "purchase_order").group_by("sku", location="source")
    left = pl.col("source_stock").first() - pl.sum("quantity")
    sources = sent.agg(unshown=pl.col("quantity").filter(unshown).sum(), left=left)
    both = items.select(*KEYS, free=_FREE).join(sources, KEYS, "left", maintain_order="left")
    surplus = (pl.col("free") - pl.col("left")).clip(0)
    return both.select(placed_transfers=pl.min_horizontal(surplus, "unshown").fill_null(0).round(9)).to_series()


def with_source_stock(lines: pl.DataFrame, current: pl.DataFrame) -> pl.DataFrame:
    """Lines that are being placed, with the free stock that each one's source has among the `current` lines."""
    gone = pl.col("placed_transfers").fill_null(0) if "placed_transfers" in current else 0
    sources = current.select("sku", source="location", source_stock=_FREE - gone)
    return lines.join(sources, ["sku", "source"], "left", maintain_order="left")


def _incoming(db: sa.Connection, items: pl.DataFrame, day: date) -> Awaited:
    """What a call for an earlier date showed stays shown. Among calls for one date, the last decides."""
    placed = purchase_orders.awaited(db, items, day)
    if placed is None or (placed := placed.join(items[KEYS].with_row_index("line"), KEYS)).is_empty():
        return _NONE
    placed = placed.sort("purchase_order", "line").with_row_index("index")
    shown = _shown(placed, items, day, preferences.load(db).calendar.days)
    placed = placed.with_columns(shown=shown)
    shown_on = pl.when("shown").then(pl.lit(day)).when(pl.col("shown_on") > day).then("shown_on")
    seen = placed.filter(shown_on.ne_missing(pl.col("shown_on"))).select("purchase_order", *KEYS, shown_on=shown_on)

    entry = pl.struct(reference=NUMBER, quantity="quantity", due_date="arrival_date", order_date="order_date")
    earlier = placed.filter(pl.col("order_date") < day, ~pl.col("shown")).group_by("line").agg(placed_orders=entry)
    that_day = placed.filter(order_date=day)
    lines = items[KEYS].with_row_index("line")
    for part in (earlier, that_day.filter("shown").select("line", shown_order="purchase_order")):
        lines = lines.join(part, "line", "left", maintain_order="left")
    state = int(placed.select("purchase_order", "line").hash_rows().to_numpy().sum())
    return Awaited(state, that_day, [lines["placed_orders"], lines["shown_order"]], seen)


def remembered(lines: pl.DataFrame, day: date, period_days: float) -> pl.DataFrame:
    """Lines that are being placed, with the `daily_demand` and `open_before` by which the ERP is seen to show them."""
    entries = _entries(lines, day, period_days)
    if "placed_orders" in lines:  # The ERP will know them by references of its own.
        placed = _listed(lines, "placed_orders").with_columns(reference=pl.lit(None, pl.String))
        entries = pl.concat([entries, placed])
    text = pl.struct(_ENTRY.to_schema().keys()).struct.json_encode().str.join(",")
    before = lines.with_row_index("line").join(
        entries.group_by("line").agg(open_before=text).collect(), "line", "left", maintain_order="left"
    )
    return before.with_columns(
        open_before="[" + pl.col("open_before").fill_null("") + "]",
        daily_demand=pl.col("demand_until_arrival") / pl.col("planned_lead_time_days").clip(1),
    )


def _shown(placed: pl.DataFrame, items: pl.DataFrame, day: date, period_days: float) -> pl.Series:
    now, on_hand = _entries(items, day, period_days), items["on_hand"].clip(0).gather(placed["line"])
    has_reference = pl.col("reference").is_not_null()
    totals = now.group_by("line").agg(
        open_now=pl.col("quantity").sum(),
        references=pl.col("reference").drop_nulls().str.to_lowercase(),
        all_named=has_reference.all(),
    )
    listed = now.group_by("line", _KEY).agg(listed=pl.col("quantity").sum())
    then = placed.lazy().select(
        "index", "line", "order_date", entry=pl.col("open_before").str.json_decode(pl.List(_ENTRY))
    )
    then = then.explode("entry", empty_as_null=False).unnest("entry").with_columns(_KEY)
    then = then.group_by("index", "line", "key").agg(
        pl.col("quantity").sum(),
        named=has_reference.any(),
        was_due=((pl.col("due_date") <= day) & (pl.col("order_date") < day)).any(),
    )
    then = then.join(listed, ["line", "key"], "left").join(totals, "line", "left")
    is_traceable = pl.col("was_due") | (pl.col("named") & pl.col("all_named").fill_null(True))
    before = then.group_by("index").agg(
        open_then=pl.col("quantity").sum(),
        undated=pl.col("quantity").filter(pl.col("key").is_null()).sum(),
        closed=(pl.col("quantity") - pl.col("listed").fill_null(0)).clip(0).filter(is_traceable).sum(),
    )

    both = (
        placed.lazy()
        .with_columns(rise=on_hand - pl.col("on_hand").clip(0))
        .join(before, "index", "left", maintain_order="left")
        .join(totals, "line", "left", maintain_order="left")
    )
    both = both.with_columns(
        pl.col("open_now", "open_then", "undated", "closed").fill_null(0),
    )
    added, rise = pl.col("open_now") - pl.col("open_then"), pl.col("rise")
    # Orders with neither reference nor date leave no trace but in the stock. With the same total on order, only
    # stock that must have been sold counts as evidence, and the very same figures are none.
    demand = pl.col("daily_demand") * (pl.lit(day) - pl.col("order_date")).dt.total_days()
    sold = pl.when(added != 0).then(demand).when(rise != 0).then(demand.clip(0, pl.col("on_hand").clip(0))).otherwise(0)
    received = pl.max_horizontal(pl.col("closed") + (rise + sold - pl.col("closed")).clip(0, "undated"), rise)
    names = (pl.col("references").list.contains(name.str.to_lowercase()) for name in (NUMBER, pl.col("reference")))
    by_name = pl.any_horizontal(names).fill_null(False)
    # What the ERP lists as a later order is not this one.
    later = (pl.col("quantity") * by_name).cum_sum(reverse=True).over("line")
    return both.select(by_name | (added + received - later >= _ENOUGH * pl.col("quantity"))).collect().to_series()


def _entries(items: pl.DataFrame, day: date, period_days: float) -> pl.LazyFrame:
    """The `line` and _ENTRY of all that the items have on order."""
    pipeline = (
        items.lazy().select(quantity="in_transit").with_row_index("line").explode("quantity", empty_as_null=False)
    )
    periods = pl.int_range(pl.len()).over("line")
    due = (pl.lit(day) + pl.duration(days=(periods * period_days).round())).cast(pl.Date)
    pipeline = pipeline.select("line", reference=pl.lit(None, pl.String), quantity="quantity", due_date=due)
    return pl.concat([_listed(items, "open_orders"), pipeline]).filter(pl.col("quantity") > 0)


def _listed(items: pl.DataFrame, name: str) -> pl.LazyFrame:
    entries = items.lazy().select(name).with_row_index("line").explode(name, empty_as_null=False, keep_nulls=False)
    return entries.unnest(name).select("line", *_ENTRY.to_schema())
