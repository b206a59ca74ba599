"""An upload of sales, from its bytes to its report."""

import hashlib
from dataclasses import replace
from datetime import date

import polars as pl
import sqlalchemy as sa

from app.core.calendar import Calendar
from app.errors import InvalidInput, TooLarge
from app.files.inquiry import Inquiry
from app.files.options import Answers
from app.files.reader import with_rows
from app.files.sales import read_sales
from app.files.spec import Table, Upload
from app.services import idempotency, preferences
from app.services.history import ledger
from app.services.ingest.sales import replacing, warnings
from app.services.ingest.sales.contract import SalesOptions, SalesUploadReport
from app.services.ingest.sales.dating import Span, WrongCalendar, last_day, settle
from app.services.ingest.sales.merging import DECIMALS, Merge
from app.services.ingest.upload_log import logged
from app.services.ingest.upload_reports import located
from app.settings import get_settings
from app.store import series, versions
from app.store.idempotency import Outcome
from app.store.series import KEYS

PERIODS_PER_SERIES, LOCATION_DAYS_PER_SERIES = 260, 60
"""The size of all history is limited in proportion to the most series allowed."""
SMALL_HISTORY, MOSTLY_EMPTY = 20_000_000, 20
"""Series times periods: what is always allowed, and how many times those since each series' first sale."""
LISTED_GAPS = 100


@logged("sales")
def upload(
    db: sa.Connection, table: Upload, options: SalesOptions, idempotency_key: str | None = None
) -> SalesUploadReport:
    """Store all of a table or none of it. A repeat under the same key gets the first report, and stores nothing."""
    if options.mode == "add" and not idempotency_key:
        remedy = "Send a header Idempotency-Key that is new for these lines, so that a retry cannot add them twice."
        raise InvalidInput("mode=add needs an Idempotency-Key.", remedy, field="Idempotency-Key")
    answers = Answers(**dict(table.options), grain=options.grain, dated_by=options.dated_by)
    with Inquiry(replace(table, options=answers)) as inquiry:
        read = read_sales(inquiry, preferences.load(db).timezone, amends=options.mode in ("correct", "add"))
        with versions.writing(db, dry_run=options.dry_run):
            if not idempotency_key:
                return _store(db, read, options, inquiry)
            digest = hashlib.sha256(table.data)
            digest.update((" ".join(table.options.written()) + options.model_dump_json(exclude={"dry_run"})).encode())
            if earlier := idempotency.recall(db, "sales", idempotency_key, digest.digest()):
                inquiry.questions.clear()
                return SalesUploadReport.model_validate(earlier.reply | {"dry_run": options.dry_run, "is_replay": True})
            report = _store(db, read, options, inquiry)
            idempotency.remember(db, "sales", idempotency_key, Outcome(digest.digest(), report.model_dump(mode="json")))
            return report


def _store(db: sa.Connection, read: Table, options: SalesOptions, inquiry: Inquiry) -> SalesUploadReport:
    settings, spans = preferences.load(db), series.spans(db)
    calendar, has_quantity = settings.calendar, "quantity" in read.rows
    notes: list[str] = []
    told = len(inquiry.notes)
    try:
        rows, span, locations = settle(located(read, notes), options, settings, spans, inquiry)
    except WrongCalendar as problem:
        if inquiry.questions and problem.field == "period":  # So that it takes no round of its own.
            inquiry.ask("period", str(problem), {})
        raise
    inquiry.conclude()
    notes += inquiry.notes[told:]
    del inquiry.notes[told:]
    replaces = has_quantity and options.mode == "replace"
    rows, keys = _identify(db, rows, span if replaces else None)
    merge = Merge(db, calendar, options, span, keys, spans)
    counts = merge.run(rows)
    if replaces:
        counts["changed"] += replacing.finish(merge, rows, notes)
    if has_quantity:
        series.set_first_dates(db, keys.filter("moved").select("series", first_date="starts"))
        _cover(merge, rows, locations, notes)
        _refuse_vast(db, calendar)
    if merge.stored_any:
        versions.note_upload(db)
    book = ledger.recent(db, locations["location"].to_list(), span.since)
    gaps = warnings.gaps(book, span)
    return SalesUploadReport(
        dry_run=options.dry_run,
        read=with_rows(read, read.rows, inquiry).reading,
        changes=merge.changes(),
        removed=round(merge.removed, DECIMALS),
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


def _cover(merge: Merge, rows: pl.DataFrame, locations: pl.DataFrame, notes: list[str]) -> None:
    """An upload speaks for its span. A correction speaks for its rows, and covers only their own dates."""
    db, span, options = merge.db, merge.span, merge.options
    if options.mode != "correct":
        whole = options.absent == "zero" and not options.partial
        merge.stored_any |= series.cover(db, locations, span.grain, whole, span.since, span.through)
        return
    named = rows.join(merge.keys.select("series", "location"), on="series").select("location", "date").unique()
    covered = named.join(merge.spans.filter(grain=span.grain), on="location")
    covered = covered.filter(pl.col("date").is_between("since", "through"))
    new = named.join(covered, on=["location", "date"], how="anti")
    for (day,), places in new.group_by("date"):
        ends = day if span.grain == "day" else last_day(merge.calendar, day)
        merge.stored_any |= series.cover(
            db, locations.join(places, on="location", how="semi"), span.grain, False, day, ends
        )
    if len(new):
        notes.append("No upload had covered some of these dates, so the sales of other series on them are unknown.")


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
