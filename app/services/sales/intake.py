"""An upload of sales, from its bytes to its receipt."""

import hashlib
from datetime import date, timedelta
from typing import Any

import polars as pl
import sqlalchemy as sa

from app.core.periods import Calendar
from app.errors import InvalidInput, TooLarge
from app.files.errors import BadTable
from app.files.reader import read_table
from app.files.spec import Table, Upload
from app.services import ledger, preferences
from app.services.receipts import located
from app.services.sales.contract import SPEC, SalesOptions, SalesReceipt
from app.services.sales.dating import Span, settle
from app.services.sales.merging import DECIMALS, Merge
from app.settings import get_settings
from app.store import series, versions
from app.store.blocks import SALES
from app.store.series import KEYS
from app.store.tables.data import keyed_uploads

NOT_SALES = ("quotation", "quotation sent", "draft", "sent", "cancelled", "canceled", "cancel")
PERIODS_PER_SERIES = 260
"""History may hold this many periods of the most series allowed, or more periods of fewer."""
LISTED_GAPS = 100


class KeyReused(InvalidInput):
    title = "The Idempotency-Key was used for another request"


def upload(db: sa.Connection, table: Upload, options: SalesOptions, idempotency_key: str | None = None) -> SalesReceipt:
    """Store all of a table or none of it. A repeat under the same key gets the first receipt, and stores nothing."""
    if options.mode == "add" and not idempotency_key:
        remedy = "Send a header Idempotency-Key that is new for these lines, so that a retry cannot add them twice."
        raise InvalidInput("mode=add needs an Idempotency-Key.", remedy, field="Idempotency-Key")
    read = read_table(table.data, SPEC, table.options, preferences.load(db).timezone)
    with versions.writing(db, dry_run=options.dry_run):
        if not idempotency_key:
            return _store(db, read, options)
        digest = hashlib.sha256(table.data)
        digest.update((table.options.model_dump_json() + options.model_dump_json(exclude={"dry_run"})).encode())
        earlier = db.execute(sa.select(keyed_uploads).where(keyed_uploads.c.key == idempotency_key)).first()
        if earlier is None:
            receipt = _store(db, read, options)
            record = {"key": idempotency_key, "digest": digest.digest(), "receipt": receipt.model_dump(mode="json")}
            db.execute(sa.insert(keyed_uploads).values(record))
            return receipt
    if earlier.digest != digest.digest():
        detail = "This Idempotency-Key came with another table or other options before."
        raise KeyReused(detail, "Use a new key for each new upload.", field="Idempotency-Key")
    return SalesReceipt.model_validate(earlier.receipt | {"dry_run": options.dry_run})


def _store(db: sa.Connection, read: Table, options: SalesOptions) -> SalesReceipt:
    settings, spans = preferences.load(db), series.spans(db)
    notes: list[str] = []
    rows = located(_only_sales(read, notes), notes)
    locations = rows.group_by("location").agg(last_date=pl.max("date")).cast({"location": pl.String})
    rows, span = settle(rows, options, settings, spans, notes)
    has_quantity = "quantity" in rows
    rows, keys = _identify(db, rows, span if options.mode == "replace" else None)
    merge = Merge(db, settings.calendar, options, span, keys, spans)
    counts = merge.run(rows)
    if has_quantity:
        series.set_first_dates(db, keys.filter("moved").select("series", first_date="starts"))
        whole = options.absent == "zero" and not options.partial
        merge.stored_any |= series.cover(db, locations, span.grain, whole, span.since, span.through)
        _refuse_vast(db, settings.calendar)
        if unknown := rows["quantity"].null_count():
            notes.append(f"Empty quantities are unknown, not zero: {unknown:,}.")
    else:
        notes.append(
            f"The table has no quantity, so it sets only {', '.join(rows.drop('row', 'series', 'date').columns)}."
        )
    if merge.stored_any:
        versions.note_upload(db)
    return SalesReceipt(
        dry_run=options.dry_run,
        read=read.reading,
        **counts,
        **vars(span),
        series=len(keys),
        new_series=keys["first_date"].null_count() if has_quantity else 0,
        sold=round(merge.sold, DECIMALS),
        returns=round(merge.returns, DECIMALS),
        **_outcome(db, settings.calendar, locations["location"], span, spans if has_quantity else None, notes),
    )


