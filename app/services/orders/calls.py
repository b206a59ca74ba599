"""A call for orders: its options, and a table of items that is the same whether JSON or a file was sent."""

import hashlib
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Annotated, Any, Required

import orjson
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from app.core.chunks import chunks
from app.errors import InvalidInput
from app.files.errors import refuse_above, refuse_rows
from app.files.spec import Reading
from app.services import preferences
from app.services.columns import put
from app.services.fields import LARGEST, Amount, Day, ModelId, Name, Text, tidied
from app.services.ingest import item_fields
from app.services.ingest import items as item_table
from app.services.ingest import suppliers as supplier_table
from app.services.ingest.item_fields import ORDERING, TERMS
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.services.networks import has_transfers, refuse_loops
from app.store.frames import Schema
from app.store.series import KEYS

OPEN_ORDER = pl.Struct({"reference": pl.String, "quantity": pl.Float64, "due_date": pl.Date, "order_date": pl.Date})
BATCH = pl.Struct({"quantity": pl.Float64, "expiry_date": pl.Date})
STOCK: Schema = {
    "on_hand": pl.Float64,
    "reserved": pl.Float64,
    "in_transit": pl.List(pl.Float64),
    "open_orders": pl.List(OPEN_ORDER),
    "batches": pl.List(BATCH),
}
ITEM = pl.Schema({**dict.fromkeys(KEYS, pl.String), **STOCK, **TERMS})
LABELS = ("stock_unit", "warehouse")
"""What a stock file may say of a series that only a download for its ERP needs."""


# Typed dicts, because 100,000 of them are validated several times faster than as many models.
@with_config(ConfigDict(extra="forbid"))
class OpenOrder(TypedDict, total=False):
    reference: Text | None
    quantity: Required[Annotated[Amount, Field(description="Still to be received.")]]
    due_date: Required[Annotated[date | None, Field(description="Null if not known.")]]
    order_date: Annotated[date, Field(description="When it was placed, which tells when to expect it.")] | None


@with_config(ConfigDict(extra="forbid"))
class Batch(TypedDict):
    quantity: Amount
    expiry_date: Annotated[date, Field(description="The last day on which it can be sold.")]


_SENT_TERMS = {column.name: item_fields.sent_type(column) | None for column in ORDERING}
SentTerms: Any = TypedDict("SentTerms", _SENT_TERMS, total=False)  # type: ignore[misc]


@with_config(ConfigDict(extra="forbid"))
class Item(SentTerms, total=False):
    """A series' stock, with exactly one of `in_transit` and `open_orders`. The other fields win over `/items`."""

    location: Text | None
    sku: Required[Text]
    on_hand: Required[
        Annotated[float, Field(strict=True, ge=-LARGEST, le=LARGEST, description="That morning, before deliveries.")]
    ]
    reserved: Annotated[Amount, Field(description="Promised to customers, and still part of `on_hand`.")] | None
    in_transit: (
        Annotated[list[Amount], Field(fail_fast=True, description="Entry k arrives k periods after `order_date`.")]
        | None
    )
    open_orders: Annotated[list[OpenOrder], Field(fail_fast=True)] | None
    batches: Annotated[list[Batch], Field(fail_fast=True, description="What is on hand, by expiry date.")] | None


class OrderOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    order_date: Day | None = Field(None, description="By default, today in the time zone of `/settings`.")
    model: ModelId | None = None
    budget: Amount | None = Field(None, description="The most that the run may cost, at each item's `unit_cost`.")
    supplier_minimums: dict[Name, Amount] = Field({}, description="The least value of an order to each supplier.")
    dry_run: bool = Field(False, description="Answer, and store nothing.")


EXAMPLE: dict[str, Any] = {
    "order_date": "2024-04-15",
    "items": [
        {"location": "61", "sku": "48", "on_hand": 3, "in_transit": [0, 3]},
        {
            "location": "61",
            "sku": "23",
            "on_hand": 90,
            "open_orders": [{"reference": "PO-17", "quantity": 60, "due_date": "2024-04-22"}],
        },
    ],
}


class OrderRequest(OrderOptions):
    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    items: list[Item] = Field(min_length=1, fail_fast=True)


