"""Public holidays and users' events as one table, and the series that each occurrence applies to."""

from datetime import date

import polars as pl
import sqlalchemy as sa

from app.core.events import Events
from app.services import preferences
from app.services.history import holidays
from app.services.ingest import events, items
from app.store import series, versions
from app.store.series import KEYS

_YEARS_AHEAD = 4
_SCOPE = ["location", "category", "category_value"]


@versions.cached_by(versions.uploads_version)
def occurrences(db: sa.Connection) -> pl.DataFrame:
    """The columns of an `Event`, and `is_holiday`. An event that is named as a holiday is that holiday."""
    settings, own = preferences.load(db), events.stored(db)
    begins, _ = series.extent(series.spans(db)) or (settings.today(), None)
    public = holidays.public(settings.country, range(begins.year - 1, settings.today().year + _YEARS_AHEAD + 1))
    spelling = {name.lower(): name for name in public["name"].unique()}
    own = own.with_columns(name=pl.col("name").str.to_lowercase().replace_strict(spelling, default=pl.col("name")))
    both = [own.with_columns(is_holiday=False), public.with_columns(end="date", is_holiday=True)]
    return pl.concat(both, how="diagonal").sort(pl.all())


def of_series(db: sa.Connection, categories: pl.DataFrame) -> Events | None:
    """For a Panel whose rows have these `items.categories`."""
    found = occurrences(db)
    # Numbered, since a category may have any name.
    names = {f"category {at}": name for at, name in enumerate(found["category"].drop_nulls().unique().sort())}
    values = {alias: pl.when(pl.col("category") == name).then("category_value") for alias, name in names.items()}
    own = {alias: categories[name] for alias, name in names.items() if name in categories}
    rows = found.select("name", "date", "end", "location", holiday="is_holiday", **values)
    return Events.from_rows(rows, categories.select("location", **own))


def touching(db: sa.Connection, keys: pl.DataFrame, first: date, last: date) -> pl.DataFrame:
    """`row` of `keys`, `name`, `first` and `last` of each occurrence with a day in that span, by row and date."""
    found = occurrences(db).filter(pl.col("end") >= first, pl.col("date") <= last)
    names = found["category"].drop_nulls().unique().to_list()
    lines = (items.categories(db, keys[KEYS]) if names else keys[KEYS]).with_row_index("row")
    members = [lines.select("row", "location", category=None, category_value=None)]
    members += [
        lines.select("row", "location", category=pl.lit(name), category_value=name) for name in names if name in lines
    ]
    here = pl.concat(members, how="vertical_relaxed").cast(dict.fromkeys(_SCOPE, pl.String))
    anywhere = here.with_columns(location=pl.lit(None, pl.String))
    matched = pl.concat([here, anywhere]).join(found, on=_SCOPE, nulls_equal=True)
    return matched.select("row", "name", first="date", last="end").unique().sort("row", "first", "name")
