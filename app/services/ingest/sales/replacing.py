"""What `mode=replace` removes beyond the rows that it is sent, and the guard on that."""

import polars as pl

from app.errors import Conflict
from app.services.ingest.sales import stored
from app.services.ingest.sales.merging import Merge
from app.store import series
from app.store.blocks import SALES, in_parts

FEW_RECORDS, FEW_SHARE = 2, 0.2
"""So many records may have been cancelled since the last export. More are likelier to be missing from this one."""
STRAY_SHARE = 0.02
"""The earliest and the latest records, at least one of each, may be strays that stretch the span."""


class WouldErase(Conflict):
    title = "The upload would remove sales that it does not name"


def finish(merge: Merge, rows: pl.DataFrame, notes: list[str]) -> int:
    """Remove the sales of series that the file has dropped, and count them. Refuse if too much has gone in all.

    A file with more records than a location's other series have is that location's whole export. A smaller one is
    about its own series.
    """
    named = rows.select("series", "date").unique().join(merge.keys.select("series", "location"), on="series")
    others = _sales_of_others(merge, named["location"].unique().to_list())
    sizes = others.group_by("location").len().join(named.group_by("location").len("named"), on="location")
    is_whole = pl.col("location").is_in(sizes.filter(pl.col("named") > pl.col("len"))["location"].implode())
    dropped, spared = others.filter(is_whole), others.filter(~is_whole)
    own = pl.concat(merge.erased).join(merge.keys.select("series", "location"), on="series")
    merge.erase(dropped)
    if merge.options.since is None:
        _guard(merge, named, own, dropped, spared["location"])
    begun = dropped.filter(pl.col("first_date") >= merge.span.since).select("series").unique()
    stored.restart(merge.db, begun, merge.span.since)
    if len(dropped):
        notes.append(f"Series that the file no longer has, whose sales were removed: {dropped['series'].n_unique():,}.")
    if len(spared):
        count = spared["series"].n_unique()
        notes.append(f"The file has few of its locations' series, so the others keep their sales: {count:,}.")
    return len(dropped)


def _sales_of_others(merge: Merge, locations: list[str]) -> pl.DataFrame:
    """`series`, `location`, `first_date`, `date` and `quantity` of what the other series there sold in the span."""
    span, options = merge.span, merge.options
    speaks_for_all = options.absent == "zero" and not options.partial
    others = series.find(merge.db, locations if speaks_for_all else []).drop("sku").drop_nulls("first_date")
    others = others.join(merge.keys, on="series", how="anti")
    sold = pl.col("quantity") != 0, pl.col("is_total") == (span.grain == "period")
    return pl.concat(
        part.join(SALES.read(merge.db, part["series"], span.since, span.through).filter(sold), on="series")[
            *part.columns, "date", "quantity"
        ]
        for part in [others.clear(), *in_parts(others)]
    )


def _emptied_days(erased: pl.DataFrame, named: pl.DataFrame) -> pl.DataFrame:
    """Each `location` and `date` that loses more records than the file names there, with their number as `len`."""
    keys = ["location", "date"]
    both = erased.group_by(keys).len().join(named.group_by(keys).len("named"), on=keys, how="left")
    return both.filter(pl.col("len") > pl.col("named").fill_null(0))


def _guard(merge: Merge, named: pl.DataFrame, own: pl.DataFrame, dropped: pl.DataFrame, in_part: pl.Series) -> None:
    """A true export loses a line here and there. A stray date, or a few corrected rows, empties whole days."""
    erased = pl.concat([own, dropped[own.columns]])
    few = max(FEW_RECORDS, FEW_SHARE * len(named))
    emptied, too_many_others = _emptied_days(erased, named), len(dropped) > few
    days = named["date"].sort()
    strays = min(max(1, int(STRAY_SHARE * len(days))), len(days) - 1)
    outside_bulk = ~pl.col("date").is_between(days[strays], days[-1 - strays]) & (pl.col("date") < days[-1])
    by_strays = emptied.filter(outside_bulk)["len"].sum() >= FEW_RECORDS
    if not (
        by_strays or emptied["len"].sum() > few or too_many_others or own["location"].is_in(in_part.implode()).any()
    ):
        return
    since, through, units = merge.span.since, merge.span.through, erased["quantity"].sum()
    others = ", partial=true if it has only some series" * too_many_others
    raise WouldErase(
        f"The file names {len(named):,} records from {since} to {through}. Replacing that span would remove "
        f"{len(erased):,} others, with {units:,.10g} units.",
        f"Send mode=correct to change only the rows in the file{others}, "
        f"or since={since} if it has all the sales from then on.",
        field="mode",
        since=since.isoformat(),
        removed=units,
        changes=[change.model_dump(mode="json") for change in merge.changes()],
    )
