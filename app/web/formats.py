"""Numbers, dates and names as a planner reads them. These are the templates' filters."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime

from markupsafe import Markup, escape

from app.services.ingest.item_fields import TERMS
from app.services.preferences import Preferences

NOTHING = "\N{EN DASH}"
_FIELDS = {name for name in (*TERMS, *Preferences.model_fields, "order_date", "on_hand", "on_demand") if "_" in name}
_NAMES = {
    "lead_time_days": "Lead time in days",
    "max_cover_days": "Maximum cover in days",
    "max_stock": "Maximum stock",
    "min_order": "Minimum order",
    "min_stock": "Minimum stock",
    "order_every_days": "Days between orders",
    "shelf_life_days": "Shelf life in days",
    "source": "Supplied from",
    "placed_not_in_erp": "Placed, not in the ERP",
    "auto": "Automatic",
    "base_stock": "Base stock",
    "croston_sba": "Croston SBA",
    "lightgbm": "LightGBM",
    "semi_strict": "Semi-strict",
    "sku": "SKU",
    "train": "Training",
}


def number(value: float | None, decimals: int = 0) -> str:
    return NOTHING if value is None else f"{value:z,.{decimals}f}"


def quantity(value: float | None, decimals: int = 3) -> str:
    """With only the decimals that it needs."""
    return number(value, decimals).rstrip("0").rstrip(".")


def estimate(value: float | None) -> str:
    """An expected quantity, whose decimals mean little."""
    return number(value) if value is None or abs(value) >= 100 else quantity(value, 1)


def money(value: float | None) -> str:
    """In the currency of the user's costs, which has no name here."""
    return number(value, 2)


def percent(share: float | None, decimals: int = 0) -> str:
    return NOTHING if share is None else f"{share:z,.{decimals}%}"


def cell(value: str | float | bool | None) -> str:
    """A value of any type from a table."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return value if isinstance(value, str) else quantity(value)


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def day(value: date | None) -> str:
    return NOTHING if value is None else f"{value.day} {value:%b %Y}"


def weekday(value: date | None, year: bool = True) -> str:
    return NOTHING if value is None else f"{value:%a} {value.day} {value:%b}" + f" {value.year}" * year


def period_of(first: date, period: str) -> str:
    """The day, week or month that begins then, for a sentence."""
    return {"day": weekday(first), "week": f"the week of {day(first)}", "month": f"{first:%B %Y}"}[period]


def moment(value: datetime | None) -> str:
    """In UTC, until the page's script puts it in the reader's time zone."""
    if value is None:
        return NOTHING
    value = value.astimezone(UTC)
    return Markup('<time datetime="{}">{}, {:%H:%M} UTC</time>').format(value.isoformat(), day(value), value)


def words(name: str) -> str:
    """One of our own names, such as `moving_average`, in words. A blend's parts are joined by " + "."""
    return " + ".join(_NAMES.get(part) or part.replace("_", " ").capitalize() for part in name.split(" + "))


def in_words(sentence: str) -> str:
    """A sentence of ours about recipes, with the names of their parts in words."""
    return re.sub(r"\blightgbm\b|\b[a-z]+_[a-z]+\b", lambda name: words(name[0]), sentence)


def prose(message: str) -> Markup:
    """A service's message for a page: without the calls and options in brackets, and with its fields in words.

    The page's script puts the form's own label in place of a field's name. What is in quotes is the user's own.
    """

    def spelled(found: re.Match[str]) -> str:
        name = found[0].strip("`")
        if name in _FIELDS or (found["code"] and re.fullmatch("[a-z_]+", name)):
            return f'<span data-field="{name}">{words(name).lower()}</span>'
        return f"<code>{name}</code>" if found["code"] else name

    plain = re.sub(r",? \(((GET|POST|PUT|PATCH|DELETE) /[\w/{}]+|\w+=[\w:]+)\)", "", message)
    plain = re.sub(r"^Send (?!the stock)", "Give ", plain)
    return Markup(re.sub(r"(?<!\w)&#39;.*?&#39;|(?P<code>`[^`]+`)|\b[a-z]+(_[a-z]+)+\b", spelled, str(escape(plain))))


FILTERS: dict[str, Callable[..., str]] = {
    each.__name__: each
    for each in (
        *(number, quantity, estimate, money, percent, cell, counted),
        *(day, weekday, period_of, moment, words, in_words, prose),
    )
}
