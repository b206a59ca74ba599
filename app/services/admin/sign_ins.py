"""Sign-ins to the pages: a browser holds a token that expires, never the key."""

import secrets
from datetime import timedelta

import sqlalchemy as sa

from app.services.admin.keys import IS_LIVE, Key, authenticate, digest
from app.store.tables.platform import keys, sign_ins

LIFETIME = timedelta(hours=12)


def begin(db: sa.Connection, secret: str) -> str:
    """Exchange a key for a token. Raises `UnknownKey`."""
    key, token = authenticate(db, secret), secrets.token_urlsafe(32)
    db.execute(sa.delete(sign_ins).where(sign_ins.c.expires_at < sa.func.now()))
    db.execute(sa.insert(sign_ins).values(digest=digest(token), key_id=key.id, expires_at=sa.func.now() + LIFETIME))
    return token


def key_of(db: sa.Connection, token: str) -> Key | None:
    """The key behind a token, unless the token has expired or the key is revoked."""
    current = (sign_ins.c.digest == digest(token)) & (sign_ins.c.expires_at > sa.func.now())
    row = db.execute(sa.select(keys).join(sign_ins).where(current, IS_LIVE)).mappings().first()
    return Key.model_validate(row) if row else None


def end(db: sa.Connection, token: str) -> None:
    db.execute(sa.delete(sign_ins).where(sign_ins.c.digest == digest(token)))
