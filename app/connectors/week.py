"""The week's work between an ERP and Restock: load, train if need be, order, draft.

Each step makes one side equal to the other, and none counts on an earlier run. So it may stop anywhere and start again.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Protocol

import httpx
import polars as pl

from app.connectors.erp import Erp, History, Outcome, Series, Shipment, SyncRefused, TransferOutcome

_PAGE = 10_000
_KEYS = ["location", "sku"]
_OF_THE_VENDOR = ("supplier", "lead_time_days", "min_order", "pack_size")
Line = dict[str, Any]


class Restock(Protocol):
    def call(self, method: str, path: str, what: str = "", **request: Any) -> httpx.Response: ...

    def finish(self, job: dict[str, Any]) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Report:
    """`run` is null for a dry run. `loaded` has the rows that were new or changed, for each table."""

    order_date: date
    dry_run: bool
    loaded: dict[str, int]
    trained: int | None
    run: int | None
    orders: list[Outcome]
    transfers: list[TransferOutcome]
    notes: list[str]


def sync(erp: Erp, restock: Restock, day: date, dry_run: bool = False) -> Report:
    """A dry run loads and trains too, or its orders would differ. It stores no run and writes no draft."""
    history = erp.history()
    if history.sales.is_empty():
        raise SyncRefused(
            f"There is no confirmed sale of a stocked product with a code before {day}, so nothing can be forecast.",
            " ".join(erp.notes) or "Check the company, and that the key's user may see everyone's sales.",
        )
    selling: set[Series] = set(history.sales.select(_KEYS).unique().iter_rows())
    sources = _stored_sources(restock)
    items = _with_centres(erp, selling, sources)
    loaded, supplied = _load(restock, items, history, day), set(items.select(_KEYS).iter_rows())
    trained = _train_if_no_champion(restock)

    orders, transfers = [], []
    for earlier in sorted(each for each in erp.drafted_dates() if each < day):
        if lines := _current(restock, earlier):  # First, as the new run counts these drafts as on order.
            orders += erp.draft(earlier, _purchases(lines), dry_run)
            transfers += erp.transfer(earlier, _shipments(lines), dry_run)

    stock, run, lines = erp.stock(supplied), None, []
    # With a category, an item that has never sold would borrow a forecast and be bought.
    unsold = _items(erp, {(item["location"], item["sku"]) for item in stock} - supplied, sources)
    loaded["items"] += _upload(restock, "items", unsold.drop("category", "from"))
    if stock:
        call = {"order_date": str(day), "dry_run": dry_run, "items": stock}
        reply = restock.call("POST", "/orders", "Ordering", json=call).json()
        run, shown = reply["id"], _shown_by_the_erp(restock, reply["lines"])
        lines = [line for line in reply["lines"] if (line["location"], line["sku"]) not in shown]
    orders += erp.draft(day, _purchases(lines), dry_run)
    transfers += erp.transfer(day, _shipments(lines), dry_run)
    return Report(day, dry_run, loaded, trained, run, orders, transfers, erp.notes + _unrouted(items))


def _stored_sources(restock: Restock) -> dict[tuple[str | None, str], str]:
    """By location and SKU. No location means every one."""
    return {(row["location"], row["sku"]): row["source"] for row in _rows(restock, "/items") if row["source"]}


def _items(erp: Erp, series: set[Series], sources: dict[tuple[str | None, str], str]) -> pl.DataFrame:
    """The ERP's, with the location that each comes `from`. A source that is set in Restock keeps its own terms."""
    items = erp.items(series)
    stored = [sources.get(key) or sources.get((None, key[1])) for key in items.select(_KEYS).iter_rows()]
    source = pl.coalesce("source", pl.Series(stored, dtype=pl.String))
    items = items.with_columns(pl.when(source != pl.col("location")).then(source).alias("from"))
    return items.with_columns(
        pl.when(pl.col("from").eq_missing(pl.col("source"))).then(name) for name in _OF_THE_VENDOR
    )


def _with_centres(erp: Erp, selling: set[Series], sources: dict[tuple[str | None, str], str]) -> pl.DataFrame:
    """The `_items` of these series, and of all that supply them."""
    parts, seen, new = [], set[Series](), selling
    while new:
        parts.append(_items(erp, new, sources))
        seen |= new
        new = set(parts[-1].drop_nulls("from").select("from", "sku").iter_rows()) - seen
    return pl.concat(parts)


