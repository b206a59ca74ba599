"""Planners' overrides of a forecast or a quantity. They belong to a series, and so outlive every model."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from app.errors import InvalidInput, NotFound
from app.services import preferences
from app.services.fields import Amount, Day, Name
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.store.database import lock
from app.store.frames import may_be_among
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
_IN_FORCE = sa.select(*overrides.c[tuple(SCHEMA)]).where(
    overrides.c.withdrawn_at.is_(None),
    overrides.c.expires >= sa.bindparam("day"),
    overrides.c.order_date.is_(None) | (overrides.c.order_date == sa.bindparam("day")),
)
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
    location: Name = DEFAULT_LOCATION
    sku: Name
    order_date: Day | None = Field(None, description="For a quantity: the one order date that it applies to.")
    start: Day | None = Field(None, description="For a forecast: any day of the first period.")
    end: Day | None = Field(None, description="For a forecast: any day of the last period. By default, `start`.")
    quantity: Amount | None = Field(None, description="The quantity to order, or the demand in each period.")
    factor: Annotated[Amount, Field(le=1000)] | None = Field(None, description="For a forecast: its multiplier.")
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
    expires: Day | None = Field(None, description="The last order date that uses it. By default, the last day covered.")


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
    location: str
    sku: str
    order_date: date | None
    start: date | None
    end: date | None
    created_at: datetime
    withdrawn_at: datetime | None


def create(db: sa.Connection, request: OverrideRequest, author: str) -> Override:
    """A quantity withdraws the one before it for that order date. Where forecasts overlap, the latest wins."""
    _require_fields(request)
    values = request.model_dump() | {"author": author}
    if request.start:
        calendar = preferences.load(db).calendar
        first, last = calendar.number(request.start), calendar.number(request.end or request.start)
        values |= {"start": calendar.first_day(first), "end": calendar.last_day(last)}
    else:
        lock(db, "quantity overrides")
        earlier = overrides.update().filter_by(**request.model_dump(include={*KEYS, "order_date"}), withdrawn_at=None)
        db.execute(earlier.values(withdrawn_at=sa.func.now()))
    values["expires"] = request.expires or request.order_date or values["end"]
    return Override.model_validate(db.execute(overrides.insert().values(values).returning(overrides)).mappings().one())


def withdraw(db: sa.Connection, id: int) -> Override:
    """The record stays, for the runs that used it."""
    when = sa.func.coalesce(overrides.c.withdrawn_at, sa.func.now())
    change = overrides.update().filter_by(id=id).values(withdrawn_at=when).returning(overrides)
    if (row := db.execute(change).mappings().first()) is None:
        raise NotFound(f"There is no override {id}.", "Choose one from the list of overrides (GET /overrides).")
    return Override.model_validate(row)


def page(
    db: sa.Connection, window: Window, location: str | None = None, sku: str | None = None, withdrawn: bool = False
) -> Page[Override]:
    """The latest first, expired ones included."""
    wanted = {name: value for name, value in (("location", location), ("sku", sku)) if value is not None}
    query = overrides.select().filter_by(**wanted).order_by(overrides.c.id.desc())
    return fetch_page(db, query if withdrawn else query.filter_by(withdrawn_at=None), window, Override)


def in_force(db: sa.Connection, keys: pl.DataFrame, day: date) -> pl.DataFrame:
    """The overrides that orders of that day use, oldest first: SCHEMA, and the `line` of `keys` that each is for."""
    rows = db.execute(_IN_FORCE.where(may_be_among(overrides.c.sku, keys)), {"day": day}).all()
    if not rows:
        return _NONE
    found = pl.DataFrame([tuple(row) for row in rows], SCHEMA, orient="row")
    return found.join(keys[KEYS].with_row_index("line"), KEYS).sort("id", "line")


def _require_fields(request: OverrideRequest) -> None:
    given = set(request.model_dump(include={"order_date", "start", "end", "quantity", "factor"}, exclude_none=True))
    (required, optional), kind = _FIELDS[request.kind], f"A {request.kind} override"
    for name in sorted(given - required - optional):
        remedy = "A quantity is for one order_date, and only a forecast spans periods, from start to end."
        raise InvalidInput(f"{kind} takes no {name}.", remedy, field=name)
    for name in sorted(required - given):
        raise InvalidInput(f"{kind} needs {name}.", "Add it.", field=name)
    if len(given & {"quantity", "factor"}) != 1:
        raise InvalidInput(f"{kind} needs quantity or factor.", "Send exactly one of them.", field="quantity")
    for early, late in (("start", "end"), ("order_date", "expires")):
        first, last = getattr(request, early), getattr(request, late)
        if first and last and last < first:
            raise InvalidInput(f"{late} is before {early}.", f"Send {first} or later.", field=late)
