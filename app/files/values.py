"""The cells of each field, as values of its type."""

import polars as pl

from app.files.columns import Layout
from app.files.dates import parse_dates
from app.files.grid import Cells, Grid
from app.files.inquiry import NUMBER, Inquiry
from app.files.numbers import LARGEST, NOT_KNOWN, parse_numbers
from app.files.spec import Column, TableSpec

LONGEST_TEXT, MOST_WORDS = 200, 10
TRUE, FALSE = r"(?i)^(true|yes|y|t|1([.,]0+)?)$", r"(?i)^(false|no|n|f|0([.,]0+)?)$"
_REASON = "why left out"
_NOT_CARRIED = r"(?i)^(not |non-?|un)(stocked|tracked|carried|managed|listed)$"
_ROUNDED = r"^[0-9]([.,][0-9]+)?[Ee]\+[0-9]{2}$"


def parse(grid: Grid, layout: Layout, spec: TableSpec, inquiry: Inquiry, timezone: str) -> pl.DataFrame:
    """`row`, then each field and each category."""
    known = {column.name: column for column in spec.columns}
    places = [*((layout.fields[name], name) for name in known if name in layout.fields), *layout.addends.items()]
    found = [(known[name], grid.column(at).named(name)) for at, name in places]
    numbers = iter(parse_numbers([cells for column, cells in found if column.kind == "number"], inquiry))
    parsed = {"row": pl.Series(grid.rows)}
    unwanted: list[pl.Expr] = []
    for column, cells in found:
        if column.kind == "number":
            values, skipped = _numbers(cells, next(numbers), column, inquiry)
        elif column.kind == "date":
            values, skipped = parse_dates(cells, inquiry, timezone, column.required), {}
        elif column.kind == "flag":
            values, skipped = _flags(cells), {}
        else:
            values, skipped = _texts(cells, as_enum=column.kind == "code"), _rounded(cells, inquiry)
        absent = values.is_null()
        for reason, texts in skipped.items():
            unwanted.append(pl.when(cells.spread(texts)).then(pl.lit(reason)))
            absent &= ~texts
        if column.required:
            cells.refuse(absent, "is missing", "Fill it in, or remove the row.")
        values = cells.spread(values)
        parsed[column.name] = (
            parsed[column.name].fill_null(0) + values.fill_null(0) if column.name in parsed else values
        )
    for name, at in layout.categories.items():
        cells = Cells(grid, at, name)
        parsed[name] = cells.spread(cells.texts.str.replace_all("\0", "").str.head(LONGEST_TEXT))
    rows = pl.DataFrame(parsed)
    if not unwanted:
        return rows
    rows = rows.with_columns(pl.coalesce(unwanted).alias(_REASON))
    for reason in rows[_REASON].drop_nulls().unique(maintain_order=True):
        rows = inquiry.leave_out(rows, pl.col(_REASON) == reason, reason)
    return rows.drop(_REASON)


def _numbers(
    cells: Cells, values: pl.Series, column: Column, inquiry: Inquiry
) -> tuple[pl.Series, dict[str, pl.Series]]:
    """The numbers, with what each word among them means, and the texts whose rows are left out."""
    texts, skipped = cells.texts, {}
    unread = (values.is_null() & ~texts.str.contains(NOT_KNOWN)).fill_null(False)
    if column.required:
        unread = values.is_null() & texts.is_not_null()
    words, meanings = texts.filter(unread).unique(maintain_order=True), inquiry.options.word
    remedy = (
        "Write a plain number, or leave the cell empty. If the decimal mark was misjudged, send decimal=point or comma."
    )
    faulty = texts.str.contains("[0-9]") & ~texts.str.starts_with("#") & ~texts.is_in(list(meanings))
    cells.refuse(unread & (faulty | (len(words) > MOST_WORDS + len(meanings))), "is not a number", remedy)
    for word in words:
        meaning = meanings.get(word, "skip" if pl.Series([word]).str.contains(_NOT_CARRIED).any() else None)
        is_word = (texts == word).fill_null(False)
        if meaning is None:
            choices = {f"word={word}:0": "zero", f"word={word}:skip": "leave such rows out"}
            choices |= {} if column.required else {f"word={word}:blank": "not known"}
            choices |= {f"word={word}:{NUMBER}": "another number"}
            inquiry.ask(cells.field, f"{cells.field} {word[:60]!r} is not a number.", choices, cells.first(is_word)[0])
            meaning = 0.0
        if meaning == "skip":
            skipped[f"that say {word[:60]!r}"] = is_word
        elif isinstance(meaning, float):
            values = values.set(is_word, meaning)
    if inquiry.options.blank.get(column.name) == "zero" and (column.required or column.name != "quantity"):
        values = values.set(texts.is_null(), 0)
    cells.refuse(values.abs() > LARGEST, "is too large", "Check that no code or barcode is in this column.")
    if column.minimum is not None:
        cells.refuse(values < column.minimum, "is too low", f"Send {column.minimum:g} or more.")
    if column.maximum is not None:
        cells.refuse(values > column.maximum, "is too high", f"Send {column.maximum:g} or less.")
    return values, skipped


def _rounded(cells: Cells, inquiry: Inquiry) -> dict[str, pl.Series]:
    """A spreadsheet shows a long barcode as 4.00638E+12 and saves it so, which makes many products one."""
    rounded = cells.texts.str.contains(_ROUNDED).fill_null(False)
    if cells.field != "sku" or not rounded.any():
        return {}
    row, text = cells.first(rounded)
    doubt = (
        f"a spreadsheet has rounded the SKU {text!r}, so several may have become one. "
        "It is best to export the file again, with that column as text, or to take the SKU from another."
    )
    choices = {"skip": "leave such rows out", "keep": "keep the code as it is written"}
    if rounded.sum() == cells.texts.count():
        del choices["skip"]
    return {"with a rounded SKU": rounded} if inquiry.choose("rounded", doubt, choices, row) == "skip" else {}


def _flags(cells: Cells) -> pl.Series:
    texts = cells.texts.set(cells.texts.str.contains(NOT_KNOWN).fill_null(False), None)
    true = texts.str.contains(TRUE)
    cells.refuse(~true & ~texts.str.contains(FALSE), "is neither true nor false", "Write true or false, or 1 or 0.")
    return true


def _texts(cells: Cells, as_enum: bool) -> pl.Series:
    texts = cells.texts
    cells.refuse(texts.str.contains("\0"), "holds a NUL character", "Remove it.")
    cells.refuse(texts.str.len_chars() > LONGEST_TEXT, "is too long", f"Keep it to {LONGEST_TEXT} characters.")
    return texts.cast(pl.Enum(texts.drop_nulls().unique().sort())) if as_enum else texts
