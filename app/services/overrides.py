"""Planners' overrides of a forecast or a quantity. They belong to series, and so outlive every model."""

from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from app.errors import InvalidInput, NotFound
from app.services import history, preferences
from app.services.fields import Amount, Day, Name
from app.services.ingest import items
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.store.frames import BySku
from app.store.paging import Page, Window, fetch_page
from app.store.series import KEYS
from app.store.tables.orders import overrides

SCHEMA = pl.Schema(
    {"id": pl.Int64, "kind": pl.String, "location": pl.String, "sku": pl.String}
    | {"order_date": pl.Date, "start": pl.Date, "end": pl.Date, "quantity": pl.Float64, "factor": pl.Float64}
    | {"author": pl.String, "reason": pl.String, "expires": pl.Date}
)
NOTE_FIELDS = ["id", "quantity", "factor", "author", "reason", "expires"]
NOTE = pl.Struct({name: SCHEMA[name] for name in NOTE_FIELDS})

_NONE = pl.DataFrame(schema={**SCHEMA, "line": pl.UInt32})
_NOW = sa.func.clock_timestamp()  # and not the start of a transaction that then waited for a lock
_CHANGED = sa.func.coalesce(overrides.c.withdrawn_at, overrides.c.created_at)
_CATEGORY = {"category": pl.String, "category_value": pl.String}
_IN_FORCE = sa.select(*overrides.c[(*SCHEMA, *_CATEGORY)]).where(
    overrides.c.withdrawn_at.is_(None),
    overrides.c.expires >= sa.bindparam("day"),
    overrides.c.order_date.is_(None) | (overrides.c.order_date == sa.bindparam("day")),
)
_IN_FORCE_AMONG = BySku(lambda among: _IN_FORCE.where(among | overrides.c.sku.is_(None)), overrides.c.sku)
_FIELDS = {"quantity": ({"order_date", "quantity"}, set()), "forecast": ({"start"}, {"end", "quantity", "factor"})}
_EXAMPLES: list[dict[str, Any]] = [
    {"kind": "forecast", "start": "2024-04-29", "end": "2024-05-12", "factor": 2, "reason": "Trade fair"},
    {"kind": "quantity", "order_date": "2024-04-15", "quantity": 500, "reason": "Price rises in May"},
]


class OverrideRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"location": "61", "sku": "48", **each} for each in _EXAMPLES]}
    )

    kind: Literal["forecast", "quantity"]
    location: Name | None = Field(None, description="By default `default` for a SKU, and everywhere for a category.")
    sku: Name | None = None
    category: Name | None = Field(None, description="For a forecast, in place of `sku`: a category of the items.")
    category_value: Name | None = Field(None, description="The items that have this in `category` are covered.")
    order_date: Day | None = Field(None, description="For a quantity: the one order date that it applies to.")
    start: Day | None = Field(None, description="For a forecast: its first day.")
    end: Day | None = Field(None, description="For a forecast: its last day. By default, `start`.")
    prorate: bool | None = Field(
        None,
        description="For a forecast: cover exactly those days, and not the whole periods that hold them. "
        "By default, true when `end` is after `start` and they span less than a period.",
    )
    quantity: Amount | None = Field(None, description="The quantity to order, or the demand in each period.")
    factor: Annotated[Amount, Field(le=1000)] | None = Field(None, description="For a forecast: its multiplier.")
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
    expires: Day | None = Field(None, description="The last order date that uses it. By default, the last day covered.")
    seen_quantity: Amount | None = Field(
        None, description="For a quantity: the line's as you saw it. If it has changed since, the call is refused."
    )

    @property
    def place(self) -> str | None:
        return self.location or (DEFAULT_LOCATION if self.sku else None)


class Note(BaseModel):
    """An override, as a line shows it."""

    id: int
    quantity: float | None
    factor: float | None
    author: str
    reason: str
    expires: date


