"""The forward plan of a run, or of the current orders."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Path, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from app.api.dependencies import LARGEST_ID, Db, Paging
from app.api.replies import A_FILE, file_reply
from app.api.routes.current_orders import OrderDate
from app.api.routing import keyed_router
from app.api.uploads import STRICT
from app.services.jobs import Job
from app.services.plans import downloads, reports, stored
from app.services.plans.downloads import Layout
from app.services.plans.reports import By, ForwardPlan, Measure, Share
from app.services.plans.selection import Filters, WhichOrders
from app.store.paging import Page

router = keyed_router("Forward plan")

_RunOrCurrent = Annotated[int, Field(ge=1, le=LARGEST_ID)] | Literal["current"]
_BY_JOB: dict[int | str, dict[str, Any]] = {
    202: {"model": Job, "description": "The plan is large. Ask again once the job at the `Location` has succeeded."}
}


async def _which(
    id: Annotated[_RunOrCurrent, Path(description="A run, or `current` for the current orders.", examples=[1])],
    order_date: OrderDate = None,
) -> WhichOrders:
    return WhichOrders(None if id == "current" else id, order_date)


Which = Annotated[WhichOrders, Depends(_which)]
Days = Annotated[int, Query(ge=1, le=stored.LONGEST, description="How far ahead, counting the order date.")]
Chosen = Annotated[Filters, Depends()]


@router.get("/orders/{id}/plan", response_model=ForwardPlan, responses=_BY_JOB, dependencies=STRICT)
def get_plan(request: Request, db: Db, which: Which, filters: Chosen, days: Days = stored.DAYS) -> Any:
    """Expected purchases, receipts, stock value and lost margin in each coming period, with their ranges.

    The run's own model orders on from its stock and today's quantities, over many paths of demand and lead times.
    """
    plan = stored.get(db, which, days, request.state.caller.name)
    return _accepted(plan) if isinstance(plan, Job) else reports.figures(db, plan, filters)


@router.get("/orders/{id}/plan/breakdown", response_model=Page[Share], responses=_BY_JOB, dependencies=STRICT)
def break_down_plan(
    request: Request,
    db: Db,
    which: Which,
    filters: Chosen,
    window: Paging,
    days: Days = stored.DAYS,
    by: By = "supplier",
    sort: Measure = "purchases",
) -> Any:
    """The plan's totals by supplier, location or item, with their ranges. The most money comes first."""
    plan = stored.get(db, which, days, request.state.caller.name)
    return _accepted(plan) if isinstance(plan, Job) else reports.breakdown(plan, filters, by, sort, window)


@router.get("/orders/{id}/plan/download", response_class=Response, responses=A_FILE | _BY_JOB, dependencies=STRICT)
def download_plan(
    request: Request,
    db: Db,
    which: Which,
    filters: Chosen,
    wanted: Annotated[Layout, Depends()],
    days: Days = stored.DAYS,
) -> Response:
    """The plan as a file. With a `supplier`, it is a forecast to send: its items' units by period, and no money."""
    plan = stored.get(db, which, days, request.state.caller.name)
    if isinstance(plan, Job):
        return _accepted(plan)
    return file_reply(*downloads.file(db, plan, filters, wanted), wanted.format)


def _accepted(job: Job) -> Response:
    return JSONResponse(job.model_dump(mode="json"), 202, {"Location": f"/jobs/{job.id}"})
