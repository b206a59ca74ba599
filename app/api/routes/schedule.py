"""Scheduled retraining."""

from app.api.dependencies import Admin, Db
from app.api.routing import keyed_router
from app.services.models import schedule

router = keyed_router("Monitoring")


@router.put("/schedule")
def set_schedule(caller: Admin, db: Db, request: schedule.ScheduleRequest) -> schedule.Schedule:
    """Retrain at fixed times, in place of any earlier schedule. A run missed while no worker ran is made up once."""
    return schedule.put(db, request, caller.name)


@router.get("/schedule")
def get_schedule(db: Db) -> schedule.Schedule:
    """The retraining schedule, its next run and its last job. With no schedule the reply is 404."""
    return schedule.get(db)


@router.delete("/schedule", status_code=204)
def clear_schedule(_: Admin, db: Db) -> None:
    """Stop scheduled retraining. A job that has already started goes on."""
    schedule.clear(db)
