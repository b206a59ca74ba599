"""Which column holds which field."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from app.files.dates import meanings
from app.files.errors import BadTable
from app.files.spec import ReadOptions, TableSpec

TOTAL = r"(?i)^'?(?:(?:grand|sub)[ -]?)?(?:totals?|summe|gesamt)\b|\b(?:sub)?total:?$"
NEAR_MISS = 0.8
MOST_CATEGORIES = 100


@dataclass(frozen=True)
class Layout:
    """Positions of columns: of each field, of each category, of a wide table's dates, and of those left out."""

    fields: dict[str, int]
    categories: dict[str, int]
    dates: list[int]
    ignored: list[int]


def _words(header: str) -> list[str]:
    """`In Stock`, `in_stock` and `inStock` have the same words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", header))
    return re.findall(r"[^\W_]+", spaced.casefold())


@lru_cache(maxsize=4096)
def _letters(header: str) -> str:
    return "".join(_words(header)) or header


def recognise(header: Sequence[str], spec: TableSpec, options: ReadOptions) -> dict[str, int]:
    """The position of each field that the user mapped, or that goes by its own name or a common one."""
    ignored = {_letters(name) for name in options.ignore}
    positions = {_letters(name): at for at, name in reversed(list(enumerate(header))) if _letters(name) not in ignored}
    found = {}
    for column in spec.columns:
        if name := options.columns.get(column.name):
            at = header.index(name) if name in header else positions.get(_letters(name))
            if at is not None:
                found[column.name] = at
    for column in spec.columns:
        known = [positions.get(_letters(name)) for name in (column.name, *column.aliases)]
        if spec.categories and known[0] is not None and _words(header[known[0]]) != _words(column.name):
            known[0] = None  # Where any name may be a category, `leadtime_days` is a near miss, to be refused.
        free = [at for at in known if at is not None and at not in found.values()]
        if free and column.name not in options.columns:
            found[column.name] = free[0]
    return found


def arrange(header: Sequence[str], spec: TableSpec, options: ReadOptions) -> Layout:
    """Give every column its part, or refuse the header."""
    fields = recognise(header, spec, options)
    unwanted = {_letters(name) for name in options.ignore}
    named = [at for at, name in enumerate(header) if name and at not in fields.values()]
    others = [at for at in named if _letters(header[at]) not in unwanted]
    dates = [at for at in others if _names_a_date(header[at])] if spec.wide and "date" not in fields else []
    if not any(meanings(header[at][:10]) or meanings(header[at]) for at in dates):
        dates = []
    others = sorted(set(others) - set(dates))
    _refuse_missing(header, spec, options, {*fields, *(["date"] if dates else [])})
    _refuse_repeats(header, [*fields.values(), *(others if spec.categories else [])], dates)
    open_fields = [column.name for column in spec.columns if spec.categories or column.name not in fields]
    for at in others:
        _refuse_near_miss(header[at], open_fields, header)
    categories = {_category(header[at], spec): at for at in others if spec.categories}
    if len(categories) > MOST_CATEGORIES:
        raise BadTable(f"The table has over {MOST_CATEGORIES} category columns.", "Leave out those of no use.")
    return Layout(fields, categories, dates, sorted(set(named) - set(dates) - set(categories.values())))


def _category(header: str, spec: TableSpec) -> str:
    name = "_".join(_words(header.casefold())) or "category"
    return f"{name}_" if name in ("row", *(column.name for column in spec.columns)) else name


def _names_a_date(header: str) -> bool:
    """True of a mistyped date too, so that it is refused and not ignored."""
    return (header[0].isdigit() or bool(meanings(header))) and not re.search(TOTAL, header)


def _shown(header: Sequence[str]) -> list[str]:
    """The headers that a refusal offers for mapping."""
    return [name[:100] for name in header[:50] if name]


def _refuse_missing(header: Sequence[str], spec: TableSpec, options: ReadOptions, found: set[str]) -> None:
    names = [column.name for column in spec.columns]
    shown = _shown(header)
    present = ", ".join(map(repr, shown[:20])) or "none"
    for name, wanted in options.columns.items():
        if name not in names:
            raise BadTable(f"{name!r} is no field of {spec.name}.", f"Map one of: {', '.join(names)}.", field=name)
        if name not in found:
            detail = f"No column is headed {wanted!r}. The headers are: {present}."
            raise BadTable(detail, f"Correct the mapping of {name}.", field=name, headers=shown)
    for column in spec.columns:
        if column.required and column.name not in found:
            remedy = f"Head a column {column.name}, or name the one that holds it with map={column.name}:HEADER."
            raise BadTable(
                f"No column holds {column.name}. The headers are: {present}.", remedy, field=column.name, headers=shown
            )


def _refuse_repeats(header: Sequence[str], used: list[int], dates: list[int]) -> None:
    letters = [_letters(name) for name in header]
    repeated = [at for at in used if letters.count(letters[at]) > 1]
    repeated += [at for at in dates if header.index(header[at]) != at]
    if repeated:
        name = header[repeated[0]]
        raise BadTable(f"Two columns are headed {name!r}.", "Remove or rename one of them.", field=name)


def _refuse_near_miss(header: str, fields: list[str], headers: Sequence[str]) -> None:
    """A misspelt field would otherwise be dropped, or become a category, with no effect on orders."""
    words = _words(header)
    for name in fields:
        wanted = name.split("_")
        # `supplier_group` is a category and `promo_name` a label, but `lead_time_weeks` is meant as a field.
        extends = len(words) > len(wanted) == 1 and wanted[0] in words
        same_start = len(wanted) > 1 and (words[:2] == wanted[:2] or _letters(header).startswith("".join(wanted[:2])))
        alike = SequenceMatcher(None, _letters(header)[:50], _letters(name)).ratio() >= NEAR_MISS
        # One letter makes another word of a short name: `rate`, `data`.
        if same_start or (alike and not extends and len(name) > 4):
            remedy = f"Head it {name} or send map={name}:{header} if it is that, and ignore={header} if it is not."
            detail = f"The column {header!r} looks like a misspelling of {name}."
            raise BadTable(detail, remedy, field=header, headers=_shown(headers))
