"""An upload of sales, from its bytes to its report."""

import hashlib
from datetime import date

import polars as pl
import sqlalchemy as sa

from app.core.calendar import Calendar
from app.errors import InvalidInput, TooLarge
from app.files.errors import BadTable
from app.files.reader import read_table
from app.files.spec import Table, Upload
from app.services import idempotency, preferences
from app.services.history import ledger
from app.services.ingest.sales import warnings
from app.services.ingest.sales.contract import SPEC, SalesOptions, SalesUploadReport
from app.services.ingest.sales.dating import Span, settle
from app.services.ingest.sales.merging import DECIMALS, Merge
from app.services.ingest.upload_reports import located
from app.settings import get_settings
from app.store import series, versions
from app.store.idempotency import Outcome
from app.store.series import KEYS

NOT_SALES = ("quotation", "quotation sent", "draft", "cancelled", "canceled", "cancel")
PERIODS_PER_SERIES, LOCATION_DAYS_PER_SERIES = 260, 60
"""The size of all history is limited in proportion to the most series allowed."""
SMALL_HISTORY, MOSTLY_EMPTY = 20_000_000, 20
"""Series times periods: what is always allowed, and how many times those since each series' first sale."""
LISTED_GAPS = 100


def upload(
    db: sa.Connection, table: Upload, options: SalesOptions, idempotency_key: str | None = None
) -> SalesUploadReport:
    """Store all of a table or none of it. A repeat under the same key gets the first report, and stores nothing."""
    if options.mode == "add" and not idempotency_key:
        remedy = "Send a header Idempotency-Key that is new for these lines, so that a retry cannot add them twice."
        raise InvalidInput("mode=add needs an Idempotency-Key.", remedy, field="Idempotency-Key")
    read = read_table(table.data, SPEC, table.options, preferences.load(db).timezone)
    with versions.writing(db, dry_run=options.dry_run):
        if not idempotency_key:
            return _store(db, read, options)
        digest = hashlib.sha256(table.data)
        digest.update((table.options.model_dump_json() + options.model_dump_json(exclude={"dry_run"})).encode())
        if earlier := idempotency.recall(db, "sales", idempotency_key, digest.digest()):
            return SalesUploadReport.model_validate(earlier.reply | {"dry_run": options.dry_run})
        report = _store(db, read, options)
        idempotency.remember(db, "sales", idempotency_key, Outcome(digest.digest(), report.model_dump(mode="json")))
        return report


def _store(db: sa.Connection, read: Table, options: SalesOptions) -> SalesUploadReport:
    settings, spans = preferences.load(db), series.spans(db)
    calendar, has_quantity = settings.calendar, "quantity" in read.rows
    notes: list[str] = []
    _refuse_no_quantity(read)
    rows = _only_sales(located(read, notes), notes)
    locations = rows.group_by("location").agg(last_date=pl.max("date")).cast({"location": pl.String})
    rows, span = settle(rows, options, settings, spans, notes)
    rows, keys = _identify(db, rows, span if has_quantity and options.mode == "replace" else None)
    merge = Merge(db, calendar, options, span, keys, spans)
    counts = merge.run(rows)
    if has_quantity:
        series.set_first_dates(db, keys.filter("moved").select("series", first_date="starts"))
        whole = options.absent == "zero" and not options.partial
        merge.stored_any |= series.cover(db, locations, span.grain, whole, span.since, span.through)
        _refuse_vast(db, calendar)
    if merge.stored_any:
        versions.note_upload(db)
    book = ledger.recent(db, calendar, locations["location"].to_list(), span.since)
    gaps = warnings.gaps(book, span)
    return SalesUploadReport(
        dry_run=options.dry_run,
        read=read.reading,
        **counts,
        **vars(span),
        series=len(keys),
        new_series=keys["first_date"].null_count() if has_quantity else 0,
        sold=round(merge.sold, DECIMALS),
        returns=round(merge.returns, DECIMALS),
        history_through=book.through,
        gaps=gaps.tail(LISTED_GAPS).to_dicts(),
        notes=[*notes, *warnings.notes(rows, book, span, gaps, spans)],
    )


def _refuse_no_quantity(read: Table) -> None:
    """A table may hold flags or prices alone. Prices beside unknown columns are more likely sales under a new name."""
    found, ignored = set(read.rows.columns), read.reading.ignored
    if not found & {"quantity", "in_stock"} and (ignored or not found & {"price", "promo"}):
        detail = f"No column holds quantity. The headers not used are: {', '.join(map(repr, ignored[:20])) or 'none'}."
        remedy = "Head a column quantity, or name the one that holds it with map=quantity:HEADER."
        raise BadTable(detail, remedy, field="quantity", headers=[*read.reading.columns.values(), *ignored])


def _only_sales(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Odoo's report lists quotations and cancelled orders among its sales."""
    if "status" not in rows:
        return rows
    statuses = rows["status"].unique().drop_nulls().to_list()
    # Beside Odoo's code `sale`, `sent` is a quotation. Elsewhere it is as likely a dispatch.
    unsold = [name for name in statuses if name.casefold() in NOT_SALES or (name == "sent" and "sale" in statuses)]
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
    """A few rows over many series and many years would make arrays that no process could hold."""
    spans = series.spans(db)
    begins, ends = series.extent(spans) or (date.min, date.min)
    days, limit = (ends - begins).days + 1, get_settings().max_series
    for what, size, allowed in (
        ("Series times periods", series.count(db) * days / calendar.days, limit * PERIODS_PER_SERIES),
        ("Locations times days", spans["location"].n_unique() * days, limit * LOCATION_DAYS_PER_SERIES),
    ):
        if size > allowed:
            remedy = "Leave out or delete the oldest sales, or raise RESTOCK_MAX_SERIES."
            raise TooLarge(f"{what} would come to more than {allowed:,}.", remedy)
    # Every series is forecast over all periods, so a few old ones would set the cost of a large, young catalogue.
    count, lived = series.count_selling(db), series.days_lived(db, ends) / calendar.days
    if count * days / calendar.days > max(SMALL_HISTORY, count * PERIODS_PER_SERIES, lived * MOSTLY_EMPTY):
        detail = f"History would begin on {begins}, long before nearly all of its {count:,} series do."
        raise TooLarge(detail, "Leave out or delete the oldest sales (DELETE /sales), then send this again.")