class Override(Note):
    kind: Literal["forecast", "quantity"]
    location: str | None
    sku: str | None
    category: str | None
    category_value: str | None
    order_date: date | None
    start: date | None
    end: date | None
    created_at: datetime
    withdrawn_at: datetime | None
    withdrawn_by: str | None


def create(db: sa.Connection, request: OverrideRequest, author: str) -> Override:
    """A quantity withdraws the one before it for that order date. Where forecasts overlap, the latest wins.

    `orders.edits` checks a quantity against its line, and holds the lock for it.
    """
    _require_fields(request)
    values = request.model_dump(exclude={"prorate", "seen_quantity"}) | {"location": request.place, "author": author}
    if request.start:
        _require_covered_items(db, request)
        values |= _days_covered(db, request, request.start)
    else:
        earlier = {name: values[name] for name in (*KEYS, "order_date")}
        db.execute(overrides.update().filter_by(**earlier, withdrawn_at=None).values(_withdrawal(author)))
    values |= {"expires": request.expires or request.order_date or values["end"], "created_at": _NOW}
    return Override.model_validate(db.execute(overrides.insert().values(values).returning(overrides)).mappings().one())


def get(db: sa.Connection, id: int) -> Override:
    if (row := db.execute(overrides.select().filter_by(id=id)).mappings().first()) is None:
        raise NotFound(f"There is no override {id}.", "Choose one from the list of overrides (GET /overrides).")
    return Override.model_validate(row)


def withdraw(db: sa.Connection, id: int, by: str) -> Override:
    """The record stays, for the runs that used it."""
    db.execute(overrides.update().filter_by(id=id, withdrawn_at=None).values(_withdrawal(by)))
    return get(db, id)


def any_withdrawn(db: sa.Connection, ids: set[int]) -> bool:
    among = overrides.c.id == sa.any_(sa.literal(list(ids), sa.ARRAY(sa.BigInteger)))
    return bool(db.scalar(sa.select(sa.exists().where(among, overrides.c.withdrawn_at.is_not(None)))))


def quantities_changed(db: sa.Connection, day: date, since: datetime) -> list[Override]:
    """Those of that order date that were made or withdrawn after `since`, oldest first."""
    query = overrides.select().where(overrides.c.order_date == day, since < _CHANGED).order_by(overrides.c.id)
    return [Override.model_validate(row) for row in db.execute(query).mappings()]


def last_change(db: sa.Connection, day: date) -> datetime | None:
    """To a quantity of that order date."""
    latest: datetime | None = db.scalar(sa.select(sa.func.max(_CHANGED)).where(overrides.c.order_date == day))
    return latest


def covering(db: sa.Connection, location: str, sku: str) -> list[Override]:
    """A series' own and its categories', the latest first, expired ones included."""
    own = items.categories_of(db, location, sku)
    groups = sa.tuple_(overrides.c.category, overrides.c.category_value).in_(list(own.items()))
    here = sa.func.coalesce(overrides.c.location, location) == location
    query = overrides.select().filter_by(withdrawn_at=None).where(here, (overrides.c.sku == sku) | groups)
    return fetch_page(db, query.order_by(overrides.c.id.desc()), Window(), Override).items


def page(
    db: sa.Connection, window: Window, location: str | None = None, sku: str | None = None, withdrawn: bool = False
) -> Page[Override]:
    """The latest first, expired ones included."""
    wanted = {name: value for name, value in (("location", location), ("sku", sku)) if value is not None}
    query = overrides.select().filter_by(**wanted).order_by(overrides.c.id.desc())
    return fetch_page(db, query if withdrawn else query.filter_by(withdrawn_at=None), window, Override)


