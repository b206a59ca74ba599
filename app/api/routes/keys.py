"""API keys."""

from app.api.dependencies import Admin, Db, Id, Paging
from app.api.routing import keyed_router
from app.services.admin import keys
from app.store.paging import Page

router = keyed_router("Keys")


@router.post("/keys", status_code=201)
def create_key(_: Admin, db: Db, request: keys.KeyRequest) -> keys.NewKey:
    """Make a key. The reply is the only place where its secret ever appears."""
    return keys.create(db, request)


@router.get("/keys")
def list_keys(_: Admin, db: Db, window: Paging) -> Page[keys.Key]:
    """All keys, revoked ones included, without their secrets."""
    return keys.page(db, window)


@router.delete("/keys/{id}")
def revoke_key(_: Admin, db: Db, id: Id) -> keys.Key:
    """Revoke a key, and with it every sign-in to the pages that was made with it. It takes effect at once."""
    return keys.revoke(db, id)
