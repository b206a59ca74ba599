"""Weekdays as people write them: `Mon, Thu`, `monday;thursday`, `Tues & Fri`, `Mon-Fri`."""

import re
from typing import get_args

import polars as pl

from app.files.errors import refuse_rows
from app.services.preferences import Weekday

WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
SEPARATOR = ", "

_PHRASES = {
    r"\b(daily|every ?day|any ?day|any|all)\b": "mon-sun",
    r"\b(weekdays|workdays|working days|business days)\b": "mon-fri",
    r"\bweekends?\b": "sat-sun",
    r"\b(and|or|every|on)\b": ",",
    r"\.?\s*(-|\u2013|\b(to|through|thru)\b)\s*": "-",
}


def normalised(rows: pl.DataFrame, field: str) -> pl.DataFrame:
    """The rows with the field's weekdays spelled out, in the order of the week."""
    spelled = {}
    for text in rows[field].drop_nulls().unique(maintain_order=True):
        try:
            spelled[text] = SEPARATOR.join(WEEKDAYS[day] for day in sorted(_parse(text)))
        except ValueError as error:
            at_fault = rows.filter(pl.col(field) == text).with_columns(word=pl.lit(str(error)))
            remedy = "Write weekdays' English names, such as Mon, Thu or monday-friday."
            refuse_rows(at_fault, pl.lit(True), f"{field} has {{word!r}}, which is no weekday.", remedy, field=field)
    return rows.with_columns(pl.col(field).replace(spelled))


def _parse(text: str) -> set[int]:
    """From 0 for Monday. A ValueError holds the word that is no weekday."""
    plain = text.casefold()
    for pattern, meaning in _PHRASES.items():
        plain = re.sub(pattern, meaning, plain)
    days: set[int] = set()
    for part in re.findall(r"[\w-]+", plain) or [text]:
        ends = [_day(word, text) for word in part.split("-")]
        # Three names with dashes between them are a list, and two are a range.
        days.update(ends if len(ends) != 2 else ((ends[0] + step) % 7 for step in range((ends[1] - ends[0]) % 7 + 1)))
    return days


def _day(word: str, text: str) -> int:
    found = [day for day, name in enumerate(WEEKDAYS) if f"{name}s".startswith(word) or word == f"{name[:3]}s"]
    if len(found) != 1:
        as_written = word and re.search(re.escape(word), text, re.IGNORECASE)
        raise ValueError(as_written[0] if as_written else text)
    return found[0]
