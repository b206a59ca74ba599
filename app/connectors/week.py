"""The week's work between an ERP and Restock: load, train if need be, order, draft.

Each step makes one side equal to the other, and none counts on an earlier run. So it may stop anywhere and start again.
"""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Protocol

import httpx
import polars as pl

from app.connectors.erp import Erp, History, Outcome, Series, SyncRefused

_PAGE = 10_000
_KEYS = ["location", "sku"]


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
    loaded = _load(restock, erp.items(selling), history, day)
    trained = _train_if_no_champion(restock)

    orders = []
    for earlier in sorted(each for each in erp.drafted_dates() if each < day):
        if quantities := _current(restock, earlier):  # First, as the new run counts these drafts as on order.
            orders += erp.draft(earlier, quantities, dry_run)

    stock, run, quantities = erp.stock(selling), None, {}
    # With a category, an item that has never sold would borrow a forecast and be bought.
    unsold = erp.items({(item["location"], item["sku"]) for item in stock} - selling).drop("category")
    loaded["items"] += _upload(restock, "items", unsold)
    if stock:
        call = {"order_date": str(day), "dry_run": dry_run, "items": stock}
        reply = restock.call("POST", "/orders", "Ordering", json=call).json()
        run, quantities = reply["id"], _quantities(reply["lines"])
        quantities |= dict.fromkeys(_shown_by_the_erp(restock, reply["lines"]), 0)
    orders += erp.draft(day, quantities, dry_run)
    return Report(day, dry_run, loaded, trained, run, orders, erp.notes)


def _load(restock: Restock, items: pl.DataFrame, history: History, day: date) -> dict[str, int]:
    """Whole tables are sent, so that Restock is right again after a restore or a deletion. It stores what differs."""
    span = {"since": str(history.since), "through": str(day - timedelta(1))}
    return {
        "items": _upload(restock, "items", items),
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


def _current(restock: Restock, day: date) -> dict[Series, float]:
    """The lines that stand for that date, as planners have left them. None if Restock has no run of it."""
    if not restock.call("GET", "/orders", params={"order_date": str(day), "limit": 1}).json()["total"]:
        return {}
    return _quantities(_rows(restock, "/orders/current/lines", order_date=str(day), sort="sku"))


def _shown_by_the_erp(restock: Restock, lines: list[dict[str, Any]]) -> set[Series]:
    """The placed lines that the ERP has on an order other than our draft, as when a buyer typed them in."""
    return {
        (line["location"], line["sku"])
        for id in {line["purchase_order"] for line in lines} - {None}
        for line in restock.call("GET", f"/purchase-orders/{id}").json()["lines"]
        if line["shown_on"]
    }


def _quantities(lines: Iterable[dict[str, Any]]) -> dict[Series, float]:
    """A line that was marked as placed has nothing left to order, and stays on its draft as it was placed."""
    return {(line["location"], line["sku"]): line["quantity"] + (line["placed_quantity"] or 0) for line in lines}


def _rows(restock: Restock, path: str, **filters: Any) -> Iterator[dict[str, Any]]:
    offset, total = 0, 1
    while offset < total:
        page = restock.call("GET", path, params=filters | {"limit": _PAGE, "offset": offset}).json()
        yield from page["items"]
        offset, total = offset + _PAGE, page["total"]
