"""The forward plan of a run, or of the current orders."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import JSONResponse

from app.api.dependencies import Caller, Db, Id, Paging
from app.api.replies import A_FILE, file_reply
from app.api.routes.current_orders import OrderDate
from app.api.routing import keyed_router
from app.api.uploads import STRICT
from app.services.jobs import Job
from app.services.plans import downloads, reports, stored
from app.services.plans.downloads import Layout
from app.services.plans.reports import By, Filters, ForwardPlan, Measure, Share
from app.services.plans.stored import StoredPlan, Subject
from app.store.paging import Page

router = keyed_router("Forward plan")

Days = Annotated[int, Query(ge=1, le=stored.LONGEST, description="How far ahead, counting the order date.")]
Chosen = Annotated[Filters, Depends()]
_BY_JOB: dict[int | str, dict[str, Any]] = {
    202: {"model": Job, "description": "The plan is large. Ask again once the job at the `Location` has succeeded."}
}


def _of_run(id: Id, days: Days = stored.DAYS) -> Subject:
    return Subject(days, run=id)


def _of_date(order_date: OrderDate = None, days: Days = stored.DAYS) -> Subject:
    return Subject(days, order_date=order_date)


def _accepted(job: Job) -> Response:
    return JSONResponse(job.model_dump(mode="json"), 202, {"Location": f"/jobs/{job.id}"})


def _add_routes(router: APIRouter, path: str, whose: str, subject_of: Callable[..., Subject]) -> None:
    def plan_of(db: Db, caller: Caller, subject: Annotated[Subject, Depends(subject_of)]) -> Callable[[], StoredPlan | Job]:
        return lambda: stored.get(db, subject, caller.name)

    Planned = Annotated[Callable[[], StoredPlan | Job], Depends(plan_of)]  # noqa: N806

    @router.get(path, name=f"get_{whose}_plan", response_model=ForwardPlan, responses=_BY_JOB, dependencies=STRICT)
    def get_plan(db: Db, planned: Planned, filters: Chosen) -> Any:
        """Expected purchases, receipts, stock value and lost margin in each coming period, with their ranges."""
        plan = planned()
        return _accepted(plan) if isinstance(plan, Job) else reports.figures(db, plan, filters)
