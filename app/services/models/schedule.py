"""Scheduled retraining."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from croniter import CroniterError, croniter
from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.errors import NotFound
from app.services import history, preferences
from app.services.jobs import IS_OPEN
from app.services.models import training
from app.services.models.cards import TrainRequest
from app.store.database import lock
from app.store.tables.platform import jobs
from app.store.tables.validation import schedule


class ScheduleRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"cron": "0 3 * * mon", "train": {}}]})

    cron: str = Field(max_length=200, description="Minute, hour, day, month and weekday, in the /settings time zone.")
    train: TrainRequest = Field(default_factory=TrainRequest, description="The body of the `POST /train` to run.")

    @field_validator("cron")
    @classmethod
    def _comes_round(cls, cron: str) -> str:
        with suppress(CroniterError):
            if len(cron.split()) == 5 and croniter(cron).get_next():
                return cron
        raise ValueError("must be five cron fields that name a real time, such as `0 3 * * mon`")


class Schedule(ScheduleRequest):
    asked_by: str
    next_run: datetime
    last_job: int | None = Field(description="The last job that it started.")


def find(db: sa.Connection) -> Schedule | None:
    row = db.execute(sa.select(schedule)).first()
    if row is None:
        return None
    next_run = _next_time(row.cron, row.since, ZoneInfo(preferences.load(db).timezone))
    return Schedule(cron=row.cron, train=row.train, asked_by=row.asked_by, next_run=next_run, last_job=row.last_job)


def _next_time(cron: str, since: datetime, zone: ZoneInfo) -> datetime:
    """By the wall clock: a time that comes twice is due the first time, and one that is skipped an hour later."""
    wall_times = croniter(cron, since.astimezone(zone).replace(tzinfo=None)).all_next(datetime)
    moments: Iterator[datetime] = (each.replace(tzinfo=zone).astimezone(UTC) for each in wall_times)
    return next(each for each in moments if each > since).astimezone(zone)


def get(db: sa.Connection) -> Schedule:
    found = find(db)
    if found is None:
        raise NotFound("No retraining is scheduled.", "Schedule it (PUT /schedule).")
    return found


def put(db: sa.Connection, request: ScheduleRequest, asked_by: str) -> Schedule:
    clear(db)
    db.execute(sa.insert(schedule).values(**request.model_dump(), asked_by=asked_by, since=sa.func.now()))
    return get(db)


def clear(db: sa.Connection) -> None:
    lock(db, "schedule")
    db.execute(sa.delete(schedule))


def tick(db: sa.Connection, now: datetime | None = None) -> None:
    """Start the training if it is due. Runs that were missed, or held up by the last one, are made up for once."""
    lock(db, "schedule")
    due, now = find(db), now or datetime.now(UTC)
    if due is None or due.next_run > now or not history.summary(db).series:
        return
    if not db.scalar(sa.select(sa.exists().where(jobs.c.id == due.last_job, IS_OPEN))):
        job = training.start(db, due.train, f"the schedule set by {due.asked_by}")
        db.execute(sa.update(schedule).values(since=now, last_job=job.id))
