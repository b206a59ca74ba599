"""Builds the FastAPI application."""

from importlib.metadata import version

import anyio
import sqlalchemy as sa
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app import web
from app.api import middleware, openapi, problems
from app.api.routes import (
    backtests,
    current_orders,
    events,
    forecast,
    health,
    items,
    jobs,
    keys,
    mappings,
    models,
    monitoring,
    orders,
    overrides,
    plans,
    promotions,
    purchase_orders,
    receipts,
    sales,
    schedule,
    settings,
    stock_health,
    suppliers,
    training,
    uploads,
)
from app.store.database import REQUESTS_AT_ONCE

DESCRIPTION = """
Restock tells a warehouse what to order. Load history with `POST /sales`, fit a model with `POST /train`, then send
the stock to `POST /orders` whenever you order.

Every call but `/health` needs the header `Authorization: Bearer KEY`. A failure is an RFC 9457 problem that gives
the cause, the row or field, and the remedy.
"""
DATA = (settings, sales, items, promotions, receipts, suppliers, events, mappings, uploads)
PLANNING = (training, jobs, models, forecast, current_orders, orders, overrides, purchase_orders, plans, stock_health)
ASSURANCE = (backtests, monitoring, schedule, keys, health)


def create_app(engine: sa.Engine) -> FastAPI:
    app: FastAPI = FastAPIOffline(title="Restock", version=version("restock"), description=DESCRIPTION)
    app.state.engine, app.state.slots = engine, anyio.Semaphore(REQUESTS_AT_ONCE)
    app.state.upload_slots = anyio.Semaphore(REQUESTS_AT_ONCE // 3)
    middleware.install(app)
    problems.install(app)
    openapi.install(app)
    for resource in (*DATA, *PLANNING, *ASSURANCE):
        app.include_router(resource.router)
    app.include_router(health.open_router)
    web.mount(app)
    return app