@dataclass(frozen=True)
class OrderCall:
    """`items` has the columns of ITEM, and `reading` says how they were read from a file.

    `names` has each item's location and SKU exactly as the caller wrote them, for the reply. `labels` are those
    of the LABELS that it has.
    """

    options: OrderOptions
    items: pl.DataFrame
    names: pl.DataFrame
    reading: Reading | None = None
    labels: tuple[pl.Series, ...] = ()

    @cached_property
    def items_digest(self) -> bytes:
        given = self.items[[column.name for column in self.items if column.null_count() < len(column)]]
        return hashlib.sha256(given.hstack(list(self.labels)).write_json().encode()).digest()

    def digest(self, **also: object) -> bytes:
        """The same for the same call, however its JSON was laid out."""
        values = orjson.dumps(self.options.model_dump() | also, option=orjson.OPT_SORT_KEYS)
        return hashlib.sha256(self.items_digest + values).digest()


def from_request(request: OrderRequest) -> OrderCall:
    # In parts, since the parser takes a kilobyte for each item.
    parts = (orjson.dumps(request.items[part]) for part in chunks(len(request.items), 20_000))
    items = pl.concat((pl.read_json(part, schema=ITEM) for part in parts), rechunk=True)
    options = OrderOptions.model_construct(**{name: getattr(request, name) for name in OrderOptions.model_fields})
    return checked(options, items.with_row_index("row", 1))


def checked(options: OrderOptions, rows: pl.DataFrame, reading: Reading | None = None) -> OrderCall:
    """The call, if its items make sense together. `rows` has ITEM's columns and the `row` that the user sees."""
    refuse_above("max_series", len(rows), "items")
    sent = put(rows, rows["location"].fill_null(DEFAULT_LOCATION)) if rows["location"].has_nulls() else rows
    rows = tidied(sent)
    named, twice = "SKU {sku!r} at {location!r}", ~pl.struct(KEYS).is_first_distinct()
    if len(rows) > 1:
        remedy = "Send each series once."
        refuse_rows(rows, twice, f"{named} is in the call twice.", remedy, field="sku", kind=InvalidInput)
    refuse_rows(
        rows["row", *KEYS, "in_transit", "open_orders"],
        pl.col("in_transit").is_null() == pl.col("open_orders").is_null(),
        f"{named} needs exactly one of in_transit and open_orders.",
        "Send one of them, as an empty list if nothing is on order.",
        field="in_transit",
        kind=InvalidInput,
    )
    if _given_terms(rows):
        rows = item_fields.checked(rows)
        refuse_loops(rows)
    return OrderCall(options, rows[ITEM.names()], sent[KEYS], reading)


def with_stored_terms(db: sa.Connection, items: pl.DataFrame) -> pl.DataFrame:
    """The items, with what the call leaves out taken from their rows of `items.terms`."""
    given, stored = _given_terms(items), item_table.terms(db, items)
    suppliers = {name: items[name] for name in ("supplier", "source") if name in given}
    if "source" in given or ("supplier" in given and (has_transfers(stored) or len(supplier_table.stored(db)))):
        stored = item_table.terms_under(db, items[KEYS], preferences.load(db), **suppliers)
        given = [name for name in given if name not in suppliers]
    terms = put(stored, *(items[name].fill_null(stored[name]) for name in given))
    if "order_every_days" in given:
        terms = terms.with_columns(pl.col("shares_cycle") & items["order_every_days"].is_null())
    if "holding_cost" in given:  # Costs in the call win over a stored service level too.
        own_costs = items["holding_cost"].is_not_null()
        terms = terms.with_columns(service_level=pl.when(~own_costs).then("service_level"))
    return terms.hstack(items[list(STOCK)])


def sent_terms(items: pl.DataFrame) -> list[pl.Series]:
    """The terms that the call itself gave, to be stored beside those that it was ordered on."""
    return [items[name].alias(f"sent_{name}") for name in _given_terms(items)]


def from_stored(options: OrderOptions, lines: pl.DataFrame) -> OrderCall:
    """The call for stored lines, with their stock and their `sent_terms`."""
    terms = {name: f"sent_{name}" if f"sent_{name}" in lines else pl.lit(None, TERMS[name]) for name in TERMS}
    return OrderCall(options, lines.select(*KEYS, *STOCK, **terms), lines[KEYS], labels=labels_of(lines))


def labels_of(rows: pl.DataFrame) -> tuple[pl.Series, ...]:
    return tuple(rows[name] for name in LABELS if name in rows and rows[name].null_count() < len(rows))


def _given_terms(items: pl.DataFrame) -> list[str]:
    return [column.name for column in items if column.null_count() < len(items) and column.name in TERMS]
