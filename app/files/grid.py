"""A table's cells as text. Each distinct text is held and parsed once, however many millions of cells repeat it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.files.errors import AmbiguousTable, BadTable
from app.files.limits import MOST_COLUMNS

Numbers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Format = Literal["json", "csv", "xlsx", "xls", "parquet"]
Score = Callable[[Sequence[str]], int]
"""How many fields a row would name if it were the header."""

MOST_TITLE_ROWS = 30
LONGEST_CELL = 1000
"""No field is this long, so a reader may cut a longer note short."""
AS_TEXT = "\u200b"
"""In a format that has types, this ends each cell that is text. It counts as padding."""

_PADDING = "".join(map(chr, range(33))) + "\xa0\u2007\u202f\u3000\u200b\ufeff"
_GUARDED_FORMULA = r"^'([=+\-@])"


@dataclass(frozen=True)
class Grid:
    """The cell in column c and position r holds `texts[codes[c][r]]`, which is null for a blank cell.

    above  the rows above the header
    rows   the number that the user sees for each position
    typed  for each text, whether the file held it as a number or a date, which no language changes
    """

    format: Format
    header: list[str]
    above: list[list[str]]
    rows: Numbers
    codes: list[Numbers]
    texts: pl.Series
    typed: pl.Series
    separator: str | None = None
    encoding: str | None = None

    @property
    def header_row(self) -> int:
        return 0 if self.format in ("json", "parquet") else len(self.above) + 1

    def keep(self, wanted: Mask) -> "Grid":
        if wanted.all():
            return self
        return replace(self, rows=self.rows[wanted], codes=[codes[wanted] for codes in self.codes])

    def any(self, holds: pl.Series, columns: list[int]) -> Mask:
        """The positions where `holds`, which has a value for each text, is true in any of the columns."""
        by_code = holds.fill_null(False).to_numpy()
        found = np.zeros(len(self.rows), bool)
        for column in columns if by_code.any() else []:
            found |= by_code[self.codes[column]]
        return found


@dataclass(frozen=True)
class Cells:
    """One column of a grid, as the parser of a field sees it."""

    grid: Grid
    column: int
    field: str

    @cached_property
    def _used(self) -> Numbers:
        used = np.zeros(len(self.grid.texts), bool)
        used[self.grid.codes[self.column]] = True
        return np.flatnonzero(used)

    @cached_property
    def texts(self) -> pl.Series:
        """The column's distinct texts."""
        return self.grid.texts.gather(self._used)

    @property
    def typed(self) -> pl.Series:
        return self.grid.typed.gather(self._used)

    def spread(self, values: pl.Series) -> pl.Series:
        """A value for each distinct text becomes a value for each row."""
        places = np.zeros(len(self.grid.texts), np.uint32)
        places[self._used] = np.arange(len(self._used))
        return values.gather(places[self.grid.codes[self.column]]).alias(self.field)

    def refuse(self, at_fault: pl.Series, fault: str, remedy: str, settled_by: str | None = None) -> None:
        """Raise for the first row whose text is at fault, if any is. An option may settle what is only ambiguous."""
        if not at_fault.any():
            return
        at = int(self.spread(at_fault.fill_null(False)).to_numpy().argmax())
        row, text = int(self.grid.rows[at]), self.grid.texts[int(self.grid.codes[self.column][at])]
        subject = self.field if text is None else f"{self.field} {text[:60]!r}"
        kind = AmbiguousTable if settled_by else BadTable
        raise kind(f"Row {row}: {subject} {fault}.", remedy, field=settled_by or self.field, row=row)


def text_type() -> pl.Categorical:
    """A dictionary for one file's texts, which is freed with the file."""
    return pl.Categorical(pl.Categories.random())


def tidy(texts: pl.Series) -> pl.Series:
    """Texts as they look: no padding or guard on formulas, plain spaces, composed accents, and null if blank."""
    if texts.str.contains(r"^[[:alnum:]]([[:print:]]*[[:graph:]])?$").all():  # Most codes need none of it.
        return texts
    stripped = texts.str.strip_chars(_PADDING).str.normalize("NFC").str.replace(_GUARDED_FORMULA, "$1")
    return stripped.str.replace_all("[\xa0\u202f]", " ").replace("", None)


def names(cells: Iterable[str | None]) -> list[str]:
    return [name or "" for name in tidy(pl.Series([cell and cell[:LONGEST_CELL] for cell in cells], dtype=pl.String))]


def find_header(rows: Sequence[Sequence[str]], score: Score) -> tuple[int, int]:
    """The header's score and position. Of the rows that name the most fields, it is the first with the most words."""
    filled = [[cell for cell in map(str.strip, row[:MOST_COLUMNS]) if cell] for row in rows]
    half = max(map(len, filled)) / 2  # A title or a filter may name a field too, but it has few cells.
    ranks = [
        (len(cells) >= half, score(cells), sum(not _is_figure(cell) for cell in cells), len(cells)) for cells in filled
    ]
    return max(ranks)[1], ranks.index(max(ranks))


def _is_figure(cell: str) -> bool:
    return re.fullmatch(r"-?[0-9]+([.,][0-9]+)?", cell) is not None


def encode(cells: pl.DataFrame, dictionary: pl.Categorical, typed: bool) -> tuple[list[Numbers], pl.Series, pl.Series]:
    """The `codes`, `texts` and `typed` of a grid, from columns that are all of the type `dictionary`."""
    raw = dictionary.categories.to_series().append(pl.Series([None], dtype=pl.String)).rechunk()
    codes = [column.to_physical().fill_null(len(raw) - 1).to_numpy() for column in cells]
    return codes, tidy(raw), (~raw.str.ends_with(AS_TEXT) & typed).fill_null(False)


def typed_grid(kind: Format, header: Iterable[str | None], cells: pl.DataFrame, above: list[list[str]]) -> Grid:
    """The grid of a format whose texts end in `AS_TEXT`."""
    dictionary = text_type()
    frame = cells.lazy().select(pl.all().cast(pl.String).cast(dictionary)).collect(engine="streaming")
    first = 1 if kind in ("json", "parquet") else len(above) + 2
    rows = np.arange(len(frame), dtype=np.int32) + first
    return Grid(kind, names(header), above, rows, *encode(frame, dictionary, True))
