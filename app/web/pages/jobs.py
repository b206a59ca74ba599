"""Background jobs and their progress."""

from fastapi import Request, Response

from app.api.dependencies import Admin, Db, Id
from app.services import jobs
from app.services.models import registry
from app.web.access import page_router
from app.web.paging import Rows
from app.web.rendering import link, redirect, render

router = page_router()


@router.get("/jobs")
def show_jobs(request: Request, db: Db, window: Rows) -> Response:
    return render(request, "jobs.html", jobs=jobs.page(db, window), champion=registry.champion(db))


@router.post("/jobs/{id}/cancel")
def cancel_job(request: Request, db: Db, id: Id, _: Admin) -> Response:
    jobs.cancel(db, id)
    return redirect(request, link("/jobs"), f"Job {id} is cancelled.")
