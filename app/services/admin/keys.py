"""API keys and their roles. Only a key's SHA-256 is stored: keys are long and random, so a slow hash adds nothing."""

import hashlib
import secrets
from datetime import datetime
from typing import Literal, get_args

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.dialects.postgresql import insert

from app.errors import Conflict, NotFound, Problem
from app.store.database import lock
from app.store.paging import Page, Window, fetch_page
from app.store.tables.platform import keys

Role = Literal["viewer", "operator", "admin"]
"""Each role may do all that the one before it may."""

FIRST_KEY = "admin"
IS_LIVE = keys.c.revoked_at.is_(None)


class UnknownKey(Problem):
    status, title = 401, "Key missing or unknown"


class RoleTooLow(Problem):
    status, title = 403, "Role not allowed"


class KeyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"name": "erp", "role": "operator"}]})

    name: str = Field(min_length=1, max_length=100, description="Who holds it. Recorded with what the key does.")
    role: Role


class Key(BaseModel):
    id: int
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None

    def may(self, role: Role) -> bool:
        return get_args(Role).index(self.role) >= get_args(Role).index(role)

    def require(self, role: Role) -> None:
        if not self.may(role):
            raise RoleTooLow(f"This needs the {role} role, and the key has the {self.role} role.", "Ask an admin.")


class NewKey(Key):
    key: str = Field(description="The secret. It is shown only this once.")


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


def authenticate(db: sa.Connection, secret: str) -> Key:
    row = db.execute(sa.select(keys).where(keys.c.digest == digest(secret), IS_LIVE)).mappings().first()
    if row is None:
        raise UnknownKey("The key is unknown or revoked.", "Check it, or ask an admin for a new one.")
    return Key.model_validate(row)


def create(db: sa.Connection, request: KeyRequest, secret: str | None = None) -> NewKey:
    secret = secret or f"rk_{secrets.token_urlsafe(32)}"
    statement = insert(keys).values(**request.model_dump(), digest=digest(secret)).on_conflict_do_nothing()
    row = db.execute(statement.returning(keys)).mappings().first()
    if row is None:
        raise Conflict(f"A key named {request.name!r} exists.", "Choose another name, or revoke it.", field="name")
    return NewKey.model_validate({**row, "key": secret})


def revoke(db: sa.Connection, key_id: int) -> Key:
    revoked = sa.update(keys).where(keys.c.id == key_id)
    revoked = revoked.values(revoked_at=sa.func.coalesce(keys.c.revoked_at, sa.func.now()))
    row = db.execute(revoked.returning(keys)).mappings().first()
    if row is None:
        raise NotFound(f"There is no key {key_id}.", "List the keys to find its id.")
    return Key.model_validate(row)


def page(db: sa.Connection, window: Window) -> Page[Key]:
    return fetch_page(db, sa.select(keys).order_by(keys.c.id), window, Key)


def ensure_admin(db: sa.Connection, configured: str | None) -> str | None:
    """Give a starting service its admin key. Returns the secret if it had to be generated.

    A newly configured secret replaces the key named `admin`. One that was revoked stays revoked.
    """
    lock(db, "keys")
    settled = keys.c.digest == digest(configured) if configured else (keys.c.role == "admin") & IS_LIVE
    if db.scalar(sa.select(sa.exists().where(settled))):
        return None
    db.execute(sa.update(keys).where(keys.c.name == FIRST_KEY, IS_LIVE).values(revoked_at=sa.func.now()))
    created = create(db, KeyRequest(name=FIRST_KEY, role="admin"), configured)
    return None if configured else created.key
