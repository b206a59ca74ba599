"""Sent sales laid over stored sales: what is new, what conflicts, and what a correction or late lines change."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.calendar import Calendar
from app.errors import Conflict
from app.files.errors import refuse_above
from app.services.history import ledger
from app.services.ingest.sales.contract import SalesOptions
from app.services.ingest.sales.dating import Span, first_day, last_day
from app.services.ingest.upload_reports import LISTED_CHANGES, Change, changes_in, tally
from app.store import series
from app.store.blocks import SALES, in_parts, was
from app.store.series import KEYS

DECIMALS = 6
"""Sums are rounded to this, so that the same lines in another order give the same quantity."""

_quantity, _is_total, _date = pl.col("quantity"), pl.col("is_total"), pl.col("date")
_was_counted = was("is_total").is_not_null()


class SalesDiffer(Conflict):
    title = "The upload would change stored sales"


def add_up(rows: pl.DataFrame) -> pl.DataFrame:
    """One cell for each series and date. A line with no quantity makes the date's quantity unknown."""
    cell = rows["series"].to_numpy().astype(np.int64) << 32 | rows["date"].to_physical().to_numpy().view(np.uint32)
    if (np.diff(np.sort(cell, kind="stable")) != 0).all():  # As in any table of totals, there is nothing to add.
        numbers = (pl.col(name).round(DECIMALS) + 0.0 for name in ("quantity", "price") if name in rows)
        return rows.select("series", "date", "row", *numbers, *(name for name in ("in_stock", "promo") if name in rows))
    sums = {
        "quantity": pl.when(_quantity.null_count() == 0).then(_quantity.sum().round(DECIMALS) + 0.0),
        "in_stock": pl.min("in_stock"),
        "promo": pl.max("promo"),
        "price": (pl.sum("takings") / pl.sum("weight")).fill_nan(None).round(DECIMALS),
    }
    if "price" in rows:
        sold = pl.max_horizontal(_quantity, 1e-9) if "quantity" in rows else pl.lit(1.0)
        weight = pl.when(pl.col("price").is_not_null()).then(sold)
        rows = rows.with_columns(weight=weight, takings=weight * pl.col("price"))
    return rows.group_by("series", "date").agg(pl.min("row"), **{name: sums[name] for name in sums if name in rows})


