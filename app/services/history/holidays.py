"""A country's public holidays, under names that stay the same from year to year and from machine to machine."""

import re
from functools import lru_cache

import holidays
import polars as pl

DAY_OFF = "Public holiday (observed)"
"""Every day that is off in place of a holiday. Each alone comes too seldom to be learned."""
_ESTIMATED = re.compile(r"\s*\([^)]*estimated\)")
_MOST_DAYS = 20  # a year, for one name. Some countries count every Sunday.


@lru_cache(4)
def public(country: str | None, years: range) -> pl.DataFrame:
    """`name` and `date` of each, for a `country` setting."""
    rows: list[tuple[str, object]] = []
    if country:
        own, with_observed = (_calendar(country, years, observed) for observed in (False, True))
        rows += [(_lasting(name), day) for day in own for name in own.get_list(day)]
        rows += [(DAY_OFF, day) for day in with_observed if day not in own]
    found = pl.DataFrame(rows, {"name": pl.String, "date": pl.Date}, orient="row")
    return found.filter(pl.len().over("name") <= _MOST_DAYS * len(years)).sort("date", "name")


def _lasting(name: str) -> str:
    return DAY_OFF if "substituted" in name else _ESTIMATED.sub("", name)


def _calendar(country: str, years: range, observed: bool) -> holidays.HolidayBase:
    code, _, subdivision = country.partition("-")
    # With no language, the library would follow the process's locale.
    return holidays.country_holidays(
        code, subdivision or None, years, expand=False, observed=observed, language="en_US"
    )
