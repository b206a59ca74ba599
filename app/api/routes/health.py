"""Whether the service is well: for load balancers, operators and Prometheus."""

from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter
from pydantic import BaseModel

from app.api.dependencies import Db
from app.api.routing import keyed_router

open_router = APIRouter(tags=["Health"])
router = keyed_router("Health")


class Health(BaseModel):
    status: Literal["ok"]


@open_router.get("/health")
def check_health(db: Db) -> Health:
    """200 when the service can answer requests, and 503 while its database is away. Needs no key."""
    db.execute(sa.select(1))
    return Health(status="ok")
