"""Numbers as people and programs write them."""

from typing import get_args

import polars as pl

from app.files.grid import Cells
from app.files.spec import DecimalMark

LARGEST = 1e12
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
    bare = text.str.replace(r"[$€£¥]", "").str.strip_chars().str.replace("\u2212", "-")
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


def parse_numbers(columns: list[Cells], mark: DecimalMark | None) -> list[pl.Series]:
    """The number of each distinct text. A column that leaves its decimal mark in doubt follows the others."""
    read = [readings(cells.texts, cells.typed) for cells in columns]
    common = evident_mark(pl.concat(read)) if read else None
    return [
        _choose(cells, both, mark or evident_mark(both) or common) for cells, both in zip(columns, read, strict=True)
    ]


def _choose(cells: Cells, both: pl.DataFrame, mark: DecimalMark | None) -> pl.Series:
    if mark is None:
        doubtful = (both["point"] != both["comma"]) & both["point"].is_finite()
        # Where a comma is the decimal mark, it is not the separator. Nor do programs write it.
        if cells.grid.separator == "," or cells.grid.format in ("json", "parquet"):
            doubtful &= cells.texts.str.contains(",")
        remedy = "Send decimal=point if numbers are written as 1,234.5, or decimal=comma if as 1.234,5."
        cells.refuse(doubtful, "could have a decimal mark or a thousands mark", remedy, settled_by="decimal")
    values = both[mark or "point"]
    unread = ~values.is_finite().fill_null(False) & ~cells.texts.str.contains(NOT_KNOWN)
    remedy = f"Write a plain number with a decimal {mark or 'point'}, or leave the cell empty."
    cells.refuse(unread, "is not a number", remedy)
    cells.refuse(values.abs() > LARGEST, "is too large", "Check that no code or barcode is in this column.")
    return values
