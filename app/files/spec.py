"""What a kind of table holds, what a user may say about a file, and the account of how it was read."""

from dataclasses import dataclass
from typing import Literal

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from app.files.grid import Format

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
WideValues = Literal["quantity", "in_stock", "price", "promo"]


@dataclass(frozen=True)
class Column:
    """A field of a table.

    kind      "code" is text that repeats over millions of rows, and comes back as an Enum
    aliases   other headers that mean this field, the most trusted first
    required  the column must be there, with a value in every row
    """

    name: str
    kind: Literal["text", "code", "number", "flag", "date"]
    aliases: tuple[str, ...] = ()
    required: bool = False
    minimum: float | None = None
    maximum: float | None = None


@dataclass(frozen=True)
class TableSpec:
    """A kind of table.

    wide        the fields that a table with one column per date may hold: a number first, then a flag
    categories  columns that are no field are kept, as text, where they would otherwise be ignored
    """

    name: str
    columns: tuple[Column, ...]
    wide: tuple[str, ...] = ()
    categories: bool = False


class ReadOptions(BaseModel):
    """How to read a file where it leaves doubt. A saved mapping is one of these."""

    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"columns": {"sku": "Artikel", "quantity": "Menge"}, "decimal": "comma"}]},
    )

    columns: dict[str, str] = Field({}, description="For each field, the header of the column that holds it.")
    ignore: list[str] = Field([], description="Headers of columns to leave out.")
    date_order: DateOrder | None = Field(None, description="Settles dates such as 03/04/2026.")
    decimal: DecimalMark | None = Field(None, description="The decimal mark, which settles numbers such as 1,234.")
    separator: Literal["comma", "semicolon", "tab", "bar"] | None = Field(None, description="What parts the cells.")
    encoding: str | None = Field(None, description="The encoding of a text file, such as cp1250.")
    sheet: str | None = Field(None, description="The sheet of a workbook to read.")
    values: WideValues | None = Field(None, description="What a table with one column per date holds.")


@dataclass(frozen=True)
class Upload:
    """A table as it was sent."""

    data: bytes
    options: ReadOptions


class Reading(BaseModel):
    """How a table was read."""

    format: Format
    encoding: str | None = Field(None, description="The encoding that a text file was read in.")
    layout: Literal["long", "wide"] = Field(description="`wide` is one column per date.")
    rows: int = Field(description="Rows of data, without titles, blank rows and totals.")
    columns: dict[str, str] = Field(description="For each field found, the header that it came from.")
    ignored: list[str] = Field(description="Headers that were left out.")
    notes: list[str] = Field(description="What was skipped or assumed.")
    preview: list[dict[str, str | int | float | bool | None]] = Field([], description="The first rows, as read.")


@dataclass(frozen=True)
class Table:
    """`rows` has `row`, the number that the user sees, and each field and category that the file has."""

    rows: pl.DataFrame
    reading: Reading


LOCATION_NAMES = (
    *("location id", "location code", "warehouse", "warehouse code", "warehouse id", "store", "store id"),
    *("store code", "store number", "store nbr", "site", "branch", "shop", "outlet", "depot", "plant"),
    *("location name", "warehouse name", "store name"),
)
SKU_NAMES = (
    *("sku id", "sku code", "item code", "stock code", "product variant", "product code", "product id", "item id"),
    *("item number", "item no", "item nbr", "part number", "article number", "internal reference", "default code"),
    *("item", "product", "article", "material", "part", "unique id"),
)
