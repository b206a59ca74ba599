"""Dates as people and programs write them."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

import polars as pl

from app.files.grid import Cells
from app.files.spec import DateOrder

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
YEARS = range(1900, 2200)
SPREADSHEET_EPOCH = date(1899, 12, 30)

_TIMESTAMP = (
    r"(?is)^(?<day>.+?)(?:[T ,]+(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::\d\d(?:[.,]\d+)?)? ?(?<half>[AP]M)? ?"
    r"(?<zone>(?:Z|UTC|GMT)?(?:(?<hours>[+-][01]\d):?(?<minutes>[0-5]\d)?)?))?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_CLEAR = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%Y %m", "%m %Y", "%b %Y", "%b %y")
_DOUBTFUL: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_REMEDY = "Write dates as 2026-03-31."


def meanings(text: str) -> dict[DateOrder, date]:
    """The date that a text without a time means, under each order of day, month and year that gives one."""
    text = _WEEKDAY.sub("", text[:40].casefold())
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
    # Month names are cut to the three letters that every spelling shares.
    words = " ".join(word[:3] if word.isalpha() else word for word in re.split(r"[\s,./-]+", text.rstrip(".")))
    if clear := _without_separators(text) or _first_fit(words, _CLEAR):
        return dict.fromkeys(ORDERS, clear)
    return {order: day for order, patterns in _DOUBTFUL.items() if (day := _first_fit(words, patterns))}


def _without_separators(text: str) -> date | None:
    if re.fullmatch(r"[2-7][0-9]{4}(\.[0-9]+)?", text):
        return SPREADSHEET_EPOCH + timedelta(days=int(text[:5]))
    if re.fullmatch(r"[0-9]{8}", text):
        return _first_fit(text, ("%Y%m%d",))
    if week := re.fullmatch(r"([0-9]{4})-?w([0-9]{2})", text):
        with suppress(ValueError):
            return date.fromisocalendar(int(week[1]), int(week[2]), 1) if int(week[1]) in YEARS else None
    return None


def _first_fit(words: str, patterns: tuple[str, ...]) -> date | None:
    for pattern in patterns:
        with suppress(ValueError):
            day = datetime.strptime(f"{words} Z", f"{pattern} %z").date()
            return day if day.year in YEARS else None
    return None


def parse_dates(cells: Cells, order: DateOrder | None, timezone: str) -> pl.Series:
    """The date of each distinct text. A time with a zone counts on the date that it then was in `timezone`."""
    parts = cells.texts.str.extract_groups(_TIMESTAMP).struct.unnest()
    days = parts["day"]
    options = {}
    for text in days.drop_nulls().unique(maintain_order=True):
        options[text] = meanings(text)
        if not options[text]:
            cells.refuse(days == text, "is not a date", _REMEDY)
    order = order or _settle(cells, days, options)
    chosen = {text: meant.get(order) for text, meant in options.items()}
    local = days.replace_strict(chosen, default=None, return_dtype=pl.Date)
    cells.refuse(local.is_null() & days.is_not_null(), f"is not a date in the order {order}", _REMEDY)
    if not (parts["zone"] != "").any():
        return local
    return parts.with_columns(day=local).select(_in_zone(timezone)).to_series()


def _settle(cells: Cells, days: pl.Series, options: dict[str, dict[DateOrder, date]]) -> DateOrder:
    """The order that fits the most texts. If two fit as well, and disagree, the user must choose."""
    # Dates with slashes or points do not begin with a short year, and only Europe writes points, day first.
    orders = ORDERS if any("-" in text for text in options) else ORDERS[:2]
    fits = {order: sum(order in meant for meant in options.values()) for order in orders}
    best, *rivals = (order for order in orders if fits[order] == max(fits.values()))
    for text, meant in options.items():
        for rival in rivals if "." not in text else []:
            if best in meant and meant.get(rival, meant[best]) != meant[best]:
                fault = f"could be {meant[best]} or {meant[rival]}"
                remedy = f"Send date_order={best} for the first, or date_order={rival} for the second."
                cells.refuse(days == text, fault, remedy, settled_by="date_order")
    return best


def _in_zone(timezone: str) -> pl.Expr:
    hour, minute, hours, minutes = (pl.col(name).cast(pl.Int64) for name in ("hour", "minute", "hours", "minutes"))
    half = pl.col("half").str.to_uppercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM").cast(pl.Int64))
    sign = pl.when(pl.col("hours").str.starts_with("-")).then(-1).otherwise(1)
    offset = hours.fill_null(0) * 60 + sign * minutes.fill_null(0)
    moment = pl.col("day").cast(pl.Datetime("us", "UTC")) + pl.duration(minutes=hour * 60 + minute - offset)
    return pl.when(pl.col("zone") != "").then(moment.dt.convert_time_zone(timezone).dt.date()).otherwise("day")
