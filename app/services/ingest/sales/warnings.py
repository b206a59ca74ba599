"""What a report says about the history that an upload leaves."""

from collections.abc import Iterator
from datetime import date

import polars as pl

from app.services.history.ledger import Outline
from app.services.ingest.sales.dating import Span, first_day

LISTED_LOCATIONS = 10


def gaps(book: Outline, span: Span) -> pl.DataFrame:
    """The unknown periods within the upload, and the one that it may have skipped, the latest last."""
    return book.gaps().filter(pl.col("period").is_between(_lately(book, span), span.through)).sort("period", "location")


def notes(rows: pl.DataFrame, book: Outline, span: Span, found: pl.DataFrame, before: pl.DataFrame) -> Iterator[str]:
    """`book` has the upload's locations, `found` is their `gaps`, and `before` is the spans covered until now."""
    if "quantity" not in rows:
        yield f"The table has no quantity, so it sets only {', '.join(rows.drop('row', 'series', 'date').columns)}."
        return
    if unknown := rows["quantity"].null_count():
        yield f"Empty quantities are unknown, not zero: {unknown:,}."
    for start in sorted({first_day(book.calendar, day) for day in (span.since, span.through)}):
        column = int(book.calendar.number(start)) - book.first
        if book.calendar.period == "day" and start == book.today:
            yield "Today's sales are stored, and are history from tomorrow. Send any more of them with a mode."
        elif start not in found["period"] and not book.known[:, column : column + 1].any():
            yield (
                f"The {book.calendar.period} of {start} is only partly covered, so it is not history. Send the rest, "
                "or if the rest had no sales, cover it with since and through."
            )
    if len(found):
        yield f"Periods flagged as unknown at a location, and not taken as zero: {len(found):,}. See gaps."
    others = before.join(book.series, on="location", how="anti").group_by("location").agg(pl.max("through"))
    behind = others.filter(pl.col("through").is_between(_lately(book, span), span.since, closed="left"))["location"]
    if len(behind):
        listed = ", ".join(map(repr, behind.sort()[:LISTED_LOCATIONS]))
        more = f" and {len(behind) - LISTED_LOCATIONS:,} more" if len(behind) > LISTED_LOCATIONS else ""
        yield f"The upload is missing {listed}{more}, flagged as unknown from {span.since} until sales are sent."


def _lately(book: Outline, span: Span) -> date:
    """The first day of the period before the upload."""
    return book.calendar.first_day(book.calendar.number(span.since) - 1)
