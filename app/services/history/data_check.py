"""What is wrong or odd in the stored data, before it becomes an order."""

from datetime import date
from typing import Literal, get_args

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.chunks import chunks
from app.core.history.outliers import winsorised
from app.services import history
from app.services.history import STALE_AFTER, History, ledger, sources
from app.services.ingest import items
from app.store import versions
from app.store.frames import Schema, frame_page
from app.store.paging import Page, Window
from app.store.series import KEYS

Kind = Literal["dead_feed", "gap", "spike", "returns", "no_history"]

_COLUMNS: Schema = dict.fromkeys(("kind", *KEYS), pl.String) | {
    "period": pl.Date,
    "quantity": pl.Float64,
    "message": pl.String,
}
_GAPS = {
    "not_covered": "No upload covered all of this period's trading days, so its sales are unknown.",
    "rows_missing": "Most of the location's usual rows are missing, so they are unknown. Send them, as zeros if so.",
}


class Finding(BaseModel):
    kind: Kind
    location: str | None
    sku: str | None
    period: date | None
    quantity: float | None = Field(description="The units of a spike, or all units returned.")
    message: str


class DataCheck(Page[Finding]):
    """The findings, the gravest kind first, with a summary of the stored history."""

    counts: dict[Kind, int] = Field(description="Findings of each kind, whatever the filter.")
    series: int
    periods: int = Field(description="Complete periods of history.")
    history_since: date | None
    history_through: date | None


@versions.cached_by(ledger.version)
def findings(db: sa.Connection) -> pl.DataFrame:
    """The columns of `Finding`, in the order of `Kind`."""
    past = history.settled(db)
    gaps = past.gaps.sort("period", descending=True, maintain_order=True)
    returns = past.keys.with_columns(quantity=past.ledger.returns.round(6)).filter(pl.col("quantity") > 0)
    found = (
        _dead_feeds(db, past),
        gaps.with_columns(message=pl.col("reason").replace(_GAPS)),
        _spikes(past),
        returns.sort("quantity", descending=True).with_columns(message=pl.lit("Returns are not counted as demand.")),
        _without_history(db, past),
    )
    kinds = (frame.with_columns(kind=pl.lit(kind)) for kind, frame in zip(get_args(Kind), found, strict=True))
    return pl.concat([pl.DataFrame(schema=_COLUMNS), *kinds], how="diagonal_relaxed").select(*_COLUMNS)


def report(db: sa.Connection, kind: Kind | None, window: Window) -> DataCheck:
    with versions.snapshot(db) as frozen:
        found, past = findings(frozen), history.settled(frozen)
    chosen = found.filter(kind=kind) if kind else found
    return DataCheck(
        **dict(frame_page(chosen.slice(window.offset, window.limit), window, Finding, len(chosen))),
        counts={kind: int((found["kind"] == kind).sum()) for kind in get_args(Kind)},
        series=len(past),
        periods=past.periods,
        history_since=past.calendar.first_day(past.first) if past.periods else None,
        history_through=past.ledger.through,
    )


def _dead_feeds(db: sa.Connection, past: History) -> pl.DataFrame:
    oldest = past.calendar.first_day(past.cutoff - STALE_AFTER[past.calendar.period])
    ends = past.keys.select("location", period=past.ends).filter(~sources.named(db, past.keys))
    ends = ends.unique(maintain_order=True)
    message = "The location has no known sales from this period on, while others do. Its orders will be 0."
    return ends.filter(pl.col("period") < oldest).with_columns(message=pl.lit(message))


def _spikes(past: History) -> pl.DataFrame:
    spikes = pl.concat([_spikes_among(past, rows) for rows in chunks(len(past))])
    message = "Sales were {}, an outlier that the model counts as {}. Correct them if they are a mistake."
    figures = (pl.col(name).cast(pl.String).str.strip_suffix(".0") for name in ("quantity", "counted"))
    spikes = spikes.sort(pl.col("quantity") - pl.col("counted"), descending=True, maintain_order=True)
    return spikes.with_columns(message=pl.format(message, *figures))


def _spikes_among(past: History, part: slice) -> pl.DataFrame:
    panel = past.take(part)
    counted = winsorised(panel)
    rows, periods = np.nonzero(~np.isnan(panel.sales) & (counted != panel.sales))
    return past.keys[part][rows].with_columns(
        period=past.calendar.start(past.first + periods),
        quantity=panel.sales[rows, periods].astype(np.float64).round(3),
        counted=counted[rows, periods].astype(np.float64).round(3),
    )


def _without_history(db: sa.Connection, past: History) -> pl.DataFrame:
    rows = items.stored(db).select(KEYS)
    everywhere = pl.col("location") == items.EVERYWHERE
    own = rows.filter(~everywhere).join(pl.concat([past.keys, sources.stored(db)]), on=KEYS, how="anti")
    shared = rows.filter(everywhere).join(past.keys, on="sku", how="anti").select("sku")
    message = "The item has no sales. Its orders follow its category until it has, or until it `replaces` a SKU."
    return pl.concat([own, shared], how="diagonal").sort(KEYS).with_columns(message=pl.lit(message))
