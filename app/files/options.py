"""What a user may say about a file: the answers to the questions that reading it can raise."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from charset_normalizer.utils import iana_name
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from app.errors import InvalidInput

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
Factor = Annotated[float, Field(gt=0, le=1e9)]
Figure = Annotated[float, Field(ge=-1e12, le=1e12)]

PAIRED = ("map", "blank", "word", "status", "unit", "repeat")
"""These are written `OPTION=KEY:VALUE`, and repeat. `map` fills `columns`."""


class ReadOptions(BaseModel):
    """How to read a file where it leaves doubt. A saved mapping is one of these."""

    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"columns": {"sku": "Artikel", "quantity": "Menge"}, "decimal": "comma"}]},
    )

    columns: dict[str, str | list[str]] = Field({}, description="A field's column, as `sku:Artikel`.")
    ignore: list[str] = Field([], description="The header of a column to leave out.")
    across: Literal["sku", "location"] | None = Field(None, description="The table has a column for each of these.")
    each_row: Literal["unit"] | None = Field(None, description="The table has no quantity, as each row is one unit.")
    values: Literal["quantity", "in_stock", "price", "promo"] | None = Field(
        None, description="What a table with one column per date holds."
    )
    blank: dict[str, Literal["above", "skip", "zero", "unknown"]] = Field(
        {}, description="What a field's blank cells mean, as `date:above`, `sku:skip` or `quantity:zero`."
    )
    word: dict[str, Figure | Literal["skip", "blank"]] = Field(
        {}, description="What a word among numbers means, as `none left:0`, `TBD:blank` or `ended:skip`."
    )
    status: dict[str, Literal["sale", "return", "skip", "keep", "unavailable", "closed"]] = Field(
        {}, description="What rows of a status are, as `Refunded:sale`, `Credit memo:return` or `On hold:skip`."
    )
    unit: dict[str, Factor] = Field({}, description="The units in a unit of measure, as `Dozen:12` or `SKU/Case:24`.")
    negatives: Literal["returns", "sales", "issues"] | None = Field(
        None,
        description="What negative quantities are. Beside `sales` the others are returns, beside `issues` receipts.",
    )
    repeat: dict[Literal["on_hand", "reserved", "on_order"], Literal["add", "once"]] = Field(
        {}, description="How a figure on several rows of a series counts, as `on_hand:add` or `on_order:once`."
    )
    rounded: Literal["keep", "skip"] | None = Field(None, description="What to do with codes such as 4.00638E+12.")
    subtotals: Literal["skip", "location", "keep"] | None = Field(
        None, description="What the rows are that add up those below them, as in a compact pivot table."
    )
    date_order: DateOrder | None = Field(None, description="Settles dates such as 03/04/2026.")
    year: int | None = Field(None, ge=1900, lt=2200, description="The first year of columns headed as Jan, Feb.")
    decimal: DecimalMark | None = Field(None, description="The decimal mark, which settles numbers such as 1,234.")
    separator: Literal["comma", "semicolon", "tab", "bar"] | None = Field(None, description="What parts the cells.")
    encoding: str | None = Field(None, pattern=r"^[\w-]{1,30}$", description="Of a text file, such as cp1250.")
    sheet: str | None = Field(None, description="The sheet of a workbook to read.")

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        return name and iana_name(name)

    @classmethod
    def parse(cls, parameters: Iterable[tuple[str, str]]) -> Self:
        """From options as a query writes them."""
        values: dict[str, Any] = {}
        for name, text in parameters:
            if name == "map":
                field, _, header = text.partition(":")
                if not header:
                    raise InvalidInput("map needs a field and a header.", "Write it as map=sku:Artikel.", field="map")
                headers = list(dict.fromkeys([*_listed(values.setdefault("columns", {}).get(field, [])), header]))
                values["columns"][field] = headers if len(headers) > 1 else header
            elif name in PAIRED:
                key, _, value = text.rpartition(":")
                values.setdefault(name, {})[key] = value if key else None
            else:
                values[name] = [*values.get(name, []), text] if name == "ignore" else text
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            known = cls.model_fields.get(name)
            remedy = known.description if known else f"Use any of: map, {', '.join(list(cls.model_fields)[1:])}."
            raise InvalidInput(f"{name}: {fault['msg']}.", str(remedy), field=name) from None

    @classmethod
    def parse_written(cls, answers: Iterable[str]) -> Self:
        return cls.parse(answer.partition("=")[::2] for answer in answers)

    def written(self) -> list[str]:
        """Each option as a query writes it, such as `map=sku:Artikel`."""
        parts = []
        for name, value in self.model_dump(exclude_defaults=True).items():
            if isinstance(value, dict):
                pairs = ((key, each) for key, held in value.items() for each in _listed(held))
                value = [f"{key}:{f'{each:.12g}' if isinstance(each, float) else each}" for key, each in pairs]
            parts += [f"{'map' if name == 'columns' else name}={each}" for each in _listed(value)]
        return parts

    def headers_of(self, field: str) -> list[str]:
        return _listed(self.columns.get(field, []))

    def over(self, earlier: "ReadOptions") -> Self:
        """These options, and for whatever they leave open the earlier ones."""
        own, rest = self.model_dump(exclude_defaults=True), earlier.model_dump(exclude_defaults=True)
        mapped = {header for field in self.columns for header in self.headers_of(field)}
        spoken_for = {*mapped, *self.ignore}
        rest["columns"] = {
            field: held for field, held in earlier.columns.items() if spoken_for.isdisjoint(_listed(held))
        }
        own["ignore"] = [*(header for header in earlier.ignore if header not in spoken_for), *self.ignore]
        joined = {name: rest.get(name, {}) | value for name, value in own.items() if isinstance(value, dict)}
        return self.model_validate(rest | own | joined)


class Answers(ReadOptions):
    """What is remembered for files with the same headers."""

    grain: Literal["day", "period"] | None = Field(None, description="As for an upload of sales.")
    dated_by: Literal["start", "end"] | None = Field(None, description="As for an upload of sales.")


NEVER_REMEMBERED = {"values", "year", "sheet"}
"""These differ between files that have the same headers."""
ONLY_IN_DOUBT = {"date_order", "decimal", "negatives", "grain", "dated_by", "encoding", "subtotals"}
"""Remembered, these give way to a file whose cells show otherwise."""


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
