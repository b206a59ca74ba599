"""Odoo as the week sees an ERP. Each company is read and written on its own, with its own costs and vendors."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import filelock
import httpx
import platformdirs
import polars as pl
from rich.progress import Progress

from app.connectors.erp import History, Outcome, Series, Shipment, SyncRefused, TransferOutcome, TryLater
from app.connectors.odoo import expiry
from app.connectors.odoo.api import RIGHTS, Api, Record
from app.connectors.odoo.catalogue import Catalogue, distinct_names
from app.connectors.odoo.clock import Clock
from app.connectors.odoo.drafts import Drafts
from app.connectors.odoo.history import history
from app.connectors.odoo.mirror import Mirror
from app.connectors.odoo.routes import Routes
from app.connectors.odoo.stock import Replaced, stock
from app.connectors.odoo.transfers import Transfers

_ITEM = dict.fromkeys(("location", "sku", "supplier", "source", "category"), pl.String()) | dict.fromkeys(
    ("lead_time_days", "min_order", "pack_size", "unit_cost", "selling_price", "shelf_life_days"), pl.Float64()
)


@dataclass(frozen=True)
class Company:
    """`shelf_lives` is None where Odoo tracks no expiry."""

    mirror: Mirror
    catalogue: Catalogue
    routes: Routes
    shelf_lives: Mapping[int, int] | None
    drafts: Drafts
    transfers: Transfers

    def item(self, location: str, sku: str) -> dict[str, Any]:
        """A transfer takes at least a day, and is bound by none of the vendor's lots."""
        known = self.catalogue
        product = known.by_sku[sku]
        item = {"location": location, "sku": sku, "shelf_life_days": (self.shelf_lives or {}).get(product.id)}
        item |= known.terms(product)
        route = self.routes.resupply(known.by_location[location]["id"], product)
        if route and route.warehouse in known.warehouses:
            item |= {"source": known.warehouses[route.warehouse]["location"], "supplier": None}
            item |= {"lead_time_days": min(max(route.delay, 1), 366), "min_order": 0, "pack_size": 1}
        return item


@dataclass
class Odoo:
    companies: list[Company]
    clock: Clock
    since: date
    notes: list[str] = field(default_factory=list)

    def history(self) -> History:
        parts = [history(each.mirror, each.catalogue, self.clock, self.since) for each in self.companies]
        since = min((part.since for part in parts if part.since), default=None)
        return History(pl.concat(part.sales for part in parts), since, pl.concat(part.receipts for part in parts))

    def items(self, series: Iterable[Series]) -> pl.DataFrame:
        owners = {location: each for each in self.companies for location in each.catalogue.by_location}
        rows = [
            owners[location].item(location, sku)
            for location, sku in sorted(series)
            if location in owners and sku in owners[location].catalogue.by_sku
        ]
        return pl.DataFrame(rows, schema=_ITEM)

    def stock(self, selling: Iterable[Series]) -> list[dict[str, Any]]:
        items, day = [], self.clock.order_date
        for each in self.companies:
            replaced = Replaced(
                [order.id for order in each.drafts.of(day) if order.is_ours],
                [picking.id for picking in each.transfers.of(day) if picking.is_ours],
            )
            items += stock(
                each.mirror, each.catalogue, self.clock, set(selling), replaced, each.shelf_lives is not None
            )
        return items

    def drafted_dates(self) -> set[date]:
        return {day for each in self.companies for day in each.drafts.dates() | each.transfers.dates()}

    def transfer(self, day: date, shipments: Mapping[Series, Shipment], dry_run: bool) -> list[TransferOutcome]:
        return [outcome for each in self.companies for outcome in each.transfers.write(day, shipments, dry_run)]

    def draft(self, day: date, quantities: Mapping[Series, float], dry_run: bool) -> list[Outcome]:
        return [outcome for each in self.companies for outcome in each.drafts.write(day, quantities, dry_run)]


@contextmanager
def connect(
    http: httpx.Client, bars: Progress, clock: Clock, companies: Sequence[str], since: date | None, full: bool
) -> Iterator[Odoo]:
    """With no `companies` named, all those of the key's user. `full` pulls everything again."""
    api = Api(http, bars)
    user, now = api.identify()
    if not api.call("res.users", "has_group", ids=[user], group_ext_id="sales_team.group_sale_salesman_all_leads"):
        api.call("sale.order", "search", domain=[], limit=1)  # Names the app if that is what is missing.
        detail = "The key's user sees only their own sales in Odoo, so most demand would be missed."
        raise SyncRefused(detail, f"Give that user these rights: {RIGHTS}.")
    with _cache(api, user, full) as folder:
        found, expires = [], expiry.is_tracked(api)
        for company, warehouses in _companies(api, user, companies):
            mirror = Mirror(api.within(allowed_company_ids=[company["id"]]), folder, now)
            catalogue = Catalogue(mirror, company, warehouses, clock.order_date)
            lives, writer = expiry.shelf_lives(mirror.api) if expires else None, (mirror.api, user, catalogue, clock)
            found.append(Company(mirror, catalogue, Routes(mirror.api), lives, Drafts(*writer), Transfers(*writer)))
        notes = [note for each in found for note in each.catalogue.notes]
        if api.has_model("pos.order"):
            notes.append("Point of Sale orders are not read, so the orders cover only the demand on sales orders.")
        yield Odoo(found, clock, since or date.min, notes)


@contextmanager
def _cache(api: Api, user: int, emptied: bool) -> Iterator[Path]:
    """The folder of this user's mirrors, which one sync of a database holds at a time."""
    database = f"{api.address} {api.http.headers.get('X-Odoo-Database')}"
    home = platformdirs.user_cache_path("restock") / f"odoo-{hashlib.sha256(database.encode()).hexdigest()[:16]}"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(home / "lock", blocking=False):
            folder = home / str(user)
            folder.mkdir(exist_ok=True)
            for file in folder.iterdir() if emptied else ():
                file.unlink()
            yield folder
    except filelock.Timeout:
        raise TryLater("Another sync of this Odoo is running.", "Wait for it to end.") from None
    except OSError as error:
        raise SyncRefused(f"Cannot write in {home}: {error}.", "Set XDG_CACHE_HOME to a folder of yours.") from None


def _companies(api: Api, user: int, names: Sequence[str]) -> list[tuple[Record, dict[int, Record]]]:
    """Each with its active warehouses by id, which have their `location` in Restock."""
    [profile] = api.read_ids("res.users", [user], ["company_ids"])
    companies = api.read("res.company", [["id", "in", profile["company_ids"]], ["active", "=", True]], ["name"])
    known = {company["id"]: company["name"] for company in companies}
    if unknown := [name for name in names if name not in known.values()]:
        detail = f"The key's user has no company named {unknown[0]!r} in Odoo."
        raise SyncRefused(detail, f"Name one of: {', '.join(known.values())}.")
    fields = ["name", "active", "company_id", "view_location_id", "lot_stock_id", "in_type_id", "int_type_id"]
    rows = api.within(allowed_company_ids=list(known)).read("stock.warehouse", [], fields)
    owners = {row["id"]: known[row["company_id"]] for row in rows}
    locations = distinct_names({row["id"]: row["name"] for row in rows}, owners)
    chosen = []
    for company in companies:
        own = [row for row in rows if row["active"] and row["company_id"] == company["id"]]
        if own and (not names or company["name"] in names):
            chosen.append((company, {row["id"]: row | {"location": locations[row["id"]]} for row in own}))
    if not chosen:
        raise SyncRefused("The company has no warehouse in Odoo.", "Make one under Inventory > Configuration.")
    return chosen
