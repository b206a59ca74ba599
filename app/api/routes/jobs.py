"""Background jobs."""

from app.api.dependencies import Admin, Db, Id, Paging
from app.api.routing import keyed_router
from app.services import jobs
from app.store.paging import Page

router = keyed_router("Jobs")


@router.get("/jobs")
def list_jobs(
    db: Db, window: Paging, kind: jobs.Kind | None = None, status: jobs.Status | None = None
) -> Page[jobs.Job]:
    """Training and backtest jobs, newest first."""
    return jobs.page(db, window, kind, status)


@router.get("/jobs/{id}")
def get_job(db: Db, id: Id) -> jobs.Job:
    """A job's status and progress and, once it has ended, its result or its error. Poll this to follow it."""
    return jobs.get(db, id)


@router.post("/jobs/{id}/cancel")
def cancel_job(_: Admin, db: Db, id: Id) -> jobs.Job:
    """Stop a queued or running job. None of its work is kept. A job that has succeeded or failed gets 409."""
    return jobs.cancel(db, id)
