"""Saved ways of reading a file, so that each week's upload needs only their name."""

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy.dialects.postgresql import insert

from app.errors import InvalidInput, NotFound
from app.files.options import ReadOptions
from app.store.paging import Page, Window, fetch_page
from app.store.tables.data import mappings

NAME = r"^[\w.-]{1,100}$"
_REMEDY = "Choose a saved mapping (GET /mappings), or save this one first (PUT /mappings/NAME)."


class Mapping(BaseModel):
    name: str
    options: ReadOptions


def save(db: sa.Connection, name: str, options: ReadOptions) -> Mapping:
    new = insert(mappings).values(name=name, options=options.model_dump(exclude_defaults=True))
    db.execute(new.on_conflict_do_update(index_elements=["name"], set_={"options": new.excluded.options}))
    return Mapping(name=name, options=options)


def page(db: sa.Connection, window: Window) -> Page[Mapping]:
    return fetch_page(db, sa.select(mappings).order_by(mappings.c.name), window, Mapping)


def delete(db: sa.Connection, name: str) -> Mapping:
    row = db.execute(sa.delete(mappings).where(mappings.c.name == name).returning(mappings)).mappings().first()
    if row is None:
        raise NotFound(f"No mapping is called {name!r}.", _REMEDY)
    return Mapping.model_validate(row)


def named(db: sa.Connection, name: str) -> ReadOptions:
    saved = db.scalar(sa.select(mappings.c.options).where(mappings.c.name == name))
    if saved is None:
        raise InvalidInput(f"No mapping is called {name!r}.", _REMEDY, field="mapping")
    return ReadOptions.model_validate(saved)
