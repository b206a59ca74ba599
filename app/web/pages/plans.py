"""The forward plan. It can take seconds to make, so the page first comes without it."""

from datetime import date
from typing import Annotated, Any

import polars as pl
import sqlalchemy as sa
from fastapi import Depends, Query, Request, Response

from app.api.dependencies import Db
from app.api.replies import file_reply
from app.api.routes.plans import Chosen, Days
from app.services.ingest import closures
from app.services.jobs import Job
from app.services.orders import current
from app.services.plans import downloads, reports, stored
from app.services.plans.downloads import Layout
from app.services.plans.reports import By, Measure
from app.services.plans.selection import WhichOrders
from app.web import plan_charts
from app.web.access import page_router
from app.web.figures import Span
from app.web.paging import Rows
from app.web.rendering import link, redirect, render

router = page_router()


async def _which(
    run: Annotated[int | None, Query(ge=1, lt=2**31)] = None, order_date: date | None = None
) -> WhichOrders:
    return WhichOrders(run, order_date)


Which = Annotated[WhichOrders, Depends(_which)]


@router.get("/plan")
def show_plan(
    request: Request,
    db: Db,
    which: Which,
    filters: Chosen,
    window: Rows,
    days: Days = stored.DAYS,
    by: By | None = None,
    sort: Measure = "purchases",
    wait: bool = False,
    again: bool = False,
) -> Response:
    if not current.order_dates(db):
        return render(request, "plan.html", has_orders=False)
    found = stored.find(db, which, days, request.state.caller.name, at_once=wait, retry=again)
    if again:
        return redirect(request, link("/plan", **dict(request.query_params) | {"again": None}))
    shown: dict[str, Any] = {"job": found if isinstance(found, Job) else None, "plan": None}
    if isinstance(found, stored.StoredPlan):
        by = by or ("item" if filters.supplier or filters.sku or len(found.suppliers) == 1 else "supplier")
        shown |= {"plan": reports.figures(db, found, filters), "choices": choices(found.lines), "by": by, "sort": sort}
        shown |= {
            "shares": reports.breakdown(found, filters, by, sort, window),
            "closed": _closed(db, filters.supplier),
        }
    return render(
        request, "plan.html", has_orders=True, which=which, filters=filters, days=days, draw=plan_charts, **shown
    )


@router.get("/plan/download")
def download_plan(
    request: Request,
    db: Db,
    which: Which,
    filters: Chosen,
    wanted: Annotated[Layout, Depends()],
    days: Days = stored.DAYS,
) -> Response:
    found = stored.get(db, which, days, request.state.caller.name)
    if isinstance(found, Job):
        return redirect(
            request, link("/plan", **vars(which), **filters.names, days=days), "The plan is being made afresh."
        )
    return file_reply(*downloads.file(db, found, filters, wanted), wanted.format)


def choices(lines: pl.DataFrame) -> dict[str, list[str]]:
    """What the lines can be filtered by."""
    return {name: lines[name].drop_nulls().unique().sort().to_list() for name in ("supplier", "location")}


def _closed(db: sa.Connection, supplier: str | None) -> list[Span]:
    spans = closures.stored(db).filter(supplier=supplier or "")
    return [Span("Closed", start, end) for start, end in spans.select("start", "end").iter_rows()]