def _one_ahead(parts: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each part is made while Postgres is still writing the one before."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = thread.submit(next, parts, None)
            yield part


@dataclass
class Merge:
    """One upload on its way into the store.

    keys   each series of the upload: `series`, `location`, `sku`, its stored `first_date`, and where it now `starts`
    spans  what was covered before it
    """

    db: sa.Connection
    calendar: Calendar
    options: SalesOptions
    span: Span
    keys: pl.DataFrame
    spans: pl.DataFrame
    stored_any: bool = False
    sold: float = 0
    returns: float = 0
    removed: float = 0
    changed: list[pl.DataFrame] = field(default_factory=list)
    """The largest changes of each part."""
    erased: list[pl.DataFrame] = field(default_factory=list)
    """`series`, `date` and `quantity` of the stored sales that go because the upload has no row for them."""

    def run(self, rows: pl.DataFrame) -> Counter[str]:
        """Store `rows`, which have `series` in place of their keys, and return the report's counts."""
        counts: Counter[str] = Counter()
        if "quantity" in rows and not self.options.mode:
            self._refuse_changed_zeros(rows)
        window = first_day(self.calendar, self.span.since), last_day(self.calendar, self.span.through)
        for sent in _one_ahead(map(add_up, in_parts(rows))):
            own = pl.col("series").is_in(sent["series"].unique().implode())
            if "quantity" in sent:
                self.sold += float(sent["quantity"].clip(lower_bound=0).sum())
                self.returns -= float(sent["quantity"].clip(upper_bound=0).sum())
                sent = self._spell_out(sent).with_columns(is_total=pl.lit(self.span.grain == "period"))
            cells = SALES.beside(self.db, sent, *window)
            cells = cells.with_columns(own=own)
            cells = self._resolve(cells, sent.columns)
            first_quantity = was("quantity").is_null() & pl.col("quantity").is_not_null()  # Flags may come earlier.
            counts += tally(cells, SALES.is_new | first_quantity, SALES.differs)
            self._save(cells)
        return counts

    def erase(self, cells: pl.DataFrame) -> None:
        """Remove the sales on these dates of series that the upload does not name."""
        for part in in_parts(cells.select("series", "date", row=pl.lit(None, pl.Int32), own=True)):
            beside = SALES.beside(self.db, part, self.span.since, self.span.through)
            kept = beside.with_columns(was(name).alias(name) for name in SALES.columns)
            self._save(
                kept.with_columns(pl.when(pl.col("own").is_null()).then(pl.col("quantity", "is_total")).name.keep())
            )

    def _save(self, cells: pl.DataFrame) -> None:
        if self.options.mode or not cells.select(SALES.is_new.all()).item():
            old, new = was("quantity").fill_null(0), _quantity.fill_null(0)
            changed = cells.filter(SALES.differs, ~SALES.is_new | pl.lit(self.options.mode in ("correct", "add")))
            self.changed.append(
                changed.select(
                    "series", "date", pl.col(SALES.columns), *map(was, SALES.columns), size=(new - old).abs()
                ).top_k(LISTED_CHANGES, by="size")
            )
            lowered = self._without_regrouped(changed.filter(new < old), cells)
            self.removed += lowered.select((old - new).sum()).item()
            self.erased.append(lowered.filter(pl.col("row").is_null()).select("series", "date", quantity=old))
        self.stored_any |= SALES.save(self.db, cells)

    def _without_regrouped(self, lowered: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
        """Days that give way to their period's total, or a total to its days, are not lost."""
        regrouped = was("is_total") != (self.span.grain == "period")
        if lowered.filter(regrouped).is_empty():
            return lowered
        sent = self._with_period(cells.drop_nulls("row")).select("series", "period", is_sent=True).unique()
        lowered = self._with_period(lowered).join(sent, on=["series", "period"], how="left")
        return lowered.filter(~regrouped | pl.col("is_sent").is_null())

    def _with_period(self, cells: pl.DataFrame) -> pl.DataFrame:
        return cells.with_columns(period=self.calendar.start(self.calendar.number(cells["date"].to_numpy())))

    def changes(self) -> list[Change]:
        """The largest, with their series' names."""
        if not self.changed or (largest := pl.concat(self.changed).top_k(LISTED_CHANGES, by="size")).is_empty():
            return []
        named = largest.join(series.by_id(self.db, largest["series"]), on="series")
        named = named.sort("size", *KEYS, "date", descending=[True, False, False, False])
        return changes_in(named, [name for name in SALES.columns if name != "is_total"])

    def _spell_out(self, sent: pl.DataFrame) -> pl.DataFrame:
        """Add a cell for each absent row whose meaning the location's coverage cannot give."""
        zeros = self.options.partial and self.options.absent == "zero" and self.options.mode != "correct"
        if not (zeros or (self.options.absent == "unknown" and self.options.mode == "replace")):
            return sent
        refuse_above("max_rows", len(self.keys) * len(self._dates), "series and dates")
        own = self.keys.join(sent, on="series", how="semi").select("series", "starts")
        every = own.join(self._dates.to_frame("date"), how="cross").filter(_date >= pl.col("starts")).drop("starts")
        absent = every.join(sent, on=["series", "date"], how="anti")
        return pl.concat([sent, absent.with_columns(quantity=pl.lit(0 if zeros else None, pl.Float64))], how="diagonal")

    @cached_property
    def _dates(self) -> pl.Series:
        step = "1d" if self.span.grain == "day" else "1w" if self.calendar.period == "week" else "1mo"
        return pl.date_range(self.span.since, self.span.through, step, eager=True)

    def _resolve(self, cells: pl.DataFrame, sent: list[str]) -> pl.DataFrame:
        """Each column becomes what is to be stored. Columns that were not sent keep their values."""
        kept = {name: pl.coalesce(name, was(name)) for name in SALES.columns}
        covered = pl.col("own") & _date.is_between(self.span.since, self.span.through)
        if "quantity" not in sent:
            return cells.with_columns(**kept)
        self._refuse_mixed_grains(cells)
        if self.options.mode == "replace":
            said = {name: pl.when(covered).then(name).otherwise(was(name)) for name in sent if name in kept}
            return cells.with_columns(**kept | said)
        if self.options.mode == "correct":
            named = pl.when(_is_total.is_not_null()).then(_quantity).otherwise(was("quantity"))
            return cells.with_columns(**kept | {"quantity": named})
        if self.options.mode == "add":
            total = (_quantity + was("quantity")).round(DECIMALS)
            quantity = pl.when(_was_counted & _is_total.is_not_null()).then(total).otherwise(kept["quantity"])
            in_stock = pl.min_horizontal("in_stock", was("in_stock"))
            return cells.with_columns(**kept | {"quantity": quantity, "in_stock": in_stock})
        said_zero = covered & _is_total.is_null() & pl.lit(self.options.absent == "zero")
        cells = cells.with_columns(said=pl.when(said_zero).then(0.0).otherwise(_quantity))
        self._refuse_change(cells.filter(pl.col("said") != was("quantity")).rename({"quantity was": "stored"}))
        return cells.with_columns(**kept)

    def _refuse_mixed_grains(self, cells: pl.DataFrame) -> None:
        other = cells.filter("own", was("is_total") != (self.span.grain == "period"))
        if other.is_empty():
            return
        other, sent = self._with_period(other), self._with_period(cells.filter(_is_total.is_not_null()))
        stored, remedy = "days", "Send mode=replace to put the new rows in their place."
        if self.span.grain == "day":
            stored, remedy = "a total", f"Send the whole {self.calendar.period}, with mode=replace, since and through."
        if self.options.mode == "replace":
            whole = first_day(self.calendar, self.span.through + timedelta(days=1))
            other = other.filter(~pl.col("period").is_between(self.span.since, whole, closed="left"))
        if clash := self._first(sent.join(other, on=["series", "period"], how="semi")):
            raise SalesDiffer(
                f"{clash['name']} already has {stored} stored for the {self.calendar.period} of {clash['period']}, "
                "and days and totals never add up.",
                remedy,
                field="grain",
                row=clash["row"],
            )

    def _refuse_changed_zeros(self, rows: pl.DataFrame) -> None:
        """A covered date with no row is a stored zero, as much as a row of 0 is."""
        reach = self.spans.filter("whole").group_by("location").agg(pl.max("through"))
        known = self.keys.join(reach, on="location").filter(pl.col("through") >= self.span.since)
        if self.span.since == self.span.through and not self.options.partial:
            # The rest of a day that was already sent, even if its products are all new.
            known = known.with_columns(first_date=pl.lit(self.span.since))
        known = known.drop_nulls("first_date").select("series", "location", "first_date", "through")
        if known.is_empty():
            return
        for part in in_parts(rows):
            sent = (
                add_up(part).join(known, on="series").filter(_quantity != 0, _date.is_between("first_date", "through"))
            )
            if sent.is_empty():
                continue
            new = SALES.beside(self.db, sent, self.span.since, self.span.through).filter(~_was_counted, _quantity != 0)
            if not new.is_empty():
                recent = ledger.recent(self.db, new["location"].unique().to_list(), self.span.since)
                new = new.join(recent.series.select("location", "place").unique(), on="location")
                zero = recent.survey.implies_zero(new["place"].to_numpy(), new["date"].to_physical().to_numpy())
                self._refuse_change(new.filter(zero).with_columns(said=_quantity, stored=0.0))

    def _refuse_change(self, changes: pl.DataFrame) -> None:
        if change := self._first(changes):
            raise SalesDiffer(
                f"{change['name']} has {change['stored']:.10g} stored for {change['date']}, "
                f"and the upload makes it {change['said']:.10g}.",
                "Send mode=correct to change only these rows, mode=replace if the file has all the sales of its "
                "dates, or mode=add with an Idempotency-Key for late lines.",
                field="mode",
                row=change["row"],
            )

    def _first(self, cells: pl.DataFrame) -> dict[str, Any] | None:
        """The first of these cells, if there is one, with a `name` for its row and series."""
        if cells.is_empty():
            return None
        cell = cells.sort("row", "series", "date", nulls_last=True).row(0, named=True)
        location, sku = self.keys.filter(series=cell["series"]).select("location", "sku").row(0)
        row = f"Row {cell['row']}: " if cell["row"] else ""
        return cell | {"name": f"{row}SKU {sku!r} at {location!r}"}
