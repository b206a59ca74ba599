"""A table's cells as text. Each distinct text is held and parsed once, however many millions of cells repeat it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.files.errors import BadTable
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

    @cached_property
    def _columns(self) -> dict[int, "Cells"]:
        return {}

    def column(self, at: int) -> "Cells":
        """The same object each time, so that its distinct texts are found once."""
        if at not in self._columns:
            self._columns[at] = Cells(replace(self), at, self.header[at])  # A copy, so that no cycle delays freeing it.
        return self._columns[at]

    def with_column(self, at: int, cells: pl.Series) -> "Grid":
        """With other texts in one column."""
        texts = cells.unique()
        codes = cells.to_frame("text").join(
            texts.to_frame("text").with_row_index(), on="text", nulls_equal=True, maintain_order="left"
        )
        return replace(
            self,
            codes=[*self.codes[:at], codes["index"].to_numpy() + len(self.texts), *self.codes[at + 1 :]],
            texts=pl.concat([self.texts, texts.alias(self.texts.name)]),
            typed=self.typed.extend_constant(False, len(texts)),
        )

    def keep(self, wanted: Mask) -> "Grid":
        if wanted.all():
            return self
        return replace(self, rows=self.rows[wanted], codes=[codes[wanted] for codes in self.codes])

    def any(self, holds: pl.Series, columns: list[int]) -> Mask:
        """The positions where `holds`, which has a value for each text, is true in any of the columns."""
        by_code = holds.fill_null(False).to_numpy()
        found = np.zeros(len(self.rows), bool)
        for column in columns if by_code.any() else []:
            held = by_code[self.column(column).used]
            if held.all():
                return np.ones(len(self.rows), bool)
            if held.any():
                found |= by_code[self.codes[column]]
        return found


@dataclass(frozen=True)
class Cells:
    """One column of a grid, as the parser of a field sees it."""

    grid: Grid
    column: int
    field: str

    @property
    def header(self) -> str:
        return self.grid.header[self.column]

    @property
    def codes(self) -> Numbers:
        return self.grid.codes[self.column]

    @cached_property
    def filled(self) -> Mask:
        """For each row."""
        return self.grid.any(self.grid.texts.is_not_null(), [self.column])

    @cached_property
    def used(self) -> Numbers:
        used = np.zeros(len(self.grid.texts), bool)
        used[self.grid.codes[self.column]] = True
        return np.flatnonzero(used)

    @cached_property
    def texts(self) -> pl.Series:
        """The column's distinct texts."""
        return self.grid.texts.gather(self.used)

    @property
    def typed(self) -> pl.Series:
        return self.grid.typed.gather(self.used)

    def named(self, field: str) -> "Cells":
        renamed = replace(self, field=field)
        vars(renamed)["used"] = self.used
        return renamed

    def spread(self, values: pl.Series) -> pl.Series:
        """A value for each distinct text becomes a value for each row."""
        places = np.zeros(len(self.grid.texts), np.uint32)
        places[self.used] = np.arange(len(self.used))
        return values.gather(places[self.grid.codes[self.column]]).alias(self.field)

    def at_rows(self, rows: pl.Series, values: pl.Series | NDArray[Any]) -> pl.Series:
        """From a value for each of the grid's rows, those of the rows with these numbers."""
        return pl.Series(values).gather(np.searchsorted(self.grid.rows, rows.to_numpy()))

    def first(self, holds: pl.Series) -> tuple[int, str | None]:
        """The number and the text of the first row for whose text something `holds`."""
        at = int(self.spread(holds.fill_null(False)).to_numpy().argmax())
        return int(self.grid.rows[at]), self.grid.texts[int(self.codes[at])]

    def refuse(self, at_fault: pl.Series, fault: str, remedy: str) -> None:
        """Raise for the first row whose text is at fault, if any is."""
        if at_fault.any():
            row, text = self.first(at_fault)
            subject = self.field if text is None else f"{self.field} {text[:60]!r}"
            raise BadTable(f"Row {row}: {subject} {fault}.", remedy, field=self.field, row=row)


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