def _unrouted(items: pl.DataFrame) -> list[str]:
    """A blank changes nothing in Restock, so a source outlives its route."""
    if (found := items.filter(pl.col("from").is_not_null(), pl.col("source").is_null())).is_empty():
        return []
    location, sku, source = found.select(*_KEYS, "from").row(0)
    return [
        f"Items that are transferred by their source in Restock, though the ERP has no route for them: {len(found):,} "
        f"(such as {sku} from {source} to {location}). To buy one instead, clear its source."
    ]


def _load(restock: Restock, items: pl.DataFrame, history: History, day: date) -> dict[str, int]:
    """Whole tables are sent, so that Restock is right again after a restore or a deletion. It stores what differs."""
    span = {"since": str(history.since), "through": str(day - timedelta(1))}
    return {
        "items": _upload(restock, "items", items.drop("from")),
        "sales": _upload(restock, "sales", history.sales, grain="day", mode="replace", **span),
        "receipts": _load_receipts(restock, history.receipts),
    }


def _upload(restock: Restock, kind: str, rows: pl.DataFrame, **options: Any) -> int:
    if rows.is_empty():
        return 0
    file = io.BytesIO()
    rows.write_parquet(file)
    reply = restock.call("POST", f"/{kind}", f"Sending {kind}", content=file.getvalue(), params=options).json()
    return int(reply["added"] + reply["changed"])


def _load_receipts(restock: Restock, receipts: pl.DataFrame) -> int:
    """Restock would take a corrected receipt for another delivery, so what it has of that order line goes first."""
    if receipts.is_empty():
        return 0
    line = [*_KEYS, "reference"]
    identity = receipts.drop("due_date").cast({pl.Date: pl.String})
    stored = pl.DataFrame(list(_rows(restock, "/receipts")), schema=identity.schema)
    outdated = stored.join(identity, on=identity.columns, how="anti").join(identity, on=line, how="semi")
    for chosen in outdated.select(line).unique().iter_rows(named=True):
        restock.call("DELETE", "/receipts", params=chosen)
    return _upload(restock, "receipts", receipts, skip_impossible=True)


def _train_if_no_champion(restock: Restock) -> int | None:
    if any(model["champion"] for model in _rows(restock, "/models")):
        return None
    jobs = restock.call("GET", "/jobs", params={"kind": "train"}).json()["items"]
    begun = [job for job in jobs if job["status"] in ("queued", "running")]
    try:
        job = begun[-1] if begun else restock.call("POST", "/train", json={}).json()
    except httpx.HTTPStatusError as error:
        if error.response.status_code != httpx.codes.FORBIDDEN:
            raise
        raise SyncRefused(
            "The data is loaded, but Restock has no model yet, and only an admin's key may train one.",
            "Run `restock train` with an admin's key, then sync again.",
        ) from None
    return int(restock.finish(job)["model"])


def _current(restock: Restock, day: date) -> list[Line]:
    """The lines that stand for that date, as planners have left them. None if Restock has no run of it."""
    if not restock.call("GET", "/orders", params={"order_date": str(day), "limit": 1}).json()["total"]:
        return []
    return list(_rows(restock, "/orders/current/lines", order_date=str(day), sort="sku"))


def _shown_by_the_erp(restock: Restock, lines: list[Line]) -> set[Series]:
    """The placed lines that the ERP has on an order other than our draft, as when a buyer typed them in."""
    return {
        (line["location"], line["sku"])
        for id in {line["purchase_order"] for line in lines} - {None}
        for line in restock.call("GET", f"/purchase-orders/{id}").json()["lines"]
        if line["shown_on"]
    }


def _purchases(lines: list[Line]) -> dict[Series, float]:
    return {(line["location"], line["sku"]): _quantity(line) for line in lines if not line["source"]}


def _shipments(lines: list[Line]) -> dict[Series, Shipment]:
    return {
        (line["location"], line["sku"]): Shipment(
            line["source"], _quantity(line), date.fromisoformat(line["arrival_date"])
        )
        for line in lines
        if line["source"]
    }


def _quantity(line: Line) -> float:
    """A line that was marked as placed has nothing left to order, and stays on its draft as it was placed."""
    return float(line["quantity"] + (line["placed_quantity"] or 0))


def _rows(restock: Restock, path: str, **filters: Any) -> Iterator[dict[str, Any]]:
    offset, total = 0, 1
    while offset < total:
        page = restock.call("GET", path, params=filters | {"limit": _PAGE, "offset": offset}).json()
        yield from page["items"]
        offset, total = offset + _PAGE, page["total"]
