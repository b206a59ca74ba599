"""What a header's words say of its column."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from app.files.spec import Column, Match, TableSpec, Words

_SUM = "totals?|summe|gesamt(?:ergebnis|summe)?|totale|(?:eind)?totaal"
TOTAL = rf"(?i)^'?(?:(?:grand|sub)[ -]?)?(?:{_SUM})\b|\b(?:(?:sub)?total|ergebnis):?$|^\*+$"
ONLY_TOTAL = rf"(?i)^'?(?:(?:grand|sub)[ -]?)?(?:{_SUM}):?'?$"
MONEY = r"price|cost|amount|revenue|turnover|margin|profit|tax|discount|\b(amt|val\w*|vat|rate|usd|eur|gbp)\b|[$€£¥%]"
LABEL = r"\b(id|code|no|nr|nbr|num|number|ref|reference|barcode|ean|upc|gtin|year|zip|phone)\b|#"
DOCUMENT = r"\b(order|invoice|doc|document|ticket|receipt|transaction|voucher|bill|ref|reference|num|name|id)\b"
OTHER_EVENT = "due|birth|expir|updat|modif|cancel|refund|void|return"
"""A date of one of these is not the date of a sale."""
NEAR_MISS = 0.8


def words(header: str) -> list[str]:
    """`In Stock`, `in_stock` and `inStock` have the same words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", header))
    return re.findall(r"[^\W_]+", spaced.casefold())


@lru_cache(maxsize=4096)
def letters(header: str) -> str:
    return "".join(words(header)) or header


def signature(headers: Sequence[str]) -> bytes:
    """The same for the same headers, in any order, case and spacing."""
    return hashlib.sha256("\n".join(sorted(set(map(letters, headers)))).encode()).digest()


def says(header: str, pattern: str) -> bool:
    """Whether the pattern is found in the header's words, or in its signs."""
    return bool(re.search(pattern, " ".join(words(header))) or re.search(pattern, re.sub(r"\w", "", header)))


def match(header: str, column: Column, spec: TableSpec) -> Match:
    name = letters(header)[:100]
    # Where any name may be a category, `leadtime_days` is a near miss, and a name that only may be a field is none.
    if name == letters(column.name):
        return Match.NONE if spec.categories and words(header) != words(column.name) else Match.OWN_NAME
    found = Match.NONE
    for alias in column.aliases:
        if isinstance(alias, Words) and re.fullmatch(alias.pattern, name):
            found = max(found, alias.match)
        elif isinstance(alias, str) and letters(alias) == name:
            found = Match.CLEAR
    return Match.NONE if spec.categories and found == Match.POSSIBLE else found


def named_fields(header: Sequence[str], spec: TableSpec) -> set[str]:
    """The fields that some header names beyond doubt."""
    wordy = [name for name in header[:300] if name[:1].isalpha()]
    return {column.name for column in spec.columns if any(match(name, column, spec) > Match.POSSIBLE for name in wordy)}


def near_miss(header: str, fields: list[str]) -> str | None:
    """The field that a header misspells, and that would otherwise be dropped or become a category."""
    found = words(header)
    for name in fields:
        wanted = name.split("_")
        # `supplier_group` is a category and `promo_name` a label, but `lead_time_weeks` is meant as a field.
        extends = len(found) > len(wanted) == 1 and wanted[0] in found
        same_start = len(wanted) > 1 and (found[:2] == wanted[:2] or letters(header).startswith("".join(wanted[:2])))
        alike = SequenceMatcher(None, letters(header)[:50], letters(name)).ratio() >= NEAR_MISS
        # One letter makes another word of a short name: `rate`, `data`.
        if same_start or (alike and not extends and len(name) > 4):
            return name
    return None
