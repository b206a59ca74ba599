"""What a kind of table holds, and the account of how a file was read as one."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import polars as pl
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from app.files.grid import Cells, Format
from app.files.options import Answers, ReadOptions

PREVIEW_ROWS = 5


class Match(IntEnum):
    """How surely a header names a field."""

    NONE = 0
    POSSIBLE = 1  # It is asked about, and never just taken.
    LOOSE = 2  # As `Product` does beside `Product Code`.
    CLEAR = 3
    OWN_NAME = 4


@dataclass(frozen=True)
class Words:
    """A family of headers: those whose letters and digits, in lower case, match the pattern whole."""

    pattern: str
    match: Match = Match.CLEAR


@dataclass(frozen=True)
class Column:
    """A field of a table.

    kind      "code" is text that repeats over millions of rows, and comes back as an Enum
    aliases   other headers that mean this field, or may. Their order counts for nothing.
    required  the column must be there, with a value in every row
    adds_up   several columns may hold it, and it is their sum
    is_list   in JSON it may be a list, which is read as its entries parted by commas
    vocabulary  its values, if they are few. A column with none of them holds something else of the same name.
    """

    name: str
    kind: Literal["text", "code", "number", "flag", "date"]
    aliases: tuple[str | Words, ...] = ()
    required: bool = False
    minimum: float | None = None
    maximum: float | None = None
    adds_up: bool = False
    vocabulary: tuple[str, ...] = ()
    is_list: bool = False


@dataclass(frozen=True)
class KnownExport:
    """A report that the docs promise to load as it is: a file with these headers has these questions answered."""

    headers: tuple[str, ...]
    options: ReadOptions


@dataclass(frozen=True)
class TableSpec:
    """A kind of table.

    wide        the fields that a table with one column per date may hold: a number first, then a flag
    categories  columns that are no field are kept, as text, where they would otherwise be ignored
    units       the field that counts units, which is never money and may have a column for each location
    """

    name: str
    columns: tuple[Column, ...]
    wide: tuple[str, ...] = ()
    categories: bool = False
    units: str | None = None
    known: tuple[KnownExport, ...] = ()


@dataclass(frozen=True)
class Remembered:
    """The answers that were given for a kind of table with these headers."""

    headers: list[str]
    answers: Answers

    def is_in(self, data: bytes) -> bool:
        """Whether a text file begins with these headers, in the encoding or with the separator that they came with."""
        if not (self.answers.encoding or self.answers.separator):
            return False
        head = data[: 2**16].decode(self.answers.encoding or "utf-8", "replace")
        return all(name in head for name in self.headers)


@dataclass(frozen=True)
class Upload:
    """A table as it was sent. `options` came with it, and win over its saved `mapping`, which wins over `memory`."""

    data: bytes
    options: ReadOptions
    mapping: ReadOptions | None = None
    memory: tuple[Remembered, ...] = ()
    sender: str = ""
    name: str | None = None
    is_export: bool = True
    """False for rows that were typed into a page, which have no part in remembered answers."""
    display_names: tuple[str, ...] = ()
    """The SKUs that have sales under a name such as `[CODE] Name`, and none under that code."""


class Reading(BaseModel):
    """How a table was read."""

    format: Format
    encoding: str | None = Field(None, description="The encoding that a text file was read in.")
    layout: Literal["long", "wide"] = Field(description="`wide` is one column per date, SKU or location.")
    rows: int = Field(description="Rows of data, without titles, blank rows and totals.")
    columns: dict[str, str] = Field(description="For each field found, the header that it came from.")
    ignored: list[str] = Field(description="Headers that were left out.")
    left_out: dict[str, int] = Field({}, description="The rows that do not count, by the reason.")
    remembered: list[str] = Field([], description="Answers that were given for an earlier file with these headers.")
    notes: list[str] = Field(description="What was skipped or assumed.")
    warnings: list[str] = Field([], description="Signs that this is not the file that was meant.")
    preview: list[dict[str, str | int | float | bool | None]] = Field([], description="The first rows, as read.")
    to_remember: SkipJsonSchema[Remembered | None] = Field(None, exclude=True)


@dataclass(frozen=True)
class Table:
    """`rows` has `row`, the number that the user sees, and each field and category that the file has.

    others    the columns that hold no field, and that the user has said nothing of
    totalled  the file adds up its own cells, as a pivot table does
    """

    rows: pl.DataFrame
    reading: Reading
    others: list[Cells]
    totalled: bool = False

    def __post_init__(self) -> None:
        first = self.rows.head(PREVIEW_ROWS).select(~pl.selectors.list())
        self.reading.preview = first.cast({pl.Date: pl.String}).to_dicts()


_CODE = "(id|code|no|nr|nbr|num|number)"
_PLACE = "(location|warehouse|store|site|branch|shop|outlet|depot|plant)"
_THING = "(item|product|article|material|part)"
LOCATION_NAMES = (
    Words(f"{_PLACE}{_CODE}"),
    Words(f"{_PLACE}(name)?", Match.LOOSE),
    Words(f"(?!bin|.*(customer|billing|shipping|shipto|supplier|vendor|web)).+{_PLACE}({_CODE}|name)?", Match.POSSIBLE),
)
SKU_NAMES = (
    *("product variant", "internal reference", "default code", "unique id", "stock code"),
    Words(f"(line)?{_THING}{_CODE}|(line|{_THING}|variant|seller)*sku{_CODE}?"),
    Words(f"{_THING}(service)?|displayname", Match.LOOSE),
    Words(f".*sku|.*barcode|(ean|upc|gtin|isbn)(13|code)?|variant{_CODE}|.+{_THING}{_CODE}", Match.POSSIBLE),
)
UNIT = Column("unit", "code", ("eun", "bun", "um", Words("(stock|base|sales|order)?(uom|unit|unitof(measure|entry))")))
CONVERSION = Column("conversion_factor", "number", (Words("(uom|unit)conversion(factor)?"),), minimum=0)