def in_force(db: sa.Connection, keys: pl.DataFrame, day: date) -> pl.DataFrame:
    """The overrides that orders of that day use, oldest first: SCHEMA, and the `line` of `keys` that each is for."""
    if not (rows := _IN_FORCE_AMONG.rows(db, keys, day=day)):
        return _NONE
    found = pl.DataFrame([tuple(row) for row in rows], {**SCHEMA, **_CATEGORY}, orient="row")
    lines = found.join(keys[KEYS].with_row_index("line"), KEYS)
    if len(wide := found.filter(pl.col("sku").is_null())):
        members = _members(items.categories(db, keys[KEYS]).with_row_index("line"), wide["category"])
        here = pl.col("only_at").is_null() | (pl.col("only_at") == pl.col("location"))
        wide = wide.drop("sku").rename({"location": "only_at"}).join(members, list(_CATEGORY)).filter(here)
        lines = pl.concat([lines, wide.select(lines.columns)])
    return lines.drop(*_CATEGORY).sort("id", "line")


def _members(categories: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
    """A row for each line and each of these categories, with its value."""
    known = {name: categories[name] if name in categories else pl.lit(None, pl.String) for name in names.unique()}
    return pl.concat(
        categories.select("line", *KEYS, category=pl.lit(name), category_value=value) for name, value in known.items()
    )


def _withdrawal(by: str) -> dict[str, Any]:
    return {"withdrawn_at": _NOW, "withdrawn_by": by}


def _days_covered(db: sa.Connection, request: OverrideRequest, start: date) -> dict[str, date]:
    settings, end = preferences.load(db), request.end or start
    calendar = settings.calendar
    few_days = end > start and calendar.position(end + timedelta(1)) - calendar.position(start) < 1 - 1e-9
    if not (few_days if request.prorate is None else request.prorate):
        start, end = calendar.first_day(calendar.number(start)), calendar.last_day(calendar.number(end))
    if last_sale := history.summary(db).last:
        ahead = calendar.number(last_sale + timedelta(1))
        is_fresh = ahead <= calendar.position(settings.today()) <= ahead + history.STALE_AFTER[calendar.period]
        earliest = settings.today() if is_fresh else calendar.first_day(ahead)
        for name, day in (("end", end), ("expires", request.expires or end)):
            if day < earliest:
                detail = f"`{name}` is {day}, which has passed, so no order would use the change."
                raise InvalidInput(detail, f"Make it {earliest} or later.", field=name)
    return {"start": start, "end": end}


def _require_covered_items(db: sa.Connection, request: OverrideRequest) -> None:
    if request.category and request.category_value not in items.category_values(db).get(request.category, ()):
        detail = f"No item has {request.category_value!r} as its {request.category!r}."
        raise InvalidInput(detail, "Name a category and a value that the items have.", field="category_value")


def _require_fields(request: OverrideRequest) -> None:
    if request.category or request.category_value:
        if request.sku or request.kind != "forecast" or request.factor is None:
            remedy = "Give it a `factor` and no `sku`."
            raise InvalidInput("Only the forecast of a category can be changed, by a factor.", remedy, field="category")
        if not (request.category and request.category_value):
            raise InvalidInput("`category` and `category_value` go together.", "Give both.", field="category")
    elif not request.sku:
        raise InvalidInput("An override needs `sku`.", "Add it, or name a category.", field="sku")
    given = set(request.model_dump(include={"order_date", "start", "end", "quantity", "factor"}, exclude_none=True))
    (required, optional), kind = _FIELDS[request.kind], f"A {request.kind} override"
    for name in sorted(given - required - optional):
        remedy = "A quantity is for one order_date, and only a forecast spans periods, from start to end."
        raise InvalidInput(f"{kind} takes no {name}.", remedy, field=name)
    for name in sorted(required - given):
        raise InvalidInput(f"{kind} needs `{name}`.", "Add it.", field=name)
    if len(given & {"quantity", "factor"}) != 1:
        raise InvalidInput(f"{kind} needs `quantity` or `factor`.", "Give exactly one of them.", field="quantity")
    for early, late in (("start", "end"), ("order_date", "expires")):
        first, last = getattr(request, early), getattr(request, late)
        if first and last and last < first:
            raise InvalidInput(f"`{late}` is before `{early}`.", f"Make it {first} or later.", field=late)
