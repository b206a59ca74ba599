"""One company's warehouses, products and vendors, under the names that Restock knows them by."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from app.connectors.odoo.api import Record
from app.connectors.odoo.mirror import Mirror, Table
from app.files.grid import tidy

_NAMED = 10
_PLACEHOLDER_PRICE = 1  # what Odoo gives a product whose sales price nobody has set

PRODUCTS = Table(
    "product.product",
    [["is_storable", "=", True]],
    {"default_code": str, "name": str, "active": bool, "purchase_ok": bool, "standard_price": float, "lst_price": float}
    | dict.fromkeys(("product_tmpl_id", "uom_id", "categ_id"), int),
    ("product_tmpl_id", "product_template_attribute_value_ids"),
)
PRICES = Table(
    "product.supplierinfo",
    [["partner_id.active", "=", True]],
    dict.fromkeys(("partner_id", "product_tmpl_id", "product_id", "product_uom_id", "currency_id"), int)
    | {"sequence": int, "delay": int, "min_qty": float, "price": float, "discount": float}
    | {"date_start": str, "date_end": str},
)
PURCHASES = Table("purchase.order", [["state", "=", "purchase"]], {"name": str, "partner_id": int, "date_approve": str})


@dataclass(frozen=True)
class Price:
    """A line of a vendor's price list. `minimum` and `pack` are in stock units, and `amount` is for one pack."""

    vendor: int
    delay: int
    minimum: float
    unit: int
    pack: float
    amount: float
    discount: float
    currency: int
    rate: float

    @property
    def unit_cost(self) -> float:
        """Of a stock unit, in the company's currency."""
        return self.amount * (1 - self.discount / 100) / self.rate / self.pack


@dataclass(frozen=True)
class Product:
    """`prices` are those of its first vendor, from the least minimum up. `categories` are its own and all above."""

    id: int
    template: int
    categories: list[int]
    sku: str
    unit: int
    is_bought: bool
    cost: float
    list_price: float
    category: str | None
    prices: list[Price]

    def price_for(self, quantity: float) -> Price:
        reached = [price for price in self.prices if price.minimum <= quantity + 1e-9]
        return min(reached or self.prices[:1], key=lambda price: price.unit_cost)


