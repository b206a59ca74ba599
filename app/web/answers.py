"""How to read a file, in a planner's words."""

import re

from app.web.formats import words

OPTIONS: dict[str, tuple[str, dict[str, str]]] = {
    "date_order": (
        "Dates such as 03/04/2026",
        {"dmy": "Day, month, year", "mdy": "Month, day, year", "ymd": "Year, month, day"},
    ),
    "decimal": (
        "Numbers such as 1,234",
        {"point": "The decimal mark is a point", "comma": "The decimal mark is a comma"},
    ),
    "sheet": ("Sheet of the workbook", {}),
    "separator": ("Cells are parted by", {"comma": "Commas", "semicolon": "Semicolons", "tab": "Tabs", "bar": "Bars"}),
    "encoding": (
        "Letters are encoded as",
        {"utf_8": "UTF-8", "cp1252": "Western European", "cp1250": "Central European", "cp1251": "Cyrillic"}
        | {"cp1253": "Greek", "cp1254": "Turkish", "cp1255": "Hebrew", "cp1256": "Arabic", "cp1257": "Baltic"}
        | {"cp874": "Thai", "cp932": "Japanese", "gb18030": "Simplified Chinese", "cp950": "Traditional Chinese"}
        | {"cp949": "Korean"},
    ),
    "across": ("There is a column for each", {"sku": "SKU", "location": "Location"}),
    "values": (
        "Columns named by date hold",
        {name: words(name) for name in ("quantity", "in_stock", "price", "promo")},
    ),
    "year": ("Columns such as Jan, Feb begin in the year", {}),
    "grain": ("Each row is", {"day": "A sale, or a day's total", "period": "A whole period's total"}),
    "dated_by": ("A weekly total is dated by", {"start": "The week's first day", "end": "The week's last day"}),
    "negatives": (
        "Negative quantities are",
        {
            "returns": "Returns",
            "sales": "Sales, and the others are returns",
            "issues": "Sales, and the others are receipts",
        },
    ),
    "subtotals": (
        "Rows that add up those below them are",
        {"skip": "Groups, to leave out", "location": "Locations", "keep": "Products"},
    ),
    "blank": ("A blank quantity means", {"zero": "Nothing was sold", "unknown": "Sales are unknown"}),
    "mode": (
        "Where stored sales differ",
        {"correct": "Correct only the rows in the file", "replace": "Replace all the sales of its dates"}
        | {"add": "Add to them: these are late lines"},
    ),
    "absent": ("A date with no row means", {"zero": "Nothing was sold", "unknown": "Sales are unknown"}),
    "partial": ("The file speaks for", {"false": "Every item at its locations", "true": "Only the items in it"}),
    "since": ("The file has all the sales from", {}),
    "through": ("The file covers sales through", {}),
}
"""Each option's label and choices. One with no choices is typed in."""
_FOR_ALL = ("date_order", "decimal", "sheet", "separator", "encoding")
_FOR_SOME = {"sales": tuple(OPTIONS), "promotions": (*_FOR_ALL, "values", "year"), "stock": (*_FOR_ALL, "across")}
_MEANINGS = {
    **{"above": "the same as above", "skip": "left out", "sale": "a sale", "return": "a return", "keep": "counted"},
    **{"unavailable": "not for sale", "closed": "no longer on order", "add": "added up", "once": "counted once"},
}
_SENTENCES = {
    "ignore": "“{value}” is left out",
    "blank": "A blank {field} is {meaning}",
    "word": "“{key}” is {meaning}",
    "status": "A row marked “{key}” is {meaning}",
    "unit": "“{key}” is {meaning} units",
    "repeat": "{Field} on several rows is {meaning}",
    "each_row": "Each row is one unit",
    "rounded": "A rounded SKU is {meaning}",
}


def offered(kind: str) -> dict[str, tuple[str, dict[str, str]]]:
    return {name: OPTIONS[name] for name in _FOR_SOME.get(kind, _FOR_ALL)}


def said(answer: str) -> str:
    """An answer such as `map=sku:Artikel`, as a sentence."""
    option, _, value = answer.partition("=")
    if option == "map":
        field, _, header = value.partition(":")
        return f"{words(field)} is in “{header}”"
    if option not in _SENTENCES:
        label, choices = OPTIONS.get(option, (words(option), {}))
        return f"{label}: {choices.get(value, value)}"
    key, _, meaning = value.rpartition(":")
    names = {"field": "SKU" if key == "sku" else words(key).lower(), "Field": words(key)}
    return _SENTENCES[option].format(value=value, key=key, meaning=_MEANINGS.get(meaning, meaning), **names)


def without_options(message: str) -> str:
    """Without the sentences that tell a program what to send. The page has controls for those."""
    message = re.sub(r" \([a-z_]+=[^)]*\)", "", message)
    return " ".join(part for part in re.split(r"(?<=\.) (?=[A-Z])", message) if not re.search(r"\b[a-z_]+=\S", part))
