"""Dates that a table spreads out: over its headers, over the rows above them, or over a year and a month column."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from app.files import evidence
from app.files.dates import WEEK, are_dates, meanings
from app.files.grid import Cells, Grid
from app.files.headers import TOTAL, named_fields, says
from app.files.inquiry import NUMBER, Inquiry
from app.files.spec import TableSpec

_YEAR = r"(19|20)[0-9]{2}"
_ANY_LEAP_YEAR = 2020  # It has a week 53 too.
_MEASURES = ("qty|quantity|units( sold)?|sold", "sales|demand")


def date_headers(header: Sequence[str], spec: TableSpec) -> list[int]:
    """The columns of a wide table that are headed by a date, or by one that lacks only its year."""
    if not spec.wide or "date" in named_fields(header, spec):
        return []
    header = without_measures(header)
    whole = are_dates(header)
    if not any(whole):
        yearless = _lack_years(header)
        return yearless if len(yearless) > 1 else []
    # A mistyped date counts too, so that it is refused and not ignored.
    mistyped = (bool(re.fullmatch(r"[0-9]+[-/.][-/.0-9]+", name)) for name in header)
    return [at for at, found in enumerate(zip(whole, mistyped, strict=True)) if any(found)]


def without_measures(header: Sequence[str]) -> list[str]:
    """`Jan 2026 Qty` as `Jan 2026`. Beside such columns, `Jan 2026 Sales` is money, and stays as it is."""
    for measure in _MEASURES:
        bare = [
            re.sub(rf"(?i)^({measure})[\W_]+|[\W_]+({measure})\)?$", "", name) if re.search("[0-9]", name) else name
            for name in header
        ]
        if bare != list(header):
            return bare
    return list(header)


def _lack_years(header: Sequence[str]) -> list[int]:
    dated = are_dates(f"{name} {_ANY_LEAP_YEAR}" for name in header)
    return [at for at, name in enumerate(header) if dated[at] and re.search(r"[^\W\d]", name)]


def with_years(grid: Grid, dates: list[int], inquiry: Inquiry) -> Grid:
    """A pivot table heads its columns Jan, Feb, with each year once in a row above. Or the year is asked."""
    header = without_measures(grid.header) if dates else grid.header
    names = [header[at] for at in dates]
    if not dates or any(are_dates(names)):
        return replace(grid, header=header)
    years = next((row for row in reversed(grid.above) if re.fullmatch(_YEAR, "".join(row[dates[0] :][:1]))), [])
    year = inquiry.options.year
    if not years and year is None:
        inquiry.ask("year", f"The column {names[0]!r} has no year.", {f"year={NUMBER}": "the first column's year"})
    meant = meanings(f"{name} {_ANY_LEAP_YEAR}" for name in names)
    days = [min(meant[f"{name} {_ANY_LEAP_YEAR}"].values()) for name in names]
    year = year or _ANY_LEAP_YEAR
    for at, day, before in zip(dates, days, [None, *days], strict=False):
        given = "".join(years[at : at + 1])
        year = int(given) if re.fullmatch(_YEAR, given) else year + (before is not None and day <= before)
        header[at] = f"{header[at]} {year}"
    return replace(grid, header=header)


def with_whole_dates(grid: Grid, spec: TableSpec, inquiry: Inquiry) -> Grid:
    """Columns of years and of months or weeks, and perhaps of days, become one of dates, unless another has them."""
    if not spec.wide:
        return grid
    named = {at: name for at, name in enumerate(grid.header) if name not in inquiry.options.ignore}

    def find(pattern: str, cells: str) -> Cells | None:
        found = (grid.column(at) for at, name in named.items() if says(name, pattern) and not says(name, "fiscal"))
        return next((each for each in found if evidence.mostly(each, cells)), None)

    small, mapped = r"^[0-9]{1,2}$", "|".join(map(re.escape, map(str.casefold, inquiry.options.headers_of("date"))))
    year = find(r"\b(year|yr|jahr|jaar|ann[eé]e|a[nñ]n?o|rok)\b", f"^{_YEAR}$")
    month = year and find(r"month|\b(monat|maand|mois|m[eê]se?)\b", rf"{small}|^\p{{L}}+\.?$")
    day, week = month and find(r"^(day|day of month|tag|dag|jour|d[ií]a)$", small), year and find(WEEK, small)
    part = month if day or not week else week
    if not year or not part or (mapped and not says(part.header, f"^({mapped})$")):
        return grid
    if not mapped and any(
        evidence.holds(each, "date") and not evidence.holds(each, "number") for each in map(grid.column, named)
    ):
        return grid
    texts = [each.spread(each.texts) for each in (year, part, day) if each]
    joined = pl.select(pl.concat_str(texts, separator="-W" if part is week else "-")).to_series()
    joined = joined.fill_null(texts[0].set(~texts[0].str.contains(TOTAL).fill_null(False), None))
    inquiry.notes.append(f"Dates are from {' and '.join(repr(each.header) for each in (year, part, day) if each)}.")
    spent = {each.column for each in (year, month, day, week) if each and each is not part}
    grid = grid.with_column(part.column, joined)
    kept = [at for at in range(len(grid.header)) if at not in spent]
    return replace(grid, header=[grid.header[at] for at in kept], codes=[grid.codes[at] for at in kept])
