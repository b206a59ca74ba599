"""Numbers as people and programs write them."""

from typing import get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.files.grid import Cells
from app.files.inquiry import Inquiry
from app.files.options import DecimalMark

LARGEST = 1e12
CURRENCY = r"\p{Sc}"
NOT_KNOWN = r"(?i)^(#?n/?a|null|none)$"

_SPACED_THOUSANDS = r"^[+-]?[0-9]{1,3}([\s'\u2019][0-9]{3})+([.,][0-9]*)?$"
_COMMA_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3}(\.[0-9]*)?$"


def readings(texts: pl.Series, typed: pl.Series) -> pl.DataFrame:
    """Each text as a number under a decimal `point` and under a decimal `comma`, or null where it is none.

    What a file holds as a number is `typed`, and has a point whatever the user's language.
    """
    plain = texts.cast(pl.Float64, strict=False)
    if plain.null_count() == texts.null_count() and not (texts.str.contains(".", literal=True) & ~typed).any():
        return pl.DataFrame({"point": plain, "comma": plain})
    text = pl.col("text")
    bare = text.str.replace(CURRENCY, "").str.strip_chars().str.replace("\u2212", "-")
    signed = bare.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    swapped = text.str.replace_many([".", ","], [",", "."])
    both = (
        texts.to_frame("text")
        .select(signed)
        .select(_without(text, _SPACED_THOUSANDS, r"[\s'\u2019]"))
        .select(point=text, comma=swapped)
        .select(_without(pl.col(mark), _COMMA_THOUSANDS, ",") for mark in get_args(DecimalMark))
        .cast(pl.Float64, strict=False)
    )
    return both.select(pl.when(typed).then(plain).otherwise(mark).alias(mark) for mark in both.columns)


def _without(text: pl.Expr, shape: str, marks: str) -> pl.Expr:
    return pl.when(text.str.contains(shape)).then(text.str.replace_all(marks, "")).otherwise(text)


def evident_mark(both: pl.DataFrame) -> DecimalMark | None:
    """The decimal mark under which more of the readings are numbers, if there is one."""
    point, comma = both.null_count().row(0)
    return None if point == comma else "point" if point < comma else "comma"


def figures(cells: Cells) -> NDArray[np.float64]:
    """Each row's number as it is most likely meant, or 0. This is evidence, and is never stored."""
    both = readings(cells.texts, cells.typed)
    values = cells.spread(both[evident_mark(both) or "point"]).to_numpy()
    return np.where(np.isfinite(values), values, 0)


def parse_numbers(columns: list[Cells], inquiry: Inquiry) -> list[pl.Series]:
    """The number of each distinct text, or null. A column that leaves its decimal mark in doubt follows the others."""
    read = [readings(cells.texts, cells.typed) for cells in columns]
    common, numbers = evident_mark(pl.concat(read)) if read else None, []
    for cells, both in zip(columns, read, strict=True):
        values = both[inquiry.options.decimal or evident_mark(both) or common or _asked_mark(cells, both, inquiry)]
        numbers.append(values.set(~values.is_finite().fill_null(True), None))
    return numbers


def _asked_mark(cells: Cells, both: pl.DataFrame, inquiry: Inquiry) -> str:
    doubtful = (both["point"] != both["comma"]) & both["point"].is_finite()
    # Where a comma is the decimal mark, it is not the separator. Nor do programs write it.
    if cells.grid.separator == "," or cells.grid.format in ("json", "parquet"):
        doubtful &= cells.texts.str.contains(",")
    if not doubtful.any():
        return "point"
    row, text = cells.first(doubtful)
    doubt = f"{cells.field} {text!r} could have a decimal mark or a thousands mark."
    return str(inquiry.choose("decimal", doubt, {"point": "numbers are as 1,234.5", "comma": "as 1.234,5"}, row))
