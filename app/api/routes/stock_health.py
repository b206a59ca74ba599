"""The health of the stock in a run, or in the current orders."""

from typing import Annotated

from fastapi import Query, Response

from app.api.dependencies import Db, Paging
from app.api.replies import A_FILE, file_reply
from app.api.routes.plans import Chosen, Which
from app.api.routing import keyed_router
from app.api.uploads import STRICT
from app.files.writer import FileFormat
from app.services.stock_health import reports, trend
from app.services.stock_health.assessment import StockLine, assess
from app.services.stock_health.open_orders import Advice
from app.services.stock_health.reports import Listing, OrderListing, StockHealth, StockListing
from app.services.stock_health.trend import Trend
from app.store.paging import Page

router = keyed_router("Stock health")


@router.get("/orders/{id}/health", dependencies=STRICT)
def get_stock_health(db: Db, which: Which, filters: Chosen) -> StockHealth:
    """Stock value, cover and turns by ABC class, and the money in excess, dead and expiring stock and open orders."""
    return reports.summary(assess(db, which), filters)


@router.get("/orders/{id}/health/stock", dependencies=STRICT)
def list_unhealthy_stock(
    db: Db,
    which: Which,
    filters: Chosen,
    window: Paging,
    only: Annotated[StockListing, Query(description="`stock` is the lines with any problem.")] = "stock",
) -> Page[StockLine]:
    """Lines with excess, dead or expiring stock. The most money comes first."""
    return reports.stock(assess(db, which), filters, only, window)


@router.get("/orders/{id}/health/open-orders", dependencies=STRICT)
def list_open_orders_to_change(
    db: Db, which: Which, filters: Chosen, window: Paging, only: OrderListing = "open_orders"
) -> Page[Advice]:
    """The open orders to cancel, put off or expedite. The most money comes first."""
    return reports.open_orders(assess(db, which), filters, only, window)


@router.get("/orders/{id}/health/trend", dependencies=STRICT)
def get_stock_health_trend(db: Db, which: Which, filters: Chosen) -> Trend:
    """Stock value, cover, turns and the fill rate achieved over the last year, in all and by ABC class."""
    return trend.over_time(db, assess(db, which), filters)


@router.get("/orders/{id}/health/download", response_class=Response, responses=A_FILE, dependencies=STRICT)
def download_stock_health(
    db: Db, which: Which, filters: Chosen, only: Listing = "stock", format: FileFormat = "csv"
) -> Response:
    """Either list as a file: `stock` or `open_orders`, or those of one problem or action."""
    return file_reply(*reports.file(assess(db, which), filters, only, format), format)
