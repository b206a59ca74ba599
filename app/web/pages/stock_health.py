"""Stock health. Its trend reads the whole history, so the page first comes without it."""

from fastapi import Request, Response

from app.api.dependencies import Db
from app.api.replies import file_reply
from app.api.routes.plans import Chosen
from app.files.writer import FileFormat
from app.services.orders import current
from app.services.stock_health import reports, trend
from app.services.stock_health.assessment import assess
from app.services.stock_health.reports import Listing
from app.web import plan_charts
from app.web.access import page_router
from app.web.pages.plans import Which, choices
from app.web.paging import Rows
from app.web.rendering import render

router = page_router()


@router.get("/stock-health")
def show_stock_health(
    request: Request, db: Db, which: Which, filters: Chosen, window: Rows, only: Listing = "stock", wait: bool = False
) -> Response:
    if not current.order_dates(db):
        return render(request, "stock_health.html", health=None)
    found = assess(db, which)
    return render(
        request,
        "stock_health.html",
        health=reports.summary(found, filters),
        which=which,
        filters=filters,
        choices=choices(found.lines),
        only=only,
        of_orders=reports.is_of_orders(only),
        rows=(reports.open_orders if reports.is_of_orders(only) else reports.stock)(found, filters, only, window),
        trend=trend.over_time(db, found, filters) if wait else None,
        draw=plan_charts,
    )


@router.get("/stock-health/download")
def download_stock_health(
    db: Db, which: Which, filters: Chosen, only: Listing = "stock", format: FileFormat = "csv"
) -> Response:
    return file_reply(*reports.file(assess(db, which), filters, only, format), format)
