"""Dates as people and programs write them."""

import re
from calendar import month_abbr
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

import polars as pl

from app.files.grid import Cells
from app.files.inquiry import Inquiry
from app.files.months import month_numbers, plain
from app.files.options import DateOrder

Meanings = dict[DateOrder, date]

ORDERS: dict[DateOrder, str] = {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"}
YEARS = range(1900, 2200)
SPREADSHEET_EPOCH = date(1899, 12, 30)
WEEK = r"(?i)week|\b(wk|kw)\b|woche|semaine|semana"
LONGEST_DATE = 60

_TIMESTAMP = (
    r"(?is)^(?<day>.+?)(?:[T ,]+(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::\d\d(?:[.,]\d+)?)? ?(?<half>[AP]M)? ?"
    r"(?<zone>(?:Z|UTC|GMT)?(?:(?<hours>[+-][01]\d):?(?<minutes>[0-5]\d)?)?))?$"
)
_NO_DATE = r"^(?i:[0./-]+|#?n/?a|null|none)$"
_NEVER = r"^(9999\D?12\D?31|(31\D12|12\D31|31\D?\p{L}{3})\D9999|2958465)$"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_CLEAR = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_MONTHS = ("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y")
_DOUBTFUL: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_REMEDY = "Write dates as 2026-03-31."


def meanings(texts: Iterable[str]) -> dict[str, Meanings]:
    """The date that each text of a column means, under each order of day, month and year that gives one."""
    split = {text: _words(text) for text in texts}
    months = month_numbers({word for words in split.values() for word in words if len(word) > 2 and word.isalpha()})
    return {text: _meanings(text, words, months) for text, words in split.items()}


def are_dates(texts: Iterable[str]) -> list[bool]:
    """Whether each text is a date, with or without a time."""
    days = pl.Series(list(texts), dtype=pl.String).str.extract(_TIMESTAMP).fill_null("")
    meant = meanings(set(days))
    return [bool(meant[day]) for day in days]


def _words(text: str) -> list[str]:
    if len(text) > LONGEST_DATE or not re.search("[0-9]", text):
        return []
    text = re.sub(r"(?<=\d)(st|nd|rd|th|er)\b|\b(de|del|of)\b", "", _WEEKDAY.sub("", plain(text)))
    return re.findall(r"[0-9]+|[^0-9\s,./'年月日-]+", text)


def _meanings(text: str, words: list[str], months: dict[str, int]) -> Meanings:
    if not words:
        return {}
    spelt = " ".join(month_abbr[months[word]] if word in months else word for word in words)
    if clear := _numbered(text, spelt) or _first_fit(spelt, (*_CLEAR, *_MONTHS)):
        return dict.fromkeys(ORDERS, clear)
    return {order: day for order, patterns in _DOUBTFUL.items() if (day := _first_fit(spelt, patterns))}


def _numbered(text: str, spelt: str) -> date | None:
    """A spreadsheet's serial, a date or a month with no separators, or an ISO week."""
    if re.fullmatch(r"[2-7][0-9]{4}(\.[0-9]+)?", text) and not re.search(r"\.20[0-9]{2}$", text):
        return SPREADSHEET_EPOCH + timedelta(days=int(text[:5]))
    if re.fullmatch(r"[0-9]{8}|[0-9]{4}[mM]?[0-9]{2}", text):
        return _first_fit((text.upper().replace("M", "") + "01")[:8], ("%Y%m%d",))
    week = r"(?:w|wk|kw|cw|week) (?P<week>[0-9]{1,2})"
    if found := re.fullmatch(f"(?P<year>[0-9]{{4}}) {week}", spelt) or re.fullmatch(
        rf"{week} (?P<year>\d{{4}})", spelt
    ):
        with suppress(ValueError):
            return (
                date.fromisocalendar(int(found["year"]), int(found["week"]), 1) if int(found["year"]) in YEARS else None
            )
    return None


def _first_fit(words: str, patterns: tuple[str, ...]) -> date | None:
    for pattern in patterns:
        with suppress(ValueError):
            day = datetime.strptime(f"{words} Z", f"{pattern} %z").date()
            return day if day.year in YEARS else None
    return None


def parse_dates(cells: Cells, inquiry: Inquiry, timezone: str, required: bool = True) -> pl.Series:
    """The date of each distinct text. A time with a zone counts on the date that it then was in `timezone`.

    Where a date is optional, an ERP's zeros mean none, and its last day of 9999 means never.
    """
    parts = cells.texts.str.extract_groups(_TIMESTAMP).struct.unnest()
    days = parts["day"]
    if re.search(WEEK, cells.header):
        days = days.str.replace(r"^((?:19|20)[0-9]{2})[-/ ]?([0-5][0-9])$", "${1}-W${2}")
    if not required:
        days = days.set(days.str.contains(_NO_DATE).fill_null(False), None)
    options = meanings(days.drop_nulls().unique(maintain_order=True))
    if not required:
        options |= {text: dict.fromkeys(ORDERS, date.max) for text in days.filter(days.str.contains(_NEVER))}
    cells.refuse(days.is_in([text for text in options if not options[text]]), "is not a date", _REMEDY)
    order = inquiry.options.date_order or _settle(cells, days, options, inquiry)
    chosen = {text: meant.get(order) for text, meant in options.items()}
    local = days.replace_strict(chosen, default=None, return_dtype=pl.Date)
    cells.refuse(local.is_null() & days.is_not_null(), f"is not a date in the order {order}", _REMEDY)
    if not (parts["zone"] != "").any():
        return local
    return parts.with_columns(day=local).select(_in_zone(timezone)).to_series()


def _settle(cells: Cells, days: pl.Series, options: dict[str, Meanings], inquiry: Inquiry) -> DateOrder:
    """The order that fits the most texts. If two fit as well, and disagree, the user must choose."""
    # Dates with slashes or points do not begin with a short year, and only Europe writes points, day first.
    orders = list(ORDERS)[: 3 if any("-" in text for text in options) else 2]
    fits = {order: sum(order in meant for meant in options.values()) for order in orders}
    best = [order for order in orders if fits[order] == max(fits.values())]
    for text, meant in options.items():
        if "." not in text and len(rivals := {meant[order] for order in best if order in meant}) > 1:
            row, _ = cells.first(days == text)
            doubt = f"{cells.field} {text!r} could be {' or '.join(map(str, sorted(rivals)))}."
            chosen: DateOrder = inquiry.choose("date_order", doubt, {order: ORDERS[order] for order in best}, row)
            return chosen
    return best[0]


def _in_zone(timezone: str) -> pl.Expr:
    hour, minute, hours, minutes = (pl.col(name).cast(pl.Int64) for name in ("hour", "minute", "hours", "minutes"))
    half = pl.col("half").str.to_uppercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM").cast(pl.Int64))
    sign = pl.when(pl.col("hours").str.starts_with("-")).then(-1).otherwise(1)
    offset = hours.fill_null(0) * 60 + sign * minutes.fill_null(0)
    moment = pl.col("day").cast(pl.Datetime("us", "UTC")) + pl.duration(minutes=hour * 60 + minute - offset)
    return pl.when(pl.col("zone") != "").then(moment.dt.convert_time_zone(timezone).dt.date()).otherwise("day")