def _only_sales(read: Table, notes: list[str]) -> pl.DataFrame:
    """Odoo's report lists quotations and cancelled orders among its sales."""
    rows = read.rows
    if not set(SALES.columns) & set(rows.columns) or (
        read.reading.ignored and "quantity" not in rows and "in_stock" not in rows
    ):
        others = ", ".join(map(repr, read.reading.ignored[:20])) or "none"
        remedy = "Head a column quantity, or name the one that holds it with map=quantity:HEADER."
        raise BadTable(f"No column holds quantity. The headers not used are: {others}.", remedy, field="quantity")
    if "status" not in rows:
        return rows
    unsold = [status for status in rows["status"].unique().drop_nulls() if status.casefold() in NOT_SALES]
    sales = rows.filter(~pl.col("status").is_in(unsold).fill_null(False)).drop("status")
    if sales.is_empty():
        raise BadTable("Every row is a quotation or is cancelled.", "Export confirmed sales.", field="status")
    if unsold:
        notes.append(f"Rows whose status is {' or '.join(sorted(unsold))} are not sales: {len(rows) - len(sales):,}.")
    return sales


def _identify(db: sa.Connection, rows: pl.DataFrame, replaced: Span | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows with `series` for their keys, and each series with the date on which it now `starts`."""
    found = rows.lazy().group_by(KEYS).agg(starts=pl.min("date")).collect(engine="streaming")
    if "quantity" not in rows:
        found = found.with_columns(starts=pl.lit(None, pl.Date))
    keys = series.register(db, found.cast(dict.fromkeys(KEYS, pl.String)))
    rows = rows.lazy().join(found.select(*KEYS, keys["series"]).lazy(), on=KEYS).drop(KEYS).collect(engine="streaming")
    first_date = pl.col("first_date")
    kept = (
        pl.when(~first_date.is_between(replaced.since, replaced.through)).then(first_date) if replaced else first_date
    )
    keys = keys.with_columns(starts=pl.min_horizontal("starts", kept))
    return rows, keys.with_columns(moved=pl.col("starts").ne_missing(first_date) & ~pl.col("is_new"))


def _refuse_vast(db: sa.Connection, calendar: Calendar) -> None:
    """A few rows over many series and many years would make a panel that no process could hold."""
    begins, ends = series.extent(series.spans(db)) or (date.min, date.min)
    limit = get_settings().max_series * PERIODS_PER_SERIES
    if series.count(db) * (calendar.number(ends) - calendar.number(begins) + 1) > limit:
        remedy = "Leave out or delete the oldest sales, or raise RESTOCK_MAX_SERIES."
        raise TooLarge(f"Series times periods would come to more than {limit:,}.", remedy)


def _outcome(
    db: sa.Connection,
    calendar: Calendar,
    locations: pl.Series,
    span: Span,
    before: pl.DataFrame | None,
    notes: list[str],
) -> dict[str, Any]:
    """Where history now ends and has gaps. `before` is the earlier spans, or None if the upload covers nothing."""
    book = ledger.recent(db, calendar, locations.to_list(), span.since).ledger()
    periods = book.sales.shape[1]
    through: date | None = calendar.start(book.first + periods).item() - timedelta(days=1) if periods else None
    if before is None:
        return {"history_through": through, "gaps": [], "notes": notes}
    if through is None or through < span.through:
        notes.append(
            f"The {calendar.period} that holds {span.through} is not complete, so it is not history yet. "
            "Send the rest of it, or if it had no other sales, send since and through with its first and last day."
        )
    lately = calendar.start(calendar.number(span.since) - 1).item()
    gaps = book.gaps().filter(pl.col("period").is_between(lately, span.through)).sort("period", "location")
    if len(gaps):
        notes.append(f"Periods flagged as unknown at a location, and not taken as zero: {len(gaps):,}. See gaps.")
    reach = before.group_by("location").agg(pl.max("through")).filter(~pl.col("location").is_in(locations.implode()))
    behind = reach.filter(pl.col("through").is_between(lately, span.since, closed="left"))["location"].sort()
    if len(behind):
        listed = ", ".join(map(repr, behind[:10])) + (f" and {len(behind) - 10:,} more" if len(behind) > 10 else "")
        notes.append(f"The upload is missing {listed}, whose sales from {span.since} are unknown until they are sent.")
    return {"history_through": through, "gaps": gaps.tail(LISTED_GAPS).to_dicts(), "notes": notes}