class Catalogue:
    """Each of these is by Odoo's id. `products` holds only those that have a code of their own."""

    def __init__(self, mirror: Mirror, company: Record, warehouses: Mapping[int, Record], day: date) -> None:
        api = mirror.api
        self.company, self.warehouses = company, warehouses
        self.notes: list[str] = []
        self.units = _by_id(api.read("uom.uom", [], ["name", "factor", "rounding"]))
        self.currencies = _by_id(api.read("res.currency", [], ["name", "rate"]))
        categories = _by_id(api.read("product.category", [], ["complete_name", "parent_id"]))
        prices = mirror.read(PRICES)
        self.vendors = _vendor_names(mirror, {*prices["partner_id"], *mirror.read(PURCHASES)["partner_id"]})
        by_template = _valid_prices(prices, day)
        self.products = {
            row["id"]: Product(
                id=row["id"],
                template=row["product_tmpl_id"],
                categories=list(_lineage(categories, row["categ_id"])),
                sku=row["default_code"],
                unit=row["uom_id"],
                is_bought=row["active"] and row["purchase_ok"],
                cost=row["standard_price"] or 0,
                list_price=row["lst_price"] or 0,
                category=categories.get(row["categ_id"], {}).get("complete_name"),
                prices=self._first_vendors(row, by_template[row["product_tmpl_id"]]),
            )
            for row in self._with_codes(mirror.read(PRODUCTS)).iter_rows(named=True)
        }
        self.by_sku = {product.sku: product for product in self.products.values()}
        self.by_location = {warehouse["location"]: warehouse for warehouse in warehouses.values()}
        unsourced = [product.sku for product in self.products.values() if product.is_bought and not product.prices]
        self._note("have no vendor, so no draft can hold them", "Add one on the product's Purchase tab.", unsourced)

    def terms(self, product: Product) -> dict[str, Any]:
        """The product's fields for `/items`. Those that Odoo does not know are null."""
        terms: dict[str, Any] = {"unit_cost": product.cost or None, "category": product.category}
        if product.prices:
            price = product.prices[0]
            terms |= {"supplier": self.vendors[price.vendor], "lead_time_days": min(max(price.delay, 0), 366)}
            terms |= {"min_order": price.minimum, "pack_size": max(price.pack, 1), "unit_cost": price.unit_cost or None}
        is_unset = product.list_price <= 0 or product.list_price == _PLACEHOLDER_PRICE <= (terms["unit_cost"] or 1)
        return terms | {"selling_price": None if is_unset else product.list_price}

    def _with_codes(self, products: pl.DataFrame) -> pl.DataFrame:
        """Odoo lets products share a code. An archived one then gives way, and active ones are all left out."""
        products = products.with_columns(tidy(products["default_code"]))
        nameless = products.filter(pl.col("default_code").is_null(), "active", "purchase_ok")["name"]
        self._note("have no code, and are left out", "Give each an Internal Reference.", nameless)
        products = products.drop_nulls("default_code")
        products = products.filter(pl.col("active") | ~pl.col("active").any().over("default_code"))
        is_shared = pl.col("default_code").is_duplicated()
        shared = products.filter(is_shared, "active")["default_code"]
        self._note("share a code, and are left out", "Give each product and variant its own.", shared)
        return products.filter(~is_shared)

    def _first_vendors(self, product: Record, rows: list[Record]) -> list[Price]:
        """A price of 0 is one that nobody has set, so the product's cost stands in."""
        rows = [row for row in rows if row["product_id"] in (None, product["id"])]
        prices = []
        for row in rows:
            if row["partner_id"] == rows[0]["partner_id"]:
                pack = round(self.units[row["product_uom_id"]]["factor"] / self.units[product["uom_id"]]["factor"], 9)
                rate = self.currencies[row["currency_id"]]["rate"]
                prices.append(
                    Price(
                        vendor=row["partner_id"],
                        delay=row["delay"],
                        minimum=max(row["min_qty"], 0) * pack,
                        unit=row["product_uom_id"],
                        pack=pack,
                        amount=row["price"] or (product["standard_price"] or 0) * pack * rate,
                        discount=row["discount"],
                        currency=row["currency_id"],
                        rate=rate,
                    )
                )
        return sorted(prices, key=lambda price: (price.minimum, price.unit_cost))

    def _note(self, fault: str, remedy: str, names: Iterable[str]) -> None:
        if found := sorted(names):
            listed = ", ".join(list(dict.fromkeys(found))[:_NAMED]) + (" and more" if len(found) > _NAMED else "")
            self.notes.append(f"Products of {self.company['name']} that {fault}: {len(found):,} ({listed}). {remedy}")


def distinct_names(names: Mapping[int, str], qualifiers: Mapping[int, object]) -> dict[int, str]:
    """Of records that share a name, the oldest keeps it, so that a new one renames nothing in Restock."""
    seen: Counter[str] = Counter()
    distinct = {}
    for id, name in sorted(zip(names, tidy(pl.Series(list(names.values()), dtype=pl.String)), strict=True)):
        distinct[id] = f"{name} ({qualifiers[id]})" if seen[name] else name
        seen[name] += 1
    return distinct


def _by_id(records: list[Record]) -> dict[int, Record]:
    return {record["id"]: record for record in records}


def _lineage(categories: Mapping[int, Record], id: int) -> Iterator[int]:
    while id in categories:
        yield id
        id = categories[id]["parent_id"]


def _valid_prices(prices: pl.DataFrame, day: date) -> dict[int, list[Record]]:
    """For each product template, in the order in which Odoo prefers them."""
    begun, ended = pl.col("date_start") <= str(day), pl.col("date_end") < str(day)
    valid = prices.filter(begun.fill_null(True), ~ended.fill_null(False))
    by_template = defaultdict(list)
    for row in valid.sort("sequence", -pl.col("min_qty"), "price", "id").iter_rows(named=True):
        by_template[row["product_tmpl_id"]].append(row)
    return by_template


def _vendor_names(mirror: Mirror, ids: set[int]) -> dict[int, str]:
    """A contact goes by the name of its firm."""
    contacts = mirror.api.read_ids("res.partner", ids, ["commercial_partner_id"])
    firms = {contact["id"]: contact["commercial_partner_id"] for contact in contacts}
    names = {row["id"]: row["name"] for row in mirror.api.read_ids("res.partner", firms.values(), ["name"])}
    distinct = distinct_names(names, {id: id for id in names})
    return {id: distinct.get(firms.get(id, id), f"Vendor {id}") for id in ids}
