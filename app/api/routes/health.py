"""Whether the service is well: for load balancers, operators and Prometheus."""

from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel

from app.api import metrics
from app.api.dependencies import Db
from app.api.routing import keyed_router
from app.services.admin import status

open_router = APIRouter(tags=["Health"])
router = keyed_router("Health")


class Health(BaseModel):
    status: Literal["ok"]


@open_router.get("/health")
def check_health(request: Request) -> Health:
    """200 when the service can answer requests, and 503 while its database is away. Needs no key."""
    with request.app.state.engine.connect() as db:  # Not a `Db`, which queues behind slow calls.
        db.execute(sa.select(1))
    return Health(status="ok")


@router.get("/status")
def get_status(db: Db) -> status.Status:
    """Whether workers are alive, what is queued, which model serves, and how old the sales are."""
    return status.current(db)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(db: Db) -> PlainTextResponse:
    """The numbers of `/status`, and this process's request counts and times, in Prometheus's text format."""
    return PlainTextResponse(metrics.exposition(status.current(db)))
